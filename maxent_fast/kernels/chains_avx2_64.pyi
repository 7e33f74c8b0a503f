from maxent_fast.kernels.chains_baseline_64 import *  # noqa: F403
