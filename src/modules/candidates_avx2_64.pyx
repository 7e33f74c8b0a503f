include "candidates/all.pxi"
