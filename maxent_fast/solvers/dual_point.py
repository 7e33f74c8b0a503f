"""A feasible dual point: a linear function under the loss that is constant along the unpenalised weights."""

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import DualPoint, HasIntercepts, Problem

# Without the layout's help, each unpenalised weight costs two passes.
MAX_PROBED_WEIGHTS = 200
# The step of a finite difference, as a fraction of the weight's natural size.
PROBE_STEP = 1e-6


def feasible_dual_point(problem: Problem, penalty: Penalty, weights: Vector) -> DualPoint | None:
    """One that is close to the loss at these weights; None if the intercepts are too far from their best."""
    if penalty.n_penalised == problem.n_weights:
        return _tangent(problem, weights)
    if isinstance(problem, HasIntercepts):
        return problem.feasible_dual_point(weights)
    return _mixed_tangents(problem, weights, penalty.n_penalised)


def _tangent(problem: Problem, weights: Vector) -> DualPoint:
    gradient = np.empty_like(weights)
    return DualPoint(problem.evaluate(weights, gradient) - float(gradient @ weights), gradient)


def _mixed_tangents(problem: Problem, weights: Vector, first: int) -> DualPoint | None:
    """Every tangent lies under a convex loss, and so does any weighted mean of tangents.

    It takes one more for each intercept, well past where Newton's method would put that, and mixes them so that their
    gradients along the intercepts cancel.
    """
    n_free, centre = len(weights) - first, _tangent(problem, weights)
    if n_free > MAX_PROBED_WEIGHTS:
        return None

    def changes(steps: Vector) -> tuple[Vector, Vector]:
        """How the tangent's constant and gradient change, in a row for a step of each intercept."""
        tangents = [
            _tangent(problem, weights + step * (np.arange(len(weights)) == j)) for j, step in enumerate(steps, first)
        ]
        constants, gradients = map(np.array, zip(*tangents, strict=True))
        return constants - centre.constant, gradients - centre.gradient

    loss = centre.constant + float(centre.gradient @ weights)
    sizes = np.sqrt(abs(loss) / np.maximum(problem.hessian_diagonal(weights)[first:], 1e-300))
    curvatures = changes(PROBE_STEP * sizes)[1][:, first:].T
    newton_step = PROBE_STEP * sizes * np.linalg.lstsq(curvatures, -centre.gradient[first:], rcond=1e-8)[0]
    constants, gradients = changes(2 * n_free * newton_step)
    # Each weight is 1 / (2 · n_free) to first order. Flat directions leave them open, so that is corrected only.
    mixture = np.full(n_free, 1 / (2 * n_free))
    mixture -= np.linalg.lstsq(gradients[:, first:].T, (centre.gradient + mixture @ gradients)[first:], rcond=1e-8)[0]
    mixture = np.clip(mixture, 0, 1 / n_free)
    mixed = DualPoint(centre.constant + float(mixture @ constants), centre.gradient + mixture @ gradients)
    return mixed if np.abs(mixed.gradient[first:]) @ sizes <= 1e-13 * abs(loss) else None
