"""A lower bound under L1 alone, for weights that have not settled.

The tangent's gap is set by the gradient's largest entry, which a large working set is slow to bring within the L1 term.
The tangent at the nearest weights whose gradient is within it gives a far better bound. The way there solves the same
quadratic model, but for weights that start from zero.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from maxent_fast.solvers.dual_point import feasible_dual_point
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.newton.blocks import BlockModel
from maxent_fast.solvers.newton.elimination import Quadratic
from maxent_fast.solvers.newton.options import OPTIONS
from maxent_fast.solvers.point import Point


def projected(iterate: Iterate, point: Point, quadratic: Quadratic, tol: float) -> Iterate:
    """The iterate at this point, with that bound."""
    # The projection's gap is about this, plus the margin's fraction of the penalty.
    slackness = 0.8 * float(np.abs(point.weights) @ np.abs(point.pseudo_gradient))
    if iterate.estimate <= max(tol * point.objective, 2 * slackness):
        return iterate
    margin = max(slackness, 0.9 * tol * point.objective - slackness) / max(point.objective - point.loss, 1e-300)
    lower_bound = partial(_lower_bound, point, quadratic, min(margin, 0.1), tol)
    return replace(iterate, estimate=2 * slackness, lower_bound=lower_bound)


def _lower_bound(point: Point, quadratic: Quadratic, margin: float, tol: float) -> float:
    """Aim inside the L1 term by half of this fraction."""
    penalty, weights, scale = point.penalty, point.weights.copy(), 1 - margin / 2
    features, lower_bound, excess = quadratic.hessian.features, -np.inf, np.inf
    model = BlockModel(quadratic._replace(damping=quadratic.damping / 10), weights[features], [])
    for count in range(OPTIONS.max_projections + 1):
        if (dual_point := feasible_dual_point(point.problem, penalty, weights)) is None:
            break
        lower_bound = max(lower_bound, penalty.lower_bound(*dual_point))
        excess, last_excess = np.abs(dual_point.gradient).max() / penalty.l1[0] - 1, excess
        if (
            count == OPTIONS.max_projections
            or point.objective <= (1 + tol) * lower_bound
            or excess <= 0
            or excess > 2 * last_excess
        ):
            break
        gradient = dual_point.gradient[features] / scale
        weights[features] += scale * model.minimise(np.zeros_like(gradient), gradient, OPTIONS.projection_sweeps)
    return lower_bound
