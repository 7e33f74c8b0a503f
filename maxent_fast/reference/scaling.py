"""GIS, IIS and SCGIS. Each feature's step δ solves

    Σ_c mass_c · F_c · exp(m_c · δ) − observed + l2 · (w + δ − mean) + l1 · sign(w + δ − mean) = 0,

where m_c has the sign of F_c, and a size that depends on the method.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import round_up_totals

if TYPE_CHECKING:
    from maxent_fast.reference.candidates import CandidateProblem

LARGEST_EXPONENT = 600
# Where the root is at infinity, go far enough to shrink the expectation by exp(−30).
ENDLESS_EXPONENT = 30


def scaled_weights(features: Array, terms: Vector, m: Vector, observed: Vector, weights: Vector, prior: Array) -> Vector:
    """Solve the equations by bisection. Term t belongs to `features[t]`, and `prior` has a row per setting."""
    n, (l2, l1, mean, lower, upper) = len(weights), prior
    features, terms, m = features[terms != 0], terms[terms != 0], m[terms != 0]

    def loss_slope(delta: Vector) -> Vector:
        return np.bincount(features, terms * np.exp(np.minimum(m * delta[features], LARGEST_EXPONENT)), n) - observed

    at_mean = loss_slope(mean - weights)
    constant = l2 * (weights - mean) - l1 * np.sign(at_mean)
    gentlest = np.full(n, np.inf)
    np.minimum.at(gentlest, features, np.abs(m))
    # Bisecting the inverse hyperbolic sine reaches roots of any size with the same relative precision.
    unit = 1e-6 / np.where(np.isfinite(gentlest), gentlest, 1)
    low, high = np.full(n, -60.0), np.full(n, 60.0)
    for _ in range(58):
        middle = (low + high) / 2
        delta = unit * np.sinh(middle)
        is_past = loss_slope(delta) + l2 * delta + constant > 0
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)

    rises, falls = np.bincount(features, m > 0, n) > 0, np.bincount(features, m < 0, n) > 0
    delta = np.where((l2 == 0) & ~rises & (constant <= observed), ENDLESS_EXPONENT / gentlest, delta)
    delta = np.where((l2 == 0) & ~falls & (constant >= observed), -ENDLESS_EXPONENT / gentlest, delta)
    return np.clip(np.where((l1 > 0) & (np.abs(at_mean) <= l1), mean, weights + delta), lower, upper)


def _prior_table(penalty: Penalty, n_weights: int) -> Array:
    for_intercepts = (0, 0, 0, -np.inf, np.inf)
    return np.array([penalty.per_weight(row, n_weights, free) for row, free in zip(penalty.table.T, for_intercepts, strict=True)])


class SimultaneousScaler:
    """|m| is the candidate's own feature total (IIS) or the largest of them (GIS)."""

    def __init__(self, problem: "CandidateProblem", own_totals: bool) -> None:
        self._problem, self.evaluate, self._entries = problem, problem.evaluate, problem.F.tocoo()
        totals = abs(problem.F).sum(axis=1)
        sizes = round_up_totals(totals)[self._entries.row] if own_totals else totals.max(initial=0)
        self._m = sizes * np.sign(self._entries.data)

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        problem, entries = self._problem, self._entries
        terms = problem.masses(weights)[entries.row] * entries.data
        return scaled_weights(entries.col, terms, self._m, problem.observed, weights, _prior_table(penalty, len(weights)))


class SequentialScaler:
    """Blocks of features move in turn, and |m| is the largest feature total within the block."""

    def __init__(self, problem: "CandidateProblem", blocks: Sequence[Array]) -> None:
        self._problem, self.evaluate = problem, problem.evaluate
        columns = problem.F.tocsc()
        self._blocks = [(block, columns[:, block].tocoo()) for block in blocks]

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        problem, weights, prior = self._problem, weights.copy(), _prior_table(penalty, len(weights))
        for block, entries in self._blocks:
            terms = problem.masses(weights)[entries.row] * entries.data
            m = abs(entries).sum(axis=1).max(initial=0) * np.sign(entries.data)
            weights[block] = scaled_weights(entries.col, terms, m, problem.observed[block], weights[block], prior[:, block])
        return weights
