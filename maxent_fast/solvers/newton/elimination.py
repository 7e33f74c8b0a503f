"""A block of a working set's quadratic model as a dense matrix, from which the free weights are eliminated.

While a weight stays clear of its kink and bounds, its penalty is smooth, and its best value is linear in the others.
What is left is a small problem among the fixed weights, whose matrix is a Schur complement. Coordinate descent solves
that. A free weight that meets its kink or a bound joins it, at the cost of one triangular solve.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels import dense, updates
from maxent_fast.penalty import Penalty
from maxent_fast.problem import SampledHessian
from maxent_fast.solvers.newton.descent import descend
from maxent_fast.solvers.newton.options import OPTIONS

# Past this fraction of non-zeros, BLAS multiplies a factor faster than the sparse kernel. On images under L1, BLAS is
# twice as fast at 0.21 and half as fast at 0.09.
DENSE_FACTOR = 0.15
# Multiples of the diagonal that are added to the matrix, a little above the rounding of each precision.
RIDGES = {4: 1e-5, 8: 1e-10}


class Quadratic(NamedTuple):
    """The model of a working set, but for its gradient. `damping` is added to the Hessian's diagonal."""

    prior: Penalty
    hessian: SampledHessian
    damping: Vector


class DenseBlock:
    """Some of the set's weights, with the free ones first. Inside, each is scaled to a curvature of 1."""

    def __init__(self, quadratic: Quadratic, weights: Vector, places: Array) -> None:
        is_fixed = quadratic.prior.is_fixed(weights)[places]
        self.places, n_free = places[np.argsort(is_fixed, kind="stable")], int(np.count_nonzero(~is_fixed))
        self._prior, hessian = quadratic.prior.among(self.places), quadratic.hessian.among(self.places)
        self._dtype = np.dtype(np.float64 if len(places) <= OPTIONS.max_double_weights else np.float32)
        added, n_threads = quadratic.damping[self.places] + self._prior.l2, self._prior.n_threads
        ridge = RIDGES[self._dtype.itemsize]
        while True:
            matrix, curvatures = _scaled_matrix(hessian, added, self._dtype, n_threads)
            np.fill_diagonal(matrix, 1 + ridge)
            if dense.eliminate(matrix, n_free, n_threads) and matrix.diagonal()[n_free:].min(initial=1) > ridge / 2:
                break
            if not np.isfinite(curvatures).all() or ridge == np.inf:
                raise ValueError("The Hessian is not finite. Bring the columns to a moderate scale.")
            ridge *= 10
        self._scales, schur = 1 / np.sqrt(curvatures), np.tril(matrix[n_free:, n_free:]).astype(np.float64)
        self._factor, self._coupling = matrix[:n_free, :n_free].copy(), matrix[n_free:, :n_free].copy().T
        self._schur = schur + np.tril(schur, -1).T
        self._joined, self._columns = np.zeros(0, np.intp), np.zeros((n_free, 0), self._dtype)
        self._join(self._joined)

    def minimise(self, weights: Vector, loss_gradient: Vector) -> Vector:
        """The best weights of the block. The arguments too hold only its `places`, in that order."""
        prior, n_free, pseudo_gradient = self._prior, len(self._factor), np.empty_like(weights)
        prior.value_and_pseudo_gradient(weights, loss_gradient, pseudo_gradient)
        gradient = loss_gradient + prior.l2 * (weights - prior.mean)
        # Only the small pseudo-gradient passes through single precision.
        solved, stopped = self._forward(self._scales[:n_free] * pseudo_gradient[:n_free]), prior.is_fixed(weights)
        gradient[:n_free] -= pseudo_gradient[:n_free]
        gradient[n_free:] -= (solved @ self._coupling) / self._scales[n_free:]
        for _ in range(OPTIONS.max_joins):
            if len(joining := np.setdiff1d(np.flatnonzero(stopped[:n_free]), self._joined, assume_unique=True)):
                self._join(joining)
            target = self._target(weights, gradient, solved)
            clipped = prior.within_orthant(weights, target)
            stopped = clipped != target
            stopped[self._small] = False
            if not stopped.any():
                break
        return np.where(stopped, clipped, target)

    def _target(self, weights: Vector, gradient: Vector, solved: Array) -> Vector:
        """The best weights, if no eliminated one meets its kink or a bound."""
        small, n_joined, n_free = self._small, len(self._joined), len(self._factor)
        scales, lead = self._scales[small], self._inverse @ (solved @ self._columns)
        start = np.concatenate([weights[small], gradient[small] + np.append(lead, lead @ self._shared) / scales])
        sweep = partial(updates.descend_dense, self._prior, small, self._reduced)
        limit = min(OPTIONS.max_dense_sweeps, 10 + int(OPTIONS.dense_work / (1 + self._reduced.size)))
        found = descend(sweep, self._reduced.diagonal(), start, OPTIONS.dense_accuracy, limit)[: len(small)]
        of_joined, of_fixed = np.split((found - weights[small]) / scales, [n_joined])
        multipliers = self._inverse @ (of_joined + self._shared @ of_fixed) + lead
        right_side = (
            self._columns @ multipliers.astype(self._dtype) - self._coupling @ of_fixed.astype(self._dtype) - solved
        )
        target = weights.copy()
        target[:n_free] += self._scales[:n_free] * self._forward(right_side, transposed=True)
        target[small] = found
        return target

    def _join(self, joining: Array) -> None:
        """Move these free weights into the small problem."""
        n_free = len(self._factor)
        units = np.zeros((n_free, len(joining)), self._dtype, order="F")
        units[joining, np.arange(len(joining))] = 1
        self._joined, self._columns = np.append(self._joined, joining), np.hstack([self._columns, self._forward(units)])
        self._small = np.append(self._joined, np.arange(n_free, len(self.places)))
        columns = self._columns.astype(np.float64, copy=False)
        self._inverse, self._shared = np.linalg.inv(columns.T @ columns), self._columns.T @ self._coupling
        side, scales = self._inverse @ self._shared, self._scales[self._small]
        self._reduced = np.block([[self._inverse, side], [side.T, self._schur + self._shared.T @ side]])
        self._reduced = np.ascontiguousarray(self._reduced / scales / scales[:, None])

    def _forward(self, right_side: Array, *, transposed: bool = False) -> Array:
        """L⁻¹ times it, or L⁻ᵀ, for the Cholesky factor L of the free weights."""
        right_side = right_side.astype(self._dtype, copy=False)
        if not right_side.size:
            return right_side
        if right_side.ndim == 1:
            # LAPACK's way takes three times as long.
            return linalg.get_blas_funcs("trsv", (right_side,))(self._factor.T, right_side, trans=not transposed)
        return linalg.solve_triangular(self._factor, right_side, trans=transposed, lower=True, check_finite=False)


