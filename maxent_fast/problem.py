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
    def description(self) -> str:
        """What kind of data this is, to follow "cannot run on" in a message."""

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

    def remove_rounding(self, gradient: Vector, curvatures: Vector) -> None:
        """Make the loss's gradient exactly zero along those moves, in place, by changing its least certain entries."""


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

    def hessian(self, weights: Vector, *, rough: bool = False) -> Hessian:
        """`rough` allows single precision, and any estimate that serves to choose a direction."""

    def score_range(self, direction: Vector) -> float:
        """The most that this step changes the log-odds between two outcomes of one row."""

    @property
    def row_weight_range(self) -> tuple[float, float]:
        """The weights of the lightest and of the heaviest row that has any."""

    def column_units(self) -> Vector:
        """For each weight, about the most that a change of 1 changes any log-odds."""

    def evenly_weighted(self) -> "HasHessian":
        """The same rows without offsets, with each observed outcome counted once."""


class Entries(NamedTuple):
    """A sparse matrix, column after column."""

    rows: Array
    values: Vector
    n_rows: int


class Cells(NamedTuple):
    """The Hessian among some weights, as AᵀA − BᵀB, with a column of each matrix for each of `features`.

    A is `added`, and has a row per cell. B is `removed`, and is empty or shares the columns' `starts`. `units` holds
    each feature's largest value in size.
    """

    features: Array
    starts: Array
    added: Entries
    removed: Entries
    units: Vector


@runtime_checkable
class HasCells(Problem, Protocol):
    def cells(self, weights: Vector, features: Array, rare: float) -> Cells:
        """The Hessian among these features, in any order. A sample stands for the cells less probable than `rare`."""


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


class Proximal(NamedTuple):
    """The terms of a round of dual ascent, whose weights are u = pull · centre − rate · (the plane's slope).

    Scores use u shrunk by `threshold`. The intercepts are their centre − intercept_rate · slope.
    """

    rate: float
    pull: float
    threshold: float
    intercept_rate: float


class Movement(NamedTuple):
    """What a move of the centre found out about the new iterate w."""

    drift: float
    """‖w − the old centre‖², without the intercepts."""
    intercept_drift: float
    agreement: float
    """(w − the old centre) · (w − the old iterate): negative once momentum has overshot."""


class Dual(Protocol):
    """A distribution q per row, the weights that follow from them, a centre, and the last iterate."""

    row_weights: Array
    squared_norms: Array
    curvatures: Array
    """s · (1 − Σ q²) for each row, as of its last visit."""

    def begin(self, start: Vector, terms: Proximal) -> float:
        """Put the centre at `start`, and return the loss there."""

    def ascend(self, order: Array, caution: float = 1.0) -> float:
        """Give these rows in turn their best distribution. Return about twice the rise of the dual objective.

        A `caution` above 1 shortens the steps.
        """

    def recompute(self) -> None:
        """Derive the weights afresh from the centre and the distributions, which sheds the rounding of the steps."""

    def move_centre(self, momentum: float) -> Movement:
        """Take the weights as the new iterate, and put the centre past it by this share of the last step."""

    def norms(self) -> tuple[float, float]:
        """‖w‖² and ‖w‖₁ of the iterate, without the intercepts."""

    def row_gaps(self) -> tuple[float, Array]:
        """The loss at the iterate, and s · KL(q ‖ p) for each row."""

    def iterate(self) -> Vector: ...

    def disagreements(self, weights: Vector) -> tuple[float, Vector]:
        """In double precision: the loss at these weights, and the largest of |p − q| in each row."""

    def level_plane(self) -> Plane | None:
        """The plane that the distributions give."""


@runtime_checkable
class HasRowSweep(Problem, Protocol):
    @property
    def n_cells(self) -> int:
        """How many numbers the distributions take."""

    @property
    def scores_per_row(self) -> int: ...

    def unevenness(self) -> float:
        """A typical row's squared norm, over what it would be if all columns had the median column's units."""

    def dual(self, *, rough: bool) -> Dual: ...


Step = Callable[[Vector, Vector, float, Vector], None]
"""Takes the weights, the loss's gradient, a caution, and a copy of the weights in which to store better ones.

A caution near 0 takes no weight to meet the kink of its L1 term, and a caution of 1 allows for all of them to.
"""


@runtime_checkable
class HasOwnSteps(Problem, Protocol):
    def own_steps(self, penalty: Penalty) -> list[Step]:
        """The steps to take in turn, or none if they do not suit this penalty."""


def round_up_totals(totals: Vector) -> Vector:
    """Feature totals with few enough distinct values for IIS to keep a bucket for each.

    A larger total gives a shorter step to the same optimum. Whole numbers stay, as the textbook has them.
    """
    if np.array_equal(totals, np.round(totals)) or len(np.unique(totals)) <= 256:
        return totals
    fraction, exponent = np.frexp(totals)
    return np.ldexp(np.ceil(fraction * 32) / 32, exponent)
