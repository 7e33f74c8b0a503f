"""L-BFGS (Liu and Nocedal 1989): step along −H·g, where H is a preconditioner corrected so that H·Δg = Δw holds
for the last few steps.

Under L1 or bounds it is OWL-QN (Andrew and Gao 2007): g is the smallest subgradient, and a step stays in its orthant.
"""

from collections.abc import Callable, Iterator

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.kernels import updates
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian, Problem
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.point import Point, search_line

MOST_PAIRS, FEWEST_PAIRS = 30, 4
MEMORY_VALUES = 4_000_000


def lbfgs(problem: Problem, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    point, trial = Point.at(problem, penalty, start, rough=True), Point.unset(problem, penalty, start.copy())
    ridge = penalty.per_weight(penalty.l2, problem.n_weights)
    memory = _Memory(problem.n_weights, penalty.n_threads)
    count, refresh_at, unseen_steps = 0, 0, 0
    while True:
        if count == refresh_at:
            # Curvature changes fast at first, and then less and less.
            precondition, refresh_at = _preconditioner(point, ridge), 2 * count + 3
        direction = memory.direction(point.slope, precondition)
        if not penalty.is_smooth:
            direction[point.slope == 0] = 0
        yield point.iterate(-float(direction @ point.slope))
        count += 1
        if search_line(point, direction, trial):
            unseen_steps = 0 if trial.objective < point.objective - point.noise else unseen_steps + 1
            memory.remember(point, trial, ridge)
            point, trial = trial, point
            if unseen_steps < (5 if point.rough else 200):
                continue
        if point.rough:
            point.evaluate(rough=False)
        elif memory.newest_first and not unseen_steps:
            memory.newest_first.clear()
        else:
            return
        unseen_steps = 0


def _preconditioner(point: Point, ridge: Vector) -> Callable[[Vector], Vector]:
    if point.penalty.is_smooth and isinstance(point.problem, HasHessian):
        return point.problem.hessian(point.weights, rough=point.rough).preconditioner(ridge)
    curvature = point.problem.hessian_diagonal(point.weights) + ridge
    # No step should exceed a few units of log-odds where the loss has gone flat.
    curvature += 1e-3 * point.problem.hessian_diagonal(np.zeros_like(ridge))
    inverse = np.divide(1, curvature, out=np.ones_like(curvature), where=curvature > 0)
    return lambda slope: inverse * slope


class _Memory:
    """The last steps and changes of gradient, in storage allocated once."""

    def __init__(self, size: int, n_threads: int) -> None:
        capacity = min(max(MEMORY_VALUES // max(size, 1), FEWEST_PAIRS), MOST_PAIRS)
        self._steps, self._changes = np.empty((capacity, size)), np.empty((capacity, size))
        self._curvatures, self._shares = np.empty(capacity), np.empty(capacity)
        self._n_threads = n_threads
        self.newest_first: list[int] = []

    def remember(self, before: Point, after: Point, ridge: Vector) -> None:
        free = set(range(len(self._steps))).difference(self.newest_first)
        slot = min(free) if free else self.newest_first.pop()
        step = np.subtract(after.weights, before.weights, out=self._steps[slot])
        if before.penalty.is_smooth:
            change = np.subtract(after.slope, before.slope, out=self._changes[slot])
        else:
            change = np.subtract(after.gradient, before.gradient, out=self._changes[slot])
            change += ridge * step
            # Only the curvature among the weights that move matters.
            change[step == 0] = 0
        self._curvatures[slot] = step @ change
        if self._curvatures[slot] > 0:
            self.newest_first.insert(0, slot)

    def direction(self, slope: Vector, precondition: Callable[[Vector], Vector]) -> Vector:
        direction = -slope
        if not self.newest_first:
            return precondition(direction)
        pairs = (self._steps, self._changes, self._curvatures, np.array(self.newest_first, np.int64))
        updates.unwind(*pairs, direction, self._shares, self._n_threads)
        direction = precondition(direction)
        change = self._changes[self.newest_first[0]]
        direction *= self._curvatures[self.newest_first[0]] / (change @ precondition(change))
        updates.rewind(*pairs, direction, self._shares, self._n_threads)
        return direction
