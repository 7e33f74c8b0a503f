"""What dual coordinate ascent needs."""

from typing import NamedTuple, Protocol, runtime_checkable

from maxent_fast.arrays import Array, Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem.loss import DualPoint, Problem


class Proximal(NamedTuple):
    """The rates of a round of dual ascent. A weight's own is r = rate · its relative rate, which is 1 / (l2 + κ).

    With g the dual point's gradient, the weight is u = mean + (1 − r · l2) · (centre − mean) − r · g, shrunk towards
    the mean by r · l1 and clipped to its bounds. The intercepts are centre − intercept_rate · g.
    """

    rate: float
    intercept_rate: float


class Movement(NamedTuple):
    """What a move of the centre found out about the new iterate w."""

    squared_gradient: float
    """Of the old proximal term at w, in the units of a typical column. It omits the intercepts."""
    squared_intercept_gradient: float
    agreement: float
    """(w − the old centre) · (w − the old iterate): negative once momentum has overshot."""


class Dual(Protocol):
    """A distribution q per row, the weights that follow from them, a centre, and the last iterate."""

    loss_at_start: float
    curvatures: Array
    """s · (1 − Σ q²) for each row, as of its last visit."""

    def ascend(self, order: Array, damping: float = 1.0) -> float:
        """Give these rows in turn their best distribution. Return about twice the rise of the dual objective.

        A `damping` above 1 shortens the steps.
        """

    def recompute(self) -> None:
        """Derive the weights afresh from the centre and the distributions, which sheds the rounding of the steps."""

    def move_centre(self, momentum: float) -> Movement:
        """Take the weights as the new iterate, and put the centre past it by this fraction of the last step."""

    def squared_norm(self) -> float:
        """That of the iterate without its intercepts, in the units of a typical column."""

    def penalty_value(self) -> float:
        """The penalty at the iterate."""

    def row_gaps(self) -> tuple[float, Array]:
        """The loss at the iterate, and s · KL(q ‖ p) for each row."""

    def iterate(self) -> Vector: ...

    def disagreements(self, weights: Vector) -> tuple[float, Vector]:
        """In double precision: the loss at these weights, and the largest of |p − q| in each row."""

    def feasible_dual_point(self) -> DualPoint | None:
        """The one that the distributions give."""


class DualRows(Protocol):
    """The rows as dual ascent will see them, from which it chooses its proximal term."""

    row_weights: Array
    squared_norms: Array
    """Each column counts by its relative rate, which is low for a large one and under a strong prior."""
    l2: float
    """The largest product of a weight's L2 term and its relative rate."""

    def dual(self, start: Vector, terms: Proximal) -> Dual:
        """A state whose centre is at `start`."""


@runtime_checkable
class HasRowSweep(Problem, Protocol):
    @property
    def n_cells(self) -> int:
        """How many numbers the distributions take."""

    @property
    def scores_per_row(self) -> int: ...

    def can_prove(self, penalty: Penalty) -> bool:
        """Whether so few weights lack a prior that the rows' distributions can give a feasible dual point."""

    def dual_rows(self, penalty: Penalty, *, single_precision: bool) -> DualRows: ...
