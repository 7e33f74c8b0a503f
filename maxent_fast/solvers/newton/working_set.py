"""Newton's method under L1 or bounds with many weights (Lee, Sun and Saunders 2014; Yuan, Ho and Lin 2012).

Each step minimises g·d + ½ dᵀHd + penalty(w + d) over a working set: the weights that are free or about to be. The
gradient g is exact, but H comes from a sample and serves for several steps. Anderson's extrapolation makes up for that.
"""

from collections.abc import Iterator

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.problem import HasRowSweep, HasSampledHessian, SampledHessian
from maxent_fast.solvers.anderson import Anderson
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.newton.blocks import BlockModel
from maxent_fast.solvers.newton.elimination import DenseModel
from maxent_fast.solvers.newton.options import OPTIONS
from maxent_fast.solvers.newton.projection import projected
from maxent_fast.solvers.point import Point, search_line
from maxent_fast.solvers.stalls import StallCounter

# A proof under L1 needs a gain of about tol², or a millionth of that. At this fraction, what spoils it is the rounding
# of a large column's gradient.
ROUNDED_GAIN = 1e-11


def working_set_steps(problem: HasSampledHessian, point: Point, trial: Point, tol: float) -> Iterator[Iterate]:
    damping, draws, stalls = OPTIONS.first_damping, OPTIONS.draws_per_weight, StallCounter()
    is_far = False
    yield point.iterate(np.inf)
    while stalls.idle_steps < OPTIONS.max_idle_working_sets:
        working_set, before = WorkingSet(problem, point, damping, draws, is_far), point.objective
        while length := working_set.step(point, trial):
            point, trial = trial, point
            yield working_set.iterate(point, tol)
            if working_set.gain < ROUNDED_GAIN * tol**2 * point.objective:
                return
            if working_set.is_stale(point):
                break
        if not length and draws >= OPTIONS.max_draws_per_weight:
            return
        damping = damping / 4 if working_set.first_length == 1 else 10 * damping
        # What slows a large set is its model, not its sample.
        if not length or (working_set.is_slow and not working_set.is_large):
            draws = min(3 * draws, OPTIONS.max_draws_per_weight)
        is_far = working_set.has_moved(point)
        has_gained = before - point.objective > max(0.01 * tol * point.objective, point.noise)
        stalls.count(has_gained, float(np.abs(point.pseudo_gradient).max()))


