"""Newton's method under L1 or bounds with many weights (Lee, Sun and Saunders 2014; Yuan, Ho and Lin 2012).

Each step minimises g·d + ½ dᵀHd + penalty(w + d) over a working set: the weights that are free or about to be. The
gradient g is exact, but H comes from a sample and serves for several steps. Anderson's extrapolation makes up for that.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasNearCopies, HasSampledHessian, SampledHessian
from maxent_fast.solvers.anderson import Anderson
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.newton.blocks import BlockModel, blocks_of
from maxent_fast.solvers.newton.elimination import Quadratic
from maxent_fast.solvers.newton.options import OPTIONS
from maxent_fast.solvers.newton.projection import projected
from maxent_fast.solvers.point import Point, search_line
from maxent_fast.solvers.stalls import StallCounter

# A proof under L1 needs a gain of about tol², or a millionth of that. At this fraction, what spoils it is the rounding
# of a large column's gradient.
ROUNDED_GAIN = 1e-11


def working_set_steps(problem: HasSampledHessian, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    point, trial = Point.at(problem, penalty, start), Point.unset(problem, penalty, start.copy())
    plan, stalls = Plan(OPTIONS.first_damping, OPTIONS.draws_per_weight), StallCounter()
    yield point.iterate(np.inf)
    while stalls.idle_steps < OPTIONS.max_idle_working_sets:
        working_set, before = WorkingSet(problem, point, plan), point.objective
        while length := working_set.step(point, trial):
            point, trial = trial, point
            yield working_set.iterate(point, tol)
            if working_set.gain < ROUNDED_GAIN * tol**2 * point.objective:
                return
            if working_set.is_stale(point):
                break
        if not length and plan.draws >= OPTIONS.max_draws_per_weight:
            return
        plan = working_set.next_plan(point, has_failed=not length)
        # A Hessian's factors are most of the memory, so two should not exist at once.
        del working_set
        has_gained = before - point.objective > max(0.01 * tol * point.objective, point.noise)
        stalls.count(has_gained, float(np.abs(point.pseudo_gradient).max()))


class Plan(NamedTuple):
    """What one working set has learnt for the next."""

    damping: float
    """This multiple of each |gradient| is added to the curvature, which limits steps where the loss is flat."""
    draws: float
    """Cells in the sample, for each weight."""
    is_far: bool = False
    gain: float = 0.0
    moves: tuple[Array, Vector] = (np.zeros(0, int), np.zeros(0))
    """Some weights, and how far a step that gained little wanted each to go, in units of its own curvature."""


class WorkingSet:
    """The steps on one Hessian."""

    def __init__(self, problem: HasSampledHessian, point: Point, plan: Plan) -> None:
        chosen, self._plan = _chosen(point), plan
        hessian = problem.sampled_hessian(point.weights, chosen, _draws(chosen, plan))
        self._features = features = hessian.features
        violations = np.abs(point.pseudo_gradient[features]) + OPTIONS.fixed_damping * np.abs(point.gradient[features])
        self._prior, start = point.penalty.among(features), point.weights[features]
        self._quadratic = Quadratic(self._prior, hessian, plan.damping * hessian.units * violations)
        blocks = blocks_of(hessian) if _is_worth_eliminating(point, hessian, plan.is_far) else []
        self._model = BlockModel(self._quadratic, start, blocks)
        self._is_large = len(chosen) > OPTIONS.max_dense_weights
        self._scales, self._moves = np.sqrt(self._model.curvatures), np.zeros(len(chosen))
        self._relative_units = np.maximum(hessian.units / np.median(hessian.units), 1)
        self._anderson, self._first_objective, self._gains = Anderson(len(chosen)), point.objective, [plan.gain]
        self._first_length, self._is_slow = 0.0, False

    @property
    def gain(self) -> float:
        """What the last step would have gained if the loss were linear."""
        return self._gains[-1]

    @property
    def _is_large_and_slow(self) -> bool:
        """Whether the set is large, so that a step costs nearly as much as a Hessian, and the last one did little."""
        return self._is_large and self.gain > OPTIONS.min_large_pace * self._gains[-2]

    def iterate(self, point: Point, tol: float) -> Iterate:
        iterate, penalty = point.iterate(self.gain), point.penalty
        if not (self._is_large_and_slow and penalty.is_uniform and not penalty.l2[0]):
            return iterate
        # The projection cannot move the weights outside the set.
        if np.delete(point.pseudo_gradient, self._features).any():
            return iterate
        return projected(iterate, point, self._quadratic, tol)

    def step(self, point: Point, trial: Point) -> float:
        """Leave `trial` at a better point, and return the fraction of the model's step that it took, or 0."""
        features, prior = self._features, self._prior
        start = point.weights[features]
        found = self._model.minimise(start, point.gradient[features])
        self._gains.append(abs(float(point.pseudo_gradient[features] @ (found - start))))
        self._moves = self._scales * np.abs(found - start)
        ahead = self._anderson.extrapolate(start, found, self._scales)
        if self._first_length:
            trial.weights[:] = point.weights
            trial.weights[features] = np.where(prior.is_fixed(found), found, prior.within_orthant(found, ahead))
            trial.evaluate(single_precision=False)
            if trial.objective < point.objective - OPTIONS.min_gain * self.gain + point.noise:
                return 1.0
            self._anderson.forget()
        target = point.weights.copy()
        target[features] = found
        length = search_line(point, target - point.weights, trial, target=target)
        self._first_length = self._first_length or length
        return length

    def _has_moved(self, point: Point) -> bool:
        """Whether the objective has fallen so far that the Hessian is out of date."""
        return self._first_objective - point.objective > OPTIONS.max_fall * point.objective

    def is_stale(self, point: Point) -> bool:
        """Whether a new set and a new Hessian would now be worth their cost."""
        violations, window = np.abs(point.pseudo_gradient), OPTIONS.pace_steps
        inside = (violations[self._features] / self._relative_units).max()
        violations[self._features] = 0
        recent, earlier = min(self._gains[1:][-window:]), min(self._gains[1:-window], default=np.inf)
        self._is_slow = recent > OPTIONS.min_pace * earlier
        return bool(self._is_slow or self._is_large_and_slow or self._has_moved(point) or violations.max() > inside)

    def next_plan(self, point: Point, *, has_failed: bool) -> Plan:
        damping, draws = self._plan.damping, self._plan.draws
        damping = damping / 4 if self._first_length == 1 else 10 * damping
        damping = max(damping, OPTIONS.min_large_damping * self._is_large)
        # The first cure for slow steps is to give the movers more cells.
        if has_failed or (self._is_slow and self._plan.moves[1].any()):
            draws = min(3 * draws, OPTIONS.max_draws_per_weight)
        moves = self._moves * (self._is_slow or self._is_large_and_slow)
        return Plan(damping, draws, self._has_moved(point), self.gain, (self._features, moves))


