"""From presences and background points to the problem that the solver gets, and from its weights to a model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from maxent_fast.arrays import Array, Vector, require_memory
from maxent_fast.base.inputs import checked_weights
from maxent_fast.messages import first_few, warn
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import minimise
from maxent_fast.species.features import Ranked, Runs
from maxent_fast.species.layout import SpeciesProblem
from maxent_fast.species.penalties import presence_moments, strengths
from maxent_fast.species.suitability import Suitability
from maxent_fast.species.variables import LARGEST_VALUE, MAX_LISTED, Variables
from maxent_fast.tables.frames import in_row_order

# A fit holds this much for each feature.
BYTES_PER_FEATURE = 130
# With more features than this, a fit on a few of the knots goes first.
MANY_FEATURES = 400_000
COARSE_KNOTS = 1000
COARSE_TOL = 1e-4


def _by_position(values: Any, X: Any, name: str) -> Array:
    if in_row_order(values, X, name) is not values:
        raise ValueError(f"{name} has X's index in another order. Give {name}.loc[X.index], or {name}.to_numpy().")
    return np.asarray(values)


def presence_mask(y: Any, X: Any, n_rows: int) -> Array:
    y = _by_position(y, X, "y")
    if y.shape != (n_rows,) or y.dtype.kind not in "biuf" or not np.isin(y, (0, 1)).all():
        raise ValueError(f"y must be 1 for a presence and 0 for a background point, in each of the {n_rows:,} rows.")
    return y == 1


@dataclass(frozen=True, eq=False)
class Records:
    """The rows that have every value. `rows` are their places in the user's table."""

    variables: Variables
    points: Array
    is_presence: Array
    bias: Vector | None
    rows: Array

    @classmethod
    def of(cls, X: Any, y: Any, bias: Any, categorical: Any) -> Self:
        variables = Variables.learn(X, categorical)
        points = variables.points(X)
        is_presence, gaps = presence_mask(y, X, points.shape[1]), np.isnan(points)
        rows = np.flatnonzero(is_whole := ~gaps.any(axis=0))
        if len(rows) < len(is_presence):
            names = [name for name, row in zip(variables.names, gaps, strict=False) if row.any()]
            n_others, n_presences = np.bincount(is_presence[~is_whole], minlength=2)
            warn(
                f"{n_presences:,} presences and {n_others:,} background points are left out, since they lack a value "
                f"(NaN or -9999) of {first_few(names, MAX_LISTED)}."
            )
        if bias is not None:
            bias = checked_weights(
                _by_position(bias, X, "bias")[is_whole] if np.shape(bias) == is_whole.shape else bias,
                len(rows),
                "bias",
            )
            if not bias.all():
                raise ValueError(
                    f"bias is 0 in row {rows[bias.argmin()]}. It must be positive wherever there is a point."
                )
        return cls(variables, points.take(rows, axis=1), is_presence[rows], bias, rows)

    def among(self, is_kept: Array) -> Self:
        bias = None if self.bias is None else self.bias[is_kept]
        return type(self)(
            self.variables, self.points.compress(is_kept, axis=1), self.is_presence[is_kept], bias, self.rows[is_kept]
        )


class Sample:
    """The presences, and the background that they are compared with."""

    def __init__(self, records: Records, add_presences: bool, n_threads: int) -> None:
        points, is_presence = records.points, records.is_presence
        if is_presence.all() or not is_presence.any():
            raise ValueError(
                f"There is no {'background point' if is_presence.any() else 'presence'} with all its values."
            )
        is_background = ~is_presence
        if add_presences:
            is_background[is_presence] = _are_new(points, is_presence)
        self.variables, self.n_threads = records.variables, n_threads
        self.background, self.presences = (
            Ranked.of(points.compress(is_background, axis=1)),
            points.compress(is_presence, axis=1),
        )
        lows, highs = self.background.ranges
        if (is_tiny := (highs > lows) & (highs - lows < 1 / LARGEST_VALUE)).any():
            raise ValueError(f"{self.variables.names[is_tiny.argmax()]!r} varies by less than 1e-38. Rescale it.")
        self.n_presences, bias = self.presences.shape[1], records.bias
        self.log_bias = None if bias is None else np.log(bias[is_background] / bias[is_background].min())

    @cached_property
    def clamped(self) -> Ranked:
        """The presences within the background's ranges."""
        points, (lows, highs) = self.presences.copy(), self.background.ranges
        for v in np.flatnonzero(~self.variables.is_category):
            np.clip(points[v], lows[v], highs[v], out=points[v])
        return Ranked.of(points)

    @property
    def uniform_loss(self) -> float:
        return float(
            np.log(self.background.points.shape[1]) if self.log_bias is None else special.logsumexp(self.log_bias)
        )


