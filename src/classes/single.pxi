# The class-by-predicate kernels that are built in single precision as well as double.

include "common/scratch.pxi"
include "classes/rows.pxi"
include "classes/expectations.pxi"
include "classes/predictions.pxi"
include "classes/curvature.pxi"
include "classes/row_subproblem.pxi"
include "classes/prox.pxi"
include "classes/ascent.pxi"
include "classes/centre.pxi"
include "classes/row_gaps.pxi"
