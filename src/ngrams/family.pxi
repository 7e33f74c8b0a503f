# The kernels of the nested n-gram layout. `Tree` in maxent_fast/layouts/ngrams/tree.py describes its arrays.

include "common/scratch.pxi"
include "ngrams/counting.pxi"
include "ngrams/lookup.pxi"
include "ngrams/sweeps.pxi"
include "ngrams/steps.pxi"
include "ngrams/smoothing.pxi"
