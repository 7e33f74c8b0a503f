# The candidates' feature rows, and what a pass does to a block of them.
#
# Dense rows are first copied to a tile that stays in cache, less a centre that their set shares. That changes no
# probability, costs a column's offset no digits, and makes a column that is constant in the set exactly zero.

from cython cimport final
from libc.math cimport sqrt
from common.matrix cimport Matrix, Row, add_half_square, add_scaled_row, row_at, row_score, value_at, view_of
from common.simd cimport Factor, LANES, add_product, dot, lane_sum, load, padded, rescale, splat, store, vec

N_LANES = LANES

cdef enum Order:
    # How much a pass adds up. Each includes the loss, and the last two include the gradient.
    LOSS, GRADIENT, DIAGONAL, MATRIX

cdef enum:
    TILE_VALUES = 2048
    MIN_BLOCK_ROWS = 64
    SPARSE_BLOCK_ROWS = 256
    STRIP = 4


cdef inline double centred_dot(const double* row, const double* centre, const double* weights, Py_ssize_t n,
                               double* row_out) noexcept nogil:
    """Store row − centre, and return its product with the weights."""
    cdef Py_ssize_t j, v, whole = n // LANES
    cdef vec difference, total = splat(0)
    cdef double rest = 0
    for v in range(whole):
        difference = load(row + v * LANES) - load(centre + v * LANES)
        store(row_out + v * LANES, difference)
        total = total + difference * load(weights + v * LANES)
    for j in range(whole * LANES, min(n, whole * LANES + LANES - 1)):
        row_out[j] = row[j] - centre[j]
        rest += (row[j] - centre[j]) * weights[j]
    return lane_sum(total) + rest


cdef inline void add_sparse_square(Row row, double mass, Order order, Py_ssize_t pitch, double* sums) noexcept nogil:
    """sums += mass · row · rowᵀ as `add_half_square` does, or its diagonal."""
    cdef Py_ssize_t e
    if order == MATRIX:
        add_half_square(sums, pitch, mass, row)
        return
    for e in range(row.size):
        sums[row.columns[e]] += mass * value_at(row, e) * value_at(row, e)


@final
cdef class CandidateRows:
    """A checked `Matrix` in double precision."""

    cdef object arrays
    cdef Matrix matrix
    cdef bint is_dense
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef Py_ssize_t pitch, block_rows
    cdef double row_size
    cdef int n_threads

    def __init__(self, matrix, int n_threads):
        self.arrays, self.matrix, self.is_dense = matrix, view_of(matrix), matrix.starts is None
        self.n_rows, self.n_columns = matrix.shape
        self.pitch, self.n_threads = padded(max(self.n_columns, 1)), n_threads
        self.block_rows = max(TILE_VALUES // self.pitch, MIN_BLOCK_ROWS) if self.is_dense else SPARSE_BLOCK_ROWS
        self.row_size = matrix.n_entries / max(matrix.shape[0], 1)

    cdef double row_work(self, Order order) noexcept nogil:
        return 16 + self.row_size * (self.row_size / 2 if order == MATRIX else 2)

    cdef inline const double* dense_row(self, Py_ssize_t i) noexcept nogil:
        return self.matrix.values + i * self.n_columns

    cdef inline Row sparse_row(self, Py_ssize_t i) noexcept nogil:
        return row_at(&self.matrix, i)

    cdef inline double product(self, Py_ssize_t i, const double* weights) noexcept nogil:
        if self.is_dense:
            return dot(self.dense_row(i), weights, self.n_columns)
        return row_score(self.sparse_row(i), weights)

    cdef inline void score(self, Py_ssize_t first, Py_ssize_t n, const double* centre, const double* weights,
                           double* tile_out, double* scores_out) noexcept nogil:
        """Sparse rows use neither the centre nor the tile."""
        cdef Py_ssize_t i, width = self.n_columns, pitch = self.pitch
        cdef const double* row
        if self.is_dense:
            row = self.dense_row(first)
            for i in range(n):
                scores_out[i] = centred_dot(row + i * width, centre, weights, width, tile_out + i * pitch)
        else:
            for i in range(n):
                scores_out[i] = self.product(first + i, weights)

    cdef void add_rows(self, Py_ssize_t first, Py_ssize_t n, const double* tile, const double* amounts,
                       double* sums) noexcept nogil:
        """sums += Σ amount · row"""
        cdef Py_ssize_t i, v, pitch = self.pitch
        cdef vec a, b, c, d
        cdef const double* column
        if not self.is_dense:
            for i in range(n):
                add_scaled_row(sums, amounts[i], self.sparse_row(first + i))
            return
        for v in range(pitch // LANES):
            a = b = c = d = splat(0)
            column, i = tile + v * LANES, 0
            while i + 4 <= n:
                a = a + amounts[i] * load(column + i * pitch)
                b = b + amounts[i + 1] * load(column + (i + 1) * pitch)
                c = c + amounts[i + 2] * load(column + (i + 2) * pitch)
                d = d + amounts[i + 3] * load(column + (i + 3) * pitch)
                i += 4
            while i < n:
                a = a + amounts[i] * load(column + i * pitch)
                i += 1
            store(sums + v * LANES, load(sums + v * LANES) + ((a + b) + (c + d)))

    cdef void add_squares(self, Py_ssize_t first, Py_ssize_t n, double* tile, double* masses, Order order,
                          double* sums) noexcept nogil:
        """sums += Σ mass · row · rowᵀ, or its diagonal. It overwrites the tile and the masses."""
        cdef Py_ssize_t i, pitch = self.pitch
        if not self.is_dense:
            for i in range(n):
                add_sparse_square(self.sparse_row(first + i), masses[i], order, pitch, sums)
        elif order == DIAGONAL:
            for i in range(n * pitch):
                tile[i] *= tile[i]
            self.add_rows(first, n, tile, masses, sums)
        else:
            for i in range(n):
                masses[i] = sqrt(masses[i])
            for i in range(n):
                rescale(tile + i * pitch, pitch, masses[i], tile + i * pitch)
            i = 0
            while i < n:
                self.add_gram(tile + i * pitch, min(self.block_rows, n - i), sums)
                i += self.block_rows

    cdef void add_gram(self, const double* tile, Py_ssize_t n, double* sums) noexcept nogil:
        """The upper triangle of tileᵀ · tile, in strips that start at the diagonal."""
        cdef Py_ssize_t a = 0, pitch = self.pitch
        while a < pitch:
            add_product(Factor(tile + a, min(STRIP, pitch - a), n, 1, pitch), tile + a, pitch, pitch - a,
                        sums + a * pitch + a, pitch)
            a += STRIP
