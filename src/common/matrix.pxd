# A checked `Matrix` as kernels see it, and the scoring and summing of one row against the weights of its columns.

from libc.stdint cimport int32_t, int64_t
from common.arrays cimport int32_data, int64_data
from common.simd cimport add_scaled, gather_column, real, real_data, scatter_column

ctypedef struct Matrix:
    const int64_t* starts  # NULL for dense rows, whose columns are 0, 1, 2, …
    const int32_t* columns
    const real* values  # NULL for ones
    Py_ssize_t n_columns

ctypedef struct Row:
    const int32_t* columns
    const real* values  # NULL for ones
    Py_ssize_t size

# Column j has a weight for each label from `labels[starts[j]]` up to `labels[starts[j + 1]]`.
ctypedef struct Pairs:
    const int64_t* starts
    const int32_t* labels
    Py_ssize_t full_run  # a column with this many has every label in order, and goes by vectors


cdef inline Matrix view_of(matrix) except *:
    """The caller keeps the matrix alive."""
    return Matrix(int64_data(matrix.starts), int32_data(matrix.columns), real_data(matrix.values), matrix.shape[1])


cdef inline Row row_at(const Matrix* matrix, Py_ssize_t i) noexcept nogil:
    if matrix.starts == NULL:
        return Row(matrix.columns, matrix.values + i * matrix.n_columns, matrix.n_columns)
    cdef Row row = Row(matrix.columns + matrix.starts[i], NULL, matrix.starts[i + 1] - matrix.starts[i])
    if matrix.values:
        row.values = matrix.values + matrix.starts[i]
    return row


cdef inline real value_at(Row row, Py_ssize_t e) noexcept nogil:
    return row.values[e] if row.values else 1


cdef inline real row_score(Row row, const real* weights) noexcept nogil:
    return gather_column(weights, 1, row.columns, row.values, row.size)


cdef inline void add_scaled_row(real* sums, real amount, Row row) noexcept nogil:
    scatter_column(sums, 1, row.columns, row.values, row.size, amount)


cdef inline void add_half_square(real* sums, Py_ssize_t pitch, real amount, Row row) noexcept nogil:
    """sums += amount · row · rowᵀ, with each pair of columns on either side of the diagonal but not on both."""
    cdef Py_ssize_t e
    for e in range(row.size):
        add_scaled_row(sums + row.columns[e] * pitch, amount * value_at(row, e), Row(row.columns, row.values, e + 1))


cdef inline void add_pair_scores(Pairs pairs, const real* weights, Row row, real* scores) noexcept nogil:
    cdef Py_ssize_t e, pair, first, end
    cdef real value
    for e in range(row.size):
        value = value_at(row, e)
        first, end = pairs.starts[row.columns[e]], pairs.starts[row.columns[e] + 1]
        if end - first == pairs.full_run:
            add_scaled(scores, value, weights + first, pairs.full_run)
        else:
            for pair in range(first, end):
                scores[pairs.labels[pair]] += value * weights[pair]
