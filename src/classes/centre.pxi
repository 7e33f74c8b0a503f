# The move of the proximal term's centre, between two rounds of dual ascent.
#
# Uses classes/prox.pxi, common/scratch.pxi.

from cython.parallel cimport prange
from libc.string cimport memset
from common.simd cimport LANES, first_lanes, lane_sum, load, real, splat, store, vec, vec_abs
from common.work cimport part_start, team, threads_for

ctypedef struct Move:
    Prox prox
    Setting follow, metric
    real momentum


cdef void move_run(
    Move move, real* sums, real* iterate, real* centre, Py_ssize_t start, Py_ssize_t end, double* totals
) noexcept nogil:
    """Whole vectors, of which the last may reach past `end`."""
    cdef Py_ssize_t k, last
    cdef vec w, old, follow, metric, drift, advance, squares, sizes, drifts, agreements
    while start < end:
        # Short runs, so that single precision loses no small term.
        squares, sizes, drifts, agreements = splat(0), splat(0), splat(0), splat(0)
        k, last = start, min(start + 64 * LANES, end)
        while k < last:
            w, old = first_lanes(last - k, prox_vector(move.prox, sums, k), 0), load(centre + k)
            follow, metric = load(setting_at(move.follow, k)), load(setting_at(move.metric, k))
            drift, advance = w - old, w - load(iterate + k)
            squares, sizes = squares + metric * w * w, sizes + vec_abs(w)
            drifts = drifts + metric * follow * drift * follow * drift
            agreements = agreements + metric * drift * advance
            store(iterate + k, w)
            w = w + move.momentum * advance
            store(centre + k, w)
            store(sums + k, load(sums + k) + follow * (w - old))
            k += LANES
        totals[0] += lane_sum(squares)
        totals[1] += lane_sum(sizes)
        totals[2] += lane_sum(drifts)
        totals[3] += lane_sum(agreements)
        start = last


cdef inline Setting setting_from(Setting setting, Py_ssize_t place) noexcept nogil:
    return Setting(setting_at(setting, place), setting.step)


cdef void move_rest(
    Move move, real* sums, real* iterate, real* centre, Py_ssize_t start, Py_ssize_t end, double* totals
) noexcept nogil:
    """Less than a vector, through a copy."""
    cdef Prox prox = move.prox
    cdef real rest[3][LANES]
    cdef Py_ssize_t k
    move.prox = Prox(setting_from(prox.threshold, start), setting_from(prox.mean, start),
                     setting_from(prox.lower, start), setting_from(prox.upper, start))
    move.follow, move.metric = setting_from(move.follow, start), setting_from(move.metric, start)
    memset(rest, 0, sizeof(rest))
    for k in range(start, end):
        rest[0][k - start], rest[1][k - start], rest[2][k - start] = sums[k], iterate[k], centre[k]
    move_run(move, rest[0], rest[1], rest[2], 0, end - start, totals)
    for k in range(start, end):
        sums[k], iterate[k], centre[k] = rest[0][k - start], rest[1][k - start], rest[2][k - start]


def move_centre(real[::1] sums, real[::1] iterate, real[::1] centre, terms, real momentum, int n_threads):
    """One step of the accelerated proximal point method.

    The new iterate w is the proximal operator of the sums; the centre goes to w + momentum · (w − the old iterate); the
    sums follow it by the fraction `follow`. With d = w − the old centre, return ‖w‖², ‖w‖₁, ‖follow · d‖² and
    d · (w − the old iterate). All but ‖w‖₁ are weighted by the terms' `metric`.
    """
    cdef Py_ssize_t n = sums.shape[0], n_vectors = n // LANES
    cdef int part, n_parts = threads_for(n, n_threads)
    cdef Scratch totals = Scratch(n_parts, 4 * sizeof(double))
    cdef Move move = Move(prox_of(terms), setting_of(terms.follow), setting_of(terms.metric), momentum)
    if n:
        for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
            move_run(move, &sums[0], &iterate[0], &centre[0], part_start(n_vectors, part, n_parts) * LANES,
                     part_start(n_vectors, part + 1, n_parts) * LANES, <double*>totals.part(part))
        move_rest(move, &sums[0], &iterate[0], &centre[0], n_vectors * LANES, n, <double*>totals.part(0))
    return totals.total(n_parts, 0), totals.total(n_parts, 1), totals.total(n_parts, 2), totals.total(n_parts, 3)
