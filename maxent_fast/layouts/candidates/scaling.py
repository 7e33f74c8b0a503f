"""Iterative scaling on candidate sets. It works on the rows as given, so that each update is the textbook's."""

from typing import Any, Protocol

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.buckets import BucketScaler, sort_into_buckets
from maxent_fast.layouts.candidates.loss import CandidateLoss
from maxent_fast.layouts.candidates.rows import Rows, normalise
from maxent_fast.layouts.column_plan import ColumnPlan
from maxent_fast.layouts.matrix import MAX_COLUMNS, Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Problem


class Scaled(Problem, Protocol):
    """What SCGIS reads of a problem on candidates."""

    @property
    def observed(self) -> Vector: ...

    def probabilities(self, weights: Vector) -> Vector: ...


def sparse_rows(matrix: Matrix) -> Any:
    if matrix.shape[0] > MAX_COLUMNS:
        raise ValueError("Iterative scaling takes at most 2³¹ candidates. Use solver='auto'.")
    return matrix.to_csr().astype(np.float64)


def simultaneous_scaler(problem: CandidateLoss, own_totals: bool) -> BucketScaler:
    buckets, members = sort_into_buckets(sparse_rows(problem.matrix), own_totals=own_totals)
    bucket_rows, totals = Rows(members, problem.rows.n_threads), np.repeat(problem.set_totals, problem.sizes)

    def bucket_sums(weights: Vector) -> tuple[float, Array]:
        logs = problem.scores(weights)
        masses = totals * normalise(logs, problem.starts, problem.rows.n_threads)
        return -float(problem.counts @ logs), bucket_rows.multiply(masses)[:, None]

    return BucketScaler(buckets, bucket_sums, problem.observed, problem.rows.n_threads)


class SequentialScaler:
    """SCGIS, one feature after another."""

    def __init__(self, problem: Scaled, matrix: Matrix, starts: Array, set_totals: Vector, n_threads: int = 1) -> None:
        columns = Matrix.of(sparse_rows(matrix).T, n_threads)
        set_of_row = np.repeat(np.arange(len(set_totals), dtype=np.int32), np.diff(starts))
        plan, feature_starts = (
            ColumnPlan(columns, 1, n_threads, set_of_row),
            np.arange(matrix.shape[1] + 1, dtype=np.int64),
        )
        self._sweep = kernels.candidates().CandidateSweep(
            plan, problem.observed, feature_starts, starts, set_of_row, set_totals
        )
        self._problem, self.plan = problem, plan

    def evaluate(self, weights: Vector, gradient_out: Vector) -> float:
        return self._problem.evaluate(weights, gradient_out)

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        updated = np.empty_like(weights)
        self._sweep.sweep(penalty, weights, self._problem.probabilities(weights), updated)
        return updated
