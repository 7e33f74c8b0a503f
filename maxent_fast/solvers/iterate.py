"""What a solver yields."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Plane, Problem


@dataclass(frozen=True)
class Iterate:
    """One point on the way. It holds until the solver is resumed, and the first is the starting point.

    `estimate` is a cheap guess at the objective's distance from the optimum. The loop trusts it only to decide when
    a true bound is worth its cost. `weights` is a function, since some solvers must convert theirs.
    """

    objective: float
    estimate: float
    weights: Callable[[], Vector]
    plane: Callable[[], Plane | None] | None = None
    """A better plane under the loss than the tangent, if the solver has one."""


Solver = Callable[[Problem, Penalty, Vector, float], Iterator[Iterate]]
"""Takes the problem, the penalty, the starting weights and `tol`. It ends when it can make no more progress."""
