from typing import Any, final

from maxent_fast.arrays import Array, Vector

@final
class Margins:
    def __init__(self, table: Any, n_threads: int) -> None: ...
    def scale_and_sum(
        self,
        source: Vector,
        factors: Vector | None,
        scaled: range,
        summed: range,
        masses_out: Vector | None,
        sums_out: Array,
    ) -> None: ...

def find_factors(targets: Vector, sums: Array, factors_out: Vector, weights: Vector, n_threads: int) -> None: ...
def relative_error(targets: Vector, sums: Vector) -> float: ...
