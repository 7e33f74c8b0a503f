# Cython's view of simd.h and products.h. It takes `vec` for a number and leaves the operators to the C compiler.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uintptr_t
from common.work cimport CACHE_LINE

cdef extern from "common/products.h" nogil:
    ctypedef double real
    ctypedef double vec
    enum: LANES
    const real EXP_FLOOR

    vec load(const real* source)
    void store(real* target, vec value)
    vec splat(real value)
    vec if_less(vec a, vec b, vec yes, vec no)
    vec first_lanes(Py_ssize_t count, vec value, real filler)
    vec vec_max(vec a, vec b)
    vec vec_min(vec a, vec b)
    vec vec_abs(vec a)
    vec vec_exp(vec x)
    vec short_exp(vec x)
    vec vec_log1p(vec x)
    real lane_sum(vec value)
    real lane_max(vec value)
    void prefetch(const void* address)

    ctypedef struct Factor:
        const real* values
        Py_ssize_t n_a, n_b, step_a, step_b

    real gather_column(const real* table, Py_ssize_t pitch, const int32_t* columns, const real* values, Py_ssize_t n)
    void scatter_column(
        real* table, Py_ssize_t pitch, const int32_t* columns, const real* values, Py_ssize_t n, real amount
    )
    void gather(
        const real* table, Py_ssize_t pitch, Py_ssize_t width, const int32_t* columns, const real* values,
        Py_ssize_t n, real* out
    )
    void scatter(
        real* table, Py_ssize_t pitch, Py_ssize_t width, const int32_t* columns, const real* values,
        Py_ssize_t n, const real* amounts
    )
    real dot(const real* a, const real* b, Py_ssize_t n)
    void add_scaled(real* target, real scale, const real* source, Py_ssize_t n)
    void add_product(
        Factor left, const real* table, Py_ssize_t pitch, Py_ssize_t width, real* out, Py_ssize_t out_pitch
    )


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + LANES - 1) // LANES * LANES


cdef inline const real* real_data(const real[::1] array) noexcept:
    if array is None or array.shape[0] == 0:
        return NULL
    return &array[0]


cdef inline void prefetch_span(const void* start, Py_ssize_t n_bytes) noexcept nogil:
    cdef uintptr_t line = <uintptr_t>start // CACHE_LINE * CACHE_LINE
    while line < <uintptr_t>start + n_bytes:
        prefetch(<const void*>line)
        line += CACHE_LINE


cdef inline real largest_score(real* scores, Py_ssize_t n) noexcept nogil:
    """The largest of `n` scores. It sets their padding to minus infinity."""
    cdef Py_ssize_t v, last = (n - 1) // LANES
    cdef vec top = first_lanes(n - last * LANES, load(scores + last * LANES), -INFINITY)
    store(scores + last * LANES, top)
    for v in range(last):
        top = vec_max(top, load(scores + v * LANES))
    return lane_max(top)


cdef inline real exponentiate(const real* scores, Py_ssize_t n, real shift, real* masses_out) noexcept nogil:
    """Store exp(scores − shift) over whole vectors, and return the sum."""
    cdef Py_ssize_t v
    cdef vec mass, total = splat(0)
    for v in range(padded(n) // LANES):
        mass = vec_exp(load(scores + v * LANES) - shift)
        store(masses_out + v * LANES, mass)
        total = total + mass
    return lane_sum(total)


cdef inline void rescale(const real* values, Py_ssize_t n, real factor, real* out) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(padded(n) // LANES):
        store(out + v * LANES, factor * load(values + v * LANES))


cdef inline vec sigmoid(vec score) noexcept nogil:
    cdef vec lesser = vec_exp(-vec_abs(score))
    return if_less(score, splat(0), lesser, splat(1)) / (splat(1) + lesser)


cdef inline vec softplus(vec score) noexcept nogil:
    """log(1 + exp(score))"""
    return vec_max(score, splat(0)) + vec_log1p(vec_exp(-vec_abs(score)))
