"""Iterative scaling on the class-by-predicate layout."""

from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector, require_memory, run_starts
from maxent_fast.kernels import matrices
from maxent_fast.layouts.buckets import Buckets, BucketScaler, sort_into_buckets
from maxent_fast.layouts.classes.loss import ClassLoss
from maxent_fast.layouts.classes.prediction import Output
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty


def simultaneous_scaler(problem: ClassLoss, own_totals: bool) -> BucketScaler:
    if not own_totals and problem.matrix.value_range[0] >= 0:
        return _fused_scaler(problem)
    features, passes = problem.features, problem.exact
    X, stride = problem.matrix.to_scipy(), passes.rows.stride
    if features.pair_starts is None:
        # Every label of a row has the same total, so a predicate's labels share its buckets.
        buckets, members = sort_into_buckets(features.with_ones(X), own_totals=own_totals)
        width, pitch = features.width, stride
    else:
        if X.shape[0] * stride >= 2**31:
            raise ValueError("With observed pairs, this solver takes at most 2³¹ rows × labels. Use solver='auto'.")
        buckets, members = sort_into_buckets(features.expand(X), own_totals=own_totals)
        members.columns[:] += members.columns // features.width * (stride - features.width)
        width = pitch = 1
    table = passes.new_table()
    rows = _plain_rows(problem, members, pitch)
    sums = np.empty((members.shape[0], pitch))

    def bucket_sums(weights: Vector) -> tuple[float, Array]:
        loss = problem.expectations(passes, weights, None, minus_observed=False, table=table)
        passes.kernel.predict(rows, table, None, Output.SCORES, sums)
        return loss, sums

    return BucketScaler(buckets, bucket_sums, problem.observed, width)


def _fused_scaler(problem: ClassLoss) -> BucketScaler:
    """GIS without negative values has one bucket per feature, which the ordinary pass fills."""
    passes, n_weights = problem.exact, problem.n_weights
    # A cell's total is its score under unit weights.
    largest = np.empty((problem.matrix.shape[0], 1))
    passes.kernel.predict(passes.rows, passes.pack(np.ones(n_weights)), None, Output.BEST_SCORES, largest)
    sums = np.empty(n_weights)

    def bucket_sums(weights: Vector) -> tuple[float, Array]:
        return problem.expectations(passes, weights, sums, minus_observed=False), sums[:, None]

    return BucketScaler(Buckets.one_each(n_weights, largest.max(initial=0)), bucket_sums, problem.observed)


def _plain_rows(problem: ClassLoss, matrix: Matrix, width: int) -> Any:
    """A matrix to multiply with a table that is `width` wide."""
    return problem.exact.kernel.ClassRows(matrix, width, pitch=width, n_threads=problem.n_threads)


class SequentialScaler:
    """SCGIS. Predicates that share no row form a block, which threads update together."""

    def __init__(self, problem: ClassLoss) -> None:
        features, kernel = problem.features, problem.exact.kernel
        columns = Matrix.of(features.with_ones(problem.matrix.to_scipy()).T.tocsr())
        assert columns.starts is not None
        colours = np.empty(columns.shape[0], np.int64)
        matrices.colour_rows(columns.starts, columns.columns, columns.shape[1], colours)
        self.order = np.argsort(colours, kind="stable").astype(np.int64)
        self._block_starts = run_starts(np.unique(colours, return_counts=True)[1])
        stride = features.n_labels + -features.n_labels % kernel.N_LANES
        require_memory(16 * columns.shape[1] * stride, "SCGIS's table of rows × labels", "Use solver='lbfgs'.")
        self._table = np.zeros((columns.shape[1], stride))
        transposed = _plain_rows(problem, columns, stride)
        self._columns = kernel.Columns(transposed, *features.listed(), problem.row_weights, problem.observed)
        self._problem = problem

    def evaluate(self, weights: Vector, gradient_out: Vector) -> float:
        return self._problem.evaluate(weights, gradient_out)

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        passes, updated = self._problem.exact, weights.copy()
        passes.kernel.predict(passes.rows, passes.pack(weights), None, Output.PROBABILITIES, self._table)
        self._columns.sweep(self.order, self._block_starts, penalty, updated, self._table.reshape(-1))
        return updated
