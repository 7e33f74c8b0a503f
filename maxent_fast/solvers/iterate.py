"""What a solver yields."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty


@dataclass(frozen=True)
class Iterate:
    """One point on the way. It holds until the solver is resumed, and the first is the starting point.

    `estimate` is a cheap guess at the objective's distance from the optimum. The loop trusts it only to decide when
    a true bound is worth its cost. `weights` is a function, since some solvers must convert theirs.
    """

    objective: float
    estimate: float
    weights: Callable[[], Vector]
    lower_bound: Callable[[], float] | None = None
    """A lower bound on the optimum, if the solver has a better way to one than the tangent."""
    local_error: Callable[[], float] | None = None
    """About the most that a row's probabilities differ from the optimum's, if the solver can tell."""
    is_exact: bool = False
    """Whether `objective` was computed in double precision."""
    passes: float = 1.0
    """About how many gradients' time it took since the last iterate."""
    solver: str = ""
    """Set by a solver that hands the work to others."""


Solver = Callable[[Any, Penalty, Vector, float], Iterator[Iterate]]
"""Takes the problem, the penalty, the starting weights and `tol`. It ends when it can make no more progress."""
