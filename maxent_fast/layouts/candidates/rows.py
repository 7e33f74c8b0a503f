"""A matrix of candidates in the kernels' hands: products with it, and moments of its rows."""

from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.matrix import Matrix


class Order(IntEnum):
    """How much a pass adds up, in the kernel's order. The last two mean the gradient and that much of the Hessian."""

    LOSS = 0
    GRADIENT = 1
    DIAGONAL = 2
    MATRIX = 3


class Moments(NamedTuple):
    """Of x − centre under p ∝ exp(offset + (x − centre) · w). What the order did not ask for is empty."""

    log_normaliser: float
    mean: Vector
    covariance: Array


def normalise(scores: Vector, starts: Array, n_threads: int) -> Vector:
    """Return the probabilities within each set, and overwrite the scores with their logarithms."""
    probabilities = np.empty_like(scores)
    kernels.candidates().normalise(starts, scores, probabilities, n_threads)
    return probabilities


class Rows:
    def __init__(self, matrix: Matrix, n_threads: int = 1) -> None:
        self.matrix, self.n_threads = matrix.astype(np.float64), n_threads
        self.n_rows, self.n_columns = matrix.shape
        self.is_dense = matrix.starts is None
        self.kernel = kernels.candidates()
        self.compiled = self.kernel.CandidateRows(self.matrix, n_threads)

    def checked(self, weights: Array) -> Vector:
        if weights.shape != (self.n_columns,):
            raise ValueError(f"Expected {self.n_columns} weights; got shape {weights.shape}.")
        return np.ascontiguousarray(weights, np.float64)

    def new_sums(self, order: Order) -> tuple[Vector, Array]:
        """Room for the first and second derivatives."""
        n = self.n_columns
        shape = (n, n) if order is Order.MATRIX else (n if order is Order.DIAGONAL else 0,)
        return np.empty(0 if order is Order.LOSS else n), np.empty(shape)

    def multiply(self, weights: Vector) -> Vector:
        scores = np.empty(self.n_rows)
        self.kernel.multiply(self.compiled, self.checked(weights), scores)
        return scores

    def multiply_transposed(self, amounts: Vector) -> Vector:
        sums = np.empty(self.n_columns)
        self.kernel.multiply_transposed(self.compiled, amounts.reshape(self.n_rows), sums)
        return sums

    def moments(
        self,
        weights: Vector,
        centre: Vector,
        offsets: Vector | None,
        order: Order,
        span: slice = slice(None),
        scores_out: Vector | None = None,
    ) -> Moments:
        """Take the rows of `span` as one set, on all threads. `offsets` and `scores_out` cover only those rows."""
        first, end, _ = span.indices(self.n_rows)
        if any(values is not None and len(values) != end - first for values in (offsets, scores_out)):
            raise ValueError("Offsets and scores must have one entry for each row.")
        weights, centre, (mean, second) = self.checked(weights), self.checked(centre), self.new_sums(order)
        shift, total = self.kernel.moments(
            self.compiled, first, end - first, centre, weights, offsets, order, mean, second.reshape(-1), scores_out
        )
        # Scores that overflow give NaN, which a line search turns back from.
        with np.errstate(all="ignore"):
            mean /= total
            second /= total
            if order >= Order.DIAGONAL:
                second -= np.outer(mean, mean) if order is Order.MATRIX else mean * mean
            if not self.is_dense:
                # Centring would fill the zeros in, so the kernel leaves it to us.
                shift -= float(centre @ weights)
                mean -= centre[: len(mean)]
                if scores_out is not None:
                    scores_out -= centre @ weights
            return Moments(float(shift + np.log(total)), mean, second)

    @cached_property
    def column_ranges(self) -> tuple[Vector, Vector]:
        """The least and greatest value of each column. One that holds NaN or infinity gets no finite range."""
        if not self.is_dense:
            X = self.matrix.to_scipy().tocsc()
            return X.min(axis=0).toarray().reshape(-1), X.max(axis=0).toarray().reshape(-1)
        lowest, highest = np.empty(self.n_columns), np.empty(self.n_columns)
        self.kernel.dense_column_ranges(self.compiled, lowest, highest)
        return lowest, highest

    def without_shared(self, set_starts: Array) -> "Rows":
        """The same model, less what all candidates of a set have in common.

        Rival parses share most of their features, so little may be left. Dense rows lose theirs during each pass.
        """
        if self.is_dense:
            return self
        n_entries = self.matrix.n_entries
        starts, columns, values = np.empty(self.n_rows + 1, np.int64), np.empty(n_entries, "i4"), np.empty(n_entries)
        self.kernel.drop_shared(self.compiled, set_starts, starts, columns, values)
        columns, values = columns[: starts[-1]], values[: starts[-1]]
        return Rows(Matrix(self.matrix.shape, starts, columns, None if (values == 1).all() else values), self.n_threads)
