# The class-by-predicate kernels that are built in single precision as well as double.

include "common/memory.pxi"
include "common/simd.pxi"
include "common/prior.pxi"
include "classes/rows.pxi"
include "classes/expectations.pxi"
include "classes/predictions.pxi"
include "classes/curvature.pxi"
include "classes/dual.pxi"
