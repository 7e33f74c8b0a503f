"""L-BFGS (Liu and Nocedal 1989): step along −H·g, where H is a preconditioner corrected so that H·Δg = Δw holds
for the last few steps.

Under L1 or bounds it is OWL-QN (Andrew and Gao 2007): g is the smallest subgradient, and a step stays in its orthant.
"""

from collections.abc import Callable, Iterator

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian, HasPreconditioner, Problem
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.lbfgs_memory import OPTIONS, LbfgsMemory
from maxent_fast.solvers.point import Point, search_line
from maxent_fast.solvers.stalls import StallCounter


def lbfgs(problem: Problem, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    point, trial = Point.at(problem, penalty, start, single_precision=True), Point.unset(problem, penalty, start.copy())
    ridge = penalty.ridge(problem.n_weights)
    pass_work = problem.pass_work if isinstance(problem, HasHessian) else np.inf
    max_pairs = problem.n_remembered_steps if isinstance(problem, HasPreconditioner) else OPTIONS.max_pairs
    memory = LbfgsMemory(problem.n_weights, penalty.n_threads, pass_work, max_pairs)
    count, refresh_at, stalls = 0, 0, StallCounter()
    while True:
        if count == refresh_at:
            # Curvature changes fast at first, and then less and less.
            precondition, refresh_at = _preconditioner(point, ridge), 2 * count + 3
        direction = memory.direction(point.pseudo_gradient, precondition)
        if not penalty.is_smooth:
            direction[point.pseudo_gradient == 0] = 0
        yield point.iterate(-float(direction @ point.pseudo_gradient))
        count += 1
        if search_line(point, direction, trial):
            idle_steps = stalls.count(trial.objective < point.objective - point.noise)
            memory.remember(point, trial, ridge)
            point, trial = trial, point
            if idle_steps < (OPTIONS.max_idle_single_steps if point.single_precision else OPTIONS.max_idle_steps):
                continue
        if point.single_precision:
            point.evaluate(single_precision=False)
        elif memory.newest_first and not stalls.idle_steps:
            memory.newest_first.clear()
        else:
            return
        stalls = StallCounter()


def _preconditioner(point: Point, ridge: Vector) -> Callable[[Vector], Vector]:
    if isinstance(point.problem, HasPreconditioner):
        return point.problem.preconditioner(point.weights, ridge)
    if point.penalty.is_smooth and isinstance(point.problem, HasHessian):
        return point.problem.hessian(point.weights, single_precision=point.single_precision).preconditioner(ridge)
    curvature = point.problem.hessian_diagonal(point.weights) + ridge
    curvature += OPTIONS.min_curvature * point.problem.hessian_diagonal(np.zeros_like(ridge))
    inverse = np.divide(1, curvature, out=np.ones_like(curvature), where=curvature > 0)
    return lambda pseudo_gradient: inverse * pseudo_gradient
