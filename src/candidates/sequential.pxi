# SCGIS on cached masses of the candidates, with a running normaliser for each set.
#
# Uses common/column_sweep.pxi.

from cython cimport final
from libc.stdint cimport int32_t, int64_t
from common.matrix cimport Row, value_at
from common.scaling_equation cimport LARGEST_EXPONENT
from common.simd cimport LANES, exponentiate, padded

# A normaliser is summed afresh once it has fallen to this fraction of its peak, before rounding has eaten its digits.
cdef double DEEPEST_FALL = 1e-3
cdef double HIGHEST_PEAK = 1e20

cdef enum:
    FACTORS = 32 * LANES

ctypedef struct SetState:
    double normaliser, peak
    double scale  # what turns a mass into an expected count


@final
cdef class CandidateSweep(ColumnSweep):
    """The columns are the features. The rows of a part must be whole sets."""

    cdef const int64_t[::1] set_starts
    cdef const int32_t[::1] set_of_row
    cdef const double[::1] set_totals
    cdef Scratch room
    cdef SetState* sets

    def __init__(self, plan, observed, feature_starts, set_starts, set_of_row, set_totals):
        super().__init__(plan, observed, feature_starts, None, 1)
        self.set_starts, self.set_of_row, self.set_totals = set_starts, set_of_row, set_totals
        self.room = Scratch(1, self.set_totals.shape[0] * sizeof(SetState))
        self.sets = <SetState*>self.room.part(0)

    def sweep(self, penalty, weights, cache, weights_out):
        cdef Py_ssize_t s
        for s in range(self.set_totals.shape[0]):
            self.sets[s] = SetState(1, 1, self.set_totals[s])
        ColumnSweep.sweep(self, penalty, weights, cache, weights_out)

    cdef void add_sums(self, Row column, double* sums) noexcept nogil:
        cdef Py_ssize_t e
        cdef double term, positive = 0, negative = 0
        for e in range(column.size):
            term = value_at(column, e) * self.cache[column.columns[e]]
            term *= self.sets[self.set_of_row[column.columns[e]]].scale
            positive, negative = positive + max(term, 0.0), negative + min(term, 0.0)
        sums[0], sums[1] = positive, negative

    cdef void apply(self, Row column, double size, double* steps) noexcept nogil:
        cdef double factors[FACTORS]
        cdef Py_ssize_t e, i, k, n
        cdef double mass, change = 0
        for e in range(column.size):
            if e % FACTORS == 0 and (column.values or e == 0):
                n = min(<Py_ssize_t>FACTORS, column.size - e) if column.values else 1
                for k in range(padded(n)):
                    factors[k] = min(steps[0] * value_at(column, e + min(k, n - 1)), <double>LARGEST_EXPONENT)
                exponentiate(factors, n, 0, factors)
            i = column.columns[e]
            mass = self.cache[i] * factors[e % FACTORS if column.values else 0]
            change, self.cache[i] = change + (mass - self.cache[i]), mass
            if e + 1 == column.size or self.set_of_row[column.columns[e + 1]] != self.set_of_row[i]:
                self.move_normaliser(self.set_of_row[i], change)
                change = 0

    cdef inline void move_normaliser(self, Py_ssize_t s, double change) noexcept nogil:
        cdef double normaliser = self.sets[s].normaliser + change, peak = max(self.sets[s].peak, normaliser)
        cdef Py_ssize_t i
        if not DEEPEST_FALL * peak < normaliser < HIGHEST_PEAK:
            normaliser = 1e-300
            for i in range(self.set_starts[s], self.set_starts[s + 1]):
                normaliser += self.cache[i]
            for i in range(self.set_starts[s], self.set_starts[s + 1]):
                self.cache[i] /= normaliser
            normaliser = peak = 1
        self.sets[s] = SetState(normaliser, peak, self.set_totals[s] / normaliser)
