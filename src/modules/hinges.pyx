"""The features of species models: their values, and the expectations of all hinges by running sums."""

import numpy as np

from cython cimport final
from cython.parallel cimport prange
from libc.stdint cimport int32_t, int64_t
from common.simd cimport LANES, dot, load, splat, store, vec, vec_max, vec_min
from common.work cimport team, threads_for
from libc.math cimport INFINITY

cpdef enum Kind:
    PRODUCT
    FORWARD
    REVERSE
    THRESHOLD
    LEVEL

cdef enum:
    # The points go this many at a time, so that their variables stay in the cache for all features.
    BLOCK = 512


@final
cdef class Columns:
    """Features of points. `X` has a row for each variable, and a last row of ones."""

    cdef const int32_t[::1] kinds, firsts, seconds
    cdef const double[::1] lows, highs
    cdef const double[:, ::1] X
    cdef bint clamps

    def __init__(self, features, X, bint clamps):
        self.kinds, self.firsts, self.seconds, self.lows, self.highs = features
        self.X, self.clamps = X, clamps

    cdef void add(self, Py_ssize_t j, double weight, Py_ssize_t start, Py_ssize_t n, double* out) noexcept nogil:
        cdef const double* x = &self.X[self.firsts[j], start]
        cdef const double* y = &self.X[self.seconds[j], start]
        cdef double low = self.lows[j], origin = self.highs[j] if self.kinds[j] == REVERSE else low
        cdef double scale = (-1 if self.kinds[j] == REVERSE else 1) / (self.highs[j] - low)
        cdef double least = 0 if self.clamps or self.kinds[j] != PRODUCT else -INFINITY
        cdef double most = 1 if self.clamps else INFINITY
        cdef Py_ssize_t i
        cdef vec value
        if self.kinds[j] == THRESHOLD:
            for i in range(n):
                out[i] += weight * (x[i] > low)
        elif self.kinds[j] == LEVEL:
            for i in range(n):
                out[i] += weight * (x[i] == low)
        else:
            for i in range(n // LANES):
                value = (load(x + i * LANES) * load(y + i * LANES) - origin) * scale
                value = vec_min(vec_max(value, splat(least)), splat(most))
                store(out + i * LANES, load(out + i * LANES) + value * weight)
            for i in range(n - n % LANES, n):
                out[i] += weight * min(max((x[i] * y[i] - origin) * scale, least), most)

    def values(self, double[:, ::1] out, int n_threads):
        """Add each feature to its own row."""
        cdef Py_ssize_t j, n = self.X.shape[1]
        n_threads = threads_for(n * out.shape[0], n_threads)
        for j in prange(out.shape[0] if n else 0, nogil=True, schedule="static", num_threads=team(n_threads)):
            self.add(j, 1, 0, n, &out[j, 0])

    def scores(self, const double[::1] weights, double[::1] out, int n_threads):
        """Add the weighted sum of the features."""
        cdef Py_ssize_t j, start, n = self.X.shape[1]
        n_threads = threads_for(n * weights.shape[0], n_threads)
        for start in prange(0, n, BLOCK, nogil=True, schedule="static", num_threads=team(n_threads)):
            for j in range(weights.shape[0]):
                self.add(j, weights[j], start, min(<Py_ssize_t>BLOCK, n - start), &out[start])


def product_sums(
    const int32_t[::1] firsts, const int32_t[::1] seconds, const double[:, ::1] X, const double[::1] probabilities,
    int n_threads,
):
    """Σ p · x · y for each of at least one pair of variables."""
    sums = np.empty(((X.shape[1] + BLOCK - 1) // BLOCK, firsts.shape[0]))
    cdef double[:, ::1] out = sums
    cdef Py_ssize_t block
    n_threads = threads_for(X.shape[1] * firsts.shape[0], n_threads)
    for block in prange(out.shape[0], nogil=True, schedule="static", num_threads=team(n_threads)):
        sum_products(firsts, seconds, X, probabilities, block * BLOCK, &out[block, 0])
    return sums.sum(axis=0)


cdef void sum_products(
    const int32_t[::1] firsts, const int32_t[::1] seconds, const double[:, ::1] X, const double[::1] probabilities,
    Py_ssize_t start, double* out,
) noexcept nogil:
    cdef double weighted[BLOCK]
    cdef Py_ssize_t i, j, n = min(<Py_ssize_t>BLOCK, X.shape[1] - start)
    for j in range(firsts.shape[0]):
        if j == 0 or firsts[j] != firsts[j - 1]:
            for i in range(n):
                weighted[i] = probabilities[start + i] * X[firsts[j], start + i]
        out[j] = dot(weighted, &X[seconds[j], start], n)


cdef void sum_beyond(
    int kind, int power, const double* knots, Py_ssize_t n_knots, double end, const double* values,
    const double* masses, Py_ssize_t n_values, double* out,
) noexcept nogil:
    """Σ mass · feature^power at each knot. Knots and values are in rising order.

    It goes inwards from the `end` where a hinge is 1. The sums are kept about the current knot, so none cancels.
    """
    cdef Py_ssize_t _, step = 1 if kind == REVERSE else -1
    cdef Py_ssize_t j = 0 if step > 0 else n_knots - 1, i = 0 if step > 0 else n_values - 1
    cdef double mass = 0, first = 0, second = 0, knot = end, distance, width
    for _ in range(n_knots):
        distance, knot = step * (knots[j] - knot), knots[j]
        second += distance * (2 * first + distance * mass)
        first += distance * mass
        while 0 <= i < n_values and step * (knot - values[i]) > 0:
            distance = step * (knot - values[i])
            mass += masses[i]
            first += masses[i] * distance
            second += masses[i] * distance * distance
            i += step
        width = step * (knot - end)
        out[j] = mass if kind == THRESHOLD else first / width if power == 1 else second / (width * width)
        j += step


def expectations(
    runs, points, const double[::1] probabilities, int power, double[::1] masses, double[::1] out, int n_threads
):
    """Σ p · feature^power, for all but the products. `masses` has room for every distinct value of `points`."""
    cdef const int32_t[::1] kinds = runs.kinds, firsts = runs.firsts
    cdef const int64_t[::1] starts = runs.starts, knot_starts = runs.knot_starts, value_starts = points.starts
    cdef const double[::1] knots = runs.knots, lows = runs.lows, highs = runs.highs, values = points.values
    cdef const int32_t[:, ::1] ranks = points.ranks
    cdef Py_ssize_t v, i, r, j, first, count
    n_threads = threads_for(4.0 * ranks.shape[0] * ranks.shape[1], n_threads)
    for v in prange(ranks.shape[0], nogil=True, schedule="dynamic", num_threads=team(n_threads)):
        first, count = value_starts[v], value_starts[v + 1] - value_starts[v]
        for i in range(count):
            masses[first + i] = 0
        for i in range(ranks.shape[1]):
            masses[first + ranks[v, i]] += probabilities[i]
        for r in range(kinds.shape[0]):
            if firsts[r] != v or kinds[r] == PRODUCT:
                continue
            if kinds[r] != LEVEL:
                sum_beyond(
                    kinds[r], power, &knots[knot_starts[r]], starts[r + 1] - starts[r],
                    lows[r] if kinds[r] == REVERSE else highs[r], &values[first], &masses[first], count,
                    &out[starts[r]],
                )
                continue
            i = 0
            for j in range(starts[r + 1] - starts[r]):
                while i + 1 < count and values[first + i] < knots[knot_starts[r] + j]:
                    i = i + 1
                out[starts[r] + j] = masses[first + i] if values[first + i] == knots[knot_starts[r] + j] else 0


def peaks(const double[::1] gradient, const double[:] strengths, const int64_t[::1] bounds, int64_t[::1] out):
    """Between each two bounds, the place where |gradient| / strength is greatest, if it is above 1; else −1."""
    cdef Py_ssize_t part, j
    cdef double top
    with nogil:
        for part in range(out.shape[0]):
            top, out[part] = 1, -1
            for j in range(bounds[part], bounds[part + 1]):
                if abs(gradient[j]) > top * strengths[j]:
                    top, out[part] = abs(gradient[j]) / strengths[j], j
