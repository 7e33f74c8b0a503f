# SCGIS on a cached table of probabilities. All labels of a predicate move at once: a cell holds one of them only, so
# the bound of the single feature still applies.
#
# Uses common/column_sweep.pxi.

from cython cimport final
from common.matrix cimport Row, value_at
from common.scaling_series cimport is_short
from common.simd cimport (
    LANES, add_scaled, exponentiate, gather, lane_sum, load, rescale, short_exp, splat, store, vec, vec_exp,
)

cdef enum:
    # Rows are updated so many at a time, a stage after another, so that their long chains of steps overlap.
    UPDATED_ROWS = 16
    SUMMED_ROWS = 256


@final
cdef class ClassSweep(ColumnSweep):
    """The columns are the predicates, the intercept's among them."""

    cdef const double[::1] row_weights

    def __init__(self, plan, observed, feature_starts, feature_labels, stride, row_weights):
        super().__init__(plan, observed, feature_starts, feature_labels, stride)
        self.row_weights = row_weights

    cdef void add_sums(self, Row column, double* sums) noexcept nogil:
        cdef double amounts[2][SUMMED_ROWS]
        cdef double* partial = sums + 2 * self.stride
        cdef Py_ssize_t e, n, sign, first = 0
        cdef double amount, least
        while first < column.size:
            n, least = min(<Py_ssize_t>SUMMED_ROWS, column.size - first), 0
            for e in range(n):
                amount = value_at(column, first + e) * self.row_weights[column.columns[first + e]]
                amounts[0][e], amounts[1][e], least = max(amount, 0.0), min(amount, 0.0), min(amount, least)
            for sign in range(1 + (least < 0)):
                gather(self.cache, self.stride, self.stride, column.columns + first, amounts[sign], n, partial)
                add_scaled(sums + sign * self.stride, 1, partial, self.stride)
            first += n

    cdef void apply(self, Row column, double size, double* steps) noexcept nogil:
        cdef Py_ssize_t e, v, end, first = 0, stride = self.stride
        cdef double totals[UPDATED_ROWS]
        cdef double* p
        cdef vec mass, total
        cdef bint are_short = True
        for v in range(stride):
            are_short &= is_short(size * steps[v])
        if column.values == NULL:
            exponentiate(steps, stride, 0, steps)
        while first < column.size:
            end = min(first + UPDATED_ROWS, column.size)
            for e in range(first, end):
                p, total = self.cache + column.columns[e] * stride, splat(0)
                for v in range(stride // LANES):
                    mass = load(steps + v * LANES)
                    if column.values:
                        mass = column.values[e] * mass
                        mass = short_exp(mass) if are_short else vec_exp(mass)
                    mass = mass * load(p + v * LANES)
                    store(p + v * LANES, mass)
                    total = total + mass
                # Summed afresh: a running normaliser is lost once a score has risen and fallen by 40.
                totals[e - first] = max(lane_sum(total), 1e-300)
            for e in range(first, end):
                p = self.cache + column.columns[e] * stride
                rescale(p, stride, 1 / totals[e - first], p)
            first = end
