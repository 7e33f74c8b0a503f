# The product AᵀA of a sparse matrix, as a dense one.

from cython cimport floating
from cython.parallel cimport prange
from libc.stdint cimport int32_t
from common.work cimport team

cdef enum:
    RUN = 8


cdef inline void add_run(
    floating* sums, floating amount, const int32_t* columns, const floating* values
) noexcept nogil:
    """Columns that follow each other, as those of dense data do, are added as vectors."""
    cdef floating terms[RUN]
    cdef int32_t places[RUN]
    cdef int e
    for e in range(RUN):
        terms[e], places[e] = amount * values[e], columns[e]
    if places[RUN - 1] - places[0] == RUN - 1:
        sums += places[0]
        for e in range(RUN):
            sums[e] += terms[e]
    else:
        for e in range(RUN):
            sums[places[e]] += terms[e]


def add_lower_gram(
    const int32_t[::1] column_starts, const int32_t[::1] rows, const floating[::1] column_values,
    const int32_t[::1] row_starts, const int32_t[::1] columns, const floating[::1] row_values, double factor,
    floating[:, ::1] out, int n_threads,
):
    """Add factor · AᵀA on and below the diagonal. A comes by columns, and again by rows with their entries in order.

    A thread fills whole rows of the result, each of which fits in its nearest cache.
    """
    cdef Py_ssize_t j, entry, other, end
    cdef floating amount
    cdef floating* sums
    for j in prange(out.shape[0], nogil=True, num_threads=team(n_threads), schedule="dynamic", chunksize=16):
        sums = &out[j, 0]
        for entry in range(column_starts[j], column_starts[j + 1]):
            amount, other, end = factor * column_values[entry], row_starts[rows[entry]], row_starts[rows[entry] + 1]
            while other + RUN <= end and columns[other + RUN - 1] <= j:
                add_run(sums, amount, &columns[other], &row_values[other])
                other = other + RUN
            while other < end and columns[other] <= j:
                sums[columns[other]] += amount * row_values[other]
                other = other + 1
