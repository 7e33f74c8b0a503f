"""What a solver may ask of the data.

A `Problem` is a loss, Σ s · (−log p(y|x)), over flat weights. Its answers are plain sums without the penalty, so
parts of the data combine by addition. The other protocols are extras that a layout may offer and a solver may need.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.penalty import Penalty


class Problem(Protocol):
    @property
    def n_weights(self) -> int: ...

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, rough: bool = False) -> float:
        """Return the loss and store its gradient, expected minus observed. `rough` allows single precision."""

    def hessian_diagonal(self, weights: Vector) -> Vector:
        """The diagonal of the loss's Hessian, or an estimate of it."""


class Plane(NamedTuple):
    """loss(w) ≥ height + slope · w, for every w."""

    height: float
    slope: Vector


@runtime_checkable
class HasIntercepts(Problem, Protocol):
    def level_plane(self, weights: Vector) -> Plane | None:
        """A plane near the tangent with no slope along the intercepts; None if they are too far from their best."""


@runtime_checkable
class HasFlatDirections(Problem, Protocol):
    def centre(self, weights: Vector, penalty: Penalty) -> None:
        """Lower the penalty, in place, by moves that change no probability."""


class Hessian(Protocol):
    """The loss's Hessian at some weights."""

    def product(self, direction: Vector) -> Vector: ...

    def matrix(self) -> Array: ...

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

    def hessian(self, weights: Vector, *, rough: bool = False) -> Hessian:
        """`rough` allows single precision and a sample of the rows."""

    def score_range(self, direction: Vector) -> float:
        """The most that this step changes the log-odds between two outcomes of one row."""


class Scaler(Protocol):
    """One kind of iterative scaling. `update` uses the sums that `evaluate` left for the same weights."""

    def evaluate(self, weights: Vector, gradient_out: Vector) -> float: ...

    def update(self, weights: Vector, penalty: Penalty) -> Vector: ...


@runtime_checkable
class HasTotals(Problem, Protocol):
    def simultaneous_scaler(self, *, own_totals: bool) -> Scaler:
        """Scale all features at once, each cell by its own feature total (IIS) or by the largest (GIS)."""


@runtime_checkable
class HasColumnSweep(Problem, Protocol):
    def sequential_scaler(self) -> Scaler:
        """Scale one block of features after another, on cached scores."""


class Dual(Protocol):
    """A distribution per row, and weights that move with them.

    `weights` is in the layout's own order and precision, with the intercepts from `first_intercept` on. It may be
    changed in place by linear combinations of its own earlier values.
    """

    weights: Array
    first_intercept: int
    row_weights: Array
    squared_norms: Array

    def ascend(self, order: Array, rate: float, intercept_rate: float) -> None:
        """Give these rows in turn their best distribution q. Weights move by −rate · s · x ⊗ Δq."""

    def row_gaps(self) -> tuple[float, Array]:
        """The loss, and s · KL(q ‖ p) for each row."""

    def flat_weights(self) -> Vector: ...

    def level_plane(self) -> Plane | None:
        """The plane that the distributions give."""


@runtime_checkable
class HasRowSweep(Problem, Protocol):
    def dual(self, start: Vector, rate: float, *, rough: bool) -> Dual:
        """Weights that are `rate` times minus the plane's slope, from the distributions at `start` if those are good."""


def round_up_totals(totals: Vector) -> Vector:
    """Feature totals with few enough distinct values for IIS to keep a bucket for each.

    A larger total gives a shorter step to the same optimum. Whole numbers stay, as the textbook has them.
    """
    if np.array_equal(totals, np.round(totals)) or len(np.unique(totals)) <= 256:
        return totals
    fraction, exponent = np.frexp(totals)
    return np.ldexp(np.ceil(fraction * 32) / 32, exponent)
