# All class-by-predicate kernels.

include "classes/single.pxi"
include "classes/gram.pxi"
include "classes/dual_points.pxi"
include "common/column_sweep.pxi"
include "classes/sequential.pxi"
