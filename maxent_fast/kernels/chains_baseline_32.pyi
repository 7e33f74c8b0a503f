from collections.abc import Sequence
from typing import Any, final

from maxent_fast.arrays import Array, Vector

N_LANES: int
MAX_SCALED_RANGE: int

@final
class Transitions:
    def __init__(self, logs: Array) -> None: ...

@final
class Chains:
    def __init__(
        self, packing: Any, matrices: Sequence[Any], starts: Array, labels: Array, n_labels: int, n_threads: int
    ) -> None: ...
    def run(
        self, weights: Vector, transitions: Transitions, order: int, sums_out: Vector | None
    ) -> tuple[float, Array]: ...
