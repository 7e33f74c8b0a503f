# Coordinate descent on the quadratic model of the objective. Its Hessian is AᵀA − BᵀB, or a matrix.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t
from common.arrays cimport double_data, int32_data
from common.prior cimport Prior, Priors, clip, prior_at, priors_of, shrink
from common.simd cimport add_scaled, dot, gather_column, scatter_column
from common.work cimport team

ctypedef struct Side:
    # A or B, by columns, and where its product with the step lies in the state.
    const int32_t* starts
    const int32_t* rows
    const double* values
    Py_ssize_t offset


cdef inline double best_weight(Prior prior, double weight, double derivative, double curvature) noexcept nogil:
    """Given the first two derivatives along it, of the loss and the L2 term together."""
    cdef double distance = shrink(curvature * (weight - prior.mean) - derivative, prior.l1) / curvature
    return clip(prior.mean + distance, prior.lower, prior.upper)


cdef Side side_of(matrix, Py_ssize_t offset):
    if not matrix.nnz:
        return Side(int32_data(matrix.indptr), NULL, NULL, offset)
    return Side(int32_data(matrix.indptr), int32_data(matrix.indices), double_data(matrix.data), offset)


cdef inline double square(Side side, Py_ssize_t j) noexcept nogil:
    cdef Py_ssize_t first = side.starts[j], size = side.starts[j + 1] - first
    return dot(side.values + first, side.values + first, size) if size else 0


cdef inline double product(Side side, Py_ssize_t j, const double* state) noexcept nogil:
    cdef Py_ssize_t first = side.starts[j], size = side.starts[j + 1] - first
    return gather_column(state + side.offset, 1, side.rows + first, side.values + first, size) if size else 0


cdef inline void add_column(Side side, Py_ssize_t j, double step, double* state) noexcept nogil:
    cdef Py_ssize_t first = side.starts[j], size = side.starts[j + 1] - first
    if step != 0 and size:
        scatter_column(state + side.offset, 1, side.rows + first, side.values + first, size, step)


cdef class Coordinates:
    """The state is one vector: the weights, then A · step, then B · step. `gradient` is the loss's at `start`."""

    cdef Priors priors
    cdef object owners
    cdef const double[::1] damping
    cdef double[::1] curvatures
    cdef Side added, removed
    cdef int n_threads

    def __init__(self, prior, hessian, damping, curvatures_out):
        """The curvatures include the damping and the L2 term."""
        cdef Py_ssize_t j, n = len(damping)
        self.owners, self.priors, self.n_threads = (prior, hessian), priors_of(prior), prior.n_threads
        self.damping, self.curvatures = damping, curvatures_out
        self.added, self.removed = side_of(hessian.added, n), side_of(hessian.removed, n + hessian.added.shape[0])
        for j in range(n):
            self.curvatures[j] = max(square(self.added, j) - square(self.removed, j), 0)
            self.curvatures[j] += self.damping[j] + prior_at(self.priors, j).l2

    cdef inline double curved(self, Py_ssize_t j, const double* start, const double* state) noexcept nogil:
        """What the step has added to the derivative along a weight."""
        return self.damping[j] * (state[j] - start[j]) + product(self.added, j, state) - product(self.removed, j, state)

    cdef inline double set_weight(self, Py_ssize_t j, double weight, double* state) noexcept nogil:
        """Return about twice the gain."""
        cdef double step = weight - state[j]
        add_column(self.added, j, step, state)
        add_column(self.removed, j, step, state)
        state[j] = weight
        return self.curvatures[j] * step * step

    def descend(
        self, const int64_t[::1] places, const double[::1] gradient, const double[::1] start, double[::1] state
    ):
        """Give each of these weights in turn its best value, forwards and then backwards."""
        cdef Py_ssize_t position, j, n = places.shape[0]
        cdef double derivative, gain = 0
        cdef Prior prior
        with nogil:
            for position in range(2 * n):
                j = places[min(position, 2 * n - 1 - position)]
                prior = prior_at(self.priors, j)
                if self.curvatures[j] > 0:
                    derivative = gradient[j] + self.curved(j, &start[0], &state[0]) + prior.l2 * (state[j] - prior.mean)
                    gain += self.set_weight(j, best_weight(prior, state[j], derivative, self.curvatures[j]), &state[0])
        PyErr_CheckSignals()
        return gain

    def derivatives(
        self, const int64_t[::1] places, const double[::1] gradient, const double[::1] start, const double[::1] state,
        double[::1] out,
    ):
        cdef Py_ssize_t i
        cdef int n_threads = team(self.n_threads)
        for i in prange(places.shape[0], nogil=True, num_threads=n_threads, schedule="dynamic", chunksize=16):
            out[i] = gradient[places[i]] + self.curved(places[i], &start[0], &state[0])

    def move(self, const int64_t[::1] places, const double[::1] weights, double[::1] state):
        cdef Py_ssize_t i
        cdef double gain = 0
        with nogil:
            for i in range(places.shape[0]):
                gain += self.set_weight(places[i], weights[i], &state[0])
        return gain


def descend_dense(prior, const int64_t[::1] places, const double[:, ::1] matrix, double[::1] state):
    """The same, with a state of the weights and then the gradient. That and the matrix include the L2 term."""
    cdef Priors priors = priors_of(prior)
    cdef Py_ssize_t position, j, n = places.shape[0]
    cdef double moved, gain = 0
    with nogil:
        for position in range(2 * n):
            j = min(position, 2 * n - 1 - position)
            moved = best_weight(prior_at(priors, places[j]), state[j], state[n + j], matrix[j, j])
            if moved != state[j]:
                add_scaled(&state[n], moved - state[j], &matrix[j, 0], n)
                gain += matrix[j, j] * (moved - state[j]) * (moved - state[j])
                state[j] = moved
    PyErr_CheckSignals()
    return gain
