# Dual coordinate ascent. Each row keeps a distribution q over the labels, stored as log q (for two labels, as the
# log-odds), and the weights move by −rate · s · x ⊗ Δq whenever it changes. Rows must be padded to whole vectors.
#
# Uses classes/prox.pxi, classes/row_subproblem.pxi, classes/rows.pxi, common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython cimport final
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset
from common.matrix cimport Row, value_at
from common.simd cimport (
    LANES, add_scaled, lane_sum, load, padded, prefetch, prefetch_span, real, real_data, rescale, splat, store, vec,
    vec_max, vec_min,
)
from common.work cimport SIGNAL_WORK


cdef class RowStates:
    """What every order of visits shares: a row's step, and the intercepts."""

    cdef ClassRows rows
    cdef object terms
    cdef const real[::1] row_weights, squared_norms
    cdef real[::1] weights, logs, curvatures
    cdef real rate, intercept_rate, damping
    cdef Scratch intercept_room
    # A sweep's change of the intercepts. Added to them row by row, most of it would be lost to rounding.
    cdef real* intercept_changes

    def __init__(self, ClassRows rows, row_weights, squared_norms, weights, logs, curvatures, terms):
        rows.require_own_precision()
        self.rows, self.row_weights, self.squared_norms = rows, row_weights, squared_norms
        self.weights, self.logs, self.curvatures = weights, logs, curvatures
        self.terms, self.rate, self.intercept_rate = terms, terms.rate, terms.intercept_rate
        self.intercept_room = Scratch(1, rows.pitch * sizeof(real))
        self.intercept_changes = <real*>self.intercept_room.part(0)

    @final
    cdef inline void fetch_state(self, Py_ssize_t far, Py_ssize_t near) noexcept nogil:
        prefetch(&self.row_weights[far])
        prefetch(&self.squared_norms[far])
        prefetch(&self.curvatures[far])
        prefetch_span(&self.logs[near * self.rows.stride], self.rows.stride * sizeof(real))

    @final
    cdef inline real own_rate(self, Py_ssize_t i) noexcept nogil:
        """A row's condition, for each unit of its weight."""
        return self.damping * (self.rate * self.squared_norms[i] + self.intercept_rate)

    @final
    cdef inline double solve(self, Py_ssize_t i, real* scores, PrefetchQueue queue, real* changes_out) noexcept nogil:
        """Change only row i's distribution, and return its gain. `changes_out` is followed by working memory."""
        cdef Py_ssize_t width = self.rows.width
        cdef real condition = self.row_weights[i] * self.own_rate(i)
        cdef Outcome outcome
        if width == 1:
            outcome = solve_binary_row(&self.logs[i], scores[0], condition, changes_out)
        else:
            outcome = solve_row(&self.logs[i * self.rows.stride], scores, width, condition, queue,
                                changes_out + padded(width), changes_out)
        self.curvatures[i] = self.row_weights[i] * outcome.curvature
        return self.row_weights[i] * outcome.gain

    @final
    cdef inline void add_intercepts(self, real* scores) noexcept nogil:
        if self.rows.has_intercept:
            add_scaled(scores, 1, &self.weights[0] + self.rows.first_intercept, self.rows.pitch)
            add_scaled(scores, 1, self.intercept_changes, self.rows.pitch)

    @final
    cdef inline void move_intercepts(self, real scale, const real* changes) noexcept nogil:
        if self.rows.has_intercept:
            add_scaled(self.intercept_changes, scale * self.intercept_rate, changes, self.rows.pitch)

    @final
    cdef void store_intercepts(self) noexcept nogil:
        if self.rows.has_intercept:
            add_scaled(&self.weights[0] + self.rows.first_intercept, 1, self.intercept_changes, self.rows.pitch)
            memset(self.intercept_changes, 0, self.rows.pitch * sizeof(real))


