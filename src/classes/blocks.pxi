# A range of the columns of a batch of dense rows, whose scores and changes are matrix products. One thread owns it, so
# its weights stay in one cache.
#
# Uses classes/prox.pxi, classes/rows.pxi, common/scratch.pxi.

from cython cimport final
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from common.blas cimport add_matrix_product
from common.simd cimport LANES, prefetch_span, real, real_data, store
from common.work cimport part_start


@final
cdef class ColumnBlock:
    cdef ClassRows rows
    cdef Scratch room
    cdef Py_ssize_t low, n_columns
    cdef real* weights
    cdef const real* column_rates
    cdef real rate
    cdef Prox prox
    cdef bint has_prox
    cdef real* scores
    cdef real* values
    cdef real* after_prox

    def __init__(self, ClassRows rows, real[::1] weights, terms, int part, int n_parts, Py_ssize_t max_batch):
        """The caller keeps the weights and the terms alive."""
        self.rows, self.weights, self.low = rows, &weights[0], part_start(rows.n_predicates, part, n_parts)
        self.n_columns = part_start(rows.n_predicates, part + 1, n_parts) - self.low
        self.rate, self.column_rates = terms.rate, real_data(terms.column_rates)
        self.prox, self.has_prox = prox_of(terms), terms.has_prox
        cdef Py_ssize_t n_weights = self.has_prox * self.n_columns * rows.pitch
        self.room = Scratch(1, (max_batch * (rows.pitch + self.n_columns) + n_weights) * sizeof(real))
        self.scores = <real*>self.room.part(0)
        self.after_prox = self.scores + max_batch * rows.pitch
        self.values = self.after_prox + n_weights

    cdef void fetch(self, const int64_t* batch, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t t, d = self.n_columns
        for t in range(count):
            if t + 2 < count:
                prefetch_span(self.rows.row(batch[t + 2]).values + self.low, min(d, 1024) * sizeof(real))
            memcpy(self.values + t * d, self.rows.row(batch[t]).values + self.low, d * sizeof(real))

    cdef void score(self, Py_ssize_t count) noexcept nogil:
        """The rows that were fetched, by the weights after the prox."""
        cdef Py_ssize_t v, d = self.n_columns, pitch = self.rows.pitch, first = self.low * pitch
        if self.has_prox:
            for v in range(d * pitch // LANES):
                store(self.after_prox + v * LANES, prox_vector(self.prox, self.weights, first + v * LANES))
        memset(self.scores, 0, count * pitch * sizeof(real))
        cdef const real* weights = self.after_prox if self.has_prox else self.weights + first
        add_matrix_product(sizeof(real), 1, self.values, d, False, weights, pitch, False, self.scores, pitch, count,
                           self.rows.width, d)

    cdef void apply(self, Py_ssize_t count, const real* changes) noexcept nogil:
        """`changes` holds −s · Δq for each row that was fetched. It spoils those rows if the columns have rates."""
        cdef Py_ssize_t t, j, d = self.n_columns, pitch = self.rows.pitch
        if self.column_rates:
            for t in range(count):
                for j in range(d):
                    self.values[t * d + j] *= self.column_rates[self.low + j]
        add_matrix_product(sizeof(real), self.rate, self.values, d, True, changes, pitch, False,
                           self.weights + self.low * pitch, pitch, d, self.rows.width, count)
