"""The CPU and the OpenMP runtime."""

cdef extern from "common/machine.h":
    const bint has_openmp
    cpdef bint has_avx2()
    cpdef int default_threads()
    cpdef void release_threads()

HAS_OPENMP = has_openmp
