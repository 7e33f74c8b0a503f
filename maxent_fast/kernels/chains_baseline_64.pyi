from typing import Any, final

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels.chains_baseline_32 import *  # noqa: F403
from maxent_fast.kernels.chains_baseline_32 import Transitions as Transitions

@final
class Decoder:
    def __init__(self, pair_starts: Array, pair_labels: Array, weights: Vector, transitions: Transitions) -> None: ...
    def decode(
        self,
        matrix: Any,
        starts: Array,
        n_threads: int,
        paths_out: Array | None,
        scores_out: Array | None,
        log_normalisers_out: Vector | None,
        marginals_out: Array | None,
    ) -> bool: ...
