"""The loss itself, and what the certificate can use of it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty


class Problem(Protocol):
    @property
    def description(self) -> str:
        """What kind of data this is, to follow "cannot run on" in a message."""

    @property
    def n_weights(self) -> int: ...

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        """Return the loss and store its gradient, expected minus observed."""

    def hessian_diagonal(self, weights: Vector) -> Vector:
        """The diagonal of the loss's Hessian, or an estimate of it."""


class DualPoint(NamedTuple):
    """A linear function under the loss: loss(w) ≥ constant + gradient · w, for every w.

    It is feasible if its gradient is zero along the unpenalised weights. It then gives a lower bound on the optimum.
    """

    constant: float
    gradient: Vector


@runtime_checkable
class HasIntercepts(Problem, Protocol):
    def feasible_dual_point(self, weights: Vector) -> DualPoint | None:
        """One that is close to the tangent here; None if the intercepts are too far from their best."""


@runtime_checkable
class HasFlatDirections(Problem, Protocol):
    def centre(self, weights: Vector, penalty: Penalty) -> None:
        """Lower the penalty, in place, by moves that change no probability."""

    def remove_rounding(self, gradient: Vector, curvatures: Vector) -> None:
        """Make the loss's gradient exactly zero along those moves, in place, by changing its least certain entries."""


@runtime_checkable
class HasPreconditioner(Problem, Protocol):
    """For L-BFGS on a layout that has no Hessian, and knows better than its diagonal."""

    @property
    def n_remembered_steps(self) -> int:
        """How many steps are worth remembering."""

    def preconditioner(self, weights: Vector, ridge: Vector) -> Callable[[Vector], Vector]:
        """A cheap, positive definite stand-in for the inverse of Hessian + diag(ridge)."""
