"""The covariance of estimates, and which of them the data cannot identify.

An estimate is a contrast: a sum of multiples of the weights, given as a row of a matrix. It is identified if it stays
the same along every direction in which the loss is flat.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.saved_parts import checked_floats
from maxent_fast.base.settings import one_of
from maxent_fast.inference.evidence import KINDS, Evidence
from maxent_fast.penalty import Penalty
from maxent_fast.storage import State

# A direction with less than this fraction of its columns' curvature is flat but for rounding.
FLAT = 1e-13
# That fraction grows by this much for each set, since long sums gather more rounding error.
ROUNDING_PER_SET = 2e-17
# The levels of a column add up to a constant if they leave no more than this.
SUM_ROUNDING = 1e-11
# On separable data, a direction separates if it keeps less than this fraction of its curvature at weights of zero.
SEPARATING = 1e-7
# A contrast with more than this squared part in the flat directions moves along them.
INVOLVED = 1e-8


class Cause(IntEnum):
    """Why an estimate is not identified."""

    NONE = 0
    CONSTANT = 1
    COLLINEAR = 2
    SEPARATING = 3


class _Spectrum(NamedTuple):
    """The eigenvalues and eigenvectors of a Hessian among the free weights, scaled to a unit diagonal."""

    scales: Vector
    values: Vector
    directions: Array
    is_flat: Array

    def moves(self, contrasts: Any) -> Array:
        scaled = contrasts @ sparse.diags_array(1 / self.scales)
        flat_parts = np.square(scaled @ self.directions[:, self.is_flat]).sum(axis=1)
        return flat_parts > INVOLVED * scaled.power(2).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Inference:
    """The evidence, with what the fit adds to it.

    `ridge` is the prior's curvature, and `is_held` marks weights on a bound or an L1 kink. `information_at_zero` is the
    Hessian at weights of zero if the data were separable, and otherwise empty.
    """

    evidence: Evidence
    ridge: Vector
    is_held: Array
    has_prior: bool
    information_at_zero: Array

    @classmethod
    def of(cls, evidence: Evidence, problem: Any, penalty: Penalty, weights: Vector, is_separated: bool) -> Self:
        is_needed = is_separated and evidence.information.size
        at_zero = problem.hessian(np.zeros_like(weights)).matrix() if is_needed else np.empty((0, 0))
        ridge = penalty.ridge(len(weights))
        return cls(evidence, ridge, penalty.is_fixed(weights), not penalty.is_absent, at_zero)

    @property
    def has_covariance(self) -> bool:
        return bool(self.evidence.information.size)

    @property
    def each_weight(self) -> Any:
        """The contrasts that are the weights themselves."""
        return sparse.eye_array(len(self.ridge), format="csr")

    @property
    def n_estimated(self) -> int:
        """How many independent weights are not fixed at a bound or an L1 kink."""
        return int(np.count_nonzero(~self._of_data.is_flat)) if self.has_covariance else len(self._free)

    @property
    def aic(self) -> float:
        return 2 * self.n_estimated + 2 * self.evidence.loss

    @property
    def bic(self) -> float:
        return float(np.log(self.evidence.n_choices)) * self.n_estimated + 2 * self.evidence.loss

    def are_held(self, contrasts: Any) -> Array:
        return abs(contrasts) @ ~self.is_held == 0

    @property
    def is_informed(self) -> Array:
        """Which weights have curvature of their own: their features occur, and do not separate."""
        if not self.has_covariance:
            return np.ones(len(self.ridge), bool)
        return self.evidence.information.diagonal() > SEPARATING * self._unseparated.diagonal()

    def changes_nothing(self, places: Array, amounts: Vector) -> bool:
        """Whether these weights are free, and adding the amounts to them leaves every probability as it is."""
        block = self._unseparated[np.ix_(places, places)]
        is_flat = amounts @ block @ amounts <= max(SUM_ROUNDING, self._flat) * (np.square(amounts) @ block.diagonal())
        return bool(is_flat and not self.is_held[places].any())

    def causes(self, contrasts: Any) -> Array:
        """A `Cause` for each."""
        if not self.has_covariance:
            return np.full(contrasts.shape[0], Cause.NONE)
        among_free = contrasts[:, self._free]
        is_open, is_dependent = self._of_data.moves(among_free), self._unseparated_spectrum.moves(among_free)
        is_constant = abs(contrasts) @ self._unseparated.diagonal() <= 0
        return np.select(
            [~is_open, is_constant, is_dependent], [Cause.NONE, Cause.CONSTANT, Cause.COLLINEAR], Cause.SEPARATING
        )

    def covariance(self, kind: str, contrasts: Any) -> Array:
        """The contrasts' covariance matrix. Its entries mean nothing for a contrast that is not identified."""
        evidence, free = self.evidence, self._free
        self._require(kind)
        scales, values, directions, is_flat = self._with_prior
        root = directions[:, ~is_flat] / np.sqrt(values[~is_flat]) / scales[:, None]
        half = contrasts[:, free] @ root
        if kind == "plain":
            return half @ half.T
        scatter = evidence.robust
        if kind == "clustered":
            scatter = evidence.clustered * evidence.n_clusters / (evidence.n_clusters - 1)
        return half @ (root.T @ scatter[np.ix_(free, free)] @ root) @ half.T

    def to_state(self) -> State:
        sums = {"loss_at_zero" if name == "null_loss" else name: value for name, value in vars(self.evidence).items()}
        names = "ridge", "is_held", "has_prior", "information_at_zero"
        return {name: getattr(self, name) for name in names} | {"evidence": sums}

    @classmethod
    def from_state(cls, state: State, n_weights: int) -> Self:
        sums, vector, square = state["evidence"], (n_weights,), (n_weights, n_weights)
        matrices = [checked_floats(sums[name], name, 2) for name in ("information", "robust", "clustered")]
        if "separated_scales" in state:
            # Format version 1 has only the diagonal.
            at_zero = np.diag(checked_floats(state["separated_scales"], "separated_scales", 1)[: len(matrices[0])])
        else:
            at_zero = checked_floats(state["information_at_zero"], "information_at_zero", 2)
        ridge, is_held = checked_floats(state["ridge"], "ridge", 1), np.asarray(state["is_held"], bool)
        if not (
            all(matrix.shape in (square, (0, 0)) for matrix in [*matrices, at_zero])
            and ridge.shape == is_held.shape == vector
        ):
            raise ValueError("The standard errors and coef_ disagree in size.")
        numbers = float(sums["loss"]), float(sums["loss_at_zero"]), int(sums["n_sets"]), float(sums["n_choices"])
        evidence = Evidence(*numbers, int(sums["n_clusters"]), *matrices)
        return cls(evidence, ridge, is_held, bool(state["has_prior"]), at_zero)

    def _require(self, kind: str) -> None:
        one_of(*KINDS).check("kind", kind)
        if kind == "clustered" and self.evidence.n_clusters < 2:
            raise ValueError("Clustered errors need at least two clusters. For a ranker, fit(..., clusters=labels).")

    @property
    def _flat(self) -> float:
        return max(FLAT, ROUNDING_PER_SET * self.evidence.n_sets)

    @cached_property
    def _free(self) -> Array:
        return np.flatnonzero(~self.is_held)

    @property
    def _unseparated(self) -> Array:
        """A Hessian that is flat only where the features are at fault."""
        return self.information_at_zero if self.information_at_zero.size else self.evidence.information

    @cached_property
    def _unseparated_spectrum(self) -> _Spectrum:
        return self._spectrum(self._unseparated)

    @cached_property
    def _of_data(self) -> _Spectrum:
        return self._allowing_for_separation(self._unseparated_spectrum, self.evidence.information)

    @cached_property
    def _with_prior(self) -> _Spectrum:
        if not self.ridge.any():
            return self._of_data
        ridge = np.diag(self.ridge)
        return self._allowing_for_separation(
            self._spectrum(self._unseparated + ridge), self.evidence.information + ridge
        )

    def _spectrum(self, curvature: Array) -> _Spectrum:
        curvature = curvature[np.ix_(self._free, self._free)]
        scales = np.sqrt(np.where(curvature.diagonal() > 0, curvature.diagonal(), 1))
        values, directions = np.linalg.eigh(curvature / scales / scales[:, None])
        return _Spectrum(scales, values, directions, values < self._flat * values.max(initial=1))

    def _allowing_for_separation(self, at_zero: _Spectrum, curvature: Array) -> _Spectrum:
        """On separable data, each direction's curvature counts as a fraction of its own at zero.

        So columns that are merely alike, such as a year and its square, are not taken to separate.
        """
        if not self.information_at_zero.size:
            return at_zero
        scales, values, directions, is_flat = at_zero
        basis = directions[:, ~is_flat] / np.sqrt(values[~is_flat])
        scaled = curvature[np.ix_(self._free, self._free)] / scales / scales[:, None]
        fractions, mixtures = np.linalg.eigh(basis.T @ scaled @ basis)
        basis = basis @ mixtures
        lengths = np.linalg.norm(basis, axis=0)
        values, directions = (
            np.append(values[is_flat], fractions / lengths**2),
            np.hstack([directions[:, is_flat], basis / lengths]),
        )
        return _Spectrum(scales, values, directions, np.append(is_flat[is_flat], fractions < SEPARATING))
