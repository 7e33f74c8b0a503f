# The loss, gradient and Hessian in one pass over sets that each stay with one thread.
#
# Uses candidates/rows.pxi, candidates/sums.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython cimport final
from cython.parallel cimport prange
from libc.math cimport log1p
from libc.stdint cimport int64_t
from common.arrays cimport double_data
from common.matrix cimport Row
from common.simd cimport LANES, add_scaled, dot, exponentiate, load, splat, store, vec
from common.work cimport part_start, team


cdef inline double largest(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double top = values[0]
    cdef Py_ssize_t i
    for i in range(1, n):
        top = max(top, values[i])
    return top


cdef inline double sum_beyond_one(const double* masses, Py_ssize_t n) noexcept nogil:
    """Σ masses − 1, where the largest is 1. Leaving that one out keeps the digits of a rare event."""
    cdef double lesser = 0, n_ones = 0
    cdef Py_ssize_t i
    for i in range(n):
        n_ones += <int>masses[i]
        lesser += masses[i] - <int>masses[i]
    return lesser + (n_ones - 1)


@final
cdef class SmallSets:
    """Set s has the rows `starts[s]` to `starts[s + 1]`. Sets of more than `max_rows` rows are passed over."""

    cdef CandidateRows rows
    cdef const int64_t[::1] starts, rows_before
    cdef const double[::1] counts, offsets
    cdef bint has_offsets
    cdef Py_ssize_t max_rows

    def __init__(self, CandidateRows rows, starts, rows_before, counts, offsets, Py_ssize_t max_rows):
        """`rows_before` is like `starts`, but counts only the rows of small sets."""
        self.rows, self.starts, self.rows_before, self.max_rows = rows, starts, rows_before, max_rows
        self.counts, self.offsets, self.has_offsets = counts, offsets, offsets is not None

    def add_up(self, const double[::1] weights, Order order, double[::1] gradient_out, double[::1] curvature_out):
        """Return the loss, and store as much else as `order` asks for."""
        cdef Py_ssize_t n_rows = self.rows_before[self.rows_before.shape[0] - 1]
        cdef Sums sums = Sums(self.rows, order, n_rows, max(self.rows.block_rows, self.max_rows))
        cdef Py_ssize_t done, n_pieces = sums.n_pieces(n_rows)
        cdef const double* w = double_data(weights)
        cdef int p, n_parts = sums.n_parts
        for done in range(0, n_pieces, n_parts):
            for p in prange(n_parts, nogil=True, num_threads=team(n_parts)):
                self.add_sets(self.set_at(part_start(n_rows, done + p, n_pieces)),
                              self.set_at(part_start(n_rows, done + p + 1, n_pieces)), w, order, sums.part(p))
            PyErr_CheckSignals()
        return sums.collect(gradient_out, curvature_out)

    cdef Py_ssize_t set_at(self, Py_ssize_t n_rows) noexcept nogil:
        """The first set with at least this many rows of small sets before it."""
        cdef Py_ssize_t middle, low = 0, high = self.rows_before.shape[0] - 1
        while low < high:
            middle = (low + high) // 2
            if self.rows_before[middle] < n_rows:
                low = middle + 1
            else:
                high = middle
        return low

    cdef void add_sets(self, Py_ssize_t first, Py_ssize_t end, const double* weights, Order order,
                       Part* part) noexcept nogil:
        cdef const int64_t* starts = &self.starts[0]
        cdef Py_ssize_t stop
        while first < end:
            stop = first + 1
            if starts[stop] - starts[first] <= self.max_rows:
                while (stop < end and starts[stop + 1] - starts[first] <= self.rows.block_rows
                       and starts[stop + 1] - starts[stop] <= self.max_rows):
                    stop += 1
                self.add_block(starts + first, stop - first, weights, order, part)
            first = stop

    cdef void add_block(self, const int64_t* starts, Py_ssize_t n_sets, const double* weights, Order order,
                        Part* part) noexcept nogil:
        cdef Py_ssize_t s, i, at, size, first = starts[0], n = starts[n_sets] - starts[0]
        cdef const double* counts = &self.counts[first]
        cdef double* scores = part.scores
        cdef double* masses = part.masses
        cdef double top, beyond, total, factor, excess, loss = 0
        self.score_block(starts, n_sets, weights, part)
        for s in range(n_sets):
            at, size = starts[s] - first, starts[s + 1] - starts[s]
            top = largest(scores + at, size)
            for i in range(at, at + size):
                scores[i] -= top
        # Across sets, so that short ones fill the vectors too.
        exponentiate(scores, n, 0, masses)
        for s in range(n_sets):
            at, size, total = starts[s] - first, starts[s + 1] - starts[s], 0
            beyond = sum_beyond_one(masses + at, size)
            for i in range(at, at + size):
                total += counts[i]
            loss += total * log1p(beyond)
            factor = total / (1 + beyond)
            # The likeliest candidate's mass is total − excess, so that a tiny excess survives the subtraction.
            excess = factor * beyond
            for i in range(at, at + size):
                part.amounts[i] = total - counts[i] - excess if masses[i] == 1 else factor * masses[i] - counts[i]
                masses[i] *= factor
        part.total += loss - dot(counts, scores, n)
        if order >= GRADIENT:
            self.rows.add_rows(first, n, part.tile, part.amounts, part.gradient)
        if order >= DIAGONAL:
            for s in range(n_sets):
                self.remove_mean(starts[s], starts[s] - first, starts[s + 1] - starts[s], order, part)
            self.rows.add_squares(first, n, part.tile, masses, order, part.curvature)

    cdef inline void score_block(self, const int64_t* starts, Py_ssize_t n_sets, const double* weights,
                                 Part* part) noexcept nogil:
        cdef Py_ssize_t s, i, at, first = starts[0], n = starts[n_sets] - starts[0]
        if self.rows.is_dense:
            for s in range(n_sets):
                at = starts[s] - first
                self.rows.score(starts[s], starts[s + 1] - starts[s], self.rows.dense_row(starts[s]), weights,
                                part.tile + at * self.rows.pitch, part.scores + at)
        else:
            self.rows.score(first, n, NULL, weights, NULL, part.scores)
        if self.has_offsets:
            add_scaled(part.scores, 1, &self.offsets[first], n)

    cdef inline void remove_mean(self, Py_ssize_t first, Py_ssize_t at, Py_ssize_t size, Order order,
                                 Part* part) noexcept nogil:
        """Make the squares of one set's rows add up to their scatter about the set's mean."""
        cdef Py_ssize_t i, v, e, column, n_listed = 0, pitch = self.rows.pitch
        cdef const double* masses = part.masses + at
        cdef double* values
        cdef double inverse, total = 0
        cdef vec mean
        for i in range(size):
            total += masses[i]
        if not total > 1e-300:
            return
        inverse = 1 / total
        if self.rows.is_dense:
            for v in range(pitch // LANES):
                values, mean = part.tile + at * pitch + v * LANES, splat(0)
                for i in range(size):
                    mean = mean + masses[i] * load(values + i * pitch)
                mean = inverse * mean
                for i in range(size):
                    store(values + i * pitch, load(values + i * pitch) - mean)
            return
        self.rows.add_rows(first, size, NULL, masses, part.means)
        for e in range(self.rows.matrix.starts[first], self.rows.matrix.starts[first + size]):
            column = self.rows.matrix.columns[e]
            if part.means[column] != 0:
                part.listed_columns[n_listed], part.listed_means[n_listed] = column, inverse * part.means[column]
                part.means[column] = 0
                n_listed += 1
        add_sparse_square(Row(part.listed_columns, part.listed_means, n_listed), -total, order, pitch, part.curvature)
