# The simultaneous update of GIS and IIS.
#
# Each run of `width` features shares its buckets, and has a column of their sums each.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.stdint cimport int64_t
from common.arrays cimport double_data
from common.prior cimport Priors, priors_of
from common.scaling_equation cimport Buckets
from common.scaling_series cimport Equations, MAX_EQUATIONS, add_equations, solve_equations
from common.work cimport SIGNAL_WORK, part_start, team, threads_for

cdef enum:
    # A thread takes this many runs of features on average, which evens out those that have many buckets.
    RUNS_PER_THREAD = 16

ctypedef struct BucketTable:
    const int64_t* starts
    const double* totals
    const double* sums
    Py_ssize_t width, pitch


def bucket_gradient(const int64_t[::1] starts, const double[:, ::1] sums, Py_ssize_t width, const double[::1] observed,
                    double[::1] gradient_out, int n_threads):
    """Each feature's expectation, which is the sum of its buckets, less its observed total."""
    cdef Py_ssize_t run, b, k
    n_threads = threads_for(sums.shape[0] * width + observed.shape[0], n_threads)
    for run in prange(starts.shape[0] - 1, nogil=True, num_threads=team(n_threads), schedule="static"):
        for k in range(width):
            gradient_out[run * width + k] = -observed[run * width + k]
        for b in range(starts[run], starts[run + 1]):
            for k in range(width):
                gradient_out[run * width + k] += sums[b, k]


cdef void scale_some(
    BucketTable table, Py_ssize_t first, Py_ssize_t end, Priors priors, const double* observed, const double* weights,
    double* weights_out,
) noexcept nogil:
    cdef Equations equations
    cdef Buckets buckets
    cdef Py_ssize_t n, start, run = first // table.width, place = first % table.width
    equations.count = 0
    while first < end:
        n, start = min(table.width - place, end - first, MAX_EQUATIONS - equations.count), table.starts[run]
        buckets = Buckets(table.sums + start * table.pitch + place, table.totals + start,
                          table.starts[run + 1] - start, table.pitch)
        # With a constant count, the compiler drops the loops over features.
        if n == 1:
            add_equations(&equations, buckets, 1)
        else:
            add_equations(&equations, buckets, n)
        first, place = first + n, place + n
        if place == table.width:
            run, place = run + 1, 0
        if first == end or equations.count == MAX_EQUATIONS:
            start = first - equations.count
            solve_equations(&equations, start, priors, observed, weights, weights_out + start)


def scale_weights(penalty, const int64_t[::1] starts, const double[::1] totals, const double[:, ::1] sums,
                  Py_ssize_t width, const double[::1] observed, const double[::1] weights, double[::1] weights_out):
    """Solve every feature's equation."""
    cdef Priors priors = priors_of(penalty)
    cdef int n_threads = threads_for(20.0 * (sums.shape[0] * width + weights.shape[0]), penalty.n_threads)
    cdef BucketTable table = BucketTable(&starts[0], double_data(totals), NULL, width, sums.shape[1])
    if sums.shape[0]:
        table.sums = &sums[0, 0]
    cdef Py_ssize_t part, start, count, n = weights.shape[0], n_parts = n_threads * RUNS_PER_THREAD
    cdef Py_ssize_t chunk = SIGNAL_WORK // (200 * (sums.shape[0] // max(starts.shape[0] - 1, 1) + 1)) + 1
    for start in range(0, n, chunk):
        count = min(chunk, n - start)
        for part in prange(n_parts, nogil=True, num_threads=team(n_threads), schedule="dynamic"):
            scale_some(table, start + part_start(count, part, n_parts), start + part_start(count, part + 1, n_parts),
                       priors, &observed[0], &weights[0], &weights_out[0])
        PyErr_CheckSignals()