class WorkingSet:
    """The steps on one Hessian."""

    def __init__(self, problem: HasSampledHessian, point: Point, damping: float, draws: float, is_far: bool) -> None:
        """`damping` times each |gradient| is added to the curvature, which limits steps where the loss is flat."""
        chosen, penalty = _chosen(point), point.penalty
        self.is_large = len(chosen) > OPTIONS.max_dense_weights
        # With several scores to a row, weights cancel across any blocks, so one Hessian is good for one rough step.
        has_one_score = isinstance(problem, HasRowSweep) and problem.scores_per_row == 1
        self._is_rough = self.is_large and not has_one_score
        draws *= OPTIONS.rough_draws if self._is_rough else 1
        hessian = problem.sampled_hessian(point.weights, chosen, draws * max(len(chosen), OPTIONS.min_drawn_weights))
        features = hessian.features
        held = OPTIONS.held_damping
        if self._is_rough:
            damping, held = max(damping, OPTIONS.min_rough_damping), OPTIONS.rough_held_damping
        violations = np.abs(point.pseudo_gradient[features]) + held * np.abs(point.gradient[features])
        added = damping * hessian.units * violations
        self._model = (
            BlockModel(penalty, point.weights, hessian, added, 0)
            if self._is_rough
            else _model(point, hessian, added, is_far)
        )
        self._hessian, self._damping = hessian, added
        self._features, self._scales = self._model.features, np.sqrt(self._model.curvatures)
        by_feature = np.argsort(features)
        units = hessian.units[by_feature[features.searchsorted(self._features, sorter=by_feature)]]
        self._relative_units = np.maximum(units / np.median(units), 1)
        self._prior, self._anderson = penalty.among(self._features), Anderson(len(chosen))
        self._first_objective, self._gains = point.objective, [np.inf]
        self.first_length, self.is_slow = 0.0, False

    @property
    def gain(self) -> float:
        """What the last step would have gained if the loss were linear."""
        return self._gains[-1]

    def iterate(self, point: Point, tol: float) -> Iterate:
        iterate, penalty = point.iterate(self.gain), point.penalty
        if not (self._is_rough and penalty.is_uniform and not penalty.l2[0]):
            return iterate
        # The projection cannot move the weights outside the set.
        if np.delete(point.pseudo_gradient, self._features).any():
            return iterate
        return projected(iterate, point, self._hessian, self._damping, tol)

    def step(self, point: Point, trial: Point) -> float:
        """Leave `trial` at a better point, and return the fraction of the model's step that it took, or 0."""
        features, prior = self._features, self._prior
        start = point.weights[features]
        found = self._model.minimise(start, point.gradient[features])
        self._gains.append(abs(float(point.pseudo_gradient[features] @ (found - start))))
        ahead = self._anderson.extrapolate(start, found, self._scales)
        if self.first_length:
            trial.weights[:] = point.weights
            trial.weights[features] = np.where(prior.is_fixed(found), found, prior.within_orthant(found, ahead))
            trial.evaluate(single_precision=False)
            if trial.objective < point.objective - OPTIONS.min_gain * self.gain + point.noise:
                return 1.0
            self._anderson.forget()
        target = point.weights.copy()
        target[features] = found
        length = search_line(point, target - point.weights, trial, target=target)
        self.first_length = self.first_length or length
        return length

    def has_moved(self, point: Point) -> bool:
        """Whether the objective has fallen so far that the Hessian is out of date."""
        return self._first_objective - point.objective > OPTIONS.max_fall * point.objective

    def is_stale(self, point: Point) -> bool:
        """Whether a new set and a new Hessian would now be worth their cost."""
        violations, window = np.abs(point.pseudo_gradient), OPTIONS.pace_steps
        inside = (violations[self._features] / self._relative_units).max()
        violations[self._features] = 0
        recent, earlier = min(self._gains[-window:]), min(self._gains[:-window], default=np.inf)
        self.is_slow = recent > OPTIONS.min_pace * earlier
        return bool(self._is_rough or self.is_slow or self.has_moved(point) or violations.max() > inside)


def _model(point: Point, hessian: SampledHessian, damping: Vector, is_far: bool) -> DenseModel | BlockModel:
    """Elimination does not pay while the free weights outnumber the Hessian's rank, or are still changing."""
    penalty, n = point.penalty, len(hessian.features)
    n_free, rank = np.count_nonzero(~penalty.is_fixed(point.weights)), hessian.added.shape[0] - hessian.removed.shape[0]
    is_small, is_singular = n <= OPTIONS.max_dense_weights, n_free > rank and not penalty.l2.all()
    work = n * (n if is_small else OPTIONS.block_weights) ** 2
    if (is_far or is_singular) and OPTIONS.work_per_entry * hessian.added.nnz < work:
        return BlockModel(penalty, point.weights, hessian, damping, 0)
    if is_small:
        return DenseModel(penalty, point.weights, hessian, damping)
    return BlockModel(penalty, point.weights, hessian, damping, OPTIONS.max_blocks)


def _chosen(point: Point) -> Array:
    """The weights that are free to move, and the fixed ones that the gradient pushes hardest, or nearly frees."""
    penalty = point.penalty
    chosen, n = ~penalty.is_fixed(point.weights), penalty.n_penalised
    violations = abs(point.gradient[:n]) - OPTIONS.near_kink * penalty.l1
    if penalty.is_bounded:
        # At a bound away from the prior's mean, the prior's gradient counts too.
        violations = abs(point.pseudo_gradient[:n])
    violating = np.flatnonzero(violations > 0)
    violating = violating[~chosen[violating]]
    room = max(OPTIONS.min_newcomers, int(np.count_nonzero(chosen)))
    if len(violating) > room:
        violating = violating[np.argpartition(-violations[violating], room)[:room]]
    # The last is always in, so that the set is never empty.
    chosen[violating] = chosen[-1] = True
    return np.flatnonzero(chosen)
