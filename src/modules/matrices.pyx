"""Checking and rearranging users' matrices."""

from cython.parallel cimport prange
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from common.work cimport part_start, team, threads_for

include "common/scratch.pxi"

ctypedef fused number:
    float
    double
    uint8_t

ctypedef fused floating:
    float
    double

ctypedef fused result:
    float
    double


def indices_in_range(const int64_t[::1] starts, const int32_t[::1] columns, Py_ssize_t n_columns):
    """Whether the row starts rise from 0 to the last entry, and every column exists."""
    cdef Py_ssize_t i, n_rows = starts.shape[0] - 1
    cdef unsigned int signs = 0, last = n_columns - 1
    cdef bint falls = False
    if n_rows < 0 or starts[0] != 0 or starts[n_rows] != columns.shape[0]:
        return False
    for i in range(n_rows):
        falls |= starts[i] > starts[i + 1]
    for i in range(columns.shape[0]):
        # Either is negative for a column out of range. Unlike a maximum, this vectorises on every CPU.
        signs |= <unsigned int>columns[i] | (last - <unsigned int>columns[i])
    return not falls and not signs >> 31


cdef bint count_run(
    const int64_t* starts, Py_ssize_t n_rows, const int32_t* columns, int64_t* counts, int64_t* seen_until
) noexcept nogil:
    cdef Py_ssize_t i, e, start, end, a, b, c, d, whole = starts[n_rows] - (starts[n_rows] - starts[0]) % 4
    cdef bint repeats = False, unsorted
    # Four indices are read before any count is stored, so that no read waits for a store's address.
    for e in range(starts[0], whole, 4):
        a, b, c, d = columns[e], columns[e + 1], columns[e + 2], columns[e + 3]
        counts[a] += 1
        counts[b] += 1
        counts[c] += 1
        counts[d] += 1
    for e in range(whole, starts[n_rows]):
        counts[columns[e]] += 1
    for i in range(n_rows):
        start, end, unsorted = starts[i], starts[i + 1], False
        for e in range(start + 1, end):
            unsorted |= columns[e] <= columns[e - 1]
        if unsorted:
            for e in range(start, end):
                repeats |= seen_until[columns[e]] == end
                seen_until[columns[e]] = end
    return repeats


