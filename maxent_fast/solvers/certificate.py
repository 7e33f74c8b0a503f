"""What is known about the distance from some weights to the optimum, or the finding that there is no optimum.

Everything here is computed in double precision.
"""

from functools import cached_property

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian, Problem
from maxent_fast.solvers.dual_point import feasible_dual_point
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.local import (
    coordinate_error,
    error_from_gap,
    error_from_gradient,
    has_even_rows,
    intercept_error,
    lightest_row,
    probability_tol,
)
from maxent_fast.solvers.newton.driver import solves_directly
from maxent_fast.solvers.newton.step import MAX_CERTIFYING_RANGE, NewtonStep, step_of
from maxent_fast.solvers.point import Point
from maxent_fast.solvers.separation import Separation

# A lower bound may exceed the objective by this fraction through rounding. Any higher, it is void.
ROUNDING = 1e-13


class Certificate:
    def __init__(self, problem: Problem, penalty: Penalty, tol: float) -> None:
        self._problem, self._penalty, self._tol = problem, penalty, tol
        # Lower bounds on the optimum.
        self._proven: list[float] = []
        self._estimated: list[float] = []
        self.is_separated = False
        self.is_unresolvable = False
        """Whether some rows are too light, or too certain, for double precision to show where their optimum is."""

    def relative_gap(self, objective: float) -> float:
        """From the proofs if they reach `tol`, and otherwise from the estimates too."""
        if self.is_separated:
            return np.inf
        gap = _relative_gap(objective, self._proven)
        return gap if gap <= self._tol else min(gap, _relative_gap(objective, self._estimated))

    def is_estimate(self, objective: float) -> bool:
        return self.relative_gap(objective) < _relative_gap(objective, self._proven)

    def is_negligible(self, objective: float) -> bool:
        """Whether the objective has all but vanished, as it does on separable data."""
        return not self._penalty.covers_all and objective <= self._tol * self._loss_at_zero

    def check(self, iterate: Iterate, weights: Vector, *, tries_tangent: bool) -> float:
        """Take in what this iterate shows, and return its objective. `tries_tangent` spends two passes more."""
        problem, penalty, step = self._problem, self._penalty, step_of(iterate)
        objective = iterate.objective if iterate.is_exact else problem.evaluate(weights) + penalty.value(weights)
        if iterate.lower_bound is not None:
            (self._proven if step is None or step.is_proof else self._estimated).append(iterate.lower_bound())
        wants_tangent = tries_tangent or iterate.lower_bound is None or (step is not None and not step.is_proof)
        if wants_tangent and penalty.covers_all and _relative_gap(objective, self._proven) > self._tol:
            dual_point = feasible_dual_point(problem, penalty, weights)
            self._proven.append(-np.inf if dual_point is None else penalty.lower_bound(*dual_point))
        return objective

    def look_for_separation(self, iterate: Iterate, weights: Vector) -> None:
        """For an iterate that has little left to gain, and yet proves nothing."""
        if self._penalty.covers_all or not isinstance(self._problem, HasHessian):
            return
        step = step_of(iterate)
        if step is None or step.score_range >= MAX_CERTIFYING_RANGE:
            self.is_separated = self._separation.is_shown_by(weights) or bool(
                step is not None and self._separation.exists
            )

    def has_no_optimum(self) -> bool:
        """The thorough test, for a fit that has stalled."""
        is_open = not self._penalty.covers_all and isinstance(self._problem, HasHessian)
        self.is_separated = is_open and bool(self._separation.exists)
        return self.is_separated

    def local_error(self, iterate: Iterate, weights: Vector, objective: float) -> float:
        """About the most that a training row's probabilities differ from the optimum's; infinity if that is unknown."""
        gap = max(self.relative_gap(objective), ROUNDING) * objective
        error, allowed = error_from_gap(gap, lightest_row(self._problem)), probability_tol(self._tol)
        if error > allowed:
            error = self._estimate_error(weights, allowed) if iterate.local_error is None else iterate.local_error()
        step = step_of(iterate)
        if error <= allowed and step is not None:
            self._check_hidden_directions(step, weights)
        return error

    def _estimate_error(self, weights: Vector, allowed: float) -> float:
        """For a solver that cannot tell. Infinity leaves it to a Newton step."""
        problem, penalty = self._problem, self._penalty
        if not isinstance(problem, HasHessian):
            return coordinate_error(problem, penalty, weights, Point.at(problem, penalty, weights).pseudo_gradient)
        if penalty.is_smooth or solves_directly(problem):
            return np.inf
        # Here a Newton step can cost more than the fit, so it is taken only if this fails.
        gradient = Point.at(problem, penalty, weights).gradient
        error = error_from_gradient(penalty, weights, gradient, lightest_row(problem))
        if error <= allowed:
            error = max(error, intercept_error(problem, penalty, weights, gradient))
        return error if error <= allowed else np.inf

    def _check_hidden_directions(self, step: NewtonStep, weights: Vector) -> None:
        """A Newton step vouches only for the directions that rounding does not hide from it."""
        problem, is_covered = self._problem, self._penalty.covers_all
        assert isinstance(problem, HasHessian)
        is_even, separation = has_even_rows(problem), self._separation
        change = None if is_covered and is_even else separation.hidden_change(step.model)
        self.is_unresolvable = change is not None and not is_even and separation.moves_probabilities(weights, change)
        if not is_covered and (change is not None or not is_even):
            self.is_separated = separation.is_shown_by(weights) or bool(separation.exists)
            self.is_unresolvable |= change is not None and not self.is_separated and separation.exists is None

    @cached_property
    def _separation(self) -> Separation:
        assert isinstance(self._problem, HasHessian)
        return Separation(self._problem, self._penalty)

    @cached_property
    def _loss_at_zero(self) -> float:
        return self._problem.evaluate(np.zeros(self._problem.n_weights))


def _relative_gap(objective: float, lower_bounds: list[float]) -> float:
    """No objective is negative, so zero is always a lower bound."""
    best = max((bound for bound in lower_bounds if 0 < bound <= (1 + ROUNDING) * objective), default=0.0)
    return abs(objective - best) / best if best > 0 else 0.0 if objective == 0 else np.inf
