"""Iterative scaling on the class-by-predicate layout."""

from dataclasses import replace

import numpy as np

from maxent_fast.arrays import Array, Vector, aligned_zeros, require_memory
from maxent_fast.layouts.buckets import Buckets, BucketScaler, sort_into_buckets
from maxent_fast.layouts.classes.loss import ClassLoss
from maxent_fast.layouts.classes.prediction import Output
from maxent_fast.layouts.column_plan import ColumnPlan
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
        members, width, pitch = replace(members, shape=(members.shape[0], X.shape[0] * stride)), 1, 1
    # Buckets of one total read the same rows of the table, which stay in the cache if those buckets come together.
    by_total = np.argsort(np.abs(buckets.totals), kind="stable").astype(np.int64)
    rows = passes.kernel.ClassRows(members.take(by_total), width, pitch=pitch, n_threads=problem.n_threads)
    table, sums = passes.new_table(), np.empty((members.shape[0], width))

    def bucket_sums(weights: Vector) -> tuple[float, Array]:
        loss = problem.expectations(passes, weights, None, minus_observed=False, table=table)
        passes.kernel.predict(rows, table, None, Output.SCORES, sums, by_total)
        return loss, sums

    return BucketScaler(buckets, bucket_sums, problem.observed, problem.n_threads, width)


def _fused_scaler(problem: ClassLoss) -> BucketScaler:
    """GIS without negative values has one bucket per feature, which the ordinary pass fills."""
    passes, n_weights = problem.exact, problem.n_weights
    # A cell's total is its score under unit weights.
    largest = np.empty((problem.matrix.shape[0], 1))
    passes.kernel.predict(passes.rows, passes.pack(np.ones(n_weights)), None, Output.BEST_SCORES, largest)
    sums = np.empty(n_weights)

    def bucket_sums(weights: Vector) -> tuple[float, Array]:
        return problem.expectations(passes, weights, sums, minus_observed=False), sums[:, None]

    return BucketScaler(
        Buckets.one_each(n_weights, largest.max(initial=0)), bucket_sums, problem.observed, problem.n_threads
    )


class SequentialScaler:
    """SCGIS, a predicate after another."""

    def __init__(self, problem: ClassLoss) -> None:
        features, kernel, n_rows = problem.features, problem.exact.kernel, problem.matrix.shape[0]
        stride = features.n_labels + -features.n_labels % kernel.N_LANES
        require_memory(16 * n_rows * stride, "SCGIS's table of rows × labels", "Use solver='lbfgs'.")
        self._table = aligned_zeros(n_rows * stride, np.float64)
        columns = Matrix.of(features.with_ones(problem.matrix.to_scipy()).T.tocsr(), problem.n_threads)
        plan, (starts, labels) = ColumnPlan(columns, stride, problem.n_threads), features.listed()
        places = None if features.pair_starts is None and features.width > 1 else labels
        self._sweep = kernel.ClassSweep(plan, problem.observed, starts, places, stride, problem.row_weights)
        self._problem, self.plan = problem, plan

    def evaluate(self, weights: Vector, gradient_out: Vector) -> float:
        return self._problem.evaluate(weights, gradient_out)

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        passes, updated = self._problem.exact, np.empty_like(weights)
        table = self._table.reshape(passes.matrix.shape[0], -1)
        passes.kernel.predict(passes.rows, passes.pack(weights), None, Output.PROBABILITIES, table)
        self._sweep.sweep(penalty, weights, self._table, updated)
        return updated
