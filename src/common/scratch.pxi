# Working memory for the threads of one call. A module includes this once, anywhere.

from libc.stdint cimport uintptr_t
from libc.stdlib cimport calloc, free
from common.work cimport CACHE_LINE

cdef enum:
    SPARE_LINES = 16


cdef class Scratch:
    """Zeroed memory for each of `n_parts` threads, far enough apart that no core fetches ahead into another's."""

    cdef void* allocation
    cdef char* start
    cdef Py_ssize_t part_bytes

    def __cinit__(self, Py_ssize_t n_parts, Py_ssize_t part_bytes):
        self.part_bytes = (part_bytes // CACHE_LINE + 1 + SPARE_LINES) * CACHE_LINE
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
