from maxent_fast.kernels.candidates_baseline_64 import *  # noqa: F403
