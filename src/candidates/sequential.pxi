# One SCGIS sweep, a feature at a time, on cached masses and a running normaliser for each set.
#
# Uses candidates/rows.pxi, common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport exp, fabs
from libc.stdint cimport int64_t
from common.matrix cimport Row, value_at
from common.prior cimport Priors, prior_at, priors_of
from common.scaling_equation cimport Buckets, LARGEST_EXPONENT, scaled_weight

# A normaliser is summed afresh once it has fallen to this fraction of its peak, before rounding has eaten its digits.
cdef double DEEPEST_FALL = 1e-3
cdef double HIGHEST_PEAK = 1e20


cdef inline void renormalise(double* masses, Py_ssize_t n) noexcept nogil:
    cdef double total = 1e-300
    cdef Py_ssize_t i
    for i in range(n):
        total += masses[i]
    for i in range(n):
        masses[i] /= total


def sweep(CandidateRows columns, const int64_t[::1] set_starts, const int64_t[::1] set_of_row,
          const double[::1] set_totals, const double[::1] observed, penalty, double[::1] weights,
          double[::1] masses):
    """`columns` has a sparse row per feature. `masses` holds the probabilities at these weights; both are updated."""
    cdef Priors priors = priors_of(penalty)
    cdef Py_ssize_t j, e, i, s, n_sets = set_totals.shape[0]
    cdef Scratch scratch = Scratch(2, n_sets * sizeof(double))
    cdef double* normalisers = <double*>scratch.part(0)
    cdef double* peaks = <double*>scratch.part(1)
    cdef double sums[2]
    cdef double sizes[2]
    cdef double value, size, moved, step, factor, mass, highest = LARGEST_EXPONENT
    cdef Row column
    for s in range(n_sets):
        normalisers[s] = peaks[s] = 1
    for j in range(columns.n_rows):
        PyErr_CheckSignals()
        column, size, sums[0], sums[1] = columns.sparse_row(j), 0, 0, 0
        for e in range(column.size):
            i, value = column.columns[e], value_at(column, e)
            s, size = set_of_row[i], max(size, fabs(value))
            sums[<int>(value < 0)] += value * masses[i] * set_totals[s] / normalisers[s]
        sizes[0], sizes[1] = size, -size
        moved = scaled_weight(Buckets(&sums[0], &sizes[0], 2, 1), observed[j], weights[j], prior_at(priors, j))
        step, weights[j] = moved - weights[j], moved
        if step == 0:
            continue
        factor = exp(min(step, highest))
        for e in range(column.size):
            i, s = column.columns[e], set_of_row[column.columns[e]]
            mass = masses[i] * (exp(min(step * column.values[e], highest)) if column.values else factor)
            normalisers[s] += mass - masses[i]
            masses[i], peaks[s] = mass, max(peaks[s], normalisers[s])
        for e in range(column.size):
            s = set_of_row[column.columns[e]]
            if not DEEPEST_FALL * peaks[s] < normalisers[s] < HIGHEST_PEAK:
                renormalise(&masses[set_starts[s]], set_starts[s + 1] - set_starts[s])
                normalisers[s] = peaks[s] = 1
