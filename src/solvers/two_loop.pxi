# The two loops of L-BFGS. Each step of a loop updates the direction and takes the next dot product in one reading.
#
# Uses common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.stdint cimport int64_t
from common.simd cimport add_scaled, dot
from common.work cimport part_start, team, threads_for


cdef double add_and_dot(
    double* target, double scale, const double* added, const double* other, Py_ssize_t n, int n_threads
) except? -1:
    """target += scale · added; return target · other."""
    cdef int part, n_parts = threads_for(n, n_threads)
    cdef Scratch sums = Scratch(n_parts, sizeof(double))
    for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
        (<double*>sums.part(part))[0] = add_and_dot_run(
            target, scale, added, other, part_start(n, part, n_parts), part_start(n, part + 1, n_parts)
        )
    PyErr_CheckSignals()
    return sums.total(n_parts)


cdef inline double add_and_dot_run(
    double* target, double scale, const double* added, const double* other, Py_ssize_t start, Py_ssize_t end
) noexcept nogil:
    cdef Py_ssize_t stop
    cdef double total = 0
    while start < end:
        stop = min(start + 1024, end)
        if scale != 0:
            add_scaled(target + start, scale, added + start, stop - start)
        total += dot(target + start, other + start, stop - start)
        start = stop
    return total


def first_loop(const double[:, ::1] steps, const double[:, ::1] changes, const double[::1] curvatures,
               const int64_t[::1] newest_first, double[::1] direction, double[::1] alphas_out, int n_threads):
    """Take out of the direction what each remembered change of gradient explains."""
    cdef Py_ssize_t pair, position, n = direction.shape[0]
    cdef const double* added = &direction[0]
    cdef double scale = 0
    for position in range(newest_first.shape[0]):
        pair = newest_first[position]
        alphas_out[pair] = add_and_dot(&direction[0], scale, added, &steps[pair, 0], n, n_threads) / curvatures[pair]
        scale, added = -alphas_out[pair], &changes[pair, 0]
    add_and_dot(&direction[0], scale, added, added, n, n_threads)


def second_loop(const double[:, ::1] steps, const double[:, ::1] changes, const double[::1] curvatures,
                const int64_t[::1] newest_first, double[::1] direction, const double[::1] alphas, int n_threads):
    """Put back the steps that caused those changes."""
    cdef Py_ssize_t pair, position, n = direction.shape[0]
    cdef const double* added = &direction[0]
    cdef double scale = 0
    for position in reversed(range(newest_first.shape[0])):
        pair = newest_first[position]
        scale = add_and_dot(&direction[0], scale, added, &changes[pair, 0], n, n_threads)
        scale = alphas[pair] - scale / curvatures[pair]
        added = &steps[pair, 0]
    add_and_dot(&direction[0], scale, added, added, n, n_threads)
