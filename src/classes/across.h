/* Scores of one dense row from weights that lie label by label, so that no lane is spent on padding. */
#ifndef MAXENT_ACROSS_H
#define MAXENT_ACROSS_H

#include "common/products.h"

INLINE void dot_several(const int count, const real *table, ptrdiff_t pitch, const real *row, ptrdiff_t n, real *out) {
    vec sum[MAX_VECTORS];
    ptrdiff_t whole = n / LANES * LANES;
    UNROLLED for (int k = 0; k < count; k++) sum[k] = splat(0);
    for (ptrdiff_t j = 0; j < whole; j += LANES)
        UNROLLED for (int k = 0; k < count; k++) sum[k] += load(row + j) * load(table + k * pitch + j);
    UNROLLED for (int k = 0; k < count; k++) {
        out[k] = lane_sum(sum[k]);
        for (ptrdiff_t j = whole; j < n; j++) out[k] += row[j] * table[k * pitch + j];
    }
}

/* out[k] = row . table[k], for k below `height` */
static void dot_each(const real *table, ptrdiff_t pitch, ptrdiff_t height, const real *row, ptrdiff_t n, real *out) {
    /* In equal groups, since a small last one would wait for its own additions. */
    ptrdiff_t groups = (height + MAX_VECTORS - 1) / MAX_VECTORS;
#define CALL(count) dot_several(count, table + first * pitch, pitch, row, n, out + first)
    for (ptrdiff_t group = 0; group < groups; group++) {
        ptrdiff_t first = height * group / groups;
        WITH_CONSTANT_COUNT(height * (group + 1) / groups - first, CALL)
    }
#undef CALL
}

#endif
