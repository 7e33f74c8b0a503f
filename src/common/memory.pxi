# Imports, scratch memory and the thread count: what every kernel module needs.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.math cimport INFINITY, exp, fabs, isfinite, log, log1p, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

cdef enum:
    CACHE_LINE = 64
    # Fewer multiplications than this finish before a second thread has woken.
    THREAD_WORK = 60_000
    # About this many pass between two looks for Ctrl-C.
    SIGNAL_WORK = 400_000_000


cdef inline int threads_for(double work, int n_threads) noexcept nogil:
    return <int>max(1.0, min(<double>n_threads, work / THREAD_WORK))


cdef inline Py_ssize_t share_start(Py_ssize_t total, Py_ssize_t part, Py_ssize_t n_parts) noexcept nogil:
    """Where `part` begins when `total` items are dealt out in `n_parts` runs."""
    return total * part // n_parts


cdef class Scratch:
    """Zeroed memory for each of `n_parts` threads, no two on one cache line."""

    cdef void* allocation
    cdef char* start
    cdef Py_ssize_t part_bytes

    def __cinit__(self, Py_ssize_t n_parts, Py_ssize_t part_bytes):
        self.part_bytes = (part_bytes // CACHE_LINE + 2) * CACHE_LINE
        self.allocation = calloc(n_parts * self.part_bytes + CACHE_LINE, 1)
        if self.allocation == NULL:
            raise MemoryError(f"cannot allocate {n_parts * part_bytes:,} bytes of working memory")
        self.start = <char*>self.allocation + (CACHE_LINE - <uintptr_t>self.allocation % CACHE_LINE)

    def __dealloc__(self):
        free(self.allocation)

    cdef inline void* part(self, Py_ssize_t part) noexcept nogil:
        return self.start + part * self.part_bytes

    cdef double total(self, Py_ssize_t n_parts, Py_ssize_t slot=0) noexcept nogil:
        """Add up one double of each part, always in the same order."""
        cdef double total = 0
        cdef Py_ssize_t part
        for part in range(n_parts):
            total += (<double*>self.part(part))[slot]
        return total


# The first element of an array, or NULL for None. The caller keeps the array alive.

cdef inline const int32_t* int32_data(const int32_t[::1] array) noexcept:
    if array is None or array.shape[0] == 0:
        return NULL
    return &array[0]


cdef inline const int64_t* int64_data(const int64_t[::1] array) noexcept:
    if array is None or array.shape[0] == 0:
        return NULL
    return &array[0]


cdef inline const double* double_data(const double[::1] array) noexcept:
    if array is None or array.shape[0] == 0:
        return NULL
    return &array[0]
