include "chains/double.pxi"
