include "classes/single.pxi"
