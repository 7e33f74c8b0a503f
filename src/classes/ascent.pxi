# Dual coordinate ascent. Each row keeps a distribution q over the labels, stored as log q (for two labels, as the
# log-odds), and the weights move by −rate · s · x ⊗ Δq whenever it changes. Rows must be padded to whole vectors.
#
# Uses classes/prox.pxi, classes/row_subproblem.pxi, classes/rows.pxi, common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset
from common.matrix cimport Row, value_at
from common.simd cimport (
    LANES, add_scaled, padded, prefetch, prefetch_span, real, real_data, rescale, splat, store, vec,
)
from common.work cimport SIGNAL_WORK

cdef extern from "classes/across.h" nogil:
    void dot_each(const real* table, Py_ssize_t pitch, Py_ssize_t height, const real* row, Py_ssize_t n, real* out)

cdef enum:
    # Weights beyond this size are worth fetching ahead.
    CACHED_BYTES = 1 << 20


cdef class Ascent:
    """The rows' distributions and the weights that follow them. Scores use the weights after the prox, if any."""

    cdef ClassRows rows
    cdef object terms
    cdef Scratch scratch, scaled_values
    cdef const real[::1] row_weights, squared_norms
    cdef real[::1] weights, logs, curvatures
    cdef real rate, intercept_rate, damping
    cdef const real* column_rates
    cdef Prox prox
    cdef bint has_prox
    # During a sweep over dense rows, the weights lie here, label by label.
    cdef real* by_label
    # A sweep's change of the intercepts. Added to them row by row, most of it would be lost to rounding.
    cdef real* intercept_changes
    cdef Py_ssize_t max_fetched
    cdef float prefetch_fraction

    def __init__(self, ClassRows rows, row_weights, squared_norms, weights, logs, curvatures, terms):
        self.rows, self.row_weights, self.squared_norms = rows, row_weights, squared_norms
        self.weights, self.logs, self.curvatures = weights, logs, curvatures
        self.terms, self.rate, self.intercept_rate = terms, terms.rate, terms.intercept_rate
        self.column_rates, self.prox, self.has_prox = real_data(terms.column_rates), prox_of(terms), terms.has_prox
        self.scaled_values = Scratch(1, rows.n_predicates * sizeof(real) if self.column_rates else 0)
        self.scratch = Scratch(1, 6 * padded(rows.width) * sizeof(real))
        if rows.size * sizeof(real) > CACHED_BYTES and rows.matrix.starts and rows.pair_starts == NULL:
            self.max_fetched = CACHED_BYTES // 16 // (rows.pitch * sizeof(real))
            self.prefetch_fraction = LANES / (3.0 * padded(rows.width))

    def ascend(self, const int64_t[::1] order, real damping):
        """Give each row in `order`, in turn, its best distribution. Return about twice the dual objective's rise.

        A `damping` above 1 shortens the steps, by taking each row to have that many times its curvature.
        """
        cdef Py_ssize_t position, start, n = order.shape[0]
        cdef Py_ssize_t chunk_rows = <Py_ssize_t>(SIGNAL_WORK / (4 * self.rows.row_work)) + 1
        cdef double gain = 0
        self.damping = damping
        cdef bint is_transposed = self.rows.matrix.starts == NULL and self.rows.width > 1 and not self.has_prox
        cdef Py_ssize_t n_transposed = is_transposed * self.rows.width * padded(self.rows.n_predicates)
        cdef Scratch room = Scratch(1, n_transposed * sizeof(real))
        cdef Scratch changes = Scratch(1, self.rows.pitch * sizeof(real))
        self.by_label, self.intercept_changes = NULL, <real*>changes.part(0)
        if is_transposed:
            self.by_label = <real*>room.part(0)
            self.transpose(False)
        try:
            for start in range(0, n, chunk_rows):
                with nogil:
                    for position in range(start, min(start + chunk_rows, n)):
                        if position + 8 < n:
                            self.fetch_ahead(order[position + 8], order[position + 4])
                        gain += self.visit(order[position], order[min(position + 1, n - 1)])
                PyErr_CheckSignals()
        finally:
            if is_transposed:
                self.transpose(True)
            if self.rows.has_intercept:
                add_scaled(&self.weights[0] + self.rows.first_intercept, 1, self.intercept_changes, self.rows.pitch)
        return gain

    cdef void transpose(self, bint back) noexcept nogil:
        cdef Py_ssize_t j, k, d = self.rows.n_predicates
        for j in range(d):
            for k in range(self.rows.width):
                if back:
                    self.weights[j * self.rows.pitch + k] = self.by_label[k * padded(d) + j]
                else:
                    self.by_label[k * padded(d) + j] = self.weights[j * self.rows.pitch + k]

    cdef inline void fetch_ahead(self, Py_ssize_t far, Py_ssize_t near) noexcept nogil:
        """Rows come in random order, so memory is asked for in stages, each as its address becomes known."""
        cdef Row row = self.rows.row(near)
        prefetch(&self.row_weights[far])
        prefetch(&self.squared_norms[far])
        prefetch(&self.curvatures[far])
        prefetch_span(&self.logs[near * self.rows.stride], self.rows.stride * sizeof(real))
        if self.rows.matrix.starts:
            prefetch(self.rows.matrix.starts + far)
            prefetch_span(row.columns, min(row.size, 256) * sizeof(int32_t))
        if row.values:
            prefetch_span(row.values, min(row.size, 1024) * sizeof(real))

    cdef inline PrefetchQueue queue_for(self, Py_ssize_t i) noexcept nogil:
        cdef Row row = self.rows.row(i)
        cdef Py_ssize_t size = min(row.size, self.max_fetched)
        cdef int at_a_time = <int>(size * self.prefetch_fraction) + 1
        return PrefetchQueue(&self.weights[0], row.columns, size, self.rows.pitch, at_a_time)

    cdef inline double visit(self, Py_ssize_t i, Py_ssize_t following) noexcept nogil:
        cdef real* scores = <real*>self.scratch.part(0)
        cdef real* changes = scores + padded(self.rows.width)
        cdef Row row = self.rows.row(i)
        self.score(row, scores)
        cdef Outcome outcome = self.solve(i, scores, following, changes)
        self.apply(row, self.row_weights[i], changes)
        self.curvatures[i] = self.row_weights[i] * outcome.curvature
        return self.row_weights[i] * outcome.gain

    cdef inline void score(self, Row row, real* scores_out) noexcept nogil:
        """It only reads the weights."""
        if self.by_label:
            store(scores_out + self.rows.pitch - LANES, splat(0))
            dot_each(self.by_label, padded(row.size), self.rows.width, row.values, row.size, scores_out)
        elif self.has_prox:
            self.score_after_prox(row, scores_out)
        else:
            self.rows.score_row(&self.weights[0], row, scores_out)
        if self.rows.has_intercept:
            add_scaled(scores_out, 1, &self.weights[0] + self.rows.first_intercept, self.rows.pitch)
            add_scaled(scores_out, 1, self.intercept_changes, self.rows.pitch)

    cdef inline Outcome solve(self, Py_ssize_t i, real* scores, Py_ssize_t following, real* changes_out) noexcept nogil:
        """It changes only row i's distribution. `changes_out` is followed by working memory."""
        cdef Py_ssize_t width = self.rows.width
        cdef real condition = self.rate * self.squared_norms[i] + self.intercept_rate
        condition = self.damping * self.row_weights[i] * condition
        if width == 1:
            return solve_binary_row(&self.logs[i], scores[0], condition, changes_out)
        return solve_row(&self.logs[i * self.rows.stride], scores, width, condition, self.queue_for(following),
                         changes_out + padded(width), changes_out)

    cdef inline void apply(self, Row row, real row_weight, real* changes) noexcept nogil:
        """It changes only the weights, and overwrites `changes`."""
        cdef Py_ssize_t k, width = self.rows.width
        if self.rows.has_intercept:
            add_scaled(self.intercept_changes, -self.intercept_rate * row_weight, changes, self.rows.pitch)
        if width == 1:
            changes[0] *= -self.rate * row_weight
        else:
            rescale(changes, width, -self.rate * row_weight, changes)
        if self.column_rates:
            row = self.times_rates(row)
        if self.by_label:
            for k in range(width):
                add_scaled(self.by_label + k * padded(row.size), changes[k], row.values, row.size)
        else:
            self.rows.add_row(&self.weights[0], row, changes)

    cdef inline Row times_rates(self, Row row) noexcept nogil:
        cdef real* values = <real*>self.scaled_values.part(0)
        cdef Py_ssize_t e
        for e in range(row.size):
            values[e] = value_at(row, e) * self.column_rates[row.columns[e]]
        return Row(row.columns, values, row.size)

    cdef void score_after_prox(self, Row row, real* scores_out) noexcept nogil:
        cdef Py_ssize_t e, v, pair, column, pitch = self.rows.pitch
        cdef const real* weights = &self.weights[0]
        cdef Prox prox = self.prox
        cdef real value
        cdef vec total
        if pitch > 1 and self.rows.pair_starts == NULL:
            for v in range(pitch // LANES):
                total = splat(0)
                for e in range(row.size):
                    value = value_at(row, e)
                    total = total + value * prox_vector(prox, weights, row.columns[e] * pitch + v * LANES)
                store(scores_out + v * LANES, total)
            return
        memset(scores_out, 0, self.rows.stride * sizeof(real))
        for e in range(row.size):
            value, column = value_at(row, e), row.columns[e]
            if pitch == 1:
                scores_out[0] += value * prox_one(prox, weights, column)
            else:
                for pair in range(self.rows.pair_starts[column], self.rows.pair_starts[column + 1]):
                    scores_out[self.rows.pair_labels[pair]] += value * prox_one(prox, weights, pair)
