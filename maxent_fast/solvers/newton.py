"""Newton's method: step along the d that minimises g·d + ½ dᵀHd + penalty(w + d).

With few weights d is exact, and a costly H goes on to precondition some steps of L-BFGS. With many weights d comes from
preconditioned conjugate gradients, stopped early (Dembo, Eisenstat and Steihaug 1982), or under L1 or bounds from
coordinate descent (Lee, Sun and Saunders 2014).
"""

import functools
from collections.abc import Iterator

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasCells, HasHessian
from maxent_fast.solvers.coordinates import working_set_steps
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.point import Point, search_line
from maxent_fast.solvers.quadratic import (
    DirectModel,
    conjugate_gradient_step,
    damped_share,
    decrement,
    direct_work,
    step_floor,
)
from maxent_fast.solvers.secants import Secants

# An exact step is worth this many passes, or this many multiplications however small the data.
DIRECT_PASSES, DIRECT_WORK = 300, 1e9
# A Hessian that took more multiplications than the first figure serves up to this many further steps.
LEAST_REUSED_WORK, MOST_SECANT_STEPS = 2e7, 8
MOST_PRODUCTS = 250
LONG_STEP = 100.0
# Where large scores cancel, rounding hides a gain this small from the line search. A step this short is sure to gain.
HIDDEN_GAIN, SHORT_STEP = 1e-10, 0.1
MOST_DAMPED_SHARE, MOST_CREEPING_STEPS = 0.01, 30


def solves_directly(problem: HasHessian) -> bool:
    return direct_work(problem) <= max(DIRECT_PASSES * problem.pass_work, DIRECT_WORK)


def reuses_hessians(problem: HasHessian, penalty: Penalty) -> bool:
    # Without a full prior, it takes exact steps to show whether the data are separable.
    return penalty.is_smooth and penalty.covers_all and direct_work(problem) > LEAST_REUSED_WORK


def newton(problem: HasHessian, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    point, trial = Point.at(problem, penalty, start), Point.unset(problem, penalty, start.copy())
    if solves_directly(problem):
        return _exact_steps(problem, point, trial, tol)
    if not penalty.is_smooth and isinstance(problem, HasCells):
        return working_set_steps(problem, point, trial, tol)
    return _truncated_steps(problem, point, trial)


def _exact_steps(problem: HasHessian, point: Point, trial: Point, tol: float) -> Iterator[Iterate]:
    unseen_steps = creeping_steps = n_secant_steps = 0
    if reuses_hessians(problem, point.penalty):
        n_secant_steps = min(2 + int(direct_work(problem) / problem.pass_work), MOST_SECANT_STEPS)
    while unseen_steps < 4 and creeping_steps < MOST_CREEPING_STEPS:
        # Where the duality gap is tight enough, the proof needs no further Hessian.
        if n_secant_steps and _is_tangent_close(point, tol):
            yield point.iterate(np.inf)
        matrix = problem.hessian(point.weights).matrix()
        model = DirectModel(point, matrix)
        step = model.step()
        gap = decrement(point, step)
        damped = damped_share(point, matrix, step, gap)
        creeping_steps = creeping_steps + 1 if damped > 0.95 else 0
        # Where the step proves nothing, the floor is still zero.
        proven_gap = gap if damped <= MOST_DAMPED_SHARE else point.objective
        floor = functools.partial(_floor_of_step, problem, point.objective, proven_gap, step)
        yield Iterate(point.objective, gap, point.weights.copy, floor, is_exact=True)
        if point.penalty.is_smooth and gap < HIDDEN_GAIN * point.objective and problem.score_range(step) < SHORT_STEP:
            np.add(point.weights, step, out=trial.weights)
            trial.evaluate(rough=False)
        elif not search_line(point, step, trial, across_kinks=True):
            # Where probabilities have all but underflowed, the step is too long for the search to cut down.
            reach = problem.score_range(step)
            if not (LONG_STEP < reach < np.inf and search_line(point, LONG_STEP / reach * step, trial)):
                return
        unseen_steps = 0 if trial.objective < point.objective - point.noise else unseen_steps + 1
        point, trial = _secant_steps(model, trial, point, n_secant_steps, tol)


def _secant_steps(model: DirectModel, point: Point, before: Point, count: int, tol: float) -> tuple[Point, Point]:
    """Go on with the factorised Hessian, corrected by each step, at the cost of one pass a step."""
    secants = Secants(len(point.weights), 1)
    for _ in range(count):
        secants.remember(before, point, model.ridge)
        direction = secants.direction(point.slope, model.solve)
        is_close = decrement(point, direction) < max(0.002 * tol * point.objective, point.noise)
        if is_close or _is_tangent_close(point, tol) or not search_line(point, direction, before):
            break
        point, before = before, point
    return point, before


def _is_tangent_close(point: Point, tol: float) -> bool:
    return tol > 0 and point.tangent_gap() < 0.9 * tol * point.objective


def _floor_of_step(problem: HasHessian, objective: float, gap: float, step: Vector) -> float:
    return step_floor(objective, gap, problem.score_range(step))


def _truncated_steps(problem: HasHessian, point: Point, trial: Point) -> Iterator[Iterate]:
    gap, unseen_steps = np.inf, 0
    while unseen_steps < 20:
        yield point.iterate(gap)
        accuracy = float(np.clip((gap / max(point.objective, 1e-300)) ** 0.25, 0.03, 0.3))
        hessian = problem.hessian(point.weights, rough=not unseen_steps)
        step = conjugate_gradient_step(point, hessian, accuracy, MOST_PRODUCTS)
        gap = abs(float(point.slope @ step))
        if not search_line(point, step, trial):
            return
        unseen_steps = 0 if trial.objective < point.objective - point.noise else unseen_steps + 1
        point, trial = trial, point
