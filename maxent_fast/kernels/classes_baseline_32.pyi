from typing import final

from maxent_fast.arrays import Array
from maxent_fast.layouts.classes.dual_terms import KernelTerms
from maxent_fast.layouts.matrix import Matrix

N_LANES: int

class ClassRows:
    def __init__(
        self,
        matrix: Matrix,
        width: int,
        *,
        pitch: int,
        n_threads: int,
        has_intercept: bool = False,
        pair_starts: Array | None = None,
        pair_labels: Array | None = None,
        owner_starts: Array | None = None,
    ) -> None: ...
    @property
    def stride(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def uses_blas(self) -> bool: ...

class RowStates:
    def __init__(
        self,
        rows: ClassRows,
        row_weights: Array,
        squared_norms: Array,
        weights: Array,
        logs: Array,
        curvatures: Array,
        terms: KernelTerms,
    ) -> None: ...

@final
class Ascent(RowStates):
    def ascend(self, order: Array, damping: float) -> float: ...

@final
class BatchAscent(RowStates):
    def __init__(
        self,
        rows: ClassRows,
        row_weights: Array,
        squared_norms: Array,
        weights: Array,
        logs: Array,
        curvatures: Array,
        terms: KernelTerms,
        n_parts: int,
    ) -> None: ...
    def ascend(self, order: Array, damping: float) -> float: ...

@final
class Replicas:
    def __init__(self, weights: Array, ascents: list[Ascent], replicas: list[Array], stretch: float) -> None: ...
    def ascend(self, order: Array, damping: float, interval: int) -> float: ...

def expectations(
    rows: ClassRows,
    labels: Array,
    row_weights: Array,
    weights: Array,
    sums_out: Array | None,
    minus_observed: bool,
    table_out: Array | None = None,
) -> float: ...
def observed(rows: ClassRows, labels: Array, row_weights: Array, sums_out: Array) -> None: ...
def predict(
    rows: ClassRows,
    weights: Array | None,
    intercepts: Array | None,
    output: int,
    out: Array,
    places: Array | None = None,
) -> bool: ...
def hessian_product(
    rows: ClassRows, row_weights: Array, table: Array, direction: Array, product_out: Array
) -> None: ...
def variances(
    rows: ClassRows,
    row_weights: Array,
    weights: Array,
    target: ClassRows | None = None,
    sums_out: Array | None = None,
    table_out: Array | None = None,
) -> None: ...
def move_centre(
    sums: Array, iterate: Array, centre: Array, terms: KernelTerms, momentum: float, n_threads: int
) -> tuple[float, float, float, float]: ...
def row_gaps(
    rows: ClassRows, labels: Array, row_weights: Array, weights: Array, logs: Array, gaps_out: Array
) -> float: ...
def squared_norms(rows: ClassRows, norms_out: Array) -> None: ...
