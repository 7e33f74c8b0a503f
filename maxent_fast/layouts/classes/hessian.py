"""The Hessian of a classifier's loss, Σ s · xxᵀ ⊗ (diag p − ppᵀ)."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce

import numpy as np

from maxent_fast.arrays import Array, Vector, machine_memory
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.diagonal import MIN_CURVATURE
from maxent_fast.layouts.matrix import Matrix

# A prior with less than this fraction of a predicate's curvature is not relied on along its flat direction.
MIN_FLAT_CURVATURE = 1e-10
# A block of this many pairs of a row and a label takes 32 MB, and far longer than its set-up.
BLOCK_CELLS = 1 << 22


class ClassHessian:
    def __init__(self, passes: Passes, weights: Vector) -> None:
        self._passes, self._weights = passes, weights.copy()

    @cached_property
    def _table(self) -> Array:
        passes, table = self._passes, self._passes.new_table()
        passes.kernel.variances(passes.rows, passes.row_weights, passes.pack(self._weights), table_out=table)
        return table

    def product(self, direction: Vector) -> Vector:
        # The table would not fit, so it is computed afresh for one block of rows after another.
        if self._passes.table_memory > machine_memory():
            return reduce(np.add, (block._product(direction) for block in self._blocks()))
        return self._product(direction)

    def _blocks(self) -> Iterator["ClassHessian"]:
        passes, n_rows = self._passes, self._passes.matrix.shape[0]
        step = max(BLOCK_CELLS // passes.rows.stride, 1)
        for start in range(0, n_rows, step):
            rows, bits = np.arange(start, min(start + step, n_rows)), 8 * passes.dtype.itemsize
            own = Passes(passes.matrix.take(rows), passes.features, passes.row_weights[rows], passes.n_threads, bits)
            yield ClassHessian(own, self._weights)

    def _product(self, direction: Vector) -> Vector:
        passes, table, product = self._passes, self._table, np.empty_like(direction)
        sums = passes.sums_for(product)
        passes.kernel.hessian_product(passes.rows, passes.row_weights, table, passes.pack(direction), sums)
        return passes.unpack(sums, product)

    @cached_property
    def _diagonal(self) -> Vector:
        return self._passes.variance_sums(self._weights, self._passes.squares())

    def diagonal(self) -> Vector:
        return self._diagonal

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
        if passes.matrix.shape[0] and not self._weights[: features.n_pairs].any():
            # Every row has the same probabilities, as at the start of a fit, so the blocks differ only by a factor.
            p = probabilities[:width, 0].astype(np.float64)
            covariance = -np.outer(p, p)
            covariance[np.diag_indices(width)] = p * (p @ (1 - np.eye(width)))
            return np.kron(self._gram(passes.row_weights)[:size, :size], covariance)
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
        passes, size = self._passes, self._passes.matrix.shape[1] + 1
        half = np.empty((size, size))
        passes.kernel.half_gram(passes.rows, row_weights, half)
        gram = half + half.T
        gram.flat[:: size + 1] /= 2
        return gram

    @cached_property
    def moments(self) -> tuple[Vector, Vector | None]:
        """Σ s · p · (1 − p) · x² for each feature, and the same with x if the preconditioner centres the columns."""
        features, matrix, diagonal = self._passes.features, self._passes.matrix, self.diagonal()
        if not features.has_intercept or features.pair_starts is not None:
            return diagonal, None
        return diagonal, diagonal if matrix.values is None else self._passes.variance_sums(self._weights, matrix)

    def preconditioner(self, ridge: Vector) -> Callable[[Vector], Vector]:
        return centred_preconditioner(self._passes.features, *self.moments, self._passes.curvature_at_zero, ridge)


def centred_preconditioner(
    features: ClassFeatures, diagonal: Vector, sums: Vector | None, curvature_at_zero: Vector, ridge: Vector
) -> Callable[[Vector], Vector]:
    """The diagonal, taken as if each column had its mean removed, with the flat directions solved exactly.

    `diagonal` and `sums` are the Hessian's moments over all the data. An infinite ridge holds a weight still.
    """
    shape, means, diagonal = (-1, features.width), None, diagonal.copy()
    if sums is not None:
        sums = sums.reshape(shape)
        means = sums[:-1] / (sums[-1] + 1e-30)
        # Part stays, since the subtraction loses the digits of a column that is nearly constant.
        diagonal[: features.n_pairs] -= (1 - 1e-4) * (means * sums[:-1]).reshape(-1)
    diagonal += ridge
    diagonal += MIN_CURVATURE * curvature_at_zero
    inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    if features.pair_starts is not None:
        return lambda residual: inverse * residual
    inverse, ridges = inverse.reshape(shape), ridge.reshape(shape)
    is_flat = (ridges == ridges[:, :1]).all(axis=1) & (features.width > 1)
    has_flat = bool(is_flat.any())
    average = np.full(features.width, 1 / features.width)
    # Dividing by a weaker prior would turn the gradient's rounding into huge weights.
    typical = diagonal.reshape(shape) @ average
    curvatures = np.where(ridges[:, 0] > MIN_FLAT_CURVATURE * typical, ridges[:, 0], typical)
    along_flat = np.divide(1, curvatures, out=np.zeros(len(ridges)), where=curvatures > 0)

    def precondition(residual: Vector) -> Vector:
        table = residual.reshape(shape)
        levels = is_flat * (table @ average) if has_flat else np.zeros(len(table))
        step = table - levels[:, None]
        if means is not None:
            step[:-1] -= means * step[-1]
        step *= inverse
        if means is not None:
            step[-1] -= np.einsum("jk,jk->k", means, step[:-1])
        if has_flat:
            step += (levels * along_flat - is_flat * (step @ average))[:, None]
        return step.reshape(-1)

    return precondition


def _gram_work(matrix: Matrix) -> float:
    n_rows, n_columns = matrix.shape
    if matrix.starts is None:
        return n_rows * (n_columns + 16) ** 2 / 2
    # A scalar update costs as much as eight products in a vector.
    return 4.0 * float(np.square(np.diff(matrix.starts) + 4.0).sum()) + 8.0 * n_columns**2
