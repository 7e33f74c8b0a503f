# Coordinate descent on the quadratic model of the objective, with the Hessian given as `SampledHessian`: AᵀA − BᵀB.

ctypedef struct Side:
    # A or B, by columns, and where its product with the step lies in the state.
    const int32_t* rows
    const double* values
    Py_ssize_t offset


cdef class Coordinates:
    """The state is one vector: the weights, then A · step, then B · step."""

    cdef Priors priors
    cdef object cells
    cdef const int64_t[::1] features, starts
    cdef const double[::1] damping
    cdef double[::1] curvatures
    cdef Side added, removed
    cdef Py_ssize_t n

    def __init__(self, penalty, cells, damping, curvatures_out):
        cdef Py_ssize_t j, first, size
        cdef double curvature
        self.priors, self.cells, self.features, self.starts = Priors(penalty), cells, cells.features, cells.starts
        self.damping, self.curvatures, self.n = damping, curvatures_out, self.features.shape[0]
        self.added = Side(int32_data(cells.added.rows), double_data(cells.added.values), self.n)
        self.removed = Side(
            int32_data(cells.removed.rows), double_data(cells.removed.values), self.n + cells.added.n_rows
        )
        for j in range(self.n):
            first, size, curvature = self.starts[j], self.starts[j + 1] - self.starts[j], 0
            if size:
                curvature = dot(self.added.values + first, self.added.values + first, size)
            if size and self.removed.rows:
                curvature -= dot(self.removed.values + first, self.removed.values + first, size)
            self.curvatures[j] = max(curvature, 0) + self.damping[j]

    cdef inline double pull(self, Side side, Py_ssize_t j, const double* state) noexcept nogil:
        cdef Py_ssize_t first = self.starts[j], size = self.starts[j + 1] - first
        if side.values == NULL:
            return 0
        return gather_column(state + side.offset, 1, side.rows + first, side.values + first, size)

    cdef inline void push(self, Side side, Py_ssize_t j, double step, double* state) noexcept nogil:
        cdef Py_ssize_t first = self.starts[j], size = self.starts[j + 1] - first
        if step != 0 and side.values:
            scatter_column(state + side.offset, 1, side.rows + first, side.values + first, size, step)

    def descend(self, const double[::1] gradient, const double[::1] start, double[::1] state):
        """Give each weight in turn its best value, forwards and then backwards. Return Σ |slope removed · weight|."""
        cdef Py_ssize_t position, j
        cdef double slope, moved, stiffness, unsettled = 0
        cdef Prior prior
        with nogil:
            for position in range(2 * self.n):
                j = min(position, 2 * self.n - 1 - position)
                prior = self.priors.at(self.features[j])
                stiffness = self.curvatures[j] + prior.l2
                if stiffness > 0:
                    slope = gradient[j] + self.damping[j] * (state[j] - start[j])
                    slope += self.pull(self.added, j, &state[0]) - self.pull(self.removed, j, &state[0])
                    moved = shrink(self.curvatures[j] * (state[j] - prior.mean) - slope, prior.l1) / stiffness
                    moved = clip(prior.mean + moved, prior.lower, prior.upper)
                    self.push(self.added, j, moved - state[j], &state[0])
                    self.push(self.removed, j, moved - state[j], &state[0])
                    unsettled += stiffness * fabs(moved - state[j]) * max(fabs(moved), fabs(state[j]))
                    state[j] = moved
        PyErr_CheckSignals()
        return unsettled
