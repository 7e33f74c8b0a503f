"""One set of states whose expectations are given in place of counts: the dual of the maximum-entropy problem.

The loss is log Σ prior · exp((x − targets) · w), so its gradient holds the residuals E[x] − targets.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.buckets import BucketScaler, sort_into_buckets
from maxent_fast.layouts.candidates.rows import Order, Rows
from maxent_fast.layouts.candidates.scaling import SequentialScaler, sparse_rows
from maxent_fast.layouts.diagonal import diagonal_preconditioner
from maxent_fast.problem import Scaler

# Solvers measure progress as a fraction of the objective, which this keeps from zero wherever the targets can be met.
BASE_LOSS = 1.0
# No question about a step turns on a score range below this.
NEGLIGIBLE_RANGE = 1e-5
# A state keeps half of its curvature when its score is this far past its bound. The trace that is left further out
# keeps the Hessian invertible, and the gradual fall keeps the steps from zigzagging across the bound.
BOUND_SOFTNESS = 1e-8


class Covariance(NamedTuple):
    """The `Hessian`."""

    values: Array

    def product(self, direction: Vector) -> Vector:
        return self.values @ direction

    def matrix(self) -> Array:
        return self.values.copy()

    def diagonal(self) -> Vector:
        return np.maximum(self.values.diagonal(), 0)

    def preconditioner(self, ridge: Vector) -> Callable[[Vector], Vector]:
        return diagonal_preconditioner(self.diagonal(), ridge, np.zeros_like(ridge))


class _Pass(NamedTuple):
    loss: float
    gradient: Vector
    covariance: Array
    logs: Vector
    """Of the probabilities, up to `log_normaliser`."""
    log_normaliser: float


class _Dual:
    """A `HasFusedHessian`. `prior` is positive and sums to 1, or is None for uniform."""

    description = "constraints on a distribution"
    row_weight_range = 1.0, 1.0
    # Constraints are few and must be met to the last digits, so that an exact step is always worth its cost.
    pass_work, matrix_work = np.inf, 0.0

    def __init__(self, rows: Rows, targets: Vector, prior: Vector | None) -> None:
        self.rows, self.observed, self.n_weights = rows, targets, rows.n_columns
        self._offsets = None if prior is None else np.log(prior)
        # The loss counts from the greatest divergence that any distribution has, so it falls lower only if none fits.
        self._zero = (0.0 if self._offsets is None else float(self._offsets.min())) - BASE_LOSS
        self._scores = np.empty(rows.n_rows)
        self._latest: tuple[Vector, Order, _Pass] | None = None

    def _at(self, weights: Vector, order: Order) -> _Pass:
        """One pass, or none if the last one has the answer."""
        if self._latest is None or self._latest[1] < order or not np.array_equal(self._latest[0], weights):
            self._latest = weights.copy(), order, self._run(weights, order)
        return self._latest[2]

    def _run(self, weights: Vector, order: Order) -> _Pass:
        found = self.rows.moments(weights, self.observed, self._offsets, order, scores_out=self._scores)
        loss = found.log_normaliser - self._zero
        return _Pass(loss, found.mean, found.covariance, self._scores, found.log_normaliser)

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        found = self._at(weights, Order.GRADIENT)
        if gradient_out is not None:
            gradient_out[:] = found.gradient
        return found.loss

    def evaluate_with_hessian(self, weights: Vector, gradient_out: Vector) -> float:
        self._at(weights, Order.MATRIX)
        return self.evaluate(weights, gradient_out)

    def hessian(self, weights: Vector, *, single_precision: bool = False) -> Covariance:
        return Covariance(self._at(weights, Order.MATRIX).covariance)

    def hessian_diagonal(self, weights: Vector) -> Vector:
        return self.hessian(weights).diagonal()

    def score_range(self, direction: Vector) -> float:
        """Exact unless it is negligible: then a bound that takes no pass stands in."""
        bound = float(np.abs(direction) @ self.column_units())
        return bound if bound < NEGLIGIBLE_RANGE else float(np.ptp(self.rows.multiply(direction)))

    def column_units(self) -> Vector:
        lowest, highest = self.rows.column_ranges
        return highest - lowest

    def evenly_weighted(self) -> Self:
        return self

    def probabilities(self, weights: Vector) -> Vector:
        found = self._at(weights, Order.GRADIENT)
        logs = found.logs - found.log_normaliser
        probabilities = np.exp(logs, out=logs)
        # With huge scores the logarithm of the normaliser has lost the digits that would make these add up to 1.
        return np.divide(probabilities, probabilities.sum(), out=probabilities)


class OneSetProblem(_Dual):
    """It also admits iterative scaling."""

    def simultaneous_scaler(self, *, own_totals: bool) -> Scaler:
        buckets, members = sort_into_buckets(sparse_rows(self.rows.matrix), own_totals=own_totals)
        bucket_rows = Rows(members, self.rows.n_threads)

        def bucket_sums(weights: Vector) -> tuple[float, Array]:
            return self.evaluate(weights), bucket_rows.multiply(self.probabilities(weights))[:, None]

        return BucketScaler(buckets, bucket_sums, self.observed)

    def sequential_scaler(self) -> Scaler:
        return SequentialScaler(self, self.rows.matrix, np.array([0, self.rows.n_rows], np.int64), np.ones(1))


class BoundedSetProblem(_Dual):
    """p = clip(prior · exp(x · w + level), least, most) at the level where it sums to 1 (Deville and Särndal 1992)."""

    description = "weights with bounds"

    def __init__(self, rows: Rows, targets: Vector, prior: Vector | None, bounds: Array) -> None:
        super().__init__(rows, targets, prior)
        self._least, self._most = bounds[0], np.minimum(bounds[1], 1)
        self._log_bounds = np.log(np.maximum(self._least, 1e-300)), np.log(np.maximum(self._most, 1e-300))

    def _run(self, weights: Vector, order: Order) -> _Pass:
        rows, scores, zeros = self.rows, self._scores, np.zeros_like(weights)
        rows.moments(weights, self.observed, self._offsets, Order.LOSS, scores_out=scores)
        if not np.isfinite(scores).all():
            return _Pass(np.inf, zeros, np.diag(zeros), scores, 0.0)
        wanted = scores + self._level(scores)
        logs = np.clip(wanted, *self._log_bounds)
        gradient, probabilities = rows.moments(zeros, self.observed, logs, Order.GRADIENT).mean, np.exp(logs)
        free = rows.moments(zeros, self.observed, logs - np.log1p(np.abs(logs - wanted) / BOUND_SOFTNESS), order)
        loss = float(probabilities / probabilities.sum() @ (scores - logs)) - self._zero
        return _Pass(loss, gradient, np.exp(free.log_normaliser) * free.covariance, logs, 0.0)

    def _level(self, scores: Vector) -> float:
        """Newton's method on the log of the total, within a bracket."""
        low, high = float((self._log_bounds[0] - scores).min()), float((self._log_bounds[1] - scores).max())
        level = -float(scores.max()) - np.log(np.exp(scores - scores.max()).sum())
        for _ in range(200):
            wanted = scores + level
            logs = np.clip(wanted, *self._log_bounds)
            masses = np.exp(logs)
            total, free = masses.sum(), masses @ (logs == wanted)
            low, high = (low, level) if total > 1 else (level, high)
            if abs(total - 1) <= 1e-15 or high - low <= 1e-15 * (1 + abs(level)):
                break
            level += np.log1p((1 - total) / free) if free > max(total - 1, 1e-200) else np.inf
            level = level if low < level < high else (low + high) / 2
        return float(level)

    def probabilities(self, weights: Vector) -> Vector:
        return np.clip(np.exp(self._at(weights, Order.GRADIENT).logs), self._least, self._most)


def greatest_mean(scores: Vector, bounds: Array | None) -> float:
    """Of the states' scores, under any distribution within these least and greatest probabilities."""
    if bounds is None:
        return float(scores.max())
    (least, most), order = bounds, np.argsort(-scores)
    given = np.minimum(np.cumsum((np.minimum(most, 1) - least)[order]), 1 - least.sum())
    return float(least @ scores + np.diff(given, prepend=0) @ scores[order])
