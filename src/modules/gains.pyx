"""The most that one new feature can add to the log-likelihood while all other weights stay as they are.

For a column x and a label with probabilities p, it is the maximum over the new weight α of

    α · Σ s · x · [y = label] − Σ s · log(1 − p + p · exp(α · x)) − l2/2 · α².
"""

from cpython.exc cimport PyErr_CheckSignals
from cython cimport final
from cython.parallel cimport prange
from libc.math cimport INFINITY, exp, expm1, fabs, log1p
from libc.stdint cimport int32_t, int64_t
from common.work cimport SIGNAL_WORK, team, threads_for

include "common/scratch.pxi"

# A probability that has been rounded to 0 or 1 would stay there whatever the weight.
cdef double MIN_PROBABILITY = 1e-15
cdef enum:
    MAX_STEPS = 200
    # An entry's few exponentials, in multiplications.
    ENTRY_WORK = 100

ctypedef struct Feature:
    const int32_t* rows
    const double* values
    const double* probabilities
    const double* row_weights
    Py_ssize_t count


cdef inline double probability(Feature feature, Py_ssize_t e) noexcept nogil:
    return min(max(feature.probabilities[feature.rows[e]], MIN_PROBABILITY), 1 - MIN_PROBABILITY)


cdef double expectation(Feature feature, double weight, double* variance_out) noexcept nogil:
    cdef double mean = 0, variance = 0, last = 0, shrink = 1, x, p, inside, outside, scale
    cdef Py_ssize_t e
    for e in range(feature.count):
        x, p = feature.values[e], probability(feature, e)
        if x != last:
            last, shrink = x, exp(-fabs(weight * x))
        inside, outside = p * (shrink if weight * x < 0 else 1), (1 - p) * (1 if weight * x < 0 else shrink)
        scale = 1 / (inside + outside)
        inside *= scale * feature.row_weights[feature.rows[e]] * x
        mean += inside
        variance += inside * outside * scale * x
    variance_out[0] = variance
    return mean


cdef double normaliser_rise(Feature feature, double weight) noexcept nogil:
    cdef double total = 0, z, p
    cdef Py_ssize_t e
    for e in range(feature.count):
        z, p = weight * feature.values[e], probability(feature, e)
        if z > 0:
            total += feature.row_weights[feature.rows[e]] * (z + log1p((1 - p) * expm1(-z)))
        else:
            total += feature.row_weights[feature.rows[e]] * log1p(p * expm1(z))
    return total


cdef double best_weight(Feature feature, double observed, double l2) noexcept nogil:
    """Newton's method, with bisection when it leaves the bracket."""
    cdef double weight = 0, low = -INFINITY, high = INFINITY, first = 0, gradient, variance, step
    cdef int count
    for count in range(MAX_STEPS):
        gradient = observed - expectation(feature, weight, &variance) - l2 * weight
        step = gradient / (variance + l2)
        if count == 0:
            first = gradient
        if fabs(step) <= 1e-5 * fabs(weight) or fabs(gradient) <= 1e-9 * fabs(first):
            return weight + step
        if gradient > 0:
            low = weight
        else:
            high = weight
        weight = weight + step if low < weight + step < high else 0.5 * (low + high)
    return weight


@final
cdef class Gains:
    """X by columns, with each row's label and weight, and the model's probabilities as labels × rows."""

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] rows, labels
    cdef const double[::1] values, row_weights
    cdef const double[:, ::1] probabilities
    cdef double l2
    cdef int n_threads

    def __init__(self, starts, rows, values, labels, row_weights, probabilities, double l2, int n_threads):
        self.starts, self.rows, self.values, self.labels = starts, rows, values, labels
        self.row_weights, self.probabilities, self.l2, self.n_threads = row_weights, probabilities, l2, n_threads

    cdef double gain(self, Py_ssize_t column, Py_ssize_t label, double* weight_out) noexcept nogil:
        cdef Feature feature
        cdef Py_ssize_t e, start = self.starts[column]
        cdef double observed = 0, weight
        weight_out[0], feature.count = 0, self.starts[column + 1] - start
        if feature.count == 0:
            return 0
        feature.rows, feature.values = &self.rows[start], &self.values[start]
        feature.probabilities, feature.row_weights = &self.probabilities[label, 0], &self.row_weights[0]
        for e in range(feature.count):
            if self.labels[feature.rows[e]] == label:
                observed += feature.row_weights[feature.rows[e]] * feature.values[e]
        weight_out[0] = weight = best_weight(feature, observed, self.l2)
        return weight * observed - normaliser_rise(feature, weight) - 0.5 * self.l2 * weight * weight

    def of_one(self, Py_ssize_t column, Py_ssize_t label):
        """The gain, and the weight that gives it."""
        cdef double weight = 0, gain = self.gain(column, label, &weight)
        return gain, weight

    def of_many(self, const int64_t[::1] columns, const int64_t[::1] labels, double[::1] gains_out):
        cdef Py_ssize_t k, first, end = 0
        cdef double work
        cdef int n_threads
        while end < columns.shape[0]:
            first, work = end, 0
            while end < columns.shape[0] and work < SIGNAL_WORK:
                work += ENTRY_WORK * (self.starts[columns[end] + 1] - self.starts[columns[end]])
                end += 1
            n_threads = threads_for(work, self.n_threads)
            for k in prange(first, end, nogil=True, num_threads=team(n_threads), schedule="dynamic", chunksize=16):
                # The weight is not wanted, so it lands where the gain then replaces it.
                gains_out[k] = self.gain(columns[k], labels[k], &gains_out[k])
            PyErr_CheckSignals()
