from typing import final

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels.classes_baseline_32 import *  # noqa: F403
from maxent_fast.kernels.classes_baseline_32 import ClassRows as ClassRows
from maxent_fast.layouts.column_plan import ColumnPlan
from maxent_fast.penalty import Penalty

class ColumnSweep:
    def __init__(
        self, plan: ColumnPlan, observed: Vector, feature_starts: Array, feature_places: Array | None, stride: int
    ) -> None: ...
    def sweep(self, penalty: Penalty, weights: Vector, cache: Vector, weights_out: Vector) -> None: ...

@final
class ClassSweep(ColumnSweep):
    def __init__(
        self,
        plan: ColumnPlan,
        observed: Vector,
        feature_starts: Array,
        feature_labels: Array | None,
        stride: int,
        row_weights: Vector,
    ) -> None: ...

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
