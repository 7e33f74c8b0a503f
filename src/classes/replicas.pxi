# Dual ascent on two threads that seldom meet (Ma and others 2015; Ioannou, Mendler-Dünner and Parnell 2019).
#
# Each sweeps half of the rows on a replica of the weights. It takes every change to be `stretch` times as large, for
# what the other is doing meanwhile. Then the true changes are added up.
#
# Uses classes/ascent.pxi, common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython cimport final
from cython.parallel cimport prange
from libc.stdint cimport int64_t, uint64_t
from common.simd cimport real
from common.work cimport part_start, team

cdef enum:
    # So many neighbouring rows go to the same thread, since they share cache lines.
    NEIGHBOURS = 16


@final
cdef class Replicas:
    cdef Ascent first, second
    cdef real[::1] weights, first_weights, second_weights
    cdef real stretch
    cdef uint64_t salt

    def __init__(self, weights, ascents, replicas, real stretch):
        """The two `ascents` have the `replicas` as their weights, and rates that are `stretch` times the true ones."""
        self.first, self.second = ascents
        self.first_weights, self.second_weights = replicas
        self.weights, self.stretch = weights, stretch

    def ascend(self, const int64_t[::1] order, real damping, Py_ssize_t interval):
        """As `Ascent.ascend`, with a merge after every so many rows."""
        cdef Py_ssize_t start, count, n = order.shape[0], n_weights = self.weights.shape[0]
        cdef Scratch halves = Scratch(2, interval * sizeof(int64_t))
        cdef Scratch gains = Scratch(2, sizeof(double))
        cdef int side
        self.first_weights[:] = self.weights
        self.second_weights[:] = self.weights
        self.first.damping = self.second.damping = damping
        for start in range(0, n, interval):
            count, self.salt = min(interval, n - start), self.salt + 1
            for side in prange(2, nogil=True, num_threads=team(2)):
                (<double*>gains.part(side))[0] += self.sweep_half(
                    side, &order[start], count, <int64_t*>halves.part(side)
                )
            for side in prange(2, nogil=True, num_threads=team(2)):
                self.merge(part_start(n_weights, side, 2), part_start(n_weights, side + 1, 2))
            PyErr_CheckSignals()
        return gains.total(2)

    cdef double sweep_half(self, int side, const int64_t* order, Py_ssize_t n, int64_t* half) noexcept nogil:
        """A hash picks the rows, so one that comes twice stays on one thread, and the halves differ every time."""
        cdef Py_ssize_t t, count = 0
        cdef uint64_t key
        for t in range(n):
            key = (<uint64_t>order[t] // NEIGHBOURS + (self.salt << 32)) * 0x9E3779B97F4A7C15ULL
            half[count] = order[t]
            count += <int>((key ^ key >> 32) * 0x9E3779B97F4A7C15ULL >> 63) == side
        return self.second.sweep(half, count) if side else self.first.sweep(half, count)

    cdef void merge(self, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
        cdef real* weights = &self.weights[0]
        cdef real* first = &self.first_weights[0]
        cdef real* second = &self.second_weights[0]
        cdef real merged, shrink = 1 / self.stretch
        cdef Py_ssize_t k
        for k in range(start, end):
            merged = weights[k] + shrink * ((first[k] - weights[k]) + (second[k] - weights[k]))
            weights[k], first[k], second[k] = merged, merged, merged
