include "ngrams/family.pxi"