def count_columns(const int64_t[::1] starts, const int32_t[::1] columns, int64_t[::1] counts_out, int n_threads=1):
    """Add each column's entries to its count, and say whether some row holds a column twice."""
    cdef Py_ssize_t j, first, n_rows = starts.shape[0] - 1, d = counts_out.shape[0]
    if columns.shape[0] == 0:
        return False
    # Each part has counts of its own, which must be few beside its entries.
    cdef int part, repeats = 0, n_parts = threads_for(columns.shape[0], min(n_threads, columns.shape[0] // (8 * d)))
    cdef Scratch counts = Scratch(n_parts - 1, d * sizeof(int64_t)), seen = Scratch(n_parts, d * sizeof(int64_t))
    for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
        first = part_start(n_rows, part, n_parts)
        repeats += count_run(&starts[first], part_start(n_rows, part + 1, n_parts) - first, &columns[0],
                             <int64_t*>counts.part(part - 1) if part else &counts_out[0], <int64_t*>seen.part(part))
    for part in range(n_parts - 1):
        for j in range(d):
            counts_out[j] += (<int64_t*>counts.part(part))[j]
    return repeats > 0


cdef enum:
    # Independent minima and maxima, enough to fill the vector registers.
    RANGE_LANES = 16


cdef void widen_range(const floating* values, Py_ssize_t n, double* range_out) noexcept nogil:
    """Store the least and greatest of n > 0 values, and a third number that is NaN if one of them is."""
    cdef floating lows[RANGE_LANES]
    cdef floating highs[RANGE_LANES]
    cdef floating nans[RANGE_LANES]
    cdef floating value
    cdef Py_ssize_t block, lane
    for lane in range(RANGE_LANES):
        value = values[max(n - 1 - lane, 0)]
        lows[lane], highs[lane], nans[lane] = value, value, value if value != value else 0
    for block in range(n // RANGE_LANES):
        for lane in range(RANGE_LANES):
            value = values[block * RANGE_LANES + lane]
            lows[lane], highs[lane] = min(lows[lane], value), max(highs[lane], value)
            nans[lane] += value if value != value else 0
    range_out[0], range_out[1] = lows[0], highs[0]
    for lane in range(RANGE_LANES):
        range_out[0], range_out[1] = min(range_out[0], lows[lane]), max(range_out[1], highs[lane])
        range_out[2] += nans[lane]


def value_range(const floating[::1] values, int n_threads):
    """The least and greatest of some values, in one pass. Both are NaN if any value is."""
    cdef Py_ssize_t first, n = values.shape[0]
    cdef int part, n_parts = threads_for(n / 4, n_threads)
    cdef Scratch ranges = Scratch(n_parts, 3 * sizeof(double))
    for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
        first = part_start(n, part, n_parts)
        widen_range(&values[first], part_start(n, part + 1, n_parts) - first, <double*>ranges.part(part))
    cdef double poison = ranges.total(n_parts, 2)
    return (poison + min([(<double*>ranges.part(part))[0] for part in range(n_parts)]),
            poison + max([(<double*>ranges.part(part))[1] for part in range(n_parts)]))


cdef Py_ssize_t count_row(const number* row, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j
    cdef int count = 0
    for j in range(n):
        count += row[j] != 0
    return count


def count_nonzeros(const number[:, ::1] dense, int64_t[::1] counts_out, int n_threads):
    cdef Py_ssize_t i
    n_threads = threads_for(dense.shape[0] * dense.shape[1], n_threads)
    for i in prange(dense.shape[0], nogil=True, num_threads=team(n_threads), schedule="static"):
        counts_out[i] = count_row(&dense[i, 0], dense.shape[1])


cdef void compress_row(const number* row, Py_ssize_t count, int32_t* columns_out, floating* values_out) noexcept nogil:
    cdef Py_ssize_t e = 0, j = 0, k
    cdef unsigned int found
    while e < count:
        # Zeros come in runs, which go by eight at a time.
        if count - e >= 8:
            found = 0
            for k in range(8):
                found |= <unsigned int>(row[j + k] != 0) << k
            if found:
                # Every column is written and only non-zeros advance, which needs no unpredictable branch.
                for k in range(8):
                    columns_out[e] = j + k
                    e += found >> k & 1
            j += 8
        else:
            columns_out[e] = j
            e, j = e + (row[j] != 0), j + 1
    for e in range(count):
        values_out[e] = row[columns_out[e]]


def compress(const number[:, ::1] dense, const int64_t[::1] starts, int32_t[::1] columns_out, floating[::1] values_out,
             int n_threads):
    """Copy the non-zeros of each row to where `starts` puts them."""
    cdef Py_ssize_t i
    n_threads = threads_for(dense.shape[0] * dense.shape[1], n_threads)
    for i in prange(dense.shape[0], nogil=True, num_threads=team(n_threads), schedule="static"):
        if starts[i + 1] > starts[i]:
            compress_row(&dense[i, 0], starts[i + 1] - starts[i], &columns_out[starts[i]], &values_out[starts[i]])


def subtract_means(const int64_t[::1] starts, const int32_t[::1] columns, const floating[::1] values,
                   const double[::1] means, result[::1] values_out, int n_threads):
    """Take each column's mean from its stored values. Without `starts`, the rows are dense."""
    cdef Py_ssize_t i, e, n = values.shape[0], d = means.shape[0]
    n_threads = threads_for(n, n_threads)
    if starts is None:
        for i in prange(n // d, nogil=True, num_threads=team(n_threads), schedule="static"):
            for e in range(d):
                values_out[i * d + e] = values[i * d + e] - means[e]
    else:
        for e in prange(n, nogil=True, num_threads=team(n_threads), schedule="static"):
            values_out[e] = values[e] - means[columns[e]]


def merge_lone(const int64_t[::1] starts, const int32_t[::1] columns, const double[::1] values, Py_ssize_t n_columns,
               int32_t[::1] places, double[::1] basis, int64_t[::1] starts_out, int32_t[::1] columns_out,
               double[::1] values_out):
    """Move each entry to its column's place. A row's entries whose place is −1 give way to a new column, their norm.

    Store that column as their place, and value / norm as their entry of the basis. Return the number of columns.
    """
    cdef Scratch scratch = Scratch(1, (places.shape[0] + 1) * sizeof(int64_t))
    cdef int64_t* lone = <int64_t*>scratch.part(0)
    cdef Py_ssize_t i, e, k, n_lone, place, kept = 0
    cdef double norm
    with nogil:
        for i in range(starts.shape[0] - 1):
            n_lone, norm = 0, 0
            # Every entry is written to both lists and one of them advances, which needs no unpredictable branch.
            for e in range(starts[i], starts[i + 1]):
                place = places[columns[e]]
                columns_out[kept], values_out[kept], lone[n_lone] = place, values[e], e
                kept, n_lone = kept + (place >= 0), n_lone + (place < 0)
            for k in range(n_lone):
                norm += values[lone[k]] * values[lone[k]]
            if norm > 0:
                norm = sqrt(norm)
                for k in range(n_lone):
                    places[columns[lone[k]]] = n_columns
                    basis[columns[lone[k]]] = values[lone[k]] / norm
                columns_out[kept], values_out[kept] = n_columns, norm
                kept, n_columns = kept + 1, n_columns + 1
            starts_out[i + 1] = kept
    return n_columns


def colour_rows(const int64_t[::1] starts, const int32_t[::1] columns, Py_ssize_t n_columns,
                const int64_t[::1] longest_first, int64_t[::1] colours_out):
    """Give rows that share a column different colours.

    A row takes the first free one of 64, which finds one-hot templates. Each of the others then goes just past the
    colours in its columns. The short ones come last, so that many of them fit into one colour.
    """
    cdef Scratch scratch = Scratch(2, n_columns * sizeof(uint64_t))
    cdef uint64_t* used = <uint64_t*>scratch.part(0)
    cdef int64_t* next_free = <int64_t*>scratch.part(1)
    cdef uint64_t taken
    cdef Py_ssize_t i, e, k, colour
    for i in range(colours_out.shape[0]):
        taken, colour = 0, 0
        for e in range(starts[i], starts[i + 1]):
            taken |= used[columns[e]]
        while colour < 64 and taken >> colour & 1:
            colour += 1
        colours_out[i] = colour
        if colour < 64:
            for e in range(starts[i], starts[i + 1]):
                used[columns[e]] |= <uint64_t>1 << colour
    for k in range(colours_out.shape[0]):
        i, colour = longest_first[k], 64
        if colours_out[i] == 64:
            for e in range(starts[i], starts[i + 1]):
                colour = max(colour, next_free[columns[e]])
            for e in range(starts[i], starts[i + 1]):
                next_free[columns[e]] = colour + 1
            colours_out[i] = colour
