# Coordinate descent on the quadratic model of the objective. Its Hessian is AᵀA − BᵀB, or a matrix.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t
from common.arrays cimport double_data, int32_data
from common.prior cimport Prior, Priors, clip, prior_at, priors_of, shrink
from common.simd cimport add_scaled, dot, gather_column, scatter_column

ctypedef struct Side:
    # A or B, by columns, and where its product with the step lies in the state.
    const int32_t* rows
    const double* values
    Py_ssize_t offset


cdef inline double best_weight(Prior prior, double weight, double derivative, double curvature) noexcept nogil:
    """Given the loss's first two derivatives along it."""
    cdef double distance = shrink(curvature * (weight - prior.mean) - derivative, prior.l1) / (curvature + prior.l2)
    return clip(prior.mean + distance, prior.lower, prior.upper)


cdef class Coordinates:
    """The state is one vector: the weights, then A · step, then B · step."""

    cdef Priors priors
    cdef object owners
    cdef const int64_t[::1] features
    cdef const int32_t[::1] starts
    cdef const double[::1] damping
    cdef double[::1] curvatures
    cdef Side added, removed
    cdef Py_ssize_t n

    def __init__(self, penalty, hessian, damping, curvatures_out):
        cdef Py_ssize_t j, first, size
        cdef double curvature
        self.owners, self.priors = (penalty, hessian), priors_of(penalty)
        self.features, self.starts = hessian.features, hessian.added.indptr
        self.damping, self.curvatures, self.n = damping, curvatures_out, self.features.shape[0]
        added, removed = hessian.added, hessian.removed
        self.added = Side(int32_data(added.indices), double_data(added.data), self.n)
        self.removed = Side(NULL, NULL, 0)
        if removed.nnz:
            self.removed = Side(int32_data(removed.indices), double_data(removed.data), self.n + added.shape[0])
        for j in range(self.n):
            first, size, curvature = self.starts[j], self.starts[j + 1] - self.starts[j], 0
            if size:
                curvature = dot(self.added.values + first, self.added.values + first, size)
            if size and self.removed.rows:
                curvature -= dot(self.removed.values + first, self.removed.values + first, size)
            self.curvatures[j] = max(curvature, 0) + self.damping[j]

    cdef inline double product(self, Side side, Py_ssize_t j, const double* state) noexcept nogil:
        cdef Py_ssize_t first = self.starts[j], size = self.starts[j + 1] - first
        if side.values == NULL:
            return 0
        return gather_column(state + side.offset, 1, side.rows + first, side.values + first, size)

    cdef inline void add_column(self, Side side, Py_ssize_t j, double step, double* state) noexcept nogil:
        cdef Py_ssize_t first = self.starts[j], size = self.starts[j + 1] - first
        if step != 0 and side.values:
            scatter_column(state + side.offset, 1, side.rows + first, side.values + first, size, step)

    def descend(self, const double[::1] gradient, const double[::1] start, double[::1] state):
        """Give each weight in turn its best value, forwards and then backwards. Return about twice the gain."""
        cdef Py_ssize_t position, j
        cdef double derivative, moved, curvature, change = 0
        cdef Prior prior
        with nogil:
            for position in range(2 * self.n):
                j = min(position, 2 * self.n - 1 - position)
                prior = prior_at(self.priors, self.features[j])
                curvature = self.curvatures[j] + prior.l2
                if curvature > 0:
                    derivative = gradient[j] + self.damping[j] * (state[j] - start[j])
                    derivative += self.product(self.added, j, &state[0]) - self.product(self.removed, j, &state[0])
                    moved = best_weight(prior, state[j], derivative, self.curvatures[j])
                    self.add_column(self.added, j, moved - state[j], &state[0])
                    self.add_column(self.removed, j, moved - state[j], &state[0])
                    change += curvature * (moved - state[j]) * (moved - state[j])
                    state[j] = moved
        PyErr_CheckSignals()
        return change


def descend_dense(penalty, const int64_t[::1] features, const double[:, ::1] matrix, double[::1] state):
    """The same, with a state of the weights and then the gradient. That and the matrix include the L2 term."""
    cdef Priors priors = priors_of(penalty)
    cdef Py_ssize_t position, j, n = features.shape[0]
    cdef double moved, change = 0
    cdef Prior prior
    with nogil:
        for position in range(2 * n):
            j = min(position, 2 * n - 1 - position)
            prior = prior_at(priors, features[j])
            prior.l2 = 0
            moved = best_weight(prior, state[j], state[n + j], matrix[j, j])
            if moved != state[j]:
                add_scaled(&state[n], moved - state[j], &matrix[j, 0], n)
                change += matrix[j, j] * (moved - state[j]) * (moved - state[j])
                state[j] = moved
    PyErr_CheckSignals()
    return change
