"""What iterative scaling needs."""

from typing import Protocol, runtime_checkable

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem.loss import Problem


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


def round_up_totals(totals: Vector) -> Vector:
    """Feature totals with few enough distinct values for IIS to keep a bucket for each.

    A larger total gives a shorter step to the same optimum. Whole numbers stay, as the textbook has them.
    """
    if np.array_equal(totals, np.round(totals)) or len(np.unique(totals)) <= 256:
        return totals
    fraction, exponent = np.frexp(totals)
    return np.ldexp(np.ceil(fraction * 32) / 32, exponent)
