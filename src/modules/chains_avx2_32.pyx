include "chains/single.pxi"
