"""Whether the objective has no minimum, because some direction of the free weights raises no row's loss.

That depends on neither the row weights nor the offsets, so it is decided with every observed outcome counted once. A
light row then counts as much as any, and a heavy one cannot make a large but finite weight look infinite.
"""

from functools import cached_property
from itertools import islice

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian
from maxent_fast.solvers.newton.driver import finishing_newton
from maxent_fast.solvers.newton.linear import conjugate_gradients, pivoted_preconditioner
from maxent_fast.solvers.newton.quadratic import QuadraticModel
from maxent_fast.solvers.newton.step import MAX_CERTIFYING_RANGE, step_of

# A direction separates if all that it costs the observed outcomes is below this fraction of its largest gain.
MAX_VIOLATION = 1e-8
# What rounding adds to that, over all rows, for each unit of the largest term of a score.
SCORE_ROUNDING = 1e-13
# A direction whose terms cancel to this many digits in every score changes the scores only by rounding.
MIN_SCORE_RANGE = 1e-9
# Each of this many weights, those that have lost the most curvature, is tried as a direction of its own.
N_SUSPECTS = 6
# A long step that gains less than this fraction of the objective is a runaway.
RUNAWAY_GAIN = 1e-8
# Rounding is about to hide a step that gains less than this fraction.
HIDDEN_GAIN = 1e-13
# Runaway steps are noisy. If they go on until rounding sets in, one of them need only be within this violation.
MAX_RUNAWAY_VIOLATION = 1e-4
# Towards a true minimum, the step after a long one has a score range above 0.1. Below this, rounding has cut it off.
MAX_CUT_OFF_RANGE = 1e-3
MAX_STEPS = 200
# Along a direction with this fraction of its columns' curvature, the gradient's rounding can shift the scores by 0.1.
HIDDEN_CURVATURE = 2e-15
# A random error of 1 in each weight's part of the scores counts as hidden if this much of some log-odds is in such
# directions. That is so from 20 times that curvature down, where the shift in a probability reaches 0.001.
MIN_HIDDEN_RANGE = 0.05
MAX_PROBE_PRODUCTS = 1000
# Damping and rounding hide no direction that has this fraction of its columns' curvature.
MIN_RESOLVED_CURVATURE = 1e-9
# The rows that feel a hidden change are all but certain if it has less curvature than this, with even weights.
MIN_VISIBLE_CURVATURE = 1e-3 * MIN_HIDDEN_RANGE**2


