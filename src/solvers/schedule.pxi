# The order of a sweep of dual ascent. Rows lie in runs, and a window is some runs whose rows are shuffled together.

from cython cimport floating
from cython.parallel cimport prange
from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint8_t, uint64_t
from common.work cimport team, threads_for


def spend_credits(
    const floating[::1] curvatures, const floating[::1] conditions, const floating[::1] urgency, float min_visits,
    float max_visits, Py_ssize_t run_length, float[::1] credits, uint8_t[::1] visits_out, int64_t[::1] counts_out,
    int n_threads,
):
    """Give each row credit by its need, and take a visit for each whole credit. Count each run's rows that have one."""
    cdef Py_ssize_t run, i, count, n = credits.shape[0]
    cdef bint has_urgency = urgency is not None
    cdef float need, credit
    n_threads = threads_for(8 * n, n_threads)
    for run in prange(counts_out.shape[0], nogil=True, num_threads=team(n_threads), schedule="static"):
        count = 0
        for i in range(run * run_length, min((run + 1) * run_length, n)):
            need = sqrt(<float>abs(curvatures[i] * conditions[i]))
            need = urgency[i] if has_urgency and urgency[i] > need else need
            # In this order, a need that is NaN counts as `min_visits`.
            need = need if need > min_visits else min_visits
            credit = credits[i] + max(min(need, 1), min(need / 2, max_visits))
            visits_out[i] = <uint8_t>credit
            credits[i] = credit - <uint8_t>credit
            count = count + (credit >= 1)
        counts_out[run] = count


def fill_windows(
    const uint8_t[::1] visits, Py_ssize_t run_length, const int64_t[::1] runs, const int64_t[::1] run_cuts,
    const int64_t[::1] repeats, const int64_t[::1] repeat_cuts, const int64_t[::1] starts, uint64_t seed,
    int64_t[::1] order_out, int n_threads,
):
    """A window has the visited rows of some of the `runs`, and some of the `repeats`, in a random order."""
    cdef Py_ssize_t window, k, i, place, n = visits.shape[0]
    n_threads = threads_for(8 * n, n_threads)
    for window in prange(starts.shape[0] - 1, nogil=True, num_threads=team(n_threads), schedule="static"):
        place = starts[window]
        for k in range(run_cuts[window], run_cuts[window + 1]):
            for i in range(runs[k] * run_length, min((runs[k] + 1) * run_length, n)):
                # A row without a visit is written too, and then overwritten, which spares a branch.
                if place < starts[window + 1]:
                    order_out[place] = i
                place = place + (visits[i] > 0)
        for k in range(repeat_cuts[window], repeat_cuts[window + 1]):
            order_out[place + k - repeat_cuts[window]] = repeats[k]
        if starts[window + 1] > starts[window]:
            shuffle(&order_out[starts[window]], starts[window + 1] - starts[window], seed + window)


cdef inline void shuffle(int64_t* items, Py_ssize_t n, uint64_t state) noexcept nogil:
    """Fisher and Yates's method, on the high bits of Knuth's linear congruential generator."""
    cdef Py_ssize_t i, j
    for i in range(1, n):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL
        j = (state >> 32) * <uint64_t>(i + 1) >> 32
        items[i], items[j] = items[j], items[i]
