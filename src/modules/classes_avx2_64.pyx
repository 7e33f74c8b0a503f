include "classes/double.pxi"
