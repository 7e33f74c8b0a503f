"""Newton's step: the d that minimises the quadratic model g·d + ½ dᵀHd + penalty(w + d) at a point."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.problem import HasHessian, Hessian
from maxent_fast.solvers.linear import Approximation, Operator, cholesky_solver, conjugate_gradients, pivoted_preconditioner
from maxent_fast.solvers.point import Point

# The Hessian of this many weights takes 72 MB, and a fifth of a second to factorise.
MAX_DIRECT_WEIGHTS = 3000
# A step's backward error is the relative change of a column that would make the step exact. This much is rounding.
ROUNDING = 1e-14
# This much is what writing a column to 12 digits does to it.
MAX_PROVEN_ERROR = 2e-12
# Noise in the last digits of a column gains ½ χ²(1) times a row's weight. It exceeds this once in 100,000 times.
MAX_NOISE_GAIN = 10.0
# A column with less than this part of the largest in a null direction is not named as dependent.
MIN_INVOLVEMENT = 0.02
# Products with the Hessian for one step. Five powers of a year beside 20,000 indicators take about 1,000.
MAX_PRODUCTS, MAX_TRUNCATED_PRODUCTS = 3000, 250
# Without rounding, one would do.
MAX_PRODUCTS_PER_WEIGHT = 50
MAX_ACTIVE_SETS = 300


def direct_work(problem: HasHessian) -> float:
    """About how many multiplications an exact step takes."""
    n = problem.n_weights
    return problem.matrix_work + n**3 / 3 if n <= MAX_DIRECT_WEIGHTS else np.inf


class Accuracy(NamedTuple):
    """Conjugate gradients stop at this fraction of the first energy, at this energy, or at this backward error."""

    relative: float = 0.0
    absolute: float = 0.0
    backward_error: float = ROUNDING


class Step(NamedTuple):
    direction: Vector
    target: Vector
    """The weights after the step, with those that reach a kink or a bound exactly on it."""
    decrement: float
    """What the step would gain if the loss were linear. Under a smooth penalty, gᵀH⁻¹g."""
    slack: float
    """How much of the penalty could still be shed, for all that the residual shows."""
    backward_error: float
    is_accurate: bool
    """Whether it is exact, or within the absolute accuracy that was asked for."""
    dependent: Array
    """The weights whose columns cancel to nearly, but not quite, all of their digits."""


class QuadraticModel:
    """The model at a point, from the loss's Hessian as a `matrix`, which it overwrites, as products, or as both.

    `max_changes` caps each weight's own Newton step, by raising the curvature where the loss has gone flat.
    `noise_gain` is the most that a null direction may gain and still pass for noise.
    """

    def __init__(
        self,
        point: Point,
        matrix: Array | None,
        hessian: Hessian | None = None,
        max_changes: Vector | None = None,
        noise_gain: float = np.inf,
    ) -> None:
        self.point, self.matrix, self._hessian, self._noise_gain = point, matrix, hessian, noise_gain
        self.ridge = point.penalty.per_weight(point.penalty.l2, len(point.weights))
        self.diagonal = self.ridge + np.maximum(self.hessian.diagonal() if matrix is None else matrix.diagonal(), 0)
        self.is_damped = False
        self._added = self.ridge
        if max_changes is not None:
            damping = np.maximum(np.abs(point.slope) / max_changes - self.diagonal, 0)
            self.is_damped, self._added, self.diagonal = damping.any(), self.ridge + damping, self.diagonal + damping
        if matrix is not None:
            matrix.flat[:: len(matrix) + 1] = self.diagonal
        self._factorised: tuple[object, Operator] | None = None
        self._n_products = 0

    @property
    def hessian(self) -> Hessian:
        assert self._hessian is not None
        return self._hessian

    def product(self, direction: Vector) -> Vector:
        self._n_products += 1
        return self.hessian.product(direction) + self._added * direction

    def inverse(self, free: Array, factorise: Callable[[Array], Operator] = cholesky_solver) -> Operator:
        """Among the `free` weights: from the matrix, or without one the layout's preconditioner."""
        if self.matrix is None:
            precondition = self._preconditioner
            return precondition if free.all() else lambda residual: free * precondition(free * residual)
        key, chosen = (factorise, free.tobytes()), free.copy()
        if self._factorised is None or self._factorised[0] != key:
            self._factorised = key, factorise(self.matrix if free.all() else self.matrix[np.ix_(free, free)])
        solve = self._factorised[1]

        def solve_among(right_side: Vector) -> Vector:
            solution = np.zeros_like(right_side)
            solution[chosen] = solve(right_side[chosen])
            return solution

        return solve_among

    def step(self, accuracy: Accuracy | None = None) -> Step:
        """From the matrix alone or, given an accuracy, from products. Under L1 or bounds it is an active-set method:
        solve among the weights that no kink or bound holds, go as far as lowers the model, and repeat.
        """
        point, penalty = self.point, self.point.penalty
        weights, slope, moved = point.weights, point.slope, np.zeros_like(point.weights)
        gradient, null_direction, is_accurate, self._n_products = point.gradient, None, False, 0
        for _ in range(MAX_ACTIVE_SETS):
            held = penalty.holds(weights)
            free = np.where(held, np.abs(slope) > ROUNDING * self._term_sizes, (self.diagonal > 0) | (slope != 0))
            is_blocked = None if penalty.is_smooth else self._blocked_from(weights, slope, held)
            while True:
                found, null_direction, is_solved = self.solve(-slope, free, accuracy, is_blocked)
                backwards = held & (found.solution * slope > 0)
                if not backwards.any():
                    break
                free &= ~backwards
            change, pushed, weights, is_whole = self._projected_search(weights, slope, found, accuracy is None)
            moved += change
            gradient, slope = gradient + pushed - self.ridge * change, np.empty_like(slope)
            penalty.value_and_slope(weights, gradient, slope)
            slope[self.diagonal == 0] = point.slope[self.diagonal == 0]
            is_settled = is_whole and not (np.abs(slope) > ROUNDING * self._term_sizes)[held & ~free].any()
            is_accurate = is_settled and is_solved
            is_rough = accuracy is not None and accuracy.relative > 0
            is_done = is_accurate or penalty.is_smooth or (is_settled and accuracy is None) or not change.any()
            if is_done or (accuracy is not None and self._products_left(accuracy) <= 0):
                break
        # The residual is carried along with the step, so the rounding of the new weights does not enter it.
        error = np.inf if self.is_damped else self.backward_error(slope)
        dependent = np.empty(0, int)
        if null_direction is not None and error > 3 * ROUNDING:
            parts = np.abs(null_direction) * np.sqrt(self.diagonal)
            dependent = np.flatnonzero(parts > MIN_INVOLVEMENT * parts.max())
            error = error if is_solved else np.inf
        is_accurate = error <= MAX_PROVEN_ERROR or (is_accurate and not self.is_damped and not is_rough)
        return Step(moved, weights, self.decrement(moved, weights), self._slack(weights, slope), error, is_accurate, dependent)

    def decrement(self, direction: Vector, target: Vector) -> float:
        point, penalty = self.point, self.point.penalty
        if penalty.is_smooth:
            return abs(float(point.slope @ direction))
        # Weight by weight, so that a light row's gain is not lost in the rounding of the whole penalty.
        n, before, after = penalty.n_penalised, *(w[: penalty.n_penalised] - penalty.mean for w in (point.weights, target))
        rises = np.where(before * after > 0, np.sign(before) * direction[:n], np.abs(after) - np.abs(before))
        changes = point.gradient * direction
        changes[:n] += penalty.l1 * rises + penalty.l2 * direction[:n] * (before + after) / 2
        return abs(float(changes.sum()))

    def backward_error(self, residual: Vector) -> float:
        """By what fraction of its norm a column would have to change to take up its residual, at most."""
        return float((np.abs(residual) / self._term_sizes).max(initial=0))

    def solve(
        self,
        right_side: Vector,
        free: Array,
        accuracy: Accuracy | None,
        is_blocked: Callable[[Vector], bool] | None = None,
    ) -> tuple[Approximation, Vector | None, bool]:
        """The solution among the free weights, any null direction met, and whether the accuracy was reached."""
        if accuracy is None:
            solution = self.inverse(free)(right_side)
            return Approximation(solution, self.matrix @ solution, np.nan), None, False
        iterates = conjugate_gradients(self.product, self.inverse(free, pivoted_preconditioner), self.diagonal, right_side)
        best = found = next(iterates)
        least_error, goal = self.backward_error(free * right_side), max(accuracy.relative * best.energy, accuracy.absolute)
        limit = self._products_left(accuracy)
        if least_error <= accuracy.backward_error:
            return best, None, True
        previous, was_blocked = best, is_blocked
        for count, found in enumerate(islice(iterates, max(limit, 1))):
            if found.null_direction is not None:
                break
            previous = found
            if (error := self.backward_error(free * (right_side - found.image))) < least_error:
                best, least_error = found, error
            if error <= accuracy.backward_error or found.energy <= goal:
                return found, None, True
            if is_blocked is not None and is_blocked(found.solution):
                # Past a kink or a bound the system is the wrong one. A few more products still find other such weights.
                limit, is_blocked = min(limit, 2 * count + 5), None
            if count >= limit:
                break
        if least_error > MAX_PROVEN_ERROR:
            # Only an obstacle makes it worth going along a null direction.
            is_useful = found.null_direction is None or (was_blocked is not None and was_blocked(found.solution))
            return found if is_useful else previous, found.null_direction, False
        gain = float(right_side @ (found.solution - best.solution)) / 2
        is_noise = found.null_direction is None or least_error <= 3 * ROUNDING or gain <= self._noise_gain
        return best, found.null_direction, is_noise

    def _slack(self, weights: Vector, residual: Vector) -> float:
        """Beside a large column, a residual that is mere rounding to the loss may still rival a weak prior's pull."""
        penalty, n = self.point.penalty, self.point.penalty.n_penalised
        if penalty.is_absent:
            return 0.0
        distances = np.abs(weights[:n] - penalty.mean)
        residual = (np.abs(residual) + np.finfo(float).eps * self._term_sizes)[:n]
        values = (penalty.l2 / 2 * distances + penalty.l1) * distances
        with np.errstate(all="ignore"):
            under_l1 = np.where(residual < penalty.l1, residual / penalty.l1 * values, np.inf)
            gains = np.where(penalty.l2 + penalty.l1 > 0, np.fmin(residual**2 / (2 * penalty.l2), under_l1), 0)
        return float(min(gains.sum(), values.sum()))

    def _products_left(self, accuracy: Accuracy) -> int:
        most = MAX_TRUNCATED_PRODUCTS if accuracy.relative else MAX_PRODUCTS
        return min(most, MAX_PRODUCTS_PER_WEIGHT * len(self.diagonal)) - self._n_products

    @cached_property
    def _preconditioner(self) -> Operator:
        return self.hessian.preconditioner(self._added)

    @cached_property
    def _term_sizes(self) -> Vector:
        """About the sum of the sizes of the terms in each weight's gradient, by Cauchy and Schwarz."""
        point = self.point
        sizes = np.sqrt(abs(point.objective)) * np.sqrt(self.diagonal) + np.abs(point.gradient)
        return sizes + self.ridge * np.abs(point.weights) + 1e-300

    def _blocked_from(self, weights: Vector, slope: Vector, held: Array) -> Callable[[Vector], bool]:
        penalty = self.point.penalty
        return lambda step: len(penalty.breakpoints(weights, step)) > 0 or bool((step * slope > 0)[held].any())

    def _projected_search(
        self, weights: Vector, slope: Vector, found: Approximation, uses_matrix: bool
    ) -> tuple[Vector, Vector, Vector, bool]:
        """Go along the solution, stopping each weight at its kink or bound, no further than lowers the model.

        Return the change, H times it, the new weights, and whether nothing was in the way.
        """
        penalty, direction, trial = self.point.penalty, found.solution, np.empty_like(weights)
        breakpoints = np.empty(0) if penalty.is_smooth else np.sort(penalty.breakpoints(weights, direction))
        if not len(breakpoints):
            return direction, found.image, weights + direction, True
        # Each try stops a quarter as many weights. The last goes just to the first obstacle, which always gains.
        places = [(len(breakpoints) - 1) >> shift for shift in range(1, len(breakpoints).bit_length() + 2, 2)]
        lengths = list(breakpoints[sorted({*places, 0}, reverse=True)] * (1 + 1e-12))
        # Along a flat direction the whole length means nothing, and would carry the intercepts far off.
        is_flat = direction @ found.image < 1e-11 * (self.diagonal * direction) @ direction
        for length in [breakpoints[-1] * (1 + 1e-12) if is_flat else 1.0, *lengths]:
            penalty.step(weights, slope, direction, length, trial)
            change = np.where(penalty.holds(trial), trial - weights, length * direction)
            pushed = self.matrix @ change if uses_matrix else self.product(change)
            if change @ (slope + pushed / 2) < 0:
                break
        return change, pushed, trial, False
