# The simultaneous update of GIS and IIS.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.stdint cimport int64_t
from common.arrays cimport double_data
from common.prior cimport Priors, prior_at, priors_of
from common.scaling_equation cimport Buckets, scaled_weight
from common.work cimport SIGNAL_WORK, team, threads_for


def scale_weights(penalty, const int64_t[::1] starts, const double[::1] totals, const double[:, ::1] sums,
                  Py_ssize_t width, const double[::1] observed, const double[::1] weights, double[::1] weights_out):
    """Solve every feature's equation. Each run of `width` features shares buckets, and has a column of sums each."""
    cdef Priors priors = priors_of(penalty)
    cdef int n_threads = threads_for(50.0 * (sums.shape[0] * width + weights.shape[0]), penalty.n_threads)
    cdef const double* first_total = double_data(totals)
    cdef const double* first_sum = NULL
    if sums.shape[0]:
        first_sum = &sums[0, 0]
    cdef Py_ssize_t feature, first, count, start, end, n = weights.shape[0]
    cdef Py_ssize_t chunk = SIGNAL_WORK // (200 * (sums.shape[0] // max(starts.shape[0] - 1, 1) + 1)) + 1
    for start in range(0, n, chunk):
        end = min(start + chunk, n)
        for feature in prange(start, end, nogil=True, num_threads=team(n_threads), schedule="dynamic", chunksize=64):
            first = starts[feature // width]
            count = starts[feature // width + 1] - first
            weights_out[feature] = scaled_weight(
                Buckets(first_sum + first * sums.shape[1] + feature % width, first_total + first, count, sums.shape[1]),
                observed[feature], weights[feature], prior_at(priors, feature),
            )
        PyErr_CheckSignals()
