"""Newton's method under L1 or bounds with many weights. Each step minimises g·d + ½ dᵀHd + penalty(w + d) by coordinate
descent over a working set (Friedman, Hastie and Tibshirani 2010; Yuan, Ho and Lin 2012), with momentum between sweeps.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels import updates
from maxent_fast.problem import HasSampledHessian
from maxent_fast.solvers.dual_point import feasible_dual_point
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.newton.options import OPTIONS
from maxent_fast.solvers.point import Point, search_line
from maxent_fast.solvers.stalls import StallCounter


def working_set_steps(problem: HasSampledHessian, point: Point, trial: Point, tol: float) -> Iterator[Iterate]:
    gain, damping, rare, stalls = np.inf, 1.0, OPTIONS.first_rare, StallCounter()
    while stalls.idle_steps < OPTIONS.max_idle_working_sets:
        working_set = WorkingSet(problem, point, damping, rare)
        yield (iterate := working_set.iterate(gain, tol))
        # The last step takes the longest, and need only just reach `tol`.
        accuracy = min(max(0.5 * tol * point.objective / max(iterate.estimate, 1e-300), OPTIONS.step_accuracy), 0.3)
        target = working_set.target(accuracy)
        step = target - point.weights
        gain, length = abs(float(point.pseudo_gradient @ step)), search_line(point, step, trial, target=target)
        if not length and rare == OPTIONS.min_rare:
            return
        damping = max(damping / 2, 0.1) if length == 1 else 4 * damping
        rare = rare if length == 1 else max(rare / 5, OPTIONS.min_rare)
        if length:
            has_gained = point.objective - trial.objective > max(0.01 * tol * point.objective, point.noise)
            stalls.count(has_gained, iterate.estimate)
            point, trial = trial, point


class WorkingSet:
    """The quadratic model at a point, among the weights that are free or about to be."""

    def __init__(self, problem: HasSampledHessian, point: Point, damping: float, rare: float) -> None:
        """`damping` times each |gradient| is added to the curvature, which limits steps where the loss is flat."""
        self._problem, self._point, self._damping, self._rare = problem, point, damping, rare

    def iterate(self, gain: float, tol: float) -> Iterate:
        """Under L1 alone the tangent's gap is set by the gradient's largest entry, so a projection gives the bound."""
        point, iterate = self._point, self._point.iterate(gain)
        if not point.penalty.is_uniform or point.penalty.l2[0]:
            return iterate
        # The projection's gap is about this, plus the margin's fraction of the penalty.
        slackness = 0.8 * float(np.abs(point.weights) @ np.abs(point.pseudo_gradient))
        margin = max(slackness, 0.9 * tol * point.objective - slackness) / max(point.objective - point.loss, 1e-300)
        lower_bound = partial(self._lower_bound, min(margin, 0.1))
        return replace(iterate, estimate=min(iterate.estimate, 2 * slackness), lower_bound=lower_bound)

    def target(self, accuracy: float) -> Vector:
        return self._minimise(self._point.weights, self._point.gradient, accuracy)

    def _lower_bound(self, margin: float) -> float:
        """Take the tangent at the nearest weights whose gradient is within the L1 term, with this fraction to spare.

        The way there solves the same model, but for weights that start from zero.
        """
        point, penalty, lower_bound = self._point, self._point.penalty, -np.inf
        model, weights, scale, excess = self, point.weights, 1 - margin / 2, np.inf
        for count in range(OPTIONS.max_projections + 1):
            dual_point = feasible_dual_point(self._problem, penalty, weights)
            if dual_point is None:
                break
            lower_bound = max(lower_bound, penalty.lower_bound(*dual_point))
            excess, last_excess = np.abs(dual_point.gradient).max() / penalty.l1[0] - 1, excess
            if count == OPTIONS.max_projections or excess <= margin / 2:
                break
            if excess > last_excess / 2:
                # Sampling and damping both overstate the curvature where there is next to none.
                model = WorkingSet(self._problem, point, model._damping / 10, max(model._rare / 5, OPTIONS.min_rare))
            # What a round leaves behind is what coordinate descent is slowest at.
            accuracy = OPTIONS.projection_accuracy ** (1 + count / 2)
            weights = weights + scale * model._minimise(np.zeros_like(weights), dual_point.gradient / scale, accuracy)
        return lower_bound

    @cached_property
    def _model(self) -> tuple[updates.Coordinates, Array, Vector, int]:
        """The kernel, its features and their curvatures, and the size of its state."""
        point = self._point
        hessian = self._problem.sampled_hessian(point.weights, _chosen(point), self._rare)
        features, curvatures = hessian.features, np.empty(len(hessian.features))
        violations = np.abs(point.pseudo_gradient[features]) + 1e-3 * np.abs(point.gradient[features])
        coordinates = updates.Coordinates(
            point.penalty, hessian, self._damping * hessian.units * violations, curvatures
        )
        return coordinates, features, curvatures, len(features) + hessian.added.n_rows + hessian.removed.n_rows

    def _minimise(self, weights: Vector, loss_gradient: Vector, accuracy: float) -> Vector:
        coordinates, features, curvatures, state_size = self._model
        n, start, gradient = len(features), weights[features], loss_gradient[features]
        # The whole state is linear in the weights, so it takes the momentum with them.
        state, ahead, age, goal = np.zeros(state_size), np.zeros(state_size), 0, 0.0
        state[:n] = ahead[:n] = start
        for _ in range(OPTIONS.max_sweeps):
            centre = ahead[:n].copy()
            unsettled = coordinates.descend(gradient, start, ahead)
            age = age + 1 if (curvatures * (ahead[:n] - centre)) @ (ahead[:n] - state[:n]) > 0 else 0
            state, ahead = ahead, state
            goal = goal or accuracy * unsettled
            if unsettled <= goal:
                break
            ahead -= state
            ahead *= -age / (age + 3)
            ahead += state
        target = weights.copy()
        target[features] = state[:n]
        return target


def _chosen(point: Point) -> Array:
    """The weights that are free to move, and the fixed ones that the gradient pushes hardest, or nearly frees."""
    penalty = point.penalty
    chosen, n = ~penalty.is_fixed(point.weights), penalty.n_penalised
    # At a bound away from the prior's mean, the prior's gradient counts too.
    violations = abs(point.pseudo_gradient[:n]) if penalty.is_bounded else abs(point.gradient[:n]) - 0.97 * penalty.l1
    violating = np.flatnonzero(violations > 0)
    violating = violating[~chosen[violating]]
    room = max(OPTIONS.min_newcomers, int(np.count_nonzero(chosen)))
    if len(violating) > room:
        violating = violating[np.argpartition(-violations[violating], room)[:room]]
    chosen[violating] = True
    return np.flatnonzero(chosen)
