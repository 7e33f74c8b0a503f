"""A feasible dual point: a linear function under the loss that is constant along the unpenalised weights."""

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasIntercepts, Plane, Problem

# Without the layout's help, each unpenalised weight costs two passes.
MAX_PROBED_WEIGHTS = 200
# The step of a finite difference, as a fraction of the weight's natural size.
PROBE_STEP = 1e-6


def level_plane(problem: Problem, penalty: Penalty, weights: Vector) -> Plane | None:
    """One that is close to the loss at these weights; None if the intercepts are too far from their best."""
    if penalty.n_penalised == problem.n_weights:
        return _tangent(problem, weights)
    if isinstance(problem, HasIntercepts):
        return problem.level_plane(weights)
    return _mixed_tangents(problem, weights, penalty.n_penalised)


def _tangent(problem: Problem, weights: Vector) -> Plane:
    slope = np.empty_like(weights)
    return Plane(problem.evaluate(weights, slope) - float(slope @ weights), slope)


def _mixed_tangents(problem: Problem, weights: Vector, first: int) -> Plane | None:
    """Every tangent lies under a convex loss, and so does any weighted mean of tangents.

    It takes one more for each intercept, well past where Newton's method would put that, and mixes them so that their
    gradients along the intercepts cancel.
    """
    n_free, centre = len(weights) - first, _tangent(problem, weights)
    if n_free > MAX_PROBED_WEIGHTS:
        return None

    def changes(steps: Vector) -> tuple[Vector, Vector]:
        """How the tangent's height and slope change, in a row for a step of each intercept."""
        planes = [
            _tangent(problem, weights + step * (np.arange(len(weights)) == j)) for j, step in enumerate(steps, first)
        ]
        heights, slopes = map(np.array, zip(*planes, strict=True))
        return heights - centre.height, slopes - centre.slope

    loss = centre.height + float(centre.slope @ weights)
    sizes = np.sqrt(abs(loss) / np.maximum(problem.hessian_diagonal(weights)[first:], 1e-300))
    curvatures = changes(PROBE_STEP * sizes)[1][:, first:].T
    newton_step = PROBE_STEP * sizes * np.linalg.lstsq(curvatures, -centre.slope[first:], rcond=1e-8)[0]
    heights, slopes = changes(2 * n_free * newton_step)
    # Each share is 1 / (2 · n_free) to first order. Flat directions leave them open, so that is corrected only.
    shares = np.full(n_free, 1 / (2 * n_free))
    shares -= np.linalg.lstsq(slopes[:, first:].T, (centre.slope + shares @ slopes)[first:], rcond=1e-8)[0]
    shares = np.clip(shares, 0, 1 / n_free)
    mixed = Plane(centre.height + float(shares @ heights), centre.slope + shares @ slopes)
    return mixed if np.abs(mixed.slope[first:]) @ sizes <= 1e-13 * abs(loss) else None
