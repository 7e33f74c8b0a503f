"""What one Newton step shows about the optimum.

An exact step is a certificate. The probabilities that it predicts to first order balance the penalty. While they stay
positive they are a feasible dual point, and χ² bounds their duality gap by the Newton decrement.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.problem import HasHessian
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.local import error_from_gap
from maxent_fast.solvers.newton.quadratic import MAX_PROVEN_ERROR, ROUNDING, Accuracy, QuadraticModel
from maxent_fast.solvers.point import Point

# A step that changes some log-odds by 1 may predict a negative probability. On separable data every step does.
MAX_CERTIFYING_RANGE = 0.5
# A step whose conjugate gradients ran out at a backward error up to this gives an estimate, though no proof.
MAX_ESTIMATED_ERROR = 1e-10
# Columns are dependent if a change of their weights moves no log-odds by more than this fraction of its largest term.
MAX_NULL_RANGE = 3e-10


class NewtonStep:
    """A step, and what it shows about the optimum. It holds until the solver has moved on twice."""

    def __init__(
        self, problem: HasHessian, model: QuadraticModel, accuracy: Accuracy | None, units: Vector | None
    ) -> None:
        self._units = units
        self._problem, self.model, self._objective = problem, model, model.point.objective
        solution = model.solve(accuracy)
        self.direction, self.target, self.decrement, self._residual, self._error, self.is_accurate = solution
        if units is not None and model.null_direction is not None and self._error > 3 * ROUNDING:
            # The residual is excused only along a direction that no row feels, however light.
            size = np.abs(model.null_direction * units).max()
            if not size < np.inf or (size and problem.score_range(model.null_direction / size) > MAX_NULL_RANGE):
                self._error, self.is_accurate = np.inf, False
        self.is_exact, self.is_proof = self._error <= ROUNDING, self._error <= MAX_PROVEN_ERROR

    def iterate(self, point: Point) -> "NewtonIterate":
        """The point from which the step starts, with what the step shows about it."""
        evidence = self.lower_bound, self.local_error
        return NewtonIterate(point.objective, self.decrement, point.weights.copy, *evidence, is_exact=True, step=self)

    @cached_property
    def score_range(self) -> float:
        return self._problem.score_range(self.direction)

    @cached_property
    def slack(self) -> float:
        return self.model.slack(self.target, self._residual)

    def lower_bound(self) -> float:
        """An estimate, unless `is_proof`."""
        is_valid = self._error <= MAX_ESTIMATED_ERROR and self.score_range < MAX_CERTIFYING_RANGE
        return self._objective - self.decrement - self.slack if is_valid else -np.inf

    def local_error(self) -> float:
        """Twice the most that the step could change a probability."""
        return self._local_error(self.score_range / 2)

    def local_error_after(self) -> float:
        """The same for the next step, since Newton's method converges quadratically."""
        return self._local_error(self.score_range**2 / 2)

    def _local_error(self, from_step: float) -> float:
        if not ((self.is_accurate or self._error <= MAX_ESTIMATED_ERROR) and self.score_range < MAX_CERTIFYING_RANGE):
            return np.inf
        if self._units is None:
            return from_step
        penalty = self.model.point.penalty
        if not penalty.is_smooth and self.slack > penalty.value(self.target) / 2:
            # Rounding drowns the prior's gradient along a flat direction, and a light row may depend on where it ends.
            from_step = max(from_step, error_from_gap(self.slack, self._problem.row_weight_range[0]))
        # What is rounding beside the whole objective may still be much to a light row with a column of its own.
        left = np.abs(self._residual) * self._units / np.maximum(self.model.diagonal, 1e-300)
        return max(from_step, float(left.max(initial=0)) / 2)


@dataclass(frozen=True)
class NewtonIterate(Iterate):
    """An iterate whose lower bound and local error come from this step."""

    step: NewtonStep = field(kw_only=True)


def step_of(iterate: Iterate) -> NewtonStep | None:
    return iterate.step if isinstance(iterate, NewtonIterate) else None