class Training:
    """A sample with some classes of features."""

    def __init__(self, sample: Sample, classes: str, most_knots: int | None = None) -> None:
        self.sample, self._classes = sample, classes
        runs = Runs.of(sample.background, sample.presences, sample.variables.is_category, classes, most_knots)
        require_memory(
            BYTES_PER_FEATURE * runs.n_features, f"A fit of {runs.n_features:,} features", "Round the variables."
        )
        self._moments = presence_moments(runs, sample.clamped, sample.n_threads)
        self.problem = SpeciesProblem(runs, sample.background, self._moments[0], sample.log_bias, sample.n_threads)

    def penalty(self, multiplier: float) -> Penalty:
        betas = strengths(self.problem.runs, self._classes, self.sample.n_presences, *self._moments, multiplier)
        return Penalty(len(betas), l1=betas, n_threads=self.sample.n_threads)

    def start(self, multiplier: float) -> Vector | None:
        if self.problem.n_weights <= MANY_FEATURES:
            return None
        coarse, start = Training(self.sample, self._classes, COARSE_KNOTS), np.zeros(self.problem.n_weights)
        weights, result = minimise(coarse.problem, coarse.penalty(multiplier), tol=COARSE_TOL, max_iter=200)
        result.raise_if_interrupted()
        start[self.problem.runs.places_of(coarse.problem.runs.at(np.flatnonzero(weights)))] = weights[weights != 0]
        return start

    def suitability(self, weights: Vector) -> Suitability:
        sample, places = self.sample, np.flatnonzero(weights != 0)
        features, background = self.problem.runs.at(places), sample.background
        scores = features.scores(weights[places], background.points, sample.n_threads)
        masses = np.exp(scores - scores.max())
        log_normaliser = float(scores.max() + np.log(masses.sum()))
        entropy, typical = log_normaliser - float(masses @ scores / masses.sum()), sample.presences[:-1].mean(axis=1)
        for v in np.flatnonzero(sample.variables.is_category):
            typical[v] = np.bincount(sample.presences[v].astype(int)).argmax()
        facts = log_normaliser, entropy, len(scores)
        lows, highs = background.ranges
        return Suitability(sample.variables, lows, highs, typical, features, weights[places], *facts)


def _are_new(points: Array, is_presence: Array) -> Array:
    """Which presences have values that no background point has. Each variable in turn rules out most of the rest."""
    own, others = np.flatnonzero(is_presence), np.flatnonzero(~is_presence)
    for row in points[:-1]:
        others = others[_are_among(row[others], row[own])]
        own = own[_are_among(row[own], row[others])]
    known, is_new = set(map(tuple, points[:, others].T.tolist())), is_presence.copy()
    is_new[own] = [tuple(point) not in known for point in points[:, own].T.tolist()]
    return is_new[is_presence]


def _are_among(values: Vector, known: Vector) -> Array:
    """As `numpy.isin`, which sorts both together and takes five times as long."""
    known = np.append(np.sort(known), np.inf)
    return known[known.searchsorted(values)] == values


def area_under_curve(presences: Vector, background: Vector) -> float:
    """The chance that a presence scores above a background point, with ties as halves."""
    if not (len(presences) and len(background)):
        raise ValueError("AUC needs at least one presence and one background point.")
    ordered = np.sort(background)
    return float(
        (ordered.searchsorted(presences, "left") + ordered.searchsorted(presences, "right")).mean() / (2 * len(ordered))
    )
