# The class-by-predicate layout: the scores of some rows, and the adding of their amounts to their predicates' sums.
#
# Weights and sums are flat. With all pairs they hold a run of `pitch` numbers per predicate; with listed pairs, one
# number per pair. The intercepts come last. Two labels may share one score, the second label's (`width` 1).
# A pass in double precision also reads values in single precision, which it widens a block at a time.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset
from common.arrays cimport float_data, int32_data, int64_data
from common.blas cimport add_matrix_product
from common.matrix cimport Matrix, Pairs, Row, add_pair_scores, add_scaled_row, row_at, row_score, value_at
from common.simd cimport (
    Factor, LANES, add_product, add_scaled, dot, gather, padded, prefetch, real, real_data, scatter, splat, store,
)
from common.work cimport threads_for

N_LANES = LANES

cdef enum:
    # A step gets at most this many rows, and this many bytes of scores.
    STEP_ROWS = 64
    STEP_BYTES = 16384
    # BLAS beats our tiles on dense rows from this many scores on: 1.6 times at 200, and half as fast at 10.
    MIN_BLAS_WIDTH = 40
    # It copies the weights for each block, so its blocks are longer, up to so many rows and bytes of scores.
    BLAS_ROWS = 256
    BLAS_BYTES = 1 << 21
    # Weights beyond this size are worth fetching ahead.
    CACHED_BYTES = 1 << 20
    OWNED_BATCH = 256


