from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels.classes_baseline_32 import *  # noqa: F403
from maxent_fast.kernels.classes_baseline_32 import ClassRows as ClassRows
from maxent_fast.penalty import Penalty

class Columns:
    def __init__(
        self,
        transposed: ClassRows,
        feature_starts: Array,
        feature_labels: Array | None,
        row_weights: Vector,
        observed: Vector,
    ) -> None: ...
    def sweep(self, order: Array, block_starts: Array, penalty: Penalty, weights: Vector, table: Vector) -> None: ...

def trade_system(
    rows: ClassRows,
    labels: Array,
    row_weights: Vector,
    weights: Vector | None,
    logs: Array | None,
    only_anchor: int,
    system_out: Array,
) -> None: ...
def dual_point(
    rows: ClassRows,
    labels: Array,
    row_weights: Vector,
    weights: Vector | None,
    logs: Array | None,
    only_anchor: int,
    shifts: Vector,
    gradient_out: Vector,
) -> float: ...
def half_gram(rows: ClassRows, row_weights: Array, gram_out: Array) -> None: ...
def disagreements(
    rows: ClassRows, labels: Array, row_weights: Array, weights: Array, logs: Array, differences_out: Array
) -> float: ...
