from maxent_fast.kernels.classes_baseline_64 import *  # noqa: F403
