"""A language model with any features: word classes, predicates of the history, and scoring.

They wait on memory, not arithmetic, so one build serves every instruction set.
"""

include "common/scratch.pxi"
include "common/keys.pxi"
include "language/exchange.pxi"
include "language/histories.pxi"
include "language/scoring.pxi"
