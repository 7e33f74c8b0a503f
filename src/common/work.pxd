# How work is dealt to threads.

cdef extern from "common/team.h" nogil:
    ctypedef struct Barrier:
        pass

    int team(int wanted)
    int team_size()
    int thread_number()
    void wait_for_team(Barrier* barrier)

cdef enum:
    CACHE_LINE = 64
    # Fewer multiplications than this finish before a second thread has woken.
    THREAD_WORK = 60_000
    # About this many pass between two looks for Ctrl-C.
    SIGNAL_WORK = 400_000_000


cdef inline int threads_for(double work, int n_threads) noexcept nogil:
    return <int>max(1.0, min(<double>n_threads, work / THREAD_WORK))


cdef inline Py_ssize_t part_start(Py_ssize_t total, Py_ssize_t part, Py_ssize_t n_parts) noexcept nogil:
    """Where `part` begins when `total` items are dealt out in `n_parts` runs."""
    return total * part // n_parts
