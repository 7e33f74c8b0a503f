from maxent_fast.arrays import Array

N_LANES: int

class Rows:
    def __init__(
        self,
        starts: Array | None,
        columns: Array,
        values: Array | None,
        n_rows: int,
        n_predicates: int,
        width: int,
        pitch: int,
        has_intercept: bool,
        pair_starts: Array | None = None,
        pair_labels: Array | None = None,
        owner_starts: Array | None = None,
        n_threads: int = 1,
    ) -> None: ...
    @property
    def stride(self) -> int: ...
    @property
    def size(self) -> int: ...

class Ascent:
    def __init__(
        self, rows: Rows, row_weights: Array, squared_norms: Array, weights: Array, logs: Array, curvatures: Array
    ) -> None: ...
    def ascend(self, order: Array, rate: float, intercept_rate: float, threshold: float, damping: float) -> float: ...

def expectations(
    rows: Rows,
    labels: Array,
    row_weights: Array,
    weights: Array,
    sums_out: Array | None,
    minus_observed: bool,
    table_out: Array | None = None,
) -> float: ...
def observed(rows: Rows, labels: Array, row_weights: Array, sums_out: Array) -> None: ...
def predict(rows: Rows, weights: Array, intercepts: Array | None, output: int, out: Array) -> bool: ...
def hessian_product(rows: Rows, row_weights: Array, table: Array, direction: Array, product_out: Array) -> None: ...
def variances(
    rows: Rows,
    row_weights: Array,
    weights: Array,
    target: Rows | None = None,
    sums_out: Array | None = None,
    table_out: Array | None = None,
) -> None: ...
def move_centre(
    weights: Array, iterate: Array, centre: Array, threshold: float, momentum: float, pull: float, n_threads: int
) -> tuple[float, float, float, float]: ...
def row_gaps(rows: Rows, labels: Array, row_weights: Array, weights: Array, logs: Array, gaps_out: Array) -> float: ...
def squared_norms(rows: Rows, norms_out: Array) -> None: ...
