"""Newton's method: step along the d that minimises g·d + ½ dᵀHd + penalty(w + d).

With few weights d is exact. With many it comes from preconditioned conjugate gradients, stopped early (Dembo,
Eisenstat and Steihaug 1982), or under L1 or bounds from coordinate descent (Lee, Sun and Saunders 2014).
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
    conjugate_gradient_step,
    damped_share,
    decrement,
    direct_step,
    direct_work,
    step_floor,
)

# An exact step is worth this many passes, or this many multiplications however small the data.
DIRECT_PASSES, DIRECT_WORK = 300, 1e9
MOST_PRODUCTS = 250
LONG_STEP = 100.0
MOST_DAMPED_SHARE, MOST_CREEPING_STEPS = 0.01, 30


def solves_directly(problem: HasHessian) -> bool:
    return direct_work(problem) <= max(DIRECT_PASSES * problem.pass_work, DIRECT_WORK)


def newton(problem: HasHessian, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    point, trial = Point.at(problem, penalty, start), Point.unset(problem, penalty, start.copy())
    if solves_directly(problem):
        return _exact_steps(problem, point, trial)
    if not penalty.is_smooth and isinstance(problem, HasCells):
        return working_set_steps(problem, point, trial, tol)
    return _truncated_steps(problem, point, trial)


def _exact_steps(problem: HasHessian, point: Point, trial: Point) -> Iterator[Iterate]:
    unseen_steps = creeping_steps = 0
    while unseen_steps < 4 and creeping_steps < MOST_CREEPING_STEPS:
        matrix = problem.hessian(point.weights).matrix()
        step = direct_step(point, matrix)
        gap = decrement(point, step)
        damped = damped_share(point, matrix, step, gap)
        creeping_steps = creeping_steps + 1 if damped > 0.95 else 0
        # Where the step proves nothing, the floor is still zero.
        proven_gap = gap if damped <= MOST_DAMPED_SHARE else point.objective
        floor = functools.partial(_floor_of_step, problem, point.objective, proven_gap, step)
        yield Iterate(point.objective, gap, point.weights.copy, floor, is_exact=True)
        if not search_line(point, step, trial, across_kinks=True):
            # Where probabilities have all but underflowed, the step is too long for the search to cut down.
            reach = problem.score_range(step)
            if not (LONG_STEP < reach < np.inf and search_line(point, LONG_STEP / reach * step, trial)):
                return
        unseen_steps = 0 if trial.objective < point.objective - point.noise else unseen_steps + 1
        point, trial = trial, point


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
