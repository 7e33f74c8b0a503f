from typing import Any

from maxent_fast.arrays import Array, Vector

def penalty_value(
    penalty: Any, weights: Vector, gradient: Vector | None = None, pseudo_gradient_out: Vector | None = None
) -> float: ...
def lowest_sum(penalty: Any, gradient: Vector, scale: float) -> float: ...
def largest_pseudo_gradient(penalty: Any, weights: Vector, gradient: Vector) -> float: ...
def safe_scale(penalty: Any, gradient: Vector) -> float: ...
def step_within_orthant(
    penalty: Any, weights: Vector, pseudo_gradient: Vector, direction: Vector, length: float, weights_out: Vector
) -> None: ...
def scale_weights(
    penalty: Any,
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
    shares_out: Vector,
    n_threads: int,
) -> None: ...
def second_loop(
    steps: Array,
    changes: Array,
    curvatures: Vector,
    newest_first: Array,
    direction: Vector,
    shares: Vector,
    n_threads: int,
) -> None: ...

class Coordinates:
    def __init__(self, penalty: Any, cells: Any, damping: Vector, curvatures_out: Vector) -> None: ...
    def descend(self, gradient: Vector, start: Vector, state: Vector) -> float: ...
