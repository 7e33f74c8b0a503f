# Coordinate descent on the quadratic model of the objective, with the Hessian given as `Cells`.

cdef class Coordinates:
    """The state is one vector: the weights, then the cells' scores, then the groups' mean scores."""

    cdef Priors priors
    cdef const int64_t[::1] features, starts
    cdef const int32_t[::1] cells
    cdef const double[::1] values, damping
    cdef double[::1] curvatures
    cdef Scratch entries
    cdef int32_t* groups
    cdef double* pushes
    cdef double* shifts
    cdef Py_ssize_t n, n_cells

    def __init__(self, penalty, features, starts, cells, values, const double[::1] masses, const double[::1] shares,
                 const int32_t[::1] groups, damping, curvatures_out):
        cdef Py_ssize_t j, e, cell
        cdef double pushed, mean, curvature
        self.priors, self.features, self.starts, self.cells = Priors(penalty), features, starts, cells
        self.values, self.damping, self.curvatures = values, damping, curvatures_out
        self.n, self.n_cells = self.features.shape[0], masses.shape[0]
        self.entries = Scratch(3, self.cells.shape[0] * sizeof(double))
        self.groups = <int32_t*>self.entries.part(0)
        self.pushes, self.shifts = <double*>self.entries.part(1), <double*>self.entries.part(2)
        for e in range(self.cells.shape[0]):
            cell = self.cells[e]
            self.groups[e] = groups[cell]
            self.pushes[e], self.shifts[e] = masses[cell] * self.values[e], shares[cell] * self.values[e]
        for j in range(self.n):
            curvature, pushed, mean = 0, 0, 0
            for e in range(self.starts[j], self.starts[j + 1]):
                curvature += self.pushes[e] * self.values[e]
                pushed, mean = pushed + self.pushes[e], mean + self.shifts[e]
                if e + 1 == self.starts[j + 1] or self.groups[e + 1] != self.groups[e]:
                    curvature, pushed, mean = curvature - pushed * mean, 0, 0
            self.curvatures[j] = max(curvature, 0) + self.damping[j]

    cdef inline double slope(self, Py_ssize_t j, const double* state) noexcept nogil:
        """What the moves so far have added to the gradient."""
        cdef Py_ssize_t first = self.starts[j], size = self.starts[j + 1] - first
        if size == 0:
            return 0
        return (gather_column(state + self.n, 1, &self.cells[first], self.pushes + first, size)
                - gather_column(state + self.n + self.n_cells, 1, self.groups + first, self.pushes + first, size))

    cdef inline void move(self, Py_ssize_t j, double step, double* state) noexcept nogil:
        cdef Py_ssize_t first = self.starts[j], size = self.starts[j + 1] - first
        if size and step != 0:
            scatter_column(state + self.n, 1, &self.cells[first], &self.values[first], size, step)
            scatter_column(state + self.n + self.n_cells, 1, self.groups + first, self.shifts + first, size, step)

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
                    slope = gradient[j] + self.slope(j, &state[0]) + self.damping[j] * (state[j] - start[j])
                    moved = shrink(self.curvatures[j] * (state[j] - prior.mean) - slope, prior.l1) / stiffness
                    moved = clip(prior.mean + moved, prior.lower, prior.upper)
                    self.move(j, moved - state[j], &state[0])
                    unsettled += stiffness * fabs(moved - state[j]) * max(fabs(moved), fabs(state[j]))
                    state[j] = moved
        PyErr_CheckSignals()
        return unsettled
