"""What Newton's method needs."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

from maxent_fast.arrays import Array, Vector
from maxent_fast.problem.loss import Problem


class Hessian(Protocol):
    """The loss's Hessian at some weights."""

    def product(self, direction: Vector) -> Vector: ...

    def matrix(self) -> Array: ...

    def diagonal(self) -> Vector: ...

    def preconditioner(self, ridge: Vector) -> Callable[[Vector], Vector]:
        """A cheap, positive definite stand-in for the inverse of Hessian + diag(ridge)."""


@runtime_checkable
class HasHessian(Problem, Protocol):
    @property
    def pass_work(self) -> float:
        """About how many multiplications `evaluate` takes."""

    @property
    def matrix_work(self) -> float:
        """The same for `Hessian.matrix`."""

    def hessian(self, weights: Vector, *, single_precision: bool = False) -> Hessian:
        """`single_precision` also allows any estimate that serves to choose a direction."""

    def score_range(self, direction: Vector) -> float:
        """The most that this step changes the log-odds between two outcomes of one row."""

    @property
    def row_weight_range(self) -> tuple[float, float]:
        """The weights of the lightest and of the heaviest row that has any."""

    def column_units(self) -> Vector:
        """For each weight, about the most that a change of 1 changes any log-odds."""

    def evenly_weighted(self) -> "HasHessian":
        """The same rows without offsets, with each observed outcome counted once."""


@runtime_checkable
class HasFusedHessian(HasHessian, Protocol):
    def evaluate_with_hessian(self, weights: Vector, gradient_out: Vector) -> float:
        """As `evaluate`, in a pass that also finds the Hessian's matrix and keeps it for `hessian`."""


class SampledHessian(NamedTuple):
    """The Hessian among some weights, as AᵀA − BᵀB, with a column of each matrix for each of `features`.

    A is `added` and B is `removed`: CSC arrays with 32-bit indices, whose numbers of rows differ by at least the rank.
    `units` holds each feature's largest value in size.
    """

    features: Array
    added: Any
    removed: Any
    units: Vector

    def among(self, places: Array) -> "SampledHessian":
        return SampledHessian(self.features[places], self.added[:, places], self.removed[:, places], self.units[places])


@runtime_checkable
class HasSampledHessian(Problem, Protocol):
    def sampled_hessian(self, weights: Vector, features: Array, n_draws: Vector) -> SampledHessian:
        """The Hessian among these features, from cells that are drawn by leverage: about `n_draws` for each.

        It lists them in an order of its own, in which common features lie side by side.
        """


@runtime_checkable
class HasNearCopies(HasSampledHessian, Protocol):
    """Many of its features are nearly alike, and would fill a working set with copies of one of them."""

    def newcomers(self, weights: Vector, gradient: Vector, strengths: Vector) -> Array:
        """Some unlike features whose |gradient| exceeds their L1 strength. The one that does so most is among them."""
