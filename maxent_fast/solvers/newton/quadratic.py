"""Newton's step: the d that minimises the quadratic model g·d + ½ dᵀHd + penalty(w + d) at a point."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.problem import HasFlatDirections, HasHessian, Hessian
from maxent_fast.solvers.newton.linear import (
    Approximation,
    Operator,
    cholesky_solver,
    conjugate_gradients,
    pivoted_preconditioner,
)
from maxent_fast.solvers.newton.options import OPTIONS
from maxent_fast.solvers.point import Point

# A step's backward error is the relative change of a column that would make the step exact. This much is rounding.
ROUNDING = 1e-14
# This much is what writing a column to 12 digits does to it.
MAX_PROVEN_ERROR = 2e-12
# The loss has no gradient along a null direction, so a residual there is the rounding of a long sum. With two million
# rows sorted by label it reaches 1e-11.
MAX_NULL_ERROR = 1e-9


def direct_work(problem: HasHessian) -> float:
    """About how many multiplications an exact step takes."""
    n = problem.n_weights
    return problem.matrix_work + n**3 / 3 if n <= OPTIONS.max_direct_weights else np.inf


class Accuracy(NamedTuple):
    """Conjugate gradients stop at this fraction of the first energy, at this energy, or at this backward error."""

    relative: float = 0.0
    absolute: float = 0.0
    backward_error: float = ROUNDING


class Solution(NamedTuple):
    direction: Vector
    target: Vector
    """The weights after the step, with those that reach a kink or a bound exactly on it."""
    decrement: float
    """What the step would gain if the loss were linear. Under a smooth penalty, gᵀH⁻¹g."""
    residual: Vector
    """The model's pseudo-gradient after the step."""
    backward_error: float
    is_accurate: bool
    """Whether it is exact, or within the absolute accuracy that was asked for."""


