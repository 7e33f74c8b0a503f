# Coordinate descent on the quadratic model of the objective, with the Hessian given as `Cells`.

cdef class Coordinates:
    cdef Priors priors
    cdef const int64_t[::1] features, starts
    cdef const int32_t[::1] cells, groups
    cdef const double[::1] values, masses, shares, gradient, start, damping
    cdef double[::1] curvatures

    def __init__(self, penalty, features, starts, cells, values, masses, shares, groups, gradient, start, damping,
                 curvatures_out):
        """`gradient`, `start` and `damping` have one entry for each of `features`."""
        cdef Py_ssize_t j, e, cell
        cdef double pushed, mean, curvature
        self.priors, self.features, self.starts, self.cells = Priors(penalty), features, starts, cells
        self.values, self.masses, self.shares, self.groups = values, masses, shares, groups
        self.gradient, self.start, self.damping, self.curvatures = gradient, start, damping, curvatures_out
        for j in range(self.features.shape[0]):
            curvature, pushed, mean = 0, 0, 0
            for e in range(self.starts[j], self.starts[j + 1]):
                cell = self.cells[e]
                curvature += self.masses[cell] * self.values[e] * self.values[e]
                pushed, mean = pushed + self.masses[cell] * self.values[e], mean + self.shares[cell] * self.values[e]
                if e + 1 == self.starts[j + 1] or self.groups[self.cells[e + 1]] != self.groups[cell]:
                    curvature, pushed, mean = curvature - pushed * mean, 0, 0
            self.curvatures[j] = max(curvature, 0) + self.damping[j]

    def sweep(self, const int64_t[::1] order, double[::1] weights, double[::1] scores, double[::1] means):
        """Give each weight in turn its best value, keeping the cells' scores and the groups' means in step.

        Return the largest of the slopes that were removed, and the sum of each one times its move.
        """
        cdef Py_ssize_t position, j, e, cell
        cdef double slope, moved, step, stiffness, largest = 0, gain = 0
        cdef Prior prior
        with nogil:
            for position in range(order.shape[0]):
                j = order[position]
                prior = self.priors.at(self.features[j])
                stiffness = self.curvatures[j] + prior.l2
                if stiffness == 0:
                    continue
                slope = 0
                for e in range(self.starts[j], self.starts[j + 1]):
                    cell = self.cells[e]
                    slope += self.values[e] * self.masses[cell] * (scores[cell] - means[self.groups[cell]])
                slope += self.gradient[j] + self.damping[j] * (weights[j] - self.start[j])
                moved = prior.mean + shrink(self.curvatures[j] * (weights[j] - prior.mean) - slope, prior.l1) / stiffness
                moved = clip(moved, prior.lower, prior.upper)
                step, weights[j] = moved - weights[j], moved
                if step != 0:
                    largest, gain = max(largest, fabs(step) * stiffness), gain + step * step * stiffness
                    for e in range(self.starts[j], self.starts[j + 1]):
                        cell = self.cells[e]
                        scores[cell] += step * self.values[e]
                        means[self.groups[cell]] += step * self.values[e] * self.shares[cell]
        PyErr_CheckSignals()
        return largest, gain
