"""Candidate sets, and the sums over them: the loss, its gradient and its Hessian."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.layouts.candidates.rows import Order, Rows, normalise
from maxent_fast.layouts.matrix import Matrix

# A set with no more rows than this is done before a second thread has woken.
LARGE_SET_ROWS = 2048
# A set with no more than this fraction of all rows leaves the threads' work even enough.
LARGE_SET_FRACTION = 1 / 128


class Sums(NamedTuple):
    weights: Vector
    order: Order
    loss: float
    gradient: Vector
    curvature: Array


class LargeSet(NamedTuple):
    """About its observed mean, a set's loss is total · log Z − Σ count · offset."""

    span: slice
    offsets: Vector | None
    total: float
    observed_mean: Vector
    observed_offset: float


class CandidateLoss:
    """Set i has the rows `starts[i]` to `starts[i + 1]`. The loss is −Σ counts · log softmax(offset + row · w)."""

    description = "candidate sets"

    def __init__(
        self, matrix: Matrix, starts: Array, counts: Vector, offsets: Vector | None = None, n_threads: int = 1
    ) -> None:
        self.matrix, (n_rows, self.n_weights) = matrix, matrix.shape
        self.starts = np.ascontiguousarray(starts, np.int64)
        self.sizes = np.diff(self.starts)
        if not len(starts) or starts[0] != 0 or starts[-1] != n_rows or self.sizes.min(initial=1) < 1:
            raise ValueError("The sets must cover the rows in order, and none may be empty.")
        if counts.shape != (n_rows,) or (offsets is not None and offsets.shape != (n_rows,)):
            raise ValueError("The matrix, counts and offsets disagree in size.")
        self.counts = np.ascontiguousarray(counts, np.float64)
        self.offsets = None if offsets is None else np.ascontiguousarray(offsets, np.float64)
        self.rows = Rows(matrix, n_threads).without_shared(self.starts)
        # The latest pass at zero, which the solvers' checks come back to, and the latest elsewhere.
        self._latest: dict[bool, Sums] = {}

        is_large = self.sizes > max(LARGE_SET_ROWS, LARGE_SET_FRACTION * n_rows)
        small_sizes = np.where(is_large, 0, self.sizes)
        rows_before = run_starts(small_sizes) if is_large.any() else self.starts
        self._small_sets = self.rows.kernel.SmallSets(
            self.rows.compiled, self.starts, rows_before, self.counts, self.offsets, small_sizes.max(initial=0)
        )
        spans = [slice(*self.starts[s : s + 2]) for s in np.flatnonzero(is_large)]
        self._large_sets = [self._large_set(span) for span in spans if self.counts[span].any()]

    def _large_set(self, span: slice) -> LargeSet:
        counts, offsets = self.counts[span], None if self.offsets is None else self.offsets[span]
        zeros = np.zeros(self.n_weights)
        # Measured from one of the rows, the mean of a constant column comes out exactly.
        origin = self.rows.matrix.to_scipy()[span.start] if self.rows.is_dense else zeros
        with np.errstate(divide="ignore"):
            mean = origin + self.rows.moments(zeros, origin, np.log(counts), Order.GRADIENT, span).mean
        return LargeSet(span, offsets, counts.sum(), mean, 0.0 if offsets is None else float(counts @ offsets))

    def sums(self, weights: Vector, order: Order) -> Sums:
        """One pass, or none if the last one has the answer. The caller must not change the arrays."""
        last = self._latest.get(bool(weights.any()))
        if last is not None and last.order >= order and np.array_equal(last.weights, weights):
            return last
        weights = self.rows.checked(weights)
        gradient, curvature = self.rows.new_sums(order)
        loss = self._small_sets.add_up(weights, order, gradient, curvature.reshape(-1))
        for large in self._large_sets:
            moments = self.rows.moments(weights, large.observed_mean, large.offsets, order, large.span)
            loss += large.total * moments.log_normaliser - large.observed_offset
            gradient += large.total * moments.mean
            curvature += large.total * moments.covariance
        sums = self._latest[bool(weights.any())] = Sums(weights.copy(), order, float(loss), gradient, curvature)
        return sums

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        if gradient_out is None:
            return self.sums(weights, Order.LOSS).loss if weights.any() else self.loss_at_zero
        sums = self.sums(weights, Order.GRADIENT)
        gradient_out[:] = sums.gradient
        return sums.loss

    def evaluate_with_hessian(self, weights: Vector, gradient_out: Vector) -> float:
        self.sums(weights, Order.MATRIX)
        return self.evaluate(weights, gradient_out)

    @cached_property
    def loss_at_zero(self) -> float:
        if self.offsets is None:
            return float(self.set_totals @ np.log(self.sizes))
        return self.sums(np.zeros(self.n_weights), Order.LOSS).loss

    @cached_property
    def set_totals(self) -> Vector:
        return self.set_sums(self.counts)

    @cached_property
    def observed(self) -> Vector:
        return Rows(self.matrix, self.rows.n_threads).multiply_transposed(self.counts)

    def set_sums(self, values: Vector) -> Vector:
        return np.add.reduceat(values, self.starts[:-1])

    def scores(self, weights: Vector) -> Vector:
        scores = self.rows.multiply(weights)
        if self.offsets is not None:
            scores += self.offsets
        return scores

    def probabilities(self, weights: Vector) -> Vector:
        return normalise(self.scores(weights), self.starts, self.rows.n_threads)

    def set_gradients(self, weights: Vector) -> Any:
        """A row for each set, sparse if the candidates are."""
        residuals = self.probabilities(weights)
        residuals *= np.repeat(self.set_totals, self.sizes)
        residuals -= self.counts
        return sparse.csr_array((residuals, np.arange(len(residuals)), self.starts)) @ self.rows.matrix.to_scipy()

    def hessian_diagonal(self, weights: Vector) -> Vector:
        curvature = self.sums(weights, Order.DIAGONAL).curvature
        return np.maximum(curvature if curvature.ndim == 1 else curvature.diagonal(), 0)

    def hessian_matrix(self, weights: Vector) -> Array:
        return self.sums(weights, Order.MATRIX).curvature.copy()
