from maxent_fast.kernels.ngrams_baseline_64 import *  # noqa: F403
