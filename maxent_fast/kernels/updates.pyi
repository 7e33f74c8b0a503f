from maxent_fast.arrays import Array, Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import SampledHessian

def penalty_value(
    penalty: Penalty, weights: Vector, gradient: Vector | None = None, pseudo_gradient_out: Vector | None = None
) -> float: ...
def lowest_sum(penalty: Penalty, gradient: Vector, scale: float) -> float: ...
def largest_pseudo_gradient(penalty: Penalty, weights: Vector, gradient: Vector) -> float: ...
def safe_scale(penalty: Penalty, gradient: Vector) -> float: ...
def step_within_orthant(
    penalty: Penalty, weights: Vector, pseudo_gradient: Vector, direction: Vector, length: float, weights_out: Vector
) -> None: ...
def bucket_gradient(
    starts: Array, sums: Array, width: int, observed: Vector, gradient_out: Vector, n_threads: int
) -> None: ...
def scale_weights(
    penalty: Penalty,
    starts: Array,
    totals: Vector,
    sums: Array,
    width: int,
    observed: Vector,
    weights: Vector,
    weights_out: Vector,
) -> None: ...
def first_loop(
    steps: Array,
    changes: Array,
    curvatures: Vector,
    newest_first: Array,
    direction: Vector,
    alphas_out: Vector,
    n_threads: int,
) -> None: ...
def second_loop(
    steps: Array,
    changes: Array,
    curvatures: Vector,
    newest_first: Array,
    direction: Vector,
    alphas: Vector,
    n_threads: int,
) -> None: ...

class Coordinates:
    def __init__(self, prior: Penalty, hessian: SampledHessian, damping: Vector, curvatures_out: Vector) -> None: ...
    def descend(self, places: Array, gradient: Vector, start: Vector, state: Vector) -> float: ...
    def derivatives(self, places: Array, gradient: Vector, start: Vector, state: Vector, out: Vector) -> None: ...
    def move(self, places: Array, weights: Vector, state: Vector) -> float: ...

def descend_dense(prior: Penalty, places: Array, matrix: Array, state: Vector) -> float: ...
def add_lower_gram(
    column_starts: Array,
    rows: Array,
    column_values: Array,
    row_starts: Array,
    columns: Array,
    row_values: Array,
    factor: float,
    out: Array,
    n_threads: int,
) -> None: ...
def spend_credits(
    curvatures: Array,
    conditions: Array,
    urgency: Array | None,
    min_visits: float,
    max_visits: float,
    run_length: int,
    credits: Array,
    visits_out: Array,
    counts_out: Array,
    n_threads: int,
) -> None: ...
def fill_windows(
    visits: Array,
    run_length: int,
    runs: Array,
    run_cuts: Array,
    repeats: Array,
    repeat_cuts: Array,
    starts: Array,
    seed: int,
    order_out: Array,
    n_threads: int,
) -> None: ...