def _draws(chosen: Array, plan: Plan) -> Vector:
    """A weight that moves far lies on a flat direction, whose curvature is in a few of its cells. So it gets more."""
    total, (features, moves) = plan.draws * len(chosen), plan.moves
    draws, is_chosen = np.full(len(chosen), float(plan.draws)), np.isin(features, chosen)
    draws[chosen.searchsorted(features[is_chosen])] += (
        OPTIONS.mover_draws * total * moves[is_chosen] / max(moves.sum(), 1e-300)
    )
    return draws


def _is_worth_eliminating(point: Point, hessian: SampledHessian, is_far: bool) -> bool:
    """Not while the free weights outnumber the Hessian's rank, or are still changing, unless it is cheap."""
    penalty, n = point.penalty, len(hessian.features)
    n_free, rank = np.count_nonzero(~penalty.is_fixed(point.weights)), hessian.added.shape[0] - hessian.removed.shape[0]
    is_singular = n_free > rank and not penalty.l2.all()
    work = n * (n if n <= OPTIONS.max_dense_weights else OPTIONS.block_weights) ** 2
    return not (is_far or is_singular) or work <= OPTIONS.work_per_entry * hessian.added.nnz


def _chosen(point: Point) -> Array:
    """The weights that are free to move, and the fixed ones that the gradient pushes hardest, or nearly frees."""
    penalty = point.penalty
    chosen, n = ~penalty.is_fixed(point.weights), penalty.n_penalised
    if isinstance(problem := point.problem, HasNearCopies) and penalty.has_bare_l1 and not penalty.is_bounded:
        chosen[problem.newcomers(point.weights, point.gradient, penalty.l1)] = chosen[-1] = True
        return np.flatnonzero(chosen)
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
