# The class-by-predicate layout, and the one fused pass over it: score a block of rows, let a `RowStep` turn the scores
# into amounts, and add the amounts to the sums of the rows' predicates.
#
# Weights and sums are flat. With all pairs they hold a run of `pitch` numbers per predicate; with listed pairs, one
# number per pair. The intercepts come last. Two labels may share one score, the second label's (`width` 1).
# A pass in double precision also reads values in single precision, which it widens a block at a time.
#
# Uses common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset
from common.arrays cimport float_data, int32_data, int64_data
from common.blas cimport add_matrix_product
from common.matrix cimport Matrix, Pairs, Row, add_pair_scores, add_scaled_row, row_at, row_score, value_at
from common.simd cimport (
    Factor, LANES, add_product, add_scaled, dot, gather, load, padded, prefetch, real, real_data, scatter, splat, store,
    vec,
)
from common.work cimport SIGNAL_WORK, part_start, team, threads_for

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
    # Amounts wait in a table of this size for their owners.
    SHARED_BYTES = 1 << 19
    OWNED_BATCH = 256
    TURNS = 16


cdef class RowStep:
    """What a pass does between scores and sums."""

    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        """Change the block of `count` rows in place, and return their part of the pass's result."""
        return 0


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

    cdef double run(self, RowStep step, const real* weights, real* sums_out=NULL, ClassRows target=None) except? -1:
        """One pass. Without weights the step finds the block unset. `target` may hold other values to sum with."""
        if target is None:
            target = self
        cdef int part, other, n_parts = self.n_parts
        cdef Py_ssize_t size = target.size, row_bytes = self.stride * sizeof(real)
        cdef bint shared = sums_out != NULL and n_parts > 1 and self.owner_starts != NULL
        cdef bint private = sums_out != NULL and not shared
        cdef Py_ssize_t chunk_rows = <Py_ssize_t>(SIGNAL_WORK / self.row_work)
        if shared:
            chunk_rows = min(chunk_rows, SHARED_BYTES // row_bytes)
        chunk_rows = (chunk_rows // (self.block_rows * n_parts) + 1) * self.block_rows * n_parts
        cdef Scratch blocks = (Scratch(1, chunk_rows * row_bytes) if shared
                               else Scratch(n_parts, max(self.block_rows, <Py_ssize_t>LANES) * row_bytes))
        cdef Scratch rooms = Scratch(n_parts, max(self.room_size, target.room_size) * sizeof(real))
        cdef Scratch copies = Scratch(n_parts - 1, size * sizeof(real) if private else 0)
        cdef Scratch results = Scratch(n_parts, sizeof(double))
        cdef Py_ssize_t start = 0, end
        cdef real* own_sums
        if sums_out:
            for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
                memset(sums_out + part_start(size, part, n_parts), 0,
                       (part_start(size, part + 1, n_parts) - part_start(size, part, n_parts)) * sizeof(real))
        while start < self.n_rows:
            end = min(start + chunk_rows, self.n_rows)
            # Work is dealt to parts, not threads, so the bits do not depend on how many threads really start.
            for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
                own_sums = NULL
                if private:
                    own_sums = <real*>copies.part(part - 1) if part else sums_out
                (<double*>results.part(part))[0] += self.run_part(
                    step, weights, start, end, part, <real*>blocks.part(0 if shared else part), shared, target,
                    own_sums, <real*>rooms.part(part),
                )
            if shared:
                for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
                    target.add_shared(sums_out, start, end, <real*>blocks.part(0), part, <real*>rooms.part(part))
            PyErr_CheckSignals()
            start = end
        if private:
            for part in prange(n_parts, nogil=True, num_threads=team(threads_for(size * n_parts, n_parts))):
                start, end = part_start(size, part, n_parts), part_start(size, part + 1, n_parts)
                for other in range(n_parts - 1):
                    add_scaled(sums_out + start, 1, <real*>copies.part(other) + start, end - start)
        return results.total(n_parts)

    cdef double run_part(
        self, RowStep step, const real* weights, Py_ssize_t start, Py_ssize_t end, int part, real* blocks, bint shared,
        ClassRows target, real* sums, real* room,
    ) noexcept nogil:
        # Parts take runs of blocks in turn: several each, which evens out the work when long rows lie together, and
        # long ones, so that the processor does not fetch ahead into another part's rows.
        cdef Py_ssize_t run_blocks = max(1, (end - start) // (self.block_rows * self.n_parts * TURNS))
        cdef Py_ssize_t i, count, done = 0, first = start + part * run_blocks * self.block_rows
        cdef double result = 0
        cdef real* block = blocks
        cdef Matrix rows
        while first < end:
            count = min(self.block_rows, end - first)
            if shared:
                block = blocks + (first - start) * self.stride
            if weights:
                rows = self.rows_from(first, count, room)
                self.score_block(weights, rows, count, block)
            i = 0
            while i < count:
                result += step.apply(self, block + i * self.stride, first + i, min(self.step_rows, count - i), part)
                i += self.step_rows
            if sums:
                if weights == NULL or target is not self:
                    rows = target.rows_from(first, count, room)
                target.add_block(sums, rows, count, block, 0, target.n_predicates)
                target.add_intercepts(sums, count, block)
            done += 1
            first += self.block_rows * (1 if done % run_blocks else 1 + (self.n_parts - 1) * run_blocks)
        return result

    cdef void add_shared(
        self, real* sums, Py_ssize_t start, Py_ssize_t end, const real* blocks, int part, real* room
    ) noexcept nogil:
        cdef Py_ssize_t count, first = start, low = self.owner_starts[part], high = self.owner_starts[part + 1]
        while first < end:
            count = min(self.block_rows, end - first)
            self.add_block(sums, self.rows_from(first, count, room, low, high), count,
                           blocks + (first - start) * self.stride, low, high)
            first += count
        if part == 0:
            self.add_intercepts(sums, end - start, blocks)


cdef class LabelledStep(RowStep):
    """A step that knows each row's label and weight."""

    cdef object arrays
    cdef const int32_t* labels
    cdef const real* row_weights

    def __cinit__(self, labels, row_weights):
        self.arrays = (labels, row_weights)
        self.labels, self.row_weights = int32_data(labels), real_data(row_weights)


cdef inline void widen(const float* values, Py_ssize_t n, real* out) noexcept nogil:
    cdef Py_ssize_t e
    for e in range(n):
        out[e] = values[e]


cdef inline vec load_some(const real* source, Py_ssize_t available) noexcept nogil:
    """A vector from an array that may end sooner, with zeros past its end."""
    cdef real lanes[LANES]
    if available >= LANES:
        return load(source)
    store(lanes, splat(0))
    memcpy(lanes, source, available * sizeof(real))
    return load(lanes)


cdef inline vec label_signs(const int32_t* labels, Py_ssize_t available) noexcept nogil:
    """Of two labels, +1 for the first and −1 for the second: the sign that turns a score into the log-odds of error."""
    cdef real lanes[LANES]
    cdef Py_ssize_t i
    if available >= LANES:
        for i in range(LANES):
            lanes[i] = 1 - 2 * labels[i]
    else:
        for i in range(LANES):
            lanes[i] = 1 - 2 * labels[i] if i < available else 0
    return load(lanes)
