# The forward-backward algorithm on one sequence, with the scaling of Rabiner (1989).
#
# A table has a row of `stride` numbers for each token. With u = exp(scores) and E = exp(transitions),
#
#     α_t = (α_{t−1} E) ∘ u_t / c_t,    β_{t−1} = E (u_t ∘ β_t) / c_t,    Z = Π c_t,
#
# where c_t makes α_t sum to 1. A label's marginal is α_t ∘ β_t, and that of a pair of labels is
# α_{t−1}(j) · E(j, k) · (u_t β_t / c_t)(k).

from cython cimport final
from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset
from common.simd cimport (
    Factor, LANES, add_product, exponentiate, gather, if_less, lane_sum, largest_score, load, padded, real, real_data,
    splat, store, vec,
)

import numpy as np

N_LANES = LANES
# Masses below this are dropped, so that no product of two is a denormal, which is slow.
cdef real NEGLIGIBLE = 1e-15 if sizeof(real) == 4 else 1e-150
# While the transitions span less than this, none can make a dropped mass matter. Past it, sums go by logarithms.
MAX_SCALED_RANGE = 22 if sizeof(real) == 4 else 300

cdef enum:
    # The pairs of so many tokens are added up in working precision before they join the sums.
    PAIR_TOKENS = 512


ctypedef struct Chain:
    const real* logs  # the transitions, from a row's label to a column's
    const real* logs_into  # their transpose
    const real* factors  # exp(logs − top)
    const real* factors_into
    const int32_t* counting  # 0, 1, 2, …
    Py_ssize_t n_labels, stride
    double top
    bint is_scaled


ctypedef struct Tables:
    real* scores  # overwritten
    real* forward
    real* marginals
    real* row
    real* scales
    real* products  # a row for each label


@final
cdef class Transitions:
    cdef object arrays
    cdef Chain chain

    def __init__(self, logs):
        cdef Py_ssize_t n = len(logs), stride = padded(n)
        tables, counting = np.zeros((4, n, stride), f"f{sizeof(real)}"), np.arange(n, dtype=np.int32)
        tables[:2, :, :n] = logs, logs.T
        tables[2:, :, :n] = np.exp(tables[:2, :, :n] - logs.max())
        cdef const real* first = real_data(tables.reshape(-1))
        cdef const int32_t[::1] numbers = counting
        self.arrays = tables, counting
        self.chain = Chain(
            first, first + n * stride, first + 2 * n * stride, first + 3 * n * stride, &numbers[0], n, stride,
            logs.max(), logs.max() - logs.min() <= MAX_SCALED_RANGE,
        )


cdef inline Py_ssize_t tables_bytes(Py_ssize_t n_labels, Py_ssize_t length) noexcept nogil:
    return ((3 * length + 1 + n_labels) * padded(n_labels) + length) * sizeof(real)


