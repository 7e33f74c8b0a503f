"""A fitted species model: its features with their weights, and the outputs that follow from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.saved_parts import checked_floats
from maxent_fast.base.settings import one_of
from maxent_fast.kernels.hinges import Kind
from maxent_fast.species.features import Features
from maxent_fast.species.variables import Variables
from maxent_fast.storage import State

OUTPUT = one_of("cloglog", "logistic", "raw")


@dataclass(frozen=True, eq=False)
class Suitability:
    """raw = exp(score − log_normaliser) sums to 1 over the background, where its entropy is `entropy`.

    `lows` and `highs` are the variables' ranges in training. `typical` has the presences' means and modes.
    """

    variables: Variables
    lows: Vector
    highs: Vector
    typical: Vector
    features: Features
    weights: Vector
    log_normaliser: float
    entropy: float
    n_background: int

    def log_raw(self, points: Array, clamp: bool, n_threads: int) -> Vector:
        """Clamping changes `points`."""
        for v in np.flatnonzero(~self.variables.is_category) if clamp else ():
            np.clip(points[v], self.lows[v], self.highs[v], out=points[v])
        return self.features.scores(self.weights, points, n_threads, clamps=clamp) - self.log_normaliser

    @np.errstate(over="ignore")
    def output(self, points: Array, output: str, clamp: bool, n_threads: int) -> Vector:
        OUTPUT.check("output", output)
        logs = self.log_raw(points, clamp, n_threads)
        if output == "raw":
            return np.exp(logs, out=logs)
        logs += self.entropy
        return special.expit(logs) if output == "logistic" else -np.expm1(-np.exp(logs, out=logs))

    def to_state(self) -> State:
        return vars(self) | {"variables": vars(self.variables), "features": list(self.features)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        variables, (kinds, firsts, seconds, *ends) = Variables(**state["variables"]), state["features"]
        vectors = [checked_floats(state[name], name, 1) for name in ("lows", "highs", "typical")]
        lows, highs, weights = (checked_floats(values, "A feature", 1) for values in (*ends, state["weights"]))
        n, names = (
            len(variables.names),
            [*variables.names, *(level for own in variables.levels.values() for level in own)],
        )
        if not (
            all(isinstance(name, str) for name in names)
            and 0 < len(set(variables.names)) == n
            and variables.levels.keys() <= set(variables.names)
            and all(isinstance(own, tuple) for own in variables.levels.values())
            and all(len(vector) == n for vector in vectors)
            and all(numbers.dtype == np.int32 for numbers in (kinds, firsts, seconds))
            and all(array.shape == weights.shape for array in (kinds, firsts, seconds, lows, highs))
            and np.isin(kinds, list(Kind)).all()
            and np.isin(firsts, range(n)).all()
            and np.isin(seconds, range(n + 1)).all()
            and ((highs > lows) | (kinds >= Kind.THRESHOLD)).all()
            and all(
                variables.is_category[v] and level in range(len(variables.levels[variables.names[v]]))
                for v, level in zip(firsts[kinds == Kind.LEVEL], lows[kinds == Kind.LEVEL], strict=True)
            )
            and np.isfinite(numbers := [float(state["log_normaliser"]), float(state["entropy"])]).all()
        ):
            raise ValueError("The variables, features and weights do not fit each other.")
        features = Features(kinds, firsts, seconds, lows, highs)
        return cls(
            variables,
            vectors[0],
            vectors[1],
            vectors[2],
            features,
            weights,
            numbers[0],
            numbers[1],
            int(state["n_background"]),
        )