def _scaled_matrix(hessian: SampledHessian, added: Vector, dtype: np.dtype, n_threads: int) -> tuple[Array, Vector]:
    """The Hessian below its diagonal, scaled so that the diagonal, plus `added`, would be ones; and that diagonal."""
    n, factors = len(added), [(hessian.added, 1), (hessian.removed, -1)]
    squares = [sign * _with_values(factor, np.square(factor.data)).sum(axis=0) for factor, sign in factors]
    # What the difference has lost to rounding must not pass for curvature.
    diagonal = np.maximum(sum(squares), RIDGES[dtype.itemsize] * squares[0]) + added + 1e-200
    matrix = np.zeros((n, n), dtype)
    for factor, sign in factors:
        scaled = _with_values(
            factor, (factor.data / np.repeat(np.sqrt(diagonal), np.diff(factor.indptr))).astype(dtype)
        )
        if scaled.nnz > DENSE_FACTOR * scaled.shape[0] * n:
            dense.add_gram(scaled.toarray(order="F").T, sign, matrix, n_threads)
        elif scaled.nnz:
            updates.add_lower_gram(*_arrays(scaled), *_arrays(scaled.tocsr()), sign, matrix, n_threads)
    return matrix, diagonal


def _with_values(factor: sparse.csc_array, values: Array) -> sparse.csc_array:
    return sparse.csc_array((values, factor.indices, factor.indptr), factor.shape)


def _arrays(matrix: sparse.csc_array | sparse.csr_array) -> tuple[Array, Array, Array]:
    return matrix.indptr, matrix.indices, matrix.data
