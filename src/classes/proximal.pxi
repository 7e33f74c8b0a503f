# The move of the proximal term's centre, between two rounds of dual ascent.
#
# Uses common/scratch.pxi.

from cython.parallel cimport prange
from libc.string cimport memset
from common.simd cimport LANES, lane_sum, load, real, shrunk, splat, store, vec, vec_abs
from common.work cimport part_start, threads_for

ctypedef struct Move:
    real threshold, momentum, follow


cdef void move_vectors(
    Move move, real* weights, real* iterate, real* centre, Py_ssize_t n_vectors, double* totals
) noexcept nogil:
    cdef Py_ssize_t v, k, start = 0
    cdef vec w, old, drift, advance, squares, sizes, drifts, agreements
    while start < n_vectors:
        # Short runs, so that single precision loses no small term.
        squares, sizes, drifts, agreements = splat(0), splat(0), splat(0), splat(0)
        for v in range(start, min(start + 64, n_vectors)):
            k = v * LANES
            w, old = shrunk(load(weights + k), move.threshold), load(centre + k)
            drift, advance = w - old, w - load(iterate + k)
            squares, sizes = squares + w * w, sizes + vec_abs(w)
            drifts, agreements = drifts + drift * drift, agreements + drift * advance
            store(iterate + k, w)
            w = w + move.momentum * advance
            store(centre + k, w)
            store(weights + k, load(weights + k) + move.follow * (w - old))
        totals[0] += lane_sum(squares)
        totals[1] += lane_sum(sizes)
        totals[2] += lane_sum(drifts)
        totals[3] += lane_sum(agreements)
        start += 64


def move_centre(real[::1] weights, real[::1] iterate, real[::1] centre, real threshold, real momentum, real follow,
                int n_threads):
    """One step of the accelerated proximal point method.

    The new iterate w is the shrunk weights; the centre goes to w + momentum · (w − the old iterate); the weights follow
    it by the fraction `follow`. Return ‖w‖², ‖w‖₁, ‖w − old centre‖² and (w − old centre) · (w − old iterate).
    """
    cdef Py_ssize_t first, k, n_vectors = weights.shape[0] // LANES, whole = n_vectors * LANES
    cdef int part, n_parts = threads_for(weights.shape[0], n_threads)
    cdef Scratch sums = Scratch(n_parts, 4 * sizeof(double))
    cdef Move move = Move(threshold, momentum, follow)
    cdef real rest[3][LANES]
    if whole:
        for part in prange(n_parts, nogil=True, num_threads=n_parts):
            first = part_start(n_vectors, part, n_parts)
            move_vectors(move, &weights[0] + first * LANES, &iterate[0] + first * LANES, &centre[0] + first * LANES,
                         part_start(n_vectors, part + 1, n_parts) - first, <double*>sums.part(part))
    memset(rest, 0, sizeof(rest))
    for k in range(whole, weights.shape[0]):
        rest[0][k - whole], rest[1][k - whole], rest[2][k - whole] = weights[k], iterate[k], centre[k]
    move_vectors(move, rest[0], rest[1], rest[2], 1, <double*>sums.part(0))
    for k in range(whole, weights.shape[0]):
        weights[k], iterate[k], centre[k] = rest[0][k - whole], rest[1][k - whole], rest[2][k - whole]
    return sums.total(n_parts, 0), sums.total(n_parts, 1), sums.total(n_parts, 2), sums.total(n_parts, 3)
