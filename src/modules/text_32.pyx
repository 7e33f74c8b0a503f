"""Template extraction and beam search, for the tagger and the parser.

They wait on memory, not arithmetic, so one build serves every instruction set.
"""

from common.simd cimport LANES

include "common/scratch.pxi"
include "common/keys.pxi"
include "text/tokens.pxi"
include "text/transitions.pxi"
include "text/templates.pxi"
include "text/events.pxi"
include "text/scoring.pxi"
include "text/beam.pxi"

N_LANES = LANES
