"""The Hessian of a classifier's loss, Σ s · xxᵀ ⊗ (diag p − ppᵀ)."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import blas

from maxent_fast.arrays import Array, Vector
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.matrix import Matrix

CHUNK_VALUES = 1 << 19
T = dict(rows=8, share=0.7)


class ClassHessian:
    def __init__(self, passes: Passes, weights: Vector) -> None:
        self._passes, self._weights = passes, weights.copy()

    @classmethod
    def sampled(cls, passes: Passes, weights: Vector) -> Self:
        """Estimate it from a sample, in which a row's chance grows with its curvature."""
        n_rows = passes.matrix.shape[0]
        traces = np.empty(n_rows, passes.dtype)
        passes.kernel.variances(passes.rows, passes.row_weights, passes.pack(weights), traces_out=traces)
        chances = np.minimum(1, traces * (T['share'] * n_rows / traces.sum()))
        ladder = np.floor(np.cumsum(chances, dtype=np.float64))
        kept = np.flatnonzero(np.diff(ladder, prepend=0))
        matrix = passes.matrix.take(kept, passes.n_threads)
        row_weights = passes.row_weights[kept] / chances[kept]
        return cls(Passes(matrix, passes.features, row_weights, passes.n_threads, 8 * passes.dtype.itemsize), weights)

    @cached_property
    def _table(self) -> Array:
        passes, table = self._passes, self._passes.new_table()
        passes.kernel.variances(passes.rows, passes.row_weights, passes.pack(self._weights), table_out=table)
        return table

    def product(self, direction: Vector) -> Vector:
        passes, table, product = self._passes, self._table, np.empty_like(direction)
        sums = passes.sums_for(product)
        passes.kernel.hessian_product(passes.rows, passes.row_weights, table, passes.pack(direction), sums)
        return passes.unpack(sums, product)

    def diagonal(self) -> Vector:
        return self._variance_sums(self._passes.matrix.squared())

    def _variance_sums(self, values: Matrix) -> Vector:
        passes, out = self._passes, np.empty_like(self._weights)
        sums = passes.sums_for(out)
        passes.kernel.variances(passes.rows, passes.row_weights, passes.pack(self._weights), passes.rows_of(values), sums)
        return passes.unpack(sums, out)

    @staticmethod
    def matrix_work(matrix: Matrix, features: ClassFeatures, pass_work: float) -> float:
        if features.pair_starts is not None:
            return features.n_weights * pass_work
        return pass_work + features.width * (features.width + 1) / 2 * _gram_work(matrix)

    def matrix(self) -> Array:
        passes, features = self._passes, self._passes.features
        if features.pair_starts is not None:
            return np.array([self.product(unit) for unit in np.eye(features.n_weights)])
        width, size = features.width, features.n_predicates + features.has_intercept
        if width == 1:
            return self._gram(passes.row_weights * self._table)[:size, :size]
        probabilities = self._table.reshape(-1, passes.rows.stride).T
        blocks = np.zeros((size, width, size, width))
        for k in range(width):
            for other in range(k):
                gram = self._gram(passes.row_weights * probabilities[k] * probabilities[other])[:size, :size]
                blocks[:, k, :, other] = blocks[:, other, :, k] = -gram
                blocks[:, k, :, k] += gram
                blocks[:, other, :, other] += gram
        return blocks.reshape(size * width, size * width)

    def _gram(self, row_weights: Array) -> Array:
        """Σ h · xxᵀ, with a 1 appended to each x."""
        passes, matrix = self._passes, self._passes.matrix
        n_rows, size = matrix.shape[0], matrix.shape[1] + 1
        half = np.zeros((size, size), passes.dtype)
        if matrix.starts is None:
            X, roots, step = matrix.to_scipy(), np.sqrt(row_weights)[:, None], max(64, CHUNK_VALUES // size)
            syrk = blas.get_blas_funcs("syrk", dtype=passes.dtype)
            scaled = np.empty((min(step, n_rows), size), passes.dtype)
            for first in range(0, n_rows, step):
                chunk = scaled[: n_rows - first]
                chunk[:, -1:] = roots[first : first + step]
                np.multiply(X[first : first + step], chunk[:, -1:], out=chunk[:, :-1])
                syrk(1.0, chunk.T, 1.0, half.T, overwrite_c=True)
        else:
            passes.kernel.half_gram(passes.rows, row_weights, half)
        gram = np.add(half, half.T, dtype=np.float64)
        gram.flat[:: size + 1] /= 2
        return gram

    def preconditioner(self, ridge: Vector) -> Callable[[Vector], Vector]:
        inverse = 1 / (self.diagonal() + ridge + 1e-30)
        return lambda residual: inverse * residual


def _gram_work(matrix: Matrix) -> float:
    n_rows, n_columns = matrix.shape
    if matrix.starts is None:
        return n_rows * (n_columns + 16) ** 2 / 2
    # A scalar update costs as much as eight products in a vector.
    return 4.0 * float(np.square(np.diff(matrix.starts) + 4.0).sum()) + 8.0 * n_columns**2
