"""The last steps and their changes of gradient, which correct a guess at the inverse Hessian (Nocedal 1980)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.kernels import updates
from maxent_fast.solvers.point import Point


@dataclass(frozen=True)
class LbfgsOptions:
    max_pairs: int = 30
    """A small model remembers this many steps, since a pass costs it far more than the two-loop recursion."""
    min_pairs: int = 4
    memory_values: int = 4_000_000
    """Between those, the steps that are remembered hold this many numbers: 64 MB with their changes of gradient."""
    values_per_work: float = 0.2
    """Nor more than this for each multiplication of a pass, or the recursion would take longer than the pass."""
    max_idle_single_steps: int = 5
    """After this many steps whose gain single precision cannot see, it goes on in double precision."""
    max_idle_steps: int = 200
    """It gives up after this many whose gain double precision cannot see. The gradient may fall until then."""
    min_curvature: float = 1e-3
    """This much of the curvature at zero keeps a step to a few units of log-odds where the loss has gone flat."""


OPTIONS = LbfgsOptions()


class LbfgsMemory:
    def __init__(
        self, size: int, n_threads: int, pass_work: float = np.inf, max_pairs: int = OPTIONS.max_pairs
    ) -> None:
        n_values = int(min(OPTIONS.memory_values, OPTIONS.values_per_work * pass_work))
        capacity = min(max(n_values // max(size, 1), OPTIONS.min_pairs), max_pairs)
        self._steps, self._changes = np.empty((capacity, size)), np.empty((capacity, size))
        self._curvatures, self._alphas = np.empty(capacity), np.empty(capacity)
        self._n_threads = n_threads
        self.newest_first: list[int] = []

    def remember(self, before: Point, after: Point, ridge: Vector) -> None:
        free = set(range(len(self._steps))).difference(self.newest_first)
        slot = min(free) if free else self.newest_first.pop()
        step = np.subtract(after.weights, before.weights, out=self._steps[slot])
        if before.penalty.is_smooth:
            change = np.subtract(after.pseudo_gradient, before.pseudo_gradient, out=self._changes[slot])
        else:
            change = np.subtract(after.gradient, before.gradient, out=self._changes[slot])
            change += ridge * step
            # Only the curvature among the weights that move matters.
            change[step == 0] = 0
        self._curvatures[slot] = step @ change
        if self._curvatures[slot] > 0:
            self.newest_first.insert(0, slot)

    def direction(self, pseudo_gradient: Vector, precondition: Callable[[Vector], Vector]) -> Vector:
        direction = -pseudo_gradient
        if not self.newest_first:
            return precondition(direction)
        pairs = (self._steps, self._changes, self._curvatures, np.array(self.newest_first, np.int64))
        updates.first_loop(*pairs, direction, self._alphas, self._n_threads)
        direction = precondition(direction)
        change = self._changes[self.newest_first[0]]
        direction *= self._curvatures[self.newest_first[0]] / (change @ precondition(change))
        updates.second_loop(*pairs, direction, self._alphas, self._n_threads)
        return direction
