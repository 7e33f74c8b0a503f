# The kernels of linear chains that are built in single precision as well as double.

include "common/scratch.pxi"
include "chains/forward_backward.pxi"
include "chains/expectations.pxi"
