"""The solvers' work on flat vectors, whatever the layout."""

include "common/memory.pxi"
include "common/simd.pxi"
include "common/prior.pxi"
include "common/scaling_equation.pxi"
include "solvers/penalties.pxi"
include "solvers/two_loop.pxi"
include "solvers/scaling.pxi"
