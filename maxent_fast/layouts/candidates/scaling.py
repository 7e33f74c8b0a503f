"""Iterative scaling on candidate sets. It works on the rows as given, so that each update is the textbook's."""

from typing import Any, Protocol

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.buckets import BucketScaler, sort_into_buckets
from maxent_fast.layouts.candidates.loss import CandidateLoss
from maxent_fast.layouts.candidates.rows import Rows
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
        masses = totals * problem.rows.normalise(logs, problem.starts)
        return -float(problem.counts @ logs), bucket_rows.multiply(masses)[:, None]

    return BucketScaler(buckets, bucket_sums, problem.observed)


class SequentialScaler:
    """SCGIS, one feature after another."""

    def __init__(self, problem: Scaled, matrix: Matrix, starts: Array, set_totals: Vector) -> None:
        self._problem, self._columns = problem, Rows(Matrix.of(sparse_rows(matrix).T))
        self._sets = starts, np.repeat(np.arange(len(set_totals), dtype=np.int64), np.diff(starts)), set_totals

    def evaluate(self, weights: Vector, gradient_out: Vector) -> float:
        return self._problem.evaluate(weights, gradient_out)

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        columns, updated, masses = self._columns, weights.copy(), self._problem.probabilities(weights)
        columns.kernel.sweep(columns.compiled, *self._sets, self._problem.observed, penalty, updated, masses)
        return updated
