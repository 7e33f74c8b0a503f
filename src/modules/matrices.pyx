"""Checking and rearranging users' matrices."""

include "common/memory.pxi"

ctypedef fused number:
    float
    double
    uint8_t

ctypedef fused floating:
    float
    double


def indices_in_range(const int64_t[::1] starts, const int32_t[::1] columns, Py_ssize_t n_columns):
    """Whether the row starts rise from 0 to the last entry, and every column exists."""
    cdef Py_ssize_t i, n_rows = starts.shape[0] - 1
    cdef unsigned int largest = 0
    cdef bint falls = False
    if n_rows < 0 or starts[0] != 0 or starts[n_rows] != columns.shape[0]:
        return False
    for i in range(n_rows):
        falls |= starts[i] > starts[i + 1]
    for i in range(columns.shape[0]):
        largest = max(largest, <unsigned int>columns[i])
    return not falls and (columns.shape[0] == 0 or largest < n_columns)


def count_columns(const int64_t[::1] starts, const int32_t[::1] columns, int64_t[::1] counts_out):
    """Add each column's entries to its count, and say whether some row holds a column twice."""
    cdef Scratch scratch = Scratch(1, counts_out.shape[0] * sizeof(int64_t))
    cdef int64_t* seen_until = <int64_t*>scratch.part(0)
    cdef Py_ssize_t i, e, start, end
    cdef bint repeats = False, unsorted
    with nogil:
        for e in range(columns.shape[0]):
            counts_out[columns[e]] += 1
        for i in range(starts.shape[0] - 1):
            start, end, unsorted = starts[i], starts[i + 1], False
            for e in range(start + 1, end):
                unsorted |= columns[e] <= columns[e - 1]
            if unsorted:
                for e in range(start, end):
                    repeats |= seen_until[columns[e]] == end
                    seen_until[columns[e]] = end
    return repeats


def count_nonzeros(const number[:, ::1] dense, int64_t[::1] counts_out, int n_threads):
    cdef Py_ssize_t i, j
    cdef int count
    n_threads = threads_for(dense.shape[0] * dense.shape[1], n_threads)
    for i in prange(dense.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        count = 0
        for j in range(dense.shape[1]):
            count = count + (dense[i, j] != 0)
        counts_out[i] = count


def compress(const number[:, ::1] dense, const int64_t[::1] starts, int32_t[::1] columns_out, floating[::1] values_out,
             int n_threads):
    """Copy the non-zeros of each row to where `starts` puts them."""
    cdef Py_ssize_t i, j, e, end
    n_threads = threads_for(dense.shape[0] * dense.shape[1], n_threads)
    for i in prange(dense.shape[0], nogil=True, num_threads=n_threads, schedule="static"):
        e, end = starts[i], starts[i + 1]
        # Every value is written and only non-zeros advance, which needs no unpredictable branch.
        for j in range(dense.shape[1]):
            if e == end:
                break
            columns_out[e], values_out[e] = j, dense[i, j]
            e = e + (dense[i, j] != 0)


def colour_rows(const int64_t[::1] starts, const int32_t[::1] columns, Py_ssize_t n_columns, int64_t[::1] colours_out):
    """Give rows that share a column different colours: the first free one of 64, or else one of their own."""
    cdef Scratch scratch = Scratch(1, n_columns * sizeof(uint64_t))
    cdef uint64_t* used = <uint64_t*>scratch.part(0)
    cdef uint64_t taken
    cdef Py_ssize_t i, e, colour
    for i in range(colours_out.shape[0]):
        taken, colour = 0, 0
        for e in range(starts[i], starts[i + 1]):
            taken |= used[columns[e]]
        while colour < 64 and taken >> colour & 1:
            colour += 1
        colours_out[i] = colour if colour < 64 else 64 + i
        if colour < 64:
            for e in range(starts[i], starts[i + 1]):
                used[columns[e]] |= <uint64_t>1 << colour
