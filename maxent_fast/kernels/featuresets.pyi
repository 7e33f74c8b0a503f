from collections.abc import Mapping
from typing import Any, final

from maxent_fast.arrays import Array, Vector

@final
class Scorer:
    def __init__(
        self, columns: dict[Any, int], starts: Array, labels: Array, places: Array, weights: Vector, n_labels: int
    ) -> None: ...
    def scores(self, featureset: Mapping[Any, Any]) -> list[float]: ...
    def best(self, featureset: Mapping[Any, Any]) -> int: ...
