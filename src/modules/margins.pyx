"""Sums by level, and a sweep of iterative proportional fitting.

`levels[m, s]` is the level of state s in margin m. The levels of all margins are numbered together, in order.
"""

from cython cimport final
from libc.math cimport exp, log
from libc.stdint cimport int32_t, int64_t

# The most that one step may multiply a level by, or divide it. A level whose mass has underflowed would ask for more.
cdef double MAX_FACTOR = 1e30


cdef inline double capped(double mass, const double* least, const double* most, Py_ssize_t s) noexcept nogil:
    return mass if least == NULL else min(max(mass, least[s]), most[s])


@final
cdef class Margins:
    cdef const int32_t[:, ::1] levels
    cdef const int64_t[::1] starts
    cdef const double[::1] prior, targets
    cdef const double[:, ::1] bounds
    cdef const double* least
    cdef const double* most

    def __init__(self, levels, starts, targets, prior, bounds):
        """`starts` has each margin's first level. `bounds` is None, or a row of least and a row of greatest masses."""
        self.levels, self.starts, self.targets, self.prior, self.bounds = levels, starts, targets, prior, bounds
        if bounds is not None:
            self.least, self.most = &self.bounds[0, 0], &self.bounds[1, 0]

    def evaluate(self, const double[::1] weights, double[::1] masses_out, double[::1] sums_out):
        """Store each state's mass before its caps and each level's after them. Return Σ p · (1 + log(mass / p))."""
        cdef Py_ssize_t s, m, n_margins = self.levels.shape[0]
        cdef double score, p, total = 0
        with nogil:
            sums_out[:] = 0
            for s in range(self.levels.shape[1]):
                score = 0
                for m in range(n_margins):
                    score += weights[self.levels[m, s]]
                masses_out[s] = self.prior[s] * exp(score)
                p = capped(masses_out[s], self.least, self.most, s)
                for m in range(n_margins):
                    sums_out[self.levels[m, s]] += p
                if p != masses_out[s] and p > 0:
                    total += p * (score - log(p / self.prior[s]))
            for s in range(self.starts[1]):
                total += sums_out[s]
        return total

    def sweep(self, double[::1] masses, double[:, ::1] scratch, double[::1] weights):
        """Scale one margin after another. `scratch` has three numbers for each level."""
        cdef Py_ssize_t s, m, level
        cdef const int32_t* levels
        cdef double p
        with nogil:
            scratch[:, :] = 0
            for m in range(self.levels.shape[0]):
                levels = &self.levels[m, 0]
                for s in range(masses.shape[0]):
                    if m:
                        masses[s] *= scratch[self.levels[m - 1, s], 0]
                    p = capped(masses[s], self.least, self.most, s)
                    scratch[levels[s], 0] += p
                    if self.least:
                        scratch[levels[s], 1] += p * (p == self.least[s])
                        scratch[levels[s], 2] += p * (p == self.most[s])
                for level in range(self.starts[m], self.starts[m + 1]):
                    scratch[level, 0] = factor_for(self.targets[level], &scratch[level, 0])
                    weights[level] += log(scratch[level, 0])


cdef inline double factor_for(double target, const double* sums) noexcept nogil:
    """From a level's whole mass, that at lower caps, and that at upper caps.

    The mass at the caps ahead stays, and the rest changes by at most the factor, so the step never overshoots.
    """
    cdef double fixed = sums[1] if target < sums[0] else sums[2]
    if target == sums[0]:
        return 1
    if fixed >= min(target, sums[0]):
        fixed = 0
    return min(max((target - fixed) / max(sums[0] - fixed, 1e-300), 1 / MAX_FACTOR), MAX_FACTOR)
