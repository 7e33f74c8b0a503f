/* `vec`: one register of `real`, as wide as the instruction set of this build.
 *
 * GCC and clang give it the arithmetic operators on every CPU. Other compilers get a vector of one lane. */
#ifndef MAXENT_SIMD_H
#define MAXENT_SIMD_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if REAL_BITS == 32
typedef float real;
typedef uint32_t real_bits;
#define MANTISSA_BITS 23
#define EXP_TERMS 8
#define LOG_TERMS 7
/* Well above the denormals, which are slow, even after a product or two. */
#define EXP_FLOOR (-60.0f)
#define EXP_CEILING 88.0f
#else
typedef double real;
typedef uint64_t real_bits;
#define MANTISSA_BITS 52
#define EXP_TERMS 14
#define LOG_TERMS 17
#define EXP_FLOOR (-708.0)
#define EXP_CEILING 709.0
#endif

#ifdef __GNUC__
#ifdef __AVX2__
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#define LANES (VECTOR_BYTES * 8 / REAL_BITS)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 20")
#define prefetch(address) __builtin_prefetch(address)
#define COMPUTE_NOW(pointer) __asm__ volatile("" : "+r"(pointer) : : "memory")
#define WHERE(comparison) ((vec_bits)(comparison))
typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits vec_bits __attribute__((vector_size(VECTOR_BYTES)));
typedef real vec_anywhere __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));
#else
#define LANES 1
#define INLINE static __forceinline
#define UNROLLED
#define prefetch(address) ((void)(address))
#define COMPUTE_NOW(pointer)
#define WHERE(comparison) ((vec_bits)0 - (comparison))
typedef real vec;
typedef real_bits vec_bits;
typedef real vec_anywhere;
#endif

INLINE vec load(const real *source) { return *(const vec_anywhere *)source; }
INLINE void store(real *target, vec value) { *(vec_anywhere *)target = value; }
INLINE vec splat(real value) { vec zero = {0}; return value - zero; }
INLINE vec_bits as_bits(vec value) { vec_bits bits; memcpy(&bits, &value, sizeof bits); return bits; }
INLINE vec from_bits(vec_bits bits) { vec value; memcpy(&value, &bits, sizeof value); return value; }

/* Lane by lane, a < b ? yes : no. */
INLINE vec if_less(vec a, vec b, vec yes, vec no) {
    vec_bits chosen = WHERE(a < b);
    return from_bits((chosen & as_bits(yes)) | (~chosen & as_bits(no)));
}

#if defined(__GNUC__) && defined(__AVX2__)
#include <immintrin.h>
#if REAL_BITS == 32
#define vec_max _mm256_max_ps
#define vec_min _mm256_min_ps
#else
#define vec_max _mm256_max_pd
#define vec_min _mm256_min_pd
#endif
#else
INLINE vec vec_max(vec a, vec b) { return if_less(b, a, a, b); }
INLINE vec vec_min(vec a, vec b) { return if_less(a, b, a, b); }
#endif
INLINE vec vec_abs(vec a) { return from_bits(as_bits(a) << 1 >> 1); }

/* Lanes are folded in halves, so the chain of dependent steps is log2(LANES) long. */
#define FOLD_LANES(value, combined)                                  \
    real lane[LANES];                                                \
    store(lane, value);                                              \
    UNROLLED for (int half = LANES / 2; half; half /= 2)             \
        for (int i = 0; i < half; i++) {                             \
            real a = lane[i], b = lane[i + half];                    \
            lane[i] = combined;                                      \
        }                                                            \
    return lane[0]
INLINE real lane_sum(vec value) { FOLD_LANES(value, a + b); }
INLINE real lane_max(vec value) { FOLD_LANES(value, a > b ? a : b); }

/* `value` in the first `count` lanes and `filler` in the rest. */
INLINE vec first_lanes(ptrdiff_t count, vec value, real filler) {
    static const real position[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    return if_less(load(position), splat((real)count), value, splat(filler));
}

/* exp(x) = 2^n exp(r) with |r| <= ln(2)/2, by Taylor's series. It is 0 below EXP_FLOOR and finite everywhere. */
INLINE vec vec_exp(vec x) {
    static const double inverse_factorial[14] = {
        1., 1., 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880,
        1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    /* Adding this rounds to a whole number, and leaves that number in the low bits. */
    const real rounder = (real)(3ULL << (MANTISSA_BITS - 1));
    /* ln(2) in two parts, the first short enough that its product with n is exact. */
    const real ln2_head = (real)0.693359375, ln2_tail = (real)-2.1219444005469058277e-4;
    vec clipped = vec_min(splat(EXP_CEILING), vec_max(splat(EXP_FLOOR), x));
    vec rounded = clipped * (real)1.4426950408889634074 + rounder;
    vec n = rounded - rounder;
    vec r = clipped - n * ln2_head - n * ln2_tail;
    /* Even and odd terms form two chains that run side by side. */
    vec square = r * r;
    vec even = splat((real)inverse_factorial[EXP_TERMS - 2]), odd = splat((real)inverse_factorial[EXP_TERMS - 1]);
    UNROLLED for (int term = EXP_TERMS - 4; term >= 2; term -= 2) {
        even = even * square + (real)inverse_factorial[term];
        odd = odd * square + (real)inverse_factorial[term + 1];
    }
    vec series = (real)1 + (r + square * (even + r * odd));
    vec power = from_bits((as_bits(rounded) << MANTISSA_BITS) + as_bits(splat(1)));
    return if_less(x, splat(EXP_FLOOR), splat(0), series * power);
}

/* exp(x) for |x| <= 0.15, in half the time. */
INLINE vec short_exp(vec x) {
    vec square = x * x;
    vec even = (real)(1. / 2) + square * ((real)(1. / 24) + square * ((real)(1. / 720) + square * (real)(1. / 40320)));
    vec odd = (real)(1. / 6) + square * ((real)(1. / 120) + square * ((real)(1. / 5040) + square * (real)(1. / 362880)));
    return (real)1 + (x + square * (even + x * odd));
}

/* log(1 + x) for 0 <= x <= 1, as 2 artanh(x / (2 + x)). */
INLINE vec vec_log1p(vec x) {
    vec s = x / ((real)2 + x), square = s * s, series = splat(0);
    UNROLLED for (int term = LOG_TERMS - 1; term >= 0; term--) series = series * square + (real)(2. / (2 * term + 1));
    return s * series;
}

#endif
