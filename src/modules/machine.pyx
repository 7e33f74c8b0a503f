"""The CPU and the OpenMP runtime."""

from libc.stdlib cimport getenv


cdef extern from "common/machine.h":
    const bint has_openmp
    cpdef bint has_avx2()
    cpdef int default_threads()
    cpdef void set_default_threads(int count)
    cpdef void before_fork()
    cpdef void after_fork_in_child()

HAS_OPENMP = has_openmp


def forced_instruction_set():
    """MAXENT_ISA. Asking `os.environ` would take a tenth of the time of predicting one row."""
    cdef const char* name = getenv("MAXENT_ISA")
    return name.decode("ascii", "replace") if name else ""
