from typing import final

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels.classes_baseline_64 import ColumnSweep as ColumnSweep
from maxent_fast.layouts.column_plan import ColumnPlan
from maxent_fast.layouts.matrix import Matrix

N_LANES: int

@final
class CandidateRows:
    def __init__(self, matrix: Matrix, n_threads: int) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_columns(self) -> int: ...

@final
class SmallSets:
    def __init__(
        self,
        rows: CandidateRows,
        starts: Array,
        rows_before: Array,
        counts: Vector,
        offsets: Vector | None,
        max_rows: int,
    ) -> None: ...
    def add_up(self, weights: Vector, order: int, gradient_out: Vector, curvature_out: Vector) -> float: ...

def moments(
    rows: CandidateRows,
    first: int,
    n: int,
    centre: Vector,
    weights: Vector,
    offsets: Vector | None,
    order: int,
    firsts_out: Vector,
    seconds_out: Vector,
    scores_out: Vector | None,
) -> tuple[float, float]: ...
def multiply(rows: CandidateRows, weights: Vector, scores_out: Vector) -> None: ...
def multiply_transposed(rows: CandidateRows, amounts: Vector, sums_out: Vector) -> None: ...
def normalise(starts: Array, scores: Vector, probabilities_out: Vector, n_threads: int) -> None: ...
def dense_column_ranges(rows: CandidateRows, lowest_out: Vector, highest_out: Vector) -> None: ...
def drop_shared(
    rows: CandidateRows, set_starts: Array, starts_out: Array, columns_out: Array, values_out: Vector
) -> None: ...

@final
class CandidateSweep(ColumnSweep):
    def __init__(
        self,
        plan: ColumnPlan,
        observed: Vector,
        feature_starts: Array,
        set_starts: Array,
        set_of_row: Array,
        set_totals: Vector,
    ) -> None: ...
