from enum import IntEnum
from typing import final

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels.text_32 import KeyTable as KeyTable
from maxent_fast.kernels.text_32 import renumber as renumber
from maxent_fast.language.class_tree import ClassTree
from maxent_fast.language.stages import Weights

class Limit(IntEnum):
    MAX_PREDICATES = 256
    TEMPLATE_SHIFT = 56

@final
class Exchange:
    def __init__(
        self,
        following: tuple[Array, Array, Array],
        preceding: tuple[Array, Array, Array],
        classes: Array,
        n_classes: int,
        n_threads: int,
    ) -> None: ...
    def sweep(self, classes_out: Array) -> float: ...

@final
class Histories:
    def __init__(self, streams: Array, depths: Array, atoms: Array, atom_starts: Array, is_bag: Array) -> None: ...
    def collect(self, positions: Array, predicates: KeyTable, starts_out: Array, columns_out: Array) -> None: ...

@final
class Scorer:
    def __init__(self, tree: ClassTree, weights: Weights, cache: tuple[Array, ...]) -> None: ...
    def log_probabilities(self, histories: Histories, first: int, out: Vector, n_threads: int) -> None: ...
    def choices(self, histories: Histories, logs_out: Vector) -> None: ...

def list_pairs(
    starts: Array, columns: Array, labels: Array, by_label: Array, ends: Array, labels_out: Array | None = None
) -> None: ...
def keys_at_node(keys: Array, node: int, keys_out: Array) -> None: ...
