from collections.abc import Iterable
from typing import Any, final

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels.scanner import Names as Names

@final
class Encoder:
    def __init__(self, names: Names, learns: bool) -> None: ...
    @property
    def n_tokens(self) -> int: ...
    def add_sequence(self, tokens: Iterable[Any]) -> None: ...
    def finish(self) -> tuple[Array, Array, Vector | None]: ...

def count_pairs(
    starts: Array,
    columns: Array,
    values: Vector | None,
    tokens: Array,
    places: Array,
    columns_out: Array,
    sums_out: Vector,
) -> int: ...
def spread(
    starts: Array,
    columns: Array,
    values: Vector | None,
    runs: Array,
    starts_out: Array | None,
    columns_out: Array | None,
    values_out: Vector | None,
) -> int: ...
def mean_squares(columns: Array, values: Vector, n_columns: int) -> Vector: ...
