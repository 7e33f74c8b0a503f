# One set that all threads share. Each part keeps its sums relative to a shift of its own, which rises with the
# scores that it meets, so the rows are read once and no part waits for the normaliser.
#
# Uses candidates/rows.pxi, candidates/sums.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.string cimport memcpy
from common.arrays cimport double_data
from common.simd cimport add_scaled, exponentiate, largest_score
from common.work cimport part_start, team

# The shift moves only once a score is this far above it, since a move costs a pass over the sums.
cdef double SHIFT_SLACK = 30


cdef void add_moments(Sums sums, Part* part, Py_ssize_t first, Py_ssize_t end, const double* centre,
                      const double* weights, const double* offsets, double* scores_out) noexcept nogil:
    cdef Py_ssize_t n
    cdef double top
    while first < end:
        n = min(sums.rows.block_rows, end - first)
        sums.rows.score(first, n, centre, weights, part.tile, part.scores)
        if offsets:
            add_scaled(part.scores, 1, offsets, n)
            offsets += n
        if scores_out:
            memcpy(scores_out, part.scores, n * sizeof(double))
            scores_out += n
        top = largest_score(part.scores, n)
        if top > part.shift + SHIFT_SLACK:
            sums.move_shift(part, top)
        if top != -INFINITY:
            part.total += exponentiate(part.scores, n, part.shift, part.masses)
            if sums.order >= GRADIENT:
                sums.rows.add_rows(first, n, part.tile, part.masses, part.gradient)
            if sums.order >= DIAGONAL:
                sums.rows.add_squares(first, n, part.tile, part.masses, sums.order, part.curvature)
        first += n


def moments(CandidateRows rows, Py_ssize_t first, Py_ssize_t n, const double[::1] centre, const double[::1] weights,
            const double[::1] offsets, Order order, double[::1] firsts_out, double[::1] seconds_out,
            double[::1] scores_out):
    """With e = exp(score − shift) over `n` rows from `first` on: return the shift and Σ e, store Σ e·x and Σ e·xxᵀ.

    Dense rows x are taken less the centre. `offsets` and `scores_out` have `n` entries, or are None.
    """
    cdef Sums sums = Sums(rows, order, n, rows.block_rows)
    cdef Py_ssize_t done, start, n_pieces = sums.n_pieces(n)
    cdef const double* c = double_data(centre)
    cdef const double* w = double_data(weights)
    cdef double* all_offsets = <double*>double_data(offsets)
    cdef double* all_scores = <double*>double_data(scores_out)
    cdef double shift = -INFINITY
    cdef int p, n_parts = sums.n_parts
    for done in range(0, n_pieces, n_parts):
        for p in prange(n_parts, nogil=True, num_threads=team(n_parts)):
            start = part_start(n, done + p, n_pieces)
            add_moments(sums, sums.part(p), first + start, first + part_start(n, done + p + 1, n_pieces), c, w,
                        all_offsets + start if all_offsets else NULL, all_scores + start if all_scores else NULL)
        PyErr_CheckSignals()
    for p in range(n_parts):
        shift = max(shift, sums.part(p).shift)
    for p in range(n_parts):
        sums.move_shift(sums.part(p), shift)
    return shift, sums.collect(firsts_out, seconds_out)
