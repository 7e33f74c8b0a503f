"""Minimising the quadratic model of the objective at a point: g·d + ½ dᵀHd + penalty(w + d)."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from maxent_fast.arrays import Array, Vector
from maxent_fast.problem import HasHessian, Hessian
from maxent_fast.solvers.point import Point

# The Hessian of this many weights takes 72 MB, and a fifth of a second to factorise.
MOST_DIRECT_WEIGHTS = 3000
# Below 1, with a margin: on separable data every step has a length of 1 or more, up to rounding.
LONGEST_SURE_STEP = 0.5
# This share of the diagonal is added to a Hessian, to make it solvable along flat directions.
LEAST_DAMPING = 1e-13


def direct_work(problem: HasHessian) -> float:
    """About how many multiplications an exact step takes."""
    n = problem.n_weights
    return problem.matrix_work + n**3 / 3 if n <= MOST_DIRECT_WEIGHTS else np.inf


def decrement(point: Point, step: Vector) -> float:
    """What the step would gain if the loss were linear. For Newton's step under a smooth penalty, about gᵀH⁻¹g."""
    if point.penalty.is_smooth:
        return abs(float(point.slope @ step))
    return abs(point.objective - point.loss - point.penalty.value(point.weights + step) - float(point.gradient @ step))


def step_floor(objective: float, decrement: float, reach: float) -> float:
    """A lower bound on the optimum from an exact Newton step that changes no log-odds by more than `reach`.

    The probabilities that the step predicts to first order balance the penalty exactly. While they stay positive they
    are a dual solution, and χ² bounds their duality gap by the decrement.
    """
    return objective - decrement if reach < LONGEST_SURE_STEP else -np.inf


def damped_share(point: Point, matrix: Array, step: Vector, decrement: float) -> float:
    """How much of the decrement comes from the damping and not the Hessian; 0 if that much is rounding.

    It is large where columns are so nearly dependent that the step falls far short of Newton's, and proves nothing.
    """
    damped = LEAST_DAMPING * float((matrix.diagonal() * step) @ step)
    return damped / max(decrement, damped) if damped > point.noise else 0.0


def positive_solver(matrix: Array) -> Callable[[Vector], Vector]:
    """Factorise a system that may be singular, as it is along a flat direction, whatever the units of its unknowns."""
    if not len(matrix):
        return np.copy
    diagonal = matrix.diagonal()
    scales = 1 / np.sqrt(np.where(diagonal > 1e-280, diagonal, 1.0))
    for damping in (LEAST_DAMPING, 1e-10, 1e-7, 1e-4, 1e-1, len(scales)):
        scaled = matrix * scales * scales[:, None]
        scaled.flat[:: len(scales) + 1] += damping
        factor, failed = lapack.dpotrf(scaled.T, overwrite_a=True, clean=False)
        if not failed:
            break
    return lambda right_side: scales * lapack.dpotrs(factor, scales * right_side)[0]


class DirectModel:
    """The model at a point, given the loss's Hessian as a matrix, which it overwrites."""

    def __init__(self, point: Point, matrix: Array) -> None:
        self._point, self._matrix = point, matrix
        self.ridge = point.penalty.per_weight(point.penalty.l2, len(matrix))
        matrix.flat[:: len(matrix) + 1] += self.ridge

    @cached_property
    def solve(self) -> Callable[[Vector], Vector]:
        return positive_solver(self._matrix)

    def step(self) -> Vector:
        """The exact minimiser."""
        point = self._point
        return self.solve(-point.slope) if point.penalty.is_smooth else _active_set_step(point, self._matrix)


def _active_set_step(point: Point, matrix: Array) -> Vector:
    """Solve on the weights that no kink or bound holds, and go as far as lowers the model; repeat."""
    penalty, weights = point.penalty, point.weights.copy()
    ridge = penalty.per_weight(penalty.l2, len(weights))
    slope, trial = np.empty_like(weights), np.empty_like(weights)

    def model(weights: Vector) -> tuple[float, Vector]:
        step = weights - point.weights
        pushed = matrix @ step - ridge * step
        return float(step @ (point.gradient + pushed / 2)) + penalty.value(weights), point.gradient + pushed

    value, gradient = model(weights)
    for _ in range(100):
        penalty.value_and_slope(weights, gradient, slope)
        held = penalty.holds(weights)
        free = ~held | (slope != 0)
        while True:
            direction = np.zeros_like(weights)
            direction[free] = positive_solver(matrix[np.ix_(free, free)])(-slope[free])
            backwards = held & (direction * slope > 0)
            if not backwards.any():
                break
            free &= ~backwards
        room = penalty.room(weights, direction)
        # Going exactly to the first obstacle always gains, so it is the last resort.
        for length in [length for length in (1.0, 0.25, 0.03) if length > room] + [min(room * (1 + 1e-12), 1.0)]:
            penalty.step(weights, slope, direction, length, trial)
            trial_value, trial_gradient = model(trial)
            if trial_value < value:
                break
        settled = room >= 1 and not (held & (slope != 0)).any()
        weights, trial, value, gradient = trial, weights, trial_value, trial_gradient
        if settled:
            break
    return weights - point.weights


def conjugate_gradient_step(point: Point, hessian: Hessian, accuracy: float, most_steps: int) -> Vector:
    """A step that cuts the model's preconditioned gradient by the factor `accuracy`.

    Weights that a kink or a bound holds stay where they are.
    """
    penalty, n = point.penalty, len(point.weights)
    ridge = penalty.per_weight(penalty.l2, n)
    precondition = hessian.preconditioner(ridge)
    held = None if penalty.is_smooth else penalty.holds(point.weights) & (point.slope == 0)
    step, residual, direction = np.zeros(n), -point.slope, np.zeros(n)
    size = goal = np.inf
    for count in range(most_steps):
        towards = precondition(residual)
        if held is not None:
            towards[held] = 0
        size, previous_size = float(residual @ towards), size
        if count == 0:
            goal = accuracy**2 * size
        if size <= goal:
            return step
        direction *= size / previous_size
        direction += towards
        pushed = hessian.product(direction)
        pushed += ridge * direction
        if held is not None:
            pushed[held] = 0
        curvature = direction @ pushed
        if not curvature > 0:
            return step if count else direction
        step += size / curvature * direction
        residual -= size / curvature * pushed
    return step
