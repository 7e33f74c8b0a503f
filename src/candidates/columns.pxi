# What is learnt about the columns before a fit.
#
# Uses candidates/rows.pxi, common/scratch.pxi.

from cython.parallel cimport prange
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t
from common.simd cimport LANES, load, store, vec, vec_max, vec_min
from common.work cimport part_start, team, threads_for


cdef void widen_ranges(CandidateRows rows, Py_ssize_t first, Py_ssize_t end, double* lowest, double* highest,
                       double* probes) noexcept nogil:
    """A probe stays zero unless its column holds NaN or infinity."""
    cdef Py_ssize_t i, j, v, n = rows.n_columns
    cdef const double* row
    cdef vec value
    for j in range(n):
        lowest[j], highest[j] = INFINITY, -INFINITY
    for i in range(first, end):
        row = rows.dense_row(i)
        for v in range(n // LANES):
            j, value = v * LANES, load(row + v * LANES)
            store(lowest + j, vec_min(load(lowest + j), value))
            store(highest + j, vec_max(load(highest + j), value))
            store(probes + j, load(probes + j) + (value - value))
        for j in range(n // LANES * LANES, n):
            lowest[j], highest[j] = min(lowest[j], row[j]), max(highest[j], row[j])
            probes[j] += row[j] - row[j]


def dense_column_ranges(CandidateRows rows, double[::1] lowest_out, double[::1] highest_out):
    """The least and greatest value of each column; NaN where it holds NaN or infinity."""
    cdef int p, n_parts = threads_for(rows.n_rows * rows.row_work(LOSS), rows.n_threads)
    cdef Py_ssize_t j, pitch = rows.pitch
    cdef Scratch scratch = Scratch(n_parts, 3 * pitch * sizeof(double))
    cdef double* found
    for p in prange(n_parts, nogil=True, num_threads=team(n_parts)):
        found = <double*>scratch.part(p)
        widen_ranges(rows, part_start(rows.n_rows, p, n_parts), part_start(rows.n_rows, p + 1, n_parts),
                     found, found + pitch, found + 2 * pitch)
    for j in range(rows.n_columns):
        lowest_out[j], highest_out[j] = INFINITY, -INFINITY
        for p in range(n_parts):
            found = <double*>scratch.part(p)
            lowest_out[j], highest_out[j] = min(lowest_out[j], found[j]), max(highest_out[j], found[pitch + j])
        lowest_out[j] += scratch.total(n_parts, 2 * pitch + j)
        highest_out[j] += scratch.total(n_parts, 2 * pitch + j)


def drop_shared(CandidateRows rows, const int64_t[::1] set_starts, int64_t[::1] starts_out, int32_t[::1] columns_out,
                double[::1] values_out):
    """Copy sparse rows without zeros. Where a column is in every row of a set, take its smallest value from all."""
    cdef Scratch tallies = Scratch(1, rows.n_columns * sizeof(int64_t))
    cdef Scratch values = Scratch(1, rows.n_columns * sizeof(double))
    cdef int64_t* seen = <int64_t*>tallies.part(0)
    cdef double* smallest = <double*>values.part(0)
    cdef Py_ssize_t s, i, e, j, first, end, n_kept = 0
    cdef double value
    starts_out[0] = 0
    with nogil:
        for s in range(set_starts.shape[0] - 1):
            first, end = set_starts[s], set_starts[s + 1]
            # A tally counts on from the set's first row, so none needs clearing, and reaches `end` if in every row.
            for e in range(rows.matrix.starts[first], rows.matrix.starts[end]):
                j, value = rows.matrix.columns[e], rows.matrix.values[e] if rows.matrix.values else 1
                if seen[j] <= first or fabs(value) < fabs(smallest[j]):
                    smallest[j] = value
                seen[j] = max(seen[j], first) + 1
            for i in range(first, end):
                for e in range(rows.matrix.starts[i], rows.matrix.starts[i + 1]):
                    j, value = rows.matrix.columns[e], rows.matrix.values[e] if rows.matrix.values else 1
                    value -= smallest[j] * (seen[j] == end)
                    columns_out[n_kept], values_out[n_kept] = j, value
                    n_kept += value != 0
                starts_out[i + 1] = n_kept
