# All candidate-set kernels.

cimport cython

include "common/memory.pxi"
include "common/simd.pxi"
include "common/prior.pxi"
include "common/scaling_equation.pxi"
include "candidates/rows.pxi"
include "candidates/sums.pxi"
include "candidates/small_sets.pxi"
include "candidates/large_set.pxi"
include "candidates/products.pxi"
include "candidates/columns.pxi"
include "candidates/sequential.pxi"
