"""The solvers' work on flat vectors, whatever the layout."""

include "common/scratch.pxi"
include "solvers/penalties.pxi"
include "solvers/two_loop.pxi"
include "solvers/scaling.pxi"
include "solvers/coordinates.pxi"
include "solvers/gram.pxi"
include "solvers/schedule.pxi"
