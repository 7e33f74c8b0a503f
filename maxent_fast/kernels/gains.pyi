from typing import final

from maxent_fast.arrays import Array, Vector

@final
class Gains:
    def __init__(
        self,
        starts: Array,
        rows: Array,
        values: Vector,
        labels: Array,
        row_weights: Vector,
        probabilities: Array,
        l2: float,
        n_threads: int,
    ) -> None: ...
    def of_one(self, column: int, label: int) -> tuple[float, float]: ...
    def of_many(self, columns: Array, labels: Array, gains_out: Vector) -> None: ...
