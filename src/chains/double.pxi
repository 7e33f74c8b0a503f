# All kernels of linear chains.

include "chains/single.pxi"
include "chains/decoding.pxi"