class Separation:
    def __init__(self, problem: HasHessian, penalty: Penalty) -> None:
        self._problem, self._penalty = problem, penalty

    def is_shown_by(self, weights: Vector) -> bool:
        """A quick test, which can miss: whether these weights separate, or one of them alone."""
        if self._separates(weights):
            return True
        problem, at_zero = self._problem, self._problem.hessian_diagonal(np.zeros_like(weights))
        is_candidate = (self._clipped(weights) != 0) & (at_zero > 0)
        retained = np.where(is_candidate, problem.hessian_diagonal(weights) / np.where(is_candidate, at_zero, 1), 1)
        suspects = np.argsort(retained)[:N_SUSPECTS]
        return any(
            self._separates(weights * (np.arange(len(weights)) == j)) for j in suspects[retained[suspects] < 0.1]
        )

    @cached_property
    def exists(self) -> bool | None:
        """Follow Newton's method from zero, until a step certifies a minimum or separates the rows.

        None means that rounding set in first.
        """
        start, nearly_separates = np.zeros(self._problem.n_weights), False
        for iterate in islice(finishing_newton(self._even, self._cone, start, 1e-3), MAX_STEPS):
            step = step_of(iterate)
            assert step is not None
            if step.lower_bound() > -np.inf:
                return nearly_separates and step.score_range < MAX_CUT_OFF_RANGE
            if self._separates(step.direction) or self._separates(iterate.weights()):
                return True
            is_runaway = step.decrement < RUNAWAY_GAIN * iterate.objective and step.score_range > MAX_CERTIFYING_RANGE
            nearly_separates = is_runaway and (
                nearly_separates or self._separates(step.direction, MAX_RUNAWAY_VIOLATION)
            )
            if is_runaway and step.decrement < HIDDEN_GAIN * iterate.objective:
                break
        return nearly_separates or None

    def hidden_change(self, model: QuadraticModel) -> Vector | None:
        """A change of the weights that moves some row's scores, though Newton's step cannot see it, if there is one.

        Rounding hides it because those rows' probabilities are extreme, or because the rows are very light.
        """
        problem, random = self._problem, np.random.default_rng(0)
        is_resolved = (model.ridge >= MIN_RESOLVED_CURVATURE * model.diagonal)[: self._penalty.n_penalised]
        if is_resolved.all() and self._penalty.l2.all():
            return None
        is_free, has_curvature = model.is_loose(), model.diagonal > 0
        change = random.standard_normal(len(is_free)) * is_free
        if model.matrix is not None and has_curvature[is_free].all():
            scales = np.sqrt(np.where(is_free, model.diagonal, 1))
            missed = change - scales * model.inverse(is_free)(model.matrix @ (change / scales))
            if np.abs(missed).max(initial=0) < 1e-5:
                return None
        change /= np.where(self._units > 0, self._units, np.inf)
        # One step of inverse iteration, which leaves the part of the change that has less curvature than the shift.
        is_free, shift = is_free & has_curvature, HIDDEN_CURVATURE * model.diagonal
        right_side = is_free * shift * change
        iterates = conjugate_gradients(
            lambda direction: model.product(direction) + shift * direction,
            model.inverse(is_free, pivoted_preconditioner),
            model.diagonal,
            right_side,
        )
        goal = 1e-3 * model.backward_error(right_side)
        for found in islice(iterates, MAX_PROBE_PRODUCTS):
            if model.backward_error(is_free * (right_side - found.image)) <= goal:
                break
        change = np.where(has_curvature, found.solution, change)
        return change if problem.score_range(change) > MIN_HIDDEN_RANGE else None

    def moves_probabilities(self, weights: Vector, change: Vector) -> bool:
        """Whether the rows that feel the change could be far from certain at the optimum, as heavier rows push them."""
        lightest, heaviest = self._problem.row_weight_range
        return bool(change @ self._even.hessian(weights).product(change) > MIN_VISIBLE_CURVATURE * lightest / heaviest)

    @cached_property
    def _units(self) -> Vector:
        return self._problem.column_units()

    @cached_property
    def _even(self) -> HasHessian:
        return self._problem.evenly_weighted()

    @cached_property
    def _cone(self) -> Penalty:
        """No prior, and bounds that allow just the directions in which the real penalty stays finite and level."""
        penalty = self._penalty
        is_free = penalty.l2 + penalty.l1 == 0
        lower = np.where(is_free & (penalty.lower == -np.inf), -np.inf, 0)
        upper = np.where(is_free & (penalty.upper == np.inf), np.inf, 0)
        return Penalty(penalty.n_penalised, lower=lower, upper=upper, n_threads=penalty.n_threads)

    def _clipped(self, direction: Vector) -> Vector:
        direction = direction.copy()
        self._cone.clip(direction)
        return direction

    def _separates(self, direction: Vector, max_violation: float = MAX_VIOLATION) -> bool:
        direction = self._clipped(direction)
        score_range, size = self._even.score_range(direction), np.abs(direction * self._units).max()
        if not MIN_SCORE_RANGE * size < score_range < np.inf:
            return False
        # Far along a direction, a row's loss is the margin by which its observed outcome falls short of the best.
        distance = 1e20
        return (
            self._even.evaluate(distance / score_range * direction) / distance
            <= max_violation + SCORE_ROUNDING * size / score_range
        )