@final
cdef class Ascent(RowStates):
    """One row after another. Scores use the weights after the prox, if any."""

    cdef Scratch scratch, scaled_values
    cdef const real* column_rates
    cdef Prox prox
    cdef bint has_prox, shrinks_pairs
    cdef Py_ssize_t max_fetched
    cdef float prefetch_fraction

    def __init__(self, ClassRows rows, row_weights, squared_norms, weights, logs, curvatures, terms):
        super().__init__(rows, row_weights, squared_norms, weights, logs, curvatures, terms)
        self.column_rates, self.prox, self.has_prox = real_data(terms.column_rates), prox_of(terms), terms.has_prox
        self.shrinks_pairs = self.has_prox and rows.pair_starts != NULL and only_shrinks(self.prox)
        self.scaled_values = Scratch(1, rows.n_predicates * sizeof(real) if self.column_rates else 0)
        self.scratch = Scratch(1, 6 * padded(rows.width) * sizeof(real))
        if rows.size * sizeof(real) > CACHED_BYTES and rows.matrix.starts and rows.pair_starts == NULL:
            self.max_fetched = CACHED_BYTES // 16 // (rows.pitch * sizeof(real))
            self.prefetch_fraction = LANES / (3.0 * padded(rows.width))

    def ascend(self, const int64_t[::1] order, real damping):
        """Give each row in `order`, in turn, its best distribution. Return about twice the dual objective's rise.

        A `damping` above 1 shortens the steps, by taking each row to have that many times its curvature.
        """
        cdef Py_ssize_t start, n = order.shape[0]
        cdef Py_ssize_t chunk_rows = <Py_ssize_t>(SIGNAL_WORK / (4 * self.rows.row_work)) + 1
        cdef double gain = 0
        self.damping = damping
        for start in range(0, n, chunk_rows):
            with nogil:
                gain += self.sweep(&order[start], min(chunk_rows, n - start))
            PyErr_CheckSignals()
        return gain

    cdef double sweep(self, const int64_t* order, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t position
        cdef double gain = 0
        for position in range(n):
            if position + 8 < n:
                self.fetch_ahead(order[position + 8], order[position + 4])
                if self.rows.has_far_pairs:
                    self.rows.fetch_runs(self.rows.row(order[position + 2]))
                    self.rows.fetch_pairs(&self.weights[0], self.rows.row(order[position + 1]))
            gain += self.visit(order[position], order[min(position + 1, n - 1)])
        self.store_intercepts()
        return gain

    cdef inline void fetch_ahead(self, Py_ssize_t far, Py_ssize_t near) noexcept nogil:
        """Rows come in random order, so memory is asked for in stages, each as its address becomes known."""
        cdef Row row = self.rows.row(near)
        self.fetch_state(far, near)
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
        if self.shrinks_pairs:
            self.score_shrunk_pairs(row, scores)
        elif self.has_prox:
            self.score_after_prox(row, scores)
        else:
            self.rows.score_row(&self.weights[0], row, scores)
        self.add_intercepts(scores)
        cdef double gain = self.solve(i, scores, self.queue_for(following), changes)
        self.move_intercepts(-self.row_weights[i], changes)
        if self.rows.width == 1:
            changes[0] *= -self.rate * self.row_weights[i]
        else:
            rescale(changes, self.rows.width, -self.rate * self.row_weights[i], changes)
        self.rows.add_row(&self.weights[0], self.times_rates(row) if self.column_rates else row, changes)
        return gain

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
        # A dense row with one score goes by vectors along its columns.
        cdef Py_ssize_t whole = row.size // LANES * LANES if self.rows.matrix.starts == NULL else 0
        total = splat(0)
        for v in range(whole // LANES):
            total = total + load(row.values + v * LANES) * prox_vector(prox, weights, v * LANES)
        scores_out[0] = lane_sum(total)
        for e in range(whole, row.size):
            value, column = value_at(row, e), row.columns[e]
            if pitch == 1:
                scores_out[0] += value * prox_one(prox, weights, column)
            else:
                for pair in range(self.rows.pair_starts[column], self.rows.pair_starts[column + 1]):
                    scores_out[self.rows.pair_labels[pair]] += value * prox_one(prox, weights, pair)

    cdef void score_shrunk_pairs(self, Row row, real* scores_out) noexcept nogil:
        """The same, several times faster, for listed pairs under one L1 term."""
        cdef const real* sums = &self.weights[0]
        cdef const int32_t* labels = self.rows.pair_labels
        cdef Py_ssize_t e, k, first, end, whole = self.rows.width // LANES * LANES
        cdef real value, threshold = self.prox.threshold.values[0]
        cdef vec weight, high = splat(threshold), low = -high
        memset(scores_out, 0, self.rows.stride * sizeof(real))
        for e in range(row.size):
            value = value_at(row, e)
            first, end = self.rows.pair_starts[row.columns[e]], self.rows.pair_starts[row.columns[e] + 1]
            if end - first == self.rows.full_run:
                for k in range(whole // LANES):
                    weight = load(sums + first + k * LANES)
                    weight = weight - vec_min(vec_max(weight, low), high)
                    store(scores_out + k * LANES, load(scores_out + k * LANES) + value * weight)
                first += whole
            for k in range(first, end):
                scores_out[labels[k]] += value * (sums[k] - min(max(sums[k], -threshold), threshold))