class QuadraticModel:
    """The model at a point, from the loss's Hessian as products and perhaps as a `matrix`, which it overwrites.

    `max_changes` caps each weight's own Newton step, by raising the curvature where the loss has gone flat.
    """

    def __init__(
        self, point: Point, matrix: Array | None, hessian: Hessian, max_changes: Vector | None, max_products: float
    ) -> None:
        self.point, self.matrix, self.hessian = point, matrix, hessian
        self.ridge = point.penalty.ridge(len(point.weights))
        self.diagonal = self.ridge + np.maximum(self.hessian.diagonal() if matrix is None else matrix.diagonal(), 0)
        self.is_damped = False
        self.null_direction: Vector | None = None
        self._added = self.ridge
        if max_changes is not None:
            if isinstance(point.problem, HasFlatDirections):
                # No step could cancel that rounding, and it would pass for the gradient of a weak prior.
                point.problem.remove_rounding(point.gradient, self.diagonal)
                point.set_loss(point.loss)
            damping = np.maximum(np.abs(point.pseudo_gradient) / max_changes - self.diagonal, 0)
            self.is_damped = bool(damping.any())
            self._added, self.diagonal = self.ridge + damping, self.diagonal + damping
        if matrix is not None:
            matrix.flat[:: len(matrix) + 1] = self.diagonal
        self._factorised: tuple[object, Operator] | None = None
        self.n_products, self._max_products = 0, max_products

    def product(self, direction: Vector) -> Vector:
        self.n_products += 1
        return self.hessian.product(direction) + self._added * direction

    def inverse(self, free: Array, factorise: Callable[[Array], Operator] = cholesky_solver) -> Operator:
        """Among the `free` weights: from the matrix, or without one the layout's preconditioner."""
        if self.matrix is None:
            precondition = self.hessian.preconditioner(np.where(free, self._added, np.inf))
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

    @np.errstate(over="ignore", invalid="ignore")
    def solve(self, accuracy: Accuracy | None = None) -> Solution:
        """From the matrix alone or, given an accuracy, from products."""
        point = self.point
        if point.penalty.is_smooth:
            gradient = point.pseudo_gradient
            found, is_solved = self._solve_among(-gradient, self._movable(gradient), accuracy)
            direction, target, residual = found.solution, point.weights + found.solution, gradient + found.image
        else:
            direction, target, residual, is_solved = self._active_set_step(accuracy)
        residual = np.where(self.diagonal > 0, residual, point.pseudo_gradient)
        error, is_truncated = self.backward_error(residual), accuracy is None or accuracy.relative > 0
        if self.is_damped or (is_truncated and error > ROUNDING):
            error, is_solved = np.inf, False
        elif is_solved and self.null_direction is not None and error <= MAX_NULL_ERROR:
            error = min(error, MAX_PROVEN_ERROR)
        is_accurate = is_solved or error <= MAX_PROVEN_ERROR
        return Solution(direction, target, self.decrement(direction, target), residual, error, is_accurate)

    def decrement(self, direction: Vector, target: Vector) -> float:
        point, penalty = self.point, self.point.penalty
        if penalty.is_smooth:
            return abs(float(point.pseudo_gradient @ direction))
        # Weight by weight, so that a light row's gain is not lost in the rounding of the whole penalty.
        n = penalty.n_penalised
        before, after = point.weights[:n] - penalty.mean, target[:n] - penalty.mean
        rises = np.where(before * after > 0, np.sign(before) * direction[:n], np.abs(after) - np.abs(before))
        changes = point.gradient * direction
        changes[:n] += penalty.l1 * rises + penalty.l2 * direction[:n] * (before + after) / 2
        return abs(float(changes.sum()))

    def backward_error(self, residual: Vector) -> float:
        """By what fraction of its norm a column would have to change to take up its residual, at most."""
        return float((np.abs(residual) / self._term_sizes).max(initial=0))

    def slack(self, weights: Vector, residual: Vector) -> float:
        """How much of the penalty could still be shed, for all that this residual shows.

        Beside a large column, a residual that is mere rounding to the loss may still rival a weak prior's gradient.
        """
        penalty, n = self.point.penalty, self.point.penalty.n_penalised
        if penalty.is_absent:
            return 0.0
        distances, on_intercepts, residual = np.abs(weights[:n] - penalty.mean), residual[n:], np.abs(residual[:n])
        values = (penalty.l2 / 2 * distances + penalty.l1) * distances
        if np.abs(on_intercepts).max(initial=0) > (penalty.l2 * distances + penalty.l1).max(initial=0):
            return float(values.sum())
        with np.errstate(all="ignore"):
            under_l1 = np.where(residual < penalty.l1, residual / penalty.l1 * values.sum(), np.inf)
            under_l2 = np.where((penalty.l2 + penalty.l1 > 0) & (residual > 0), residual**2 / (2 * penalty.l2), 0)
        # Scaling the dual point down once serves all the L1 terms together.
        is_l1 = under_l1 < under_l2
        return float(min(under_l1[is_l1].max(initial=0) + under_l2[~is_l1].sum(), values.sum()))

    def is_loose(self) -> Array:
        """The weights that are free, or so weakly fixed that the gradient's rounding could set them free."""
        point, pseudo_gradient = self.point, np.empty_like(self.diagonal)
        is_loose = ~point.penalty.is_fixed(point.weights)
        for noise in () if is_loose.all() else (-ROUNDING * self._term_sizes, ROUNDING * self._term_sizes):
            point.penalty.value_and_pseudo_gradient(point.weights, point.gradient + noise, pseudo_gradient)
            is_loose |= pseudo_gradient != 0
        return is_loose

    def _movable(self, pseudo_gradient: Vector) -> Array:
        """An empty column has no curvature, and its products hold nothing but rounding."""
        return (self.diagonal > 0) | ((pseudo_gradient != 0) & (self.point.pseudo_gradient != 0))

    def _active_set_step(self, accuracy: Accuracy | None) -> tuple[Vector, Vector, Vector, bool]:
        """Solve among the weights that no kink or bound holds, and go as far as lowers the model; repeat.

        The step and the gradient are carried along, so that the rounding of the weights enters neither.
        """
        point, penalty = self.point, self.point.penalty
        weights, gradient, pseudo_gradient = point.weights, point.gradient, point.pseudo_gradient
        moved = np.zeros_like(weights)
        released, is_settled = self._released(weights, pseudo_gradient, accuracy), False
        for _ in range(OPTIONS.max_active_sets):
            fixed = penalty.is_fixed(weights)
            # While the set still changes, solving it closely would be wasted.
            asked = accuracy
            if accuracy is not None and not is_settled:
                asked = accuracy._replace(relative=OPTIONS.unsettled_accuracy)
            free = self._movable(pseudo_gradient) & (released | ~fixed)
            is_blocked = self._blocked_from(weights, pseudo_gradient, fixed)
            found, is_solved = self._solve_among(-pseudo_gradient, free, asked, is_blocked)
            outcome = self._projected_search(weights, pseudo_gradient, found, fixed, accuracy is None)
            if outcome is None:
                released &= found.solution * pseudo_gradient <= 0
                continue
            change, pushed, weights, is_whole = outcome
            moved += change
            gradient, pseudo_gradient = gradient + pushed - self.ridge * change, np.empty_like(pseudo_gradient)
            penalty.value_and_pseudo_gradient(weights, gradient, pseudo_gradient)
            released, was_final = self._released(weights, pseudo_gradient, accuracy), is_settled or asked == accuracy
            is_settled = is_whole and not released.any()
            is_truncated = accuracy is not None and accuracy.relative > 0
            if is_settled and (was_final or is_truncated):
                return moved, weights, pseudo_gradient, is_solved
            if (was_final and not change.any()) or (accuracy is not None and self._products_left(accuracy) <= 0):
                break
        return moved, weights, pseudo_gradient, False

    def _released(self, weights: Vector, pseudo_gradient: Vector, accuracy: Accuracy | None) -> Array:
        """The fixed weights whose pseudo-gradient points away from their kink or bound, beyond the accuracy asked."""
        _, energy, error = accuracy or Accuracy()
        allowed = np.maximum(max(error, 1e-15) * self._term_sizes, np.sqrt(energy * self.diagonal))
        return (
            self.point.penalty.is_fixed(weights) & (np.abs(pseudo_gradient) > allowed) & self._movable(pseudo_gradient)
        )

    def _solve_among(
        self,
        right_side: Vector,
        free: Array,
        accuracy: Accuracy | None,
        is_blocked: Callable[[Vector], bool] | None = None,
    ) -> tuple[Approximation, bool]:
        """The solution among the free weights, and whether it has the accuracy."""
        if accuracy is None:
            assert self.matrix is not None
            solution = self.inverse(free)(right_side)
            return Approximation(solution, self.matrix @ solution, np.nan), False
        precondition = self.inverse(free, pivoted_preconditioner)
        iterates = conjugate_gradients(self.product, precondition, self.diagonal, right_side)
        best = last = next(iterates)
        least_error = self.backward_error(free * right_side)
        goal = max(accuracy.relative * best.energy, accuracy.absolute)
        if least_error <= accuracy.backward_error:
            return best, True
        limit, has_met_obstacle = max(self._products_left(accuracy), 1), False
        for count, found in enumerate(iterates, 1):
            if found.is_null:
                self.null_direction = found.solution - last.solution
                is_useful = is_blocked is not None and is_blocked(found.solution)
                if least_error > (MAX_PROVEN_ERROR if is_useful else MAX_NULL_ERROR):
                    # Only an obstacle makes it worth going along a null direction.
                    return found if is_useful else last, False
                return best, True
            last, error = found, self.backward_error(free * (right_side - found.image))
            if error <= accuracy.backward_error or found.energy <= goal:
                return found, True
            if error < least_error:
                best, least_error = found, error
            if is_blocked is not None and not has_met_obstacle and is_blocked(found.solution):
                # Past a kink or a bound the system is the wrong one. A few more products still find other such weights.
                limit, has_met_obstacle = min(limit, 2 * count + 5), True
            if count >= limit:
                break
        return (best, True) if least_error <= MAX_PROVEN_ERROR else (last, False)

    def _products_left(self, accuracy: Accuracy) -> int:
        most = OPTIONS.max_truncated_products if accuracy.relative else OPTIONS.max_products
        most = min(most, OPTIONS.max_products_per_weight * len(self.diagonal))
        return int(min(most, self._max_products)) - self.n_products

    @cached_property
    def _term_sizes(self) -> Vector:
        """About the sum of the sizes of the terms in each weight's gradient, by Cauchy and Schwarz."""
        point = self.point
        sizes = np.sqrt(abs(point.objective)) * np.sqrt(self.diagonal) + np.abs(point.gradient)
        return sizes + self.ridge * np.abs(point.weights) + 1e-300

    def _blocked_from(self, weights: Vector, pseudo_gradient: Vector, fixed: Array) -> Callable[[Vector], bool]:
        penalty = self.point.penalty
        return lambda step: (
            len(penalty.breakpoints(weights, step)) > 0 or bool((step * pseudo_gradient > 0)[fixed].any())
        )

    def _projected_search(
        self, weights: Vector, pseudo_gradient: Vector, found: Approximation, fixed: Array, uses_matrix: bool
    ) -> tuple[Vector, Vector, Vector, bool] | None:
        """Go along the solution, stopping each weight at its kink or bound, no further than lowers the model.

        Return the change, H times it, the new weights, and whether nothing was in the way. Return None if it fails
        because some released weights have moved the wrong way.
        """
        penalty, direction, trial = self.point.penalty, found.solution, np.empty_like(weights)
        breakpoints = np.sort(penalty.breakpoints(weights, direction))
        has_backwards = (direction * pseudo_gradient > 0)[fixed].any()
        if not (len(breakpoints) or has_backwards):
            penalty.clip(np.add(weights, direction, out=trial))
            return direction, found.image, trial, True
        # Each try stops a quarter as many weights. The last goes just to the first obstacle, which always gains.
        places = {(len(breakpoints) - 1) >> shift for shift in range(1, len(breakpoints).bit_length() + 2, 2)}
        lengths = [1.0, *(breakpoints[place] * (1 + 1e-12) for place in sorted(places, reverse=True) if place >= 0)]
        if len(breakpoints) and direction @ found.image < 1e-11 * (self.diagonal * direction) @ direction:
            # Along a flat direction the whole length means nothing, and would carry the intercepts far off.
            lengths[0] = breakpoints[-1] * (1 + 1e-12)
        for length in lengths[:1] if has_backwards else lengths:
            penalty.step(weights, pseudo_gradient, direction, length, trial)
            change = np.where(penalty.is_fixed(trial), trial - weights, length * direction)
            pushed = self.matrix @ change if uses_matrix else self.product(change)
            if change @ (pseudo_gradient + pushed / 2) < 0:
                return change, pushed, trial, False
        return None if has_backwards else (change, pushed, trial, False)