cdef class ClassRows:
    """A checked matrix and the shape of its weights."""

    cdef object arrays
    cdef Matrix matrix
    cdef const float* narrow_values
    cdef const int64_t* pair_starts
    cdef const int32_t* pair_labels
    cdef const int64_t* owner_starts
    cdef Py_ssize_t n_rows, n_predicates, width, pitch, first_intercept, block_rows, step_rows, room_size
    # With listed pairs: a predicate with this many has every label in order, and goes by vectors.
    cdef Py_ssize_t full_run
    cdef readonly Py_ssize_t stride, size
    cdef readonly bint uses_blas
    cdef bint has_intercept, has_far_pairs
    cdef int n_parts
    cdef double row_work

    def __init__(
        self, matrix, Py_ssize_t width, *, Py_ssize_t pitch, int n_threads, bint has_intercept=False, pair_starts=None,
        pair_labels=None, owner_starts=None,
    ):
        """Each thread sums into a copy of its own or, given `owner_starts`, for its own range of predicates."""
        cdef Py_ssize_t n_rows, n_predicates
        n_rows, n_predicates = matrix.shape
        self.arrays = matrix, pair_starts, pair_labels, owner_starts
        self.matrix = Matrix(int64_data(matrix.starts), int32_data(matrix.columns), NULL, n_predicates)
        if matrix.values is not None and matrix.values.itemsize < sizeof(real):
            self.narrow_values = float_data(matrix.values)
        else:
            self.matrix.values = real_data(matrix.values)
        self.pair_starts, self.pair_labels = int64_data(pair_starts), int32_data(pair_labels)
        self.owner_starts = int64_data(owner_starts)
        self.n_rows, self.n_predicates, self.width, self.pitch = n_rows, n_predicates, width, pitch
        self.has_intercept = has_intercept
        self.first_intercept = self.pair_starts[n_predicates] if self.pair_starts else n_predicates * pitch
        self.size = self.first_intercept + has_intercept * pitch
        self.has_far_pairs = self.pair_starts != NULL and self.size * sizeof(real) > CACHED_BYTES
        self.full_run = width if self.pair_starts and self.has_ordered_runs() else -1
        self.stride = 1 if width == 1 else padded(width)
        cdef Py_ssize_t row_bytes = self.stride * sizeof(real)
        self.block_rows = self.step_rows = max(4, min(<Py_ssize_t>STEP_ROWS, STEP_BYTES // row_bytes))
        self.uses_blas = self.matrix.starts == NULL and width >= MIN_BLAS_WIDTH and n_rows >= STEP_ROWS
        if self.uses_blas:
            self.block_rows = max(4, min(<Py_ssize_t>BLAS_ROWS, BLAS_BYTES // row_bytes))
        cdef Py_ssize_t i
        for i in range(0, n_rows if self.narrow_values else 0, self.block_rows):
            self.room_size = max(self.room_size, self.start_of(min(i + self.block_rows, n_rows)) - self.start_of(i))
        cdef double row_size = n_predicates
        if self.matrix.starts:
            row_size = self.matrix.starts[n_rows] / <double>max(n_rows, 1)
        self.row_work = (row_size + 16) * max(self.stride, 2)
        self.n_parts = n_threads if threads_for(n_rows * self.row_work, n_threads) > 1 else 1

    cdef bint has_ordered_runs(self) noexcept nogil:
        cdef Py_ssize_t j, k
        cdef int32_t disorder = 0
        for j in range(self.n_predicates):
            if self.pair_starts[j + 1] - self.pair_starts[j] == self.width:
                for k in range(self.width):
                    disorder |= self.pair_labels[self.pair_starts[j] + k] ^ <int32_t>k
        return not disorder

    cdef inline Row row(self, Py_ssize_t i) noexcept nogil:
        """Only after `require_own_precision`."""
        return row_at(&self.matrix, i)

    cdef require_own_precision(self):
        if self.narrow_values:
            raise TypeError("This kernel needs values of its own precision.")

    cdef inline Py_ssize_t start_of(self, Py_ssize_t i) noexcept nogil:
        return self.matrix.starts[i] if self.matrix.starts else i * self.n_predicates

    cdef Matrix rows_from(
        self, Py_ssize_t first, Py_ssize_t count, real* room, Py_ssize_t low=0, Py_ssize_t high=-1
    ) noexcept nogil:
        """A matrix of some rows of one block. It may lie in `room`, and lack dense columns outside the range."""
        cdef Py_ssize_t i, d = self.n_predicates, start = self.start_of(first)
        cdef Matrix rows = self.matrix
        if rows.starts:
            rows.starts += first
            if self.narrow_values:
                widen(self.narrow_values + start, self.start_of(first + count) - start, room)
                rows.values = room - start
        elif self.narrow_values:
            for i in range(count):
                widen(self.narrow_values + start + i * d + low, (d if high < 0 else high) - low, room + i * d + low)
            rows.values = room
        else:
            rows.values += start
        return rows

    cdef inline void score_row(self, const real* weights, Row row, real* scores_out) noexcept nogil:
        """Scores without the intercepts, and zeros as padding."""
        if self.width == 1:
            scores_out[0] = row_score(row, weights) if self.matrix.starts else dot(row.values, weights, row.size)
        elif self.pair_starts == NULL:
            store(scores_out + self.stride - LANES, splat(0))
            gather(weights, self.pitch, self.pitch, row.columns, row.values, row.size, scores_out)
        else:
            memset(scores_out, 0, self.stride * sizeof(real))
            add_pair_scores(Pairs(self.pair_starts, self.pair_labels, self.full_run), weights, row, scores_out)

    cdef inline void add_row(self, real* sums, Row row, const real* amounts) noexcept nogil:
        cdef Py_ssize_t e, pair, first, end
        cdef real value
        if self.width == 1 and self.matrix.starts == NULL:
            add_scaled(sums, amounts[0], row.values, row.size)
        elif self.width == 1:
            add_scaled_row(sums, amounts[0], row)
        elif self.pair_starts == NULL:
            scatter(sums, self.pitch, self.pitch, row.columns, row.values, row.size, amounts)
        else:
            for e in range(row.size):
                value = value_at(row, e)
                first, end = self.pair_starts[row.columns[e]], self.pair_starts[row.columns[e] + 1]
                if end - first == self.full_run:
                    add_scaled(sums + first, value, amounts, self.width)
                else:
                    for pair in range(first, end):
                        sums[pair] += value * amounts[self.pair_labels[pair]]

    cdef inline void fetch_runs(self, Row row) noexcept nogil:
        """With listed pairs, a row's weights are asked for in two stages. This is the first."""
        cdef Py_ssize_t e
        for e in range(row.size):
            prefetch(self.pair_starts + row.columns[e])

    cdef inline void fetch_pairs(self, const real* weights, Row row) noexcept nogil:
        cdef Py_ssize_t e
        for e in range(row.size):
            prefetch(weights + self.pair_starts[row.columns[e]])
            prefetch(self.pair_labels + self.pair_starts[row.columns[e]])

    cdef void score_block(self, const real* weights, Matrix rows, Py_ssize_t count, real* block) noexcept nogil:
        cdef Py_ssize_t i, d = self.n_predicates
        if rows.starts:
            for i in range(count):
                if self.has_far_pairs:
                    self.fetch_runs(row_at(&rows, min(i + 2, count - 1)))
                    self.fetch_pairs(weights, row_at(&rows, min(i + 1, count - 1)))
                self.score_row(weights, row_at(&rows, i), block + i * self.stride)
        else:
            memset(block, 0, count * self.stride * sizeof(real))
            if self.uses_blas:
                add_matrix_product(sizeof(real), 1, rows.values, d, False, weights, self.pitch, False, block,
                                   self.stride, count, self.width, d)
            else:
                add_product(Factor(rows.values, count, d, d, 1), weights, self.pitch, self.pitch, block, self.stride)
        if self.has_intercept:
            for i in range(count):
                add_scaled(block + i * self.stride, 1, weights + self.first_intercept, self.pitch)

    cdef void add_block(
        self, real* sums, Matrix rows, Py_ssize_t count, const real* block, Py_ssize_t low, Py_ssize_t high
    ) noexcept nogil:
        """Add to the sums of the predicates from `low` up to `high`."""
        cdef Py_ssize_t i, d = self.n_predicates
        if self.uses_blas:
            add_matrix_product(sizeof(real), 1, rows.values + low, d, True, block, self.stride, False,
                               sums + low * self.pitch, self.pitch, high - low, self.width, count)
        elif rows.starts == NULL:
            add_product(Factor(rows.values + low, high - low, count, 1, d), block, self.stride, self.pitch,
                        sums + low * self.pitch, self.pitch)
        elif high - low == d:
            for i in range(count):
                if self.has_far_pairs:
                    self.fetch_runs(row_at(&rows, min(i + 2, count - 1)))
                    self.fetch_pairs(sums, row_at(&rows, min(i + 1, count - 1)))
                self.add_row(sums, row_at(&rows, i), block + i * self.stride)
        else:
            for i in range(count):
                self.add_owned(sums, row_at(&rows, i), block + i * self.stride, low, high)

    cdef inline void add_owned(
        self, real* sums, Row row, const real* amounts, Py_ssize_t low, Py_ssize_t high
    ) noexcept nogil:
        cdef int32_t columns[OWNED_BATCH]
        cdef real values[OWNED_BATCH]
        cdef Py_ssize_t e, kept, start = 0
        cdef Row owned = Row(&columns[0], NULL, 0)
        if row.values:
            owned.values = values
        while start < row.size:
            kept = 0
            # Without a branch, which unsorted columns would mispredict half the time.
            for e in range(start, min(start + OWNED_BATCH, row.size)):
                columns[kept] = row.columns[e]
                if row.values:
                    values[kept] = row.values[e]
                kept += <size_t>(row.columns[e] - low) < <size_t>(high - low)
            owned.size = kept
            self.add_row(sums, owned, amounts)
            start += OWNED_BATCH

    cdef void add_intercepts(self, real* sums, Py_ssize_t count, const real* block) noexcept nogil:
        cdef real one = 1
        if self.has_intercept:
            add_product(Factor(&one, 1, count, 0, 0), block, self.stride, self.pitch, sums + self.first_intercept,
                        self.pitch)


cdef inline void widen(const float* values, Py_ssize_t n, real* out) noexcept nogil:
    cdef Py_ssize_t e
    for e in range(n):
        out[e] = values[e]
