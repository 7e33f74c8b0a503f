from enum import IntEnum
from typing import Any, final

from maxent_fast.arrays import Array, Vector

class Kind(IntEnum):
    PRODUCT = 0
    FORWARD = 1
    REVERSE = 2
    THRESHOLD = 3
    LEVEL = 4

@final
class Columns:
    def __init__(self, features: Any, X: Array, clamps: bool) -> None: ...
    def values(self, out: Array, n_threads: int) -> None: ...
    def scores(self, weights: Vector, out: Vector, n_threads: int) -> None: ...

def product_sums(firsts: Array, seconds: Array, X: Array, probabilities: Vector, n_threads: int) -> Vector: ...
def expectations(
    runs: Any, points: Any, probabilities: Vector, power: int, masses: Vector, out: Vector, n_threads: int
) -> None: ...
def peaks(gradient: Vector, strengths: Vector, bounds: Array, out: Array) -> None: ...
