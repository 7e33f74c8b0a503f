# Coordinate descent on the quadratic model of the objective, with the Hessian given as `SampledHessian`: AᵀA − BᵀB.

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from common.arrays cimport double_data, int32_data
from common.prior cimport Prior, Priors, clip, prior_at, priors_of, shrink
from common.simd cimport dot, gather_column, scatter_column

ctypedef struct Side:
    # A or B, by columns, and where its product with the step lies in the state.
    const int32_t* rows
    const double* values
    Py_ssize_t offset


cdef class Coordinates:
    """The state is one vector: the weights, then A · step, then B · step."""

    cdef Priors priors
    cdef object owners
    cdef const int64_t[::1] features, starts
    cdef const double[::1] damping
    cdef double[::1] curvatures
    cdef Side added, removed
    cdef Py_ssize_t n

    def __init__(self, penalty, hessian, damping, curvatures_out):
        cdef Py_ssize_t j, first, size
        cdef double curvature
        self.owners, self.priors = (penalty, hessian), priors_of(penalty)
        self.features, self.starts = hessian.features, hessian.starts
        self.damping, self.curvatures, self.n = damping, curvatures_out, self.features.shape[0]
        self.added = Side(int32_data(hessian.added.rows), double_data(hessian.added.values), self.n)
        self.removed = Side(
            int32_data(hessian.removed.rows), double_data(hessian.removed.values), self.n + hessian.added.n_rows
        )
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
        """Give each weight in turn its best value, forwards and then backwards. Return the size of the change."""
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
                    moved = shrink(self.curvatures[j] * (state[j] - prior.mean) - derivative, prior.l1) / curvature
                    moved = clip(prior.mean + moved, prior.lower, prior.upper)
                    self.add_column(self.added, j, moved - state[j], &state[0])
                    self.add_column(self.removed, j, moved - state[j], &state[0])
                    change += curvature * fabs(moved - state[j]) * max(fabs(moved), fabs(state[j]))
                    state[j] = moved
        PyErr_CheckSignals()
        return change
