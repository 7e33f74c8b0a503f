# All candidate-set kernels.

include "common/scratch.pxi"
include "candidates/rows.pxi"
include "candidates/sums.pxi"
include "candidates/small_sets.pxi"
include "candidates/large_set.pxi"
include "candidates/products.pxi"
include "candidates/columns.pxi"
include "common/column_sweep.pxi"
include "candidates/sequential.pxi"