cdef inline Tables tables_in(void* memory, Py_ssize_t n_labels, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t stride = padded(n_labels), size = length * stride
    cdef real* first = <real*>memory
    cdef real* row = first + 3 * size
    return Tables(first, first + size, first + 2 * size, row, row + (1 + n_labels) * stride, row + stride)


cdef inline vec flushed(vec masses) noexcept nogil:
    return if_less(masses, splat(NEGLIGIBLE), splat(0), masses)


cdef inline void multiply(const Chain* chain, const real* masses, const real* factors, real* out) noexcept nogil:
    gather(factors, chain.stride, chain.stride, chain.counting, masses, chain.n_labels, out)


cdef double forward(const Chain* chain, Tables tables, Py_ssize_t length) noexcept nogil:
    """Return log Z of a sequence that is not empty."""
    if not chain.is_scaled:
        return forward_by_logs(chain, tables, length)
    cdef Py_ssize_t t, v, stride = chain.stride
    cdef double log_normaliser = (length - 1) * chain.top, product = 1
    cdef real top, total
    cdef real* u
    cdef real* alpha
    cdef vec mass, masses
    for t in range(length):
        u = tables.scores + t * stride
        top = largest_score(u, chain.n_labels)
        exponentiate(u, chain.n_labels, top, u)
        log_normaliser += top
    for t in range(length):
        u, alpha = tables.scores + t * stride, tables.forward + t * stride
        if t:
            multiply(chain, alpha - stride, chain.factors, alpha)
        masses = splat(0)
        for v in range(stride // LANES):
            mass = load(u + v * LANES)
            if t:
                mass = mass * load(alpha + v * LANES)
            store(alpha + v * LANES, mass)
            masses = masses + mass
        total = lane_sum(masses)
        tables.scales[t] = 1 / total
        for v in range(stride // LANES):
            store(alpha + v * LANES, flushed(load(alpha + v * LANES) * tables.scales[t]))
        product *= total
        if not 1e-150 < product < 1e150:
            log_normaliser, product = log_normaliser + log(product), 1
    return log_normaliser + log(product)


cdef void backward(const Chain* chain, Tables tables, Py_ssize_t length, double* pair_sums) noexcept nogil:
    """After `forward`, fill in the marginals. Add those of the pairs to the sums, unless these are NULL."""
    if not chain.is_scaled:
        backward_by_logs(chain, tables, length, pair_sums)
        return
    cdef Py_ssize_t t, v, at, stride = chain.stride
    cdef vec beta
    for v in range(stride // LANES):
        store(tables.row + v * LANES, splat(1))
    for t in range(length - 1, -1, -1):
        for v in range(stride // LANES):
            at = t * stride + v * LANES
            beta = load(tables.row + v * LANES)
            store(tables.marginals + at, load(tables.forward + at) * beta)
            store(tables.scores + at, flushed(load(tables.scores + at) * tables.scales[t] * beta))
        if t:
            multiply(chain, tables.scores + t * stride, chain.factors_into, tables.row)
    if pair_sums:
        add_pair_products(chain, tables, length, False, pair_sums)


cdef void add_pair_products(
    const Chain* chain, Tables tables, Py_ssize_t length, bint are_squares, double* sums
) noexcept nogil:
    """Add the pairs' marginals. If the tables have been squared since `backward`, subtract the marginals' squares."""
    cdef Py_ssize_t j, start = 0, stride = chain.stride, size = chain.n_labels * stride
    while start < length - 1:
        memset(tables.products, 0, size * sizeof(real))
        add_product(
            Factor(tables.forward + start * stride, chain.n_labels, min(length - 1 - start, PAIR_TOKENS), 1, stride),
            tables.scores + (start + 1) * stride, stride, stride, tables.products, stride,
        )
        if are_squares:
            for j in range(size):
                sums[j] -= tables.products[j] * chain.factors[j] * chain.factors[j]
        else:
            for j in range(size):
                sums[j] += tables.products[j] * chain.factors[j]
        start += PAIR_TOKENS


cdef inline double log_sum(const real* first, const real* second, Py_ssize_t n) noexcept nogil:
    """log Σ exp(first + second), where NULL stands for zeros."""
    cdef double top = -INFINITY, total = 0
    cdef Py_ssize_t k
    for k in range(n):
        top = max(top, first[k] + (second[k] if second else 0))
    for k in range(n):
        total += exp(first[k] + (second[k] if second else 0) - top)
    return top + log(total)


cdef double forward_by_logs(const Chain* chain, Tables tables, Py_ssize_t length) noexcept nogil:
    """It stores log α, and log c as the scales."""
    cdef Py_ssize_t t, k, n = chain.n_labels, stride = chain.stride
    cdef double log_normaliser = 0
    cdef real* alpha
    for t in range(length):
        alpha = tables.forward + t * stride
        for k in range(n):
            alpha[k] = tables.scores[t * stride + k]
            if t:
                alpha[k] += log_sum(alpha - stride, chain.logs_into + k * stride, n)
        tables.scales[t] = log_sum(alpha, NULL, n)
        for k in range(n):
            alpha[k] -= tables.scales[t]
        log_normaliser += tables.scales[t]
    return log_normaliser


cdef void backward_by_logs(const Chain* chain, Tables tables, Py_ssize_t length, double* pair_sums) noexcept nogil:
    cdef Py_ssize_t t, j, k, n = chain.n_labels, stride = chain.stride
    cdef real* ahead
    memset(tables.row, 0, stride * sizeof(real))
    memset(tables.marginals, 0, length * stride * sizeof(real))
    for t in range(length - 1, -1, -1):
        ahead = tables.scores + t * stride
        for k in range(n):
            tables.marginals[t * stride + k] = exp(tables.forward[t * stride + k] + tables.row[k])
            ahead[k] += tables.row[k] - tables.scales[t]
        for j in range(n if t else 0):
            tables.row[j] = log_sum(ahead, chain.logs + j * stride, n)
            for k in range(n if pair_sums else 0):
                pair_sums[j * stride + k] += exp(
                    tables.forward[(t - 1) * stride + j] + chain.logs[j * stride + k] + ahead[k]
                )
