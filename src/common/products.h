/* Products of sparse and dense rows with a table whose rows are `pitch` apart and `width` long.
 *
 * Each loop is compiled once per number of vectors in a table row, so that the whole row stays in registers.
 * Columns beyond the last whole vector go one at a time. NULL `values` stands for ones. */
#ifndef MAXENT_PRODUCTS_H
#define MAXENT_PRODUCTS_H

#include "common/simd.h"

#define MAX_VECTORS 8
#define WITH_CONSTANT_COUNT(count, call)                                                    \
    switch (count) {                                                                        \
        case 1: call(1); break; case 2: call(2); break; case 3: call(3); break;             \
        case 4: call(4); break; case 5: call(5); break; case 6: call(6); break;             \
        case 7: call(7); break; default: call(MAX_VECTORS);                                \
    }

INLINE real gather_column(const real *table, ptrdiff_t pitch, const int32_t *columns, const real *values, ptrdiff_t n) {
    real sum[4] = {0, 0, 0, 0};
    ptrdiff_t e = 0;
    for (; e + 4 <= n; e += 4)
        UNROLLED for (int c = 0; c < 4; c++) sum[c] += (values ? values[e + c] : 1) * table[columns[e + c] * pitch];
    for (; e < n; e++) sum[0] += (values ? values[e] : 1) * table[columns[e] * pitch];
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

INLINE void gather_vectors(const int count, const real *table, ptrdiff_t pitch, const int32_t *columns,
                           const real *values, ptrdiff_t n, real *out) {
    /* Short rows keep several partial sums, or each addition would wait for the one before. */
    const int chains = count <= 2 ? 4 : count <= 4 ? 2 : 1;
    vec sum[MAX_VECTORS];
    ptrdiff_t e = 0;
    UNROLLED for (int v = 0; v < chains * count; v++) sum[v] = splat(0);
    for (; e + chains <= n; e += chains)
        UNROLLED for (int c = 0; c < chains; c++) {
            const real *row = table + columns[e + c] * pitch;
            real value = values ? values[e + c] : 1;
            UNROLLED for (int v = 0; v < count; v++) sum[c * count + v] += value * load(row + v * LANES);
        }
    for (; e < n; e++)
        UNROLLED for (int v = 0; v < count; v++)
            sum[v] += (values ? values[e] : 1) * load(table + columns[e] * pitch + v * LANES);
    UNROLLED for (int v = 0; v < count; v++) {
        UNROLLED for (int c = 1; c < chains; c++) sum[v] += sum[c * count + v];
        store(out + v * LANES, sum[v]);
    }
}

/* out = sum over e of values[e] * table[columns[e]] */
static void gather(const real *table, ptrdiff_t pitch, ptrdiff_t width, const int32_t *columns, const real *values,
                   ptrdiff_t n, real *out) {
    ptrdiff_t whole = width / LANES * LANES;
#define CALL(count)                                                                  \
    if (values) gather_vectors(count, table + k, pitch, columns, values, n, out + k); \
    else gather_vectors(count, table + k, pitch, columns, NULL, n, out + k)
    for (ptrdiff_t k = 0; k < whole; k += MAX_VECTORS * LANES) WITH_CONSTANT_COUNT((whole - k) / LANES, CALL)
#undef CALL
    for (ptrdiff_t k = whole; k < width; k++) out[k] = gather_column(table + k, pitch, columns, values, n);
}

/* Scattering finds a batch of addresses before it stores to any. Where loads may not pass stores whose address is
 * unknown, as on many virtual machines, each entry would otherwise wait for the one before: 2.5 times as long. */
#define BATCH 8
INLINE void find_batch(real *table, ptrdiff_t pitch, const int32_t *columns, real **rows_out) {
    UNROLLED for (int b = 0; b < BATCH; b++) {
        rows_out[b] = table + columns[b] * pitch;
        COMPUTE_NOW(rows_out[b]);
    }
}

INLINE void scatter_column(real *table, ptrdiff_t pitch, const int32_t *columns, const real *values, ptrdiff_t n,
                           real amount) {
    real *rows[BATCH];
    ptrdiff_t e = 0;
    for (; e + BATCH <= n; e += BATCH) {
        find_batch(table, pitch, columns + e, rows);
        UNROLLED for (int b = 0; b < BATCH; b++) *rows[b] += (values ? values[e + b] : 1) * amount;
    }
    for (; e < n; e++) table[columns[e] * pitch] += (values ? values[e] : 1) * amount;
}

INLINE void add_vectors(const int count, real *row, real value, const vec *amounts) {
    UNROLLED for (int v = 0; v < count; v++) store(row + v * LANES, load(row + v * LANES) + value * amounts[v]);
}

INLINE void scatter_vectors(const int count, real *table, ptrdiff_t pitch, const int32_t *columns, const real *values,
                            ptrdiff_t n, const real *amounts) {
    vec amount[MAX_VECTORS];
    real *rows[BATCH];
    ptrdiff_t e = 0;
    UNROLLED for (int v = 0; v < count; v++) amount[v] = load(amounts + v * LANES);
    for (; e + BATCH <= n; e += BATCH) {
        find_batch(table, pitch, columns + e, rows);
        UNROLLED for (int b = 0; b < BATCH; b++) add_vectors(count, rows[b], values ? values[e + b] : 1, amount);
    }
    for (; e < n; e++) add_vectors(count, table + columns[e] * pitch, values ? values[e] : 1, amount);
}

/* table[columns[e]] += values[e] * amounts, for each e */
static void scatter(real *table, ptrdiff_t pitch, ptrdiff_t width, const int32_t *columns, const real *values,
                    ptrdiff_t n, const real *amounts) {
    ptrdiff_t whole = width / LANES * LANES;
#define CALL(count)                                                                       \
    if (values) scatter_vectors(count, table + k, pitch, columns, values, n, amounts + k); \
    else scatter_vectors(count, table + k, pitch, columns, NULL, n, amounts + k)
    for (ptrdiff_t k = 0; k < whole; k += MAX_VECTORS * LANES) WITH_CONSTANT_COUNT((whole - k) / LANES, CALL)
#undef CALL
    for (ptrdiff_t k = whole; k < width; k++) scatter_column(table + k, pitch, columns, values, n, amounts[k]);
}

INLINE real dot(const real *a, const real *b, ptrdiff_t n) {
    vec even = splat(0), odd = splat(0);
    real rest = 0;
    ptrdiff_t j = 0;
    for (; j + 2 * LANES <= n; j += 2 * LANES) {
        even += load(a + j) * load(b + j);
        odd += load(a + j + LANES) * load(b + j + LANES);
    }
    for (; j < n; j++) rest += a[j] * b[j];
    return lane_sum(even + odd) + rest;
}

INLINE void add_scaled(real *target, real scale, const real *source, ptrdiff_t n) {
    ptrdiff_t j = 0;
    for (; j + LANES <= n; j += LANES) store(target + j, load(target + j) + scale * load(source + j));
    for (; j < n; j++) target[j] += scale * source[j];
}

/* Four scaled rows at once, which spares three quarters of the stores. */
INLINE void add_four(real *target, const real *scales, ptrdiff_t step, const real *rows, ptrdiff_t pitch, ptrdiff_t n) {
    const real a = scales[0], b = scales[step], c = scales[2 * step], d = scales[3 * step];
    const real *w = rows, *x = w + pitch, *y = x + pitch, *z = y + pitch;
    ptrdiff_t j = 0;
    for (; j + LANES <= n; j += LANES)
        store(target + j, load(target + j) + (a * load(w + j) + b * load(x + j) + c * load(y + j) + d * load(z + j)));
    for (; j < n; j++) target[j] += a * w[j] + b * x[j] + c * y[j] + d * z[j];
}

/* A dense factor whose element (a, b) is at values[a * step_a + b * step_b], so it serves as its own transpose. */
typedef struct {
    const real *values;
    ptrdiff_t n_a, n_b, step_a, step_b;
} Factor;

INLINE void add_tile(const int height, const int count, Factor left, ptrdiff_t a, const real *table, ptrdiff_t pitch,
                     real *out, ptrdiff_t out_pitch) {
    vec sum[4][3];
    UNROLLED for (int h = 0; h < height; h++)
        UNROLLED for (int v = 0; v < count; v++) sum[h][v] = load(out + (a + h) * out_pitch + v * LANES);
    /* Rows that lie end to end come from memory, so the next tile's are asked for meanwhile. */
    uintptr_t ahead = (uintptr_t)left.values + (a + height) * left.step_a * sizeof(real);
    const size_t pace = left.step_b == 1 ? height * sizeof(real) : 0;
    for (ptrdiff_t b = 0; b < left.n_b; b++, ahead += pace) {
        if (height > 1) prefetch((void *)ahead);
        UNROLLED for (int h = 0; h < height; h++) {
            real value = left.values[(a + h) * left.step_a + b * left.step_b];
            UNROLLED for (int v = 0; v < count; v++) sum[h][v] += value * load(table + b * pitch + v * LANES);
        }
    }
    UNROLLED for (int h = 0; h < height; h++)
        UNROLLED for (int v = 0; v < count; v++) store(out + (a + h) * out_pitch + v * LANES, sum[h][v]);
}

INLINE void add_tiles(const int count, Factor left, const real *table, ptrdiff_t pitch, real *out, ptrdiff_t out_pitch) {
    ptrdiff_t a = 0;
    for (; a + 4 <= left.n_a; a += 4) add_tile(4, count, left, a, table, pitch, out, out_pitch);
    for (; a < left.n_a; a++) add_tile(1, count, left, a, table, pitch, out, out_pitch);
}

/* out += left * table */
static void add_product(Factor left, const real *table, ptrdiff_t pitch, ptrdiff_t width, real *out,
                        ptrdiff_t out_pitch) {
    ptrdiff_t k = 0;
    if (pitch == 1 && left.step_b == 1) {
        for (ptrdiff_t a = 0; a < left.n_a; a++) {
            const real *row = left.values + a * left.step_a;
            /* There is too little to compute per byte for the processor's own fetching to keep up. */
            for (size_t byte = 0; byte < left.n_b * sizeof(real); byte += 64) prefetch((void *)((uintptr_t)row + byte + 4096));
            out[a * out_pitch] += dot(row, table, left.n_b);
        }
        return;
    }
    if (out_pitch == 1 && left.step_a == 1) {
        ptrdiff_t b = 0;
        for (; b + 4 <= left.n_b; b += 4) add_four(out, table + b * pitch, pitch, left.values + b * left.step_b, left.step_b, left.n_a);
        for (; b < left.n_b; b++) add_scaled(out, table[b * pitch], left.values + b * left.step_b, left.n_a);
        return;
    }
    /* Four vectors go as two and two: a tile of one leaves the multipliers idle. */
    for (; width - k >= 3 * LANES && (width - k) / LANES != 4; k += 3 * LANES)
        add_tiles(3, left, table + k, pitch, out + k, out_pitch);
    for (; width - k >= 2 * LANES; k += 2 * LANES) add_tiles(2, left, table + k, pitch, out + k, out_pitch);
    for (; width - k >= LANES; k += LANES) add_tiles(1, left, table + k, pitch, out + k, out_pitch);
    for (; k < width; k++)
        for (ptrdiff_t a = 0; a < left.n_a; a++) {
            const real *row = left.values + a * left.step_a;
            real sum[4] = {0, 0, 0, 0};
            ptrdiff_t b = 0;
            for (; b + 4 <= left.n_b; b += 4)
                UNROLLED for (int c = 0; c < 4; c++) sum[c] += row[(b + c) * left.step_b] * table[(b + c) * pitch + k];
            for (; b < left.n_b; b++) sum[0] += row[b * left.step_b] * table[b * pitch + k];
            out[a * out_pitch + k] += (sum[0] + sum[1]) + (sum[2] + sum[3]);
        }
}

#endif
