# One SCGIS sweep on a cached table of probabilities. All labels of a predicate move at once: a cell holds one of
# them only, so the bound of the single feature still applies.
#
# Uses classes/rows.pxi, common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset
from common.arrays cimport double_data, int32_data, int64_data
from common.matrix cimport Row, value_at
from common.prior cimport Priors, prior_at, priors_of
from common.scaling_equation cimport Buckets, scaled_weight
from common.simd cimport LANES, add_scaled, exponentiate, lane_sum, load, real, rescale, splat, store, vec, vec_exp
from common.work cimport team, threads_for


cdef class Columns:
    """Predicates as the rows of `transposed`, the intercept's among them, and the run of features of each."""

    cdef ClassRows transposed
    cdef object arrays
    cdef const int64_t* feature_starts
    cdef const int32_t* feature_labels
    cdef const double* row_weights
    cdef const double* observed
    cdef Py_ssize_t stride

    def __init__(self, ClassRows transposed, feature_starts, feature_labels, row_weights, observed):
        """Without `feature_labels`, a predicate's features have the labels 0, 1, 2, …"""
        transposed.require_own_precision()
        self.transposed, self.stride = transposed, transposed.stride
        self.arrays = (feature_starts, feature_labels, row_weights, observed)
        self.feature_starts, self.feature_labels = int64_data(feature_starts), int32_data(feature_labels)
        self.row_weights, self.observed = double_data(row_weights), double_data(observed)

    cdef void update(
        self, Py_ssize_t predicate, Priors priors, double* weights, real* table, real* scratch
    ) noexcept nogil:
        cdef Py_ssize_t e, v, feature, label, stride = self.stride
        cdef Row column = self.transposed.row(predicate)
        cdef real* steps = scratch + 2 * stride
        cdef real* p
        cdef double totals[2]
        cdef double value, moved, largest = 0
        cdef bint any_moved = False
        cdef vec mass, total
        memset(scratch, 0, 3 * stride * sizeof(real))
        for e in range(column.size):
            value = value_at(column, e)
            largest = max(largest, fabs(value))
            add_scaled(scratch + (value < 0) * stride, value * self.row_weights[column.columns[e]],
                       table + column.columns[e] * stride, stride)
        totals[0], totals[1] = largest, -largest
        for feature in range(self.feature_starts[predicate], self.feature_starts[predicate + 1]):
            label = self.feature_labels[feature] if self.feature_labels else feature - self.feature_starts[predicate]
            moved = scaled_weight(Buckets(<double*>scratch + label, &totals[0], 2, stride), self.observed[feature],
                                  weights[feature], prior_at(priors, feature))
            any_moved |= moved != weights[feature]
            steps[label], weights[feature] = moved - weights[feature], moved
        if not any_moved:
            return
        if column.values == NULL:
            exponentiate(steps, stride, 0, steps)
        for e in range(column.size):
            p, total = table + column.columns[e] * stride, splat(0)
            for v in range(stride // LANES):
                mass = load(steps + v * LANES)
                if column.values:
                    mass = vec_exp(column.values[e] * mass)
                mass = mass * load(p + v * LANES)
                store(p + v * LANES, mass)
                total = total + mass
            # Summed afresh: a running normaliser is lost once a score has risen and fallen by 40.
            rescale(p, stride, 1 / max(lane_sum(total), 1e-300), p)

    def sweep(self, const int64_t[::1] order, const int64_t[::1] block_starts, penalty, double[::1] weights,
              real[::1] table):
        """Update the predicates in `order`. Those of one block share no row, so threads take them in any order."""
        cdef Priors priors = priors_of(penalty)
        cdef Scratch scratch = Scratch(self.transposed.n_parts, 3 * self.stride * sizeof(real))
        cdef Py_ssize_t block, position, first, end
        cdef int part, n_parts
        cdef double work
        for block in range(block_starts.shape[0] - 1):
            first, end, work = block_starts[block], block_starts[block + 1], 0
            for position in range(first, end):
                work += (self.transposed.row(order[position]).size + 32) * self.stride
            n_parts = threads_for(work, min(self.transposed.n_parts, end - first))
            for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
                position = first + part
                while position < end:
                    self.update(order[position], priors, &weights[0], &table[0], <real*>scratch.part(part))
                    position = position + n_parts
            PyErr_CheckSignals()
