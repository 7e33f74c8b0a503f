from maxent_fast.kernels.classes_baseline_32 import *  # noqa: F403
