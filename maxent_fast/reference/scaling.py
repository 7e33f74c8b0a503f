"""GIS, IIS and SCGIS. Each feature's step δ solves

    Σ_c mass_c · F_c · exp(m_c · δ) − observed + l2 · (w + δ − mean) + l1 · sign(w + δ − mean) = 0,

where m_c has the sign of F_c, and a size that depends on the method.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import round_up_totals


class Scaled(Protocol):
    """What the scaler reads of `candidates.CandidateProblem`."""

    F: Any
    observed: Vector

    def masses(self, weights: Vector) -> Vector: ...

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None) -> float: ...


LARGEST_EXPONENT = 600
# Where the root is at infinity, go far enough to shrink the expectation by exp(−30).
ENDLESS_EXPONENT = 30


def scaled_weights(
    features: Array, terms: Vector, m: Vector, observed: Vector, weights: Vector, prior: Array
) -> Vector:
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
    settings = zip((penalty.l2, penalty.l1, penalty.mean, penalty.lower, penalty.upper), for_intercepts, strict=True)
    return np.array([penalty.per_weight(setting, n_weights, free) for setting, free in settings])


class _Block:
    """Features that move together. Entries with the same feature and m are added up first, which saves time."""

    def __init__(self, problem: Scaled, features: Array, columns: Any, own_totals: bool) -> None:
        self._problem, self._features, self._entries = problem, features, columns.tocoo()
        totals = abs(columns).sum(axis=1)
        sizes = round_up_totals(totals)[self._entries.row] if own_totals else totals.max(initial=0)
        keys, self._buckets = np.unique(
            self._entries.col + 1j * sizes * np.sign(self._entries.data), return_inverse=True
        )
        self._owners, self._m = keys.real.astype(np.intp), keys.imag

    def scale(self, weights: Vector, prior: Array) -> None:
        problem, chosen, entries = self._problem, self._features, self._entries
        terms: Array = np.bincount(self._buckets, problem.masses(weights)[entries.row] * entries.data)
        weights[chosen] = scaled_weights(
            self._owners, terms, self._m, problem.observed[chosen], weights[chosen], prior[:, chosen]
        )


class Scaler:
    """Blocks of features move in turn: one block for GIS and IIS, many for SCGIS.

    |m| is a candidate's feature total within the block: its own for IIS, or else the largest.
    """

    def __init__(self, problem: Scaled, blocks: Sequence[Array], own_totals: bool = False) -> None:
        self.evaluate, columns = problem.evaluate, problem.F.tocsc()
        self._blocks = [_Block(problem, block, columns[:, block], own_totals) for block in blocks if len(block)]

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        weights, prior = weights.copy(), _prior_table(penalty, len(weights))
        for block in self._blocks:
            block.scale(weights, prior)
        return weights
