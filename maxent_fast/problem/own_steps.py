"""What a layout offers if it can solve parts of its own Hessian."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem.loss import Problem

Step = Callable[[Vector, Vector, float, Vector], None]
"""Takes the weights, the loss's gradient, the damping, and a copy of the weights in which to store better ones.

Damping near 0 assumes that no weight will meet the kink of its L1 term. Damping of 1 is safe even if all of them do.
"""


@runtime_checkable
class HasOwnSteps(Problem, Protocol):
    def own_steps(self, penalty: Penalty) -> list[Step]:
        """The steps to take in turn, or none if they do not suit this penalty."""
