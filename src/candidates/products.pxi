# Plain products with the rows, and the softmax of each set: the parts of prediction and of Hessian products.
#
# Uses candidates/rows.pxi, candidates/small_sets.pxi, candidates/sums.pxi.

from cython.parallel cimport prange
from libc.math cimport log1p
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from common.arrays cimport double_data
from common.simd cimport LANES, add_scaled, exponentiate, load, splat, store, vec_exp
from common.work cimport part_start, team, threads_for


def multiply(CandidateRows rows, const double[::1] weights, double[::1] scores_out):
    cdef const double* w = double_data(weights)
    cdef int n_threads = threads_for(rows.n_rows * rows.row_work(LOSS), rows.n_threads)
    cdef Py_ssize_t i
    for i in prange(rows.n_rows, nogil=True, num_threads=team(n_threads), schedule="static"):
        scores_out[i] = rows.product(i, w)


cdef void add_plain_rows(CandidateRows rows, Py_ssize_t first, Py_ssize_t end, const double* amounts,
                         double* sums) noexcept nogil:
    cdef Py_ssize_t i
    if not rows.is_dense:
        rows.add_rows(first, end - first, NULL, amounts + first, sums)
        return
    for i in range(first, end):
        add_scaled(sums, amounts[i], rows.dense_row(i), rows.n_columns)


def multiply_transposed(CandidateRows rows, const double[::1] amounts, double[::1] sums_out):
    cdef Sums sums = Sums(rows, GRADIENT, rows.n_rows, 0)
    cdef const double* a = double_data(amounts)
    cdef int p, n_parts = sums.n_parts
    for p in prange(n_parts, nogil=True, num_threads=team(n_parts)):
        add_plain_rows(rows, part_start(rows.n_rows, p, n_parts), part_start(rows.n_rows, p + 1, n_parts),
                       a, sums.part(p).gradient)
    sums.collect(sums_out, None)


cdef void normalise_sets(const int64_t* starts, Py_ssize_t n_sets, double* scores, double* masses) noexcept nogil:
    cdef Py_ssize_t s, i, first = starts[0], end = starts[n_sets]
    cdef double top, beyond, log_total, inverse
    cdef double last[LANES]
    for s in range(n_sets):
        top = largest(scores + starts[s], starts[s + 1] - starts[s])
        for i in range(starts[s], starts[s + 1]):
            scores[i] -= top
    cdef Py_ssize_t n_last = (end - first) % LANES
    exponentiate(scores + first, end - first - n_last, 0, masses + first)
    store(last, splat(0))
    memcpy(last, scores + end - n_last, n_last * sizeof(double))
    store(last, vec_exp(load(last)))
    memcpy(masses + end - n_last, last, n_last * sizeof(double))
    for s in range(n_sets):
        beyond = sum_beyond_one(masses + starts[s], starts[s + 1] - starts[s])
        log_total, inverse = log1p(beyond), 1 / (1 + beyond)
        for i in range(starts[s], starts[s + 1]):
            scores[i] -= log_total
            masses[i] *= inverse


def normalise(const int64_t[::1] starts, double[::1] scores, double[::1] probabilities_out, int n_threads):
    """Turn the scores into log-probabilities within each set, and store the probabilities."""
    cdef Py_ssize_t run, n_sets = starts.shape[0] - 1, n_runs = min(n_sets, 1 + scores.shape[0] // TILE_VALUES)
    n_threads = threads_for(20.0 * scores.shape[0], n_threads)
    for run in prange(n_runs, nogil=True, num_threads=team(n_threads), schedule="static"):
        normalise_sets(&starts[part_start(n_sets, run, n_runs)],
                       part_start(n_sets, run + 1, n_runs) - part_start(n_sets, run, n_runs),
                       &scores[0], &probabilities_out[0])
