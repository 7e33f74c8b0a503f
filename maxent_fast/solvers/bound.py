"""A true bound on how far some weights are from the optimum, or the finding that there is no optimum."""

from enum import Enum
from functools import cached_property
from itertools import islice

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian, Problem
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.newton import newton, solves_directly
from maxent_fast.solvers.point import Point, level_plane
from maxent_fast.solvers.quadratic import conjugate_gradient_step, step_floor

MOST_PROBES, MOST_PRODUCTS = 100, 300
# Below this share of the loss at zero, rounding hides whether Newton's steps are still getting anywhere.
RESOLUTION = 1e-11
# A long step that gains less than this share of the objective is running off to infinity.
RUNAWAY_GAIN = 1e-7


class Effort(Enum):
    LEAST = "a pass or two, to say how far off a fit was cut short"
    USUAL = "enough to confirm an estimate"
    UTMOST = "every means, since the solver has given up"


class Bound:
    """The best floor under the objective found so far. Every check is in double precision."""

    def __init__(self, problem: Problem, penalty: Penalty, tol: float) -> None:
        self._problem, self._penalty, self._tol = problem, penalty, tol
        self.floor = 0.0
        self.separated = False

    def relative_gap(self, objective: float) -> float:
        if self.separated:
            return np.inf
        if objective <= self.floor:
            return 0.0
        return (objective - self.floor) / self.floor if self.floor > 0 else np.inf

    def is_negligible(self, objective: float) -> bool:
        """Whether the objective has all but vanished, as it does on separable data."""
        return not self._penalty.covers_all and objective <= self._tol * self._loss_at_zero

    def check(self, iterate: Iterate, weights: Vector, effort: Effort) -> float:
        """Raise the floor as far as these weights allow, and return their objective."""
        problem, penalty = self._problem, self._penalty
        objective = iterate.objective
        if not iterate.is_exact:
            objective = problem.evaluate(weights) + penalty.value(weights)
        if not penalty.covers_all and objective < RESOLUTION * self._loss_at_zero:
            self.separated = True
            return objective
        if iterate.floor is not None:
            self._raise(iterate.floor())
        has_own_floor = iterate.floor is not None and effort is Effort.USUAL
        if self.relative_gap(objective) > self._tol and penalty.covers_all and not has_own_floor:
            plane = level_plane(problem, penalty, weights)
            self._raise(-np.inf if plane is None else penalty.floor(*plane))
        # A duality gap is useless under a very weak prior, where the decrement is still tight.
        needs_newton = effort is Effort.UTMOST or (effort is Effort.USUAL and not penalty.covers_all)
        if self.relative_gap(objective) > self._tol and needs_newton:
            if isinstance(problem, HasHessian) and solves_directly(problem):
                self._probe(problem, weights)
            elif not penalty.covers_all:
                self._estimate_decrement(Point.at(problem, penalty, weights))
        if not penalty.covers_all and self.relative_gap(objective) <= self._tol:
            self.separated |= self._has_runaway_weights(weights)
        return objective

    def _raise(self, floor: float) -> None:
        if floor > self.floor:
            self.floor = floor

    @cached_property
    def _loss_at_zero(self) -> float:
        return self._problem.evaluate(np.zeros(self._problem.n_weights))

    def _probe(self, problem: HasHessian, weights: Vector) -> None:
        """Follow Newton's method on a copy, until it gives a tight floor or runs on for no gain."""
        for probe in islice(newton(problem, self._penalty, weights.copy(), 0), MOST_PROBES):
            assert probe.floor is not None
            self._raise(floor := probe.floor())
            if self.relative_gap(probe.objective) <= self._tol / 10:
                return
            runs_on = not self._penalty.covers_all and floor == -np.inf
            if runs_on and probe.estimate <= RESOLUTION * self._loss_at_zero:
                self.separated = True
                return

    def _estimate_decrement(self, point: Point) -> None:
        """With too many weights to factorise the Hessian, conjugate gradients give the Newton step."""
        problem = self._problem
        if self.is_negligible(point.objective):
            self.separated = True
        elif isinstance(problem, HasHessian):
            step = conjugate_gradient_step(point, problem.hessian(point.weights), 0.01, MOST_PRODUCTS)
            # Twice, for the part that the truncated step has not found.
            gap = 2 * abs(float(point.slope @ step))
            floor = step_floor(point.objective, gap, problem.score_range(step))
            self._raise(floor)
            self.separated = floor == -np.inf and gap <= min(self._tol, RUNAWAY_GAIN) * point.objective

    def _has_runaway_weights(self, weights: Vector) -> bool:
        """Whether an unpenalised weight has gone so far that no row feels it any more."""
        problem, penalty = self._problem, self._penalty
        is_free = (penalty.per_weight(penalty.l2 + penalty.l1, len(weights)) == 0) & ~penalty.holds(weights)
        at_zero = problem.hessian_diagonal(np.zeros_like(weights))
        return bool((is_free & (problem.hessian_diagonal(weights) < RESOLUTION * at_zero)).any())
