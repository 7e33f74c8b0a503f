from maxent_fast.kernels.chains_baseline_32 import *  # noqa: F403
