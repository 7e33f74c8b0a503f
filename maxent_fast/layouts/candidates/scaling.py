"""Iterative scaling on candidate sets. It works on the rows as given, so that each update is the textbook's."""

from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.buckets import BucketScaler, sort_into_buckets
from maxent_fast.layouts.candidates.loss import CandidateLoss
from maxent_fast.layouts.candidates.rows import Rows
from maxent_fast.layouts.matrix import MAX_COLUMNS, Matrix
from maxent_fast.penalty import Penalty


def _sparse_rows(problem: CandidateLoss) -> Any:
    if problem.rows.n_rows > MAX_COLUMNS:
        raise ValueError("Iterative scaling takes at most 2³¹ candidates. Use solver='auto'.")
    return problem.matrix.to_csr().astype(np.float64)


def simultaneous_scaler(problem: CandidateLoss, own_totals: bool) -> BucketScaler:
    buckets, members = sort_into_buckets(_sparse_rows(problem), own_totals=own_totals)
    bucket_rows, totals = Rows(members, problem.rows.n_threads), np.repeat(problem.set_totals, problem.sizes)

    def bucket_sums(weights: Vector) -> tuple[float, Array]:
        logs = problem.scores(weights)
        masses = totals * problem.rows.normalise(logs, problem.starts)
        return -float(problem.counts @ logs), bucket_rows.multiply(masses)[:, None]

    return BucketScaler(buckets, bucket_sums, problem.observed)


class SequentialScaler:
    """SCGIS, one feature after another."""

    def __init__(self, problem: CandidateLoss) -> None:
        self._problem, self._columns = problem, Rows(Matrix.of(_sparse_rows(problem).T))
        self._set_of_row = np.repeat(np.arange(len(problem.sizes), dtype=np.int64), problem.sizes)

    def evaluate(self, weights: Vector, gradient_out: Vector) -> float:
        return self._problem.evaluate(weights, gradient_out)

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        problem, updated = self._problem, weights.copy()
        self._columns.kernel.sweep(
            self._columns.compiled,
            problem.starts,
            self._set_of_row,
            problem.set_totals,
            problem.observed,
            penalty,
            updated,
            problem.probabilities(weights),
        )
        return updated
