"""Feasible dual points, whose gradient is zero along the intercepts. `src/classes/dual_points.pxi` derives them."""

from collections.abc import Callable

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.problem import DualPoint

# With more labels than this, all trade with the commonest one, which needs no labels × labels system.
MAX_ANCHORS = 1024
# Past this score a probability is 1 to the last digit.
MAX_SCORE = 40
# A gradient that is this fraction of the rows' total weight is zero but for rounding.
MAX_RESIDUAL = 1e-12


def feasible_dual_point(
    passes: Passes, labels: Array, *, weights: Vector | None = None, logs: Array | None = None
) -> DualPoint | None:
    """From the model's probabilities at `weights`, or from a table of log-probabilities."""
    only_anchor = choose_anchor(np.bincount(labels, minlength=passes.features.n_labels))
    sums = DualPointSums(passes, labels, only_anchor, weights, logs)
    return balanced_dual_point(
        passes.features, only_anchor, passes.row_weights.sum(), sums.trade_system, sums.dual_point
    )


def choose_anchor(label_counts: Array) -> int:
    """The label that all rows trade with, or −1 if each row's own label is its anchor."""
    return int(label_counts.argmax()) if len(label_counts) > MAX_ANCHORS else -1


class DualPointSums:
    """The two passes behind a feasible dual point. The results of each add up over parts of the data."""

    def __init__(
        self, passes: Passes, labels: Array, only_anchor: int, weights: Vector | None, logs: Array | None = None
    ) -> None:
        self._passes, self._only_anchor = passes, only_anchor
        packed = None if weights is None else passes.pack(weights)
        self._source = (passes.rows, labels, passes.row_weights, packed, logs, only_anchor)

    def trade_system(self) -> Array:
        n_labels = self._passes.features.n_labels
        system = np.zeros((1 + (n_labels if self._only_anchor < 0 else 1), n_labels))
        self._passes.kernel.trade_system(*self._source, system)
        return system

    def dual_point(self, shifts: Vector) -> DualPoint:
        passes = self._passes
        gradient = np.empty(passes.features.n_weights)
        sums = passes.sums_for(gradient)
        return DualPoint(passes.kernel.dual_point(*self._source, shifts, sums), passes.unpack(sums, gradient))


def balanced_dual_point(
    features: ClassFeatures,
    only_anchor: int,
    total_weight: float,
    trade_system: Callable[[], Array],
    dual_point: Callable[[Vector], DualPoint],
) -> DualPoint | None:
    """Run the two passes, given as functions that cover all the data."""
    shifts = np.zeros(features.n_labels)
    if features.has_intercept:
        system = trade_system()
        shifts = _balancing_shifts(system[0], system[1:], only_anchor)
        if not np.ptp(shifts) <= 1:
            return None
    shifted = dual_point(shifts)
    residual = float(np.abs(shifted.gradient[features.n_pairs :]).sum())
    if residual > MAX_RESIDUAL * total_weight:
        return None
    # Each row's 1 − q is rounded, and so is the intercepts' gradient. Both count if the loss is nearly zero.
    return shifted._replace(constant=shifted.constant - MAX_SCORE * (residual + 1e-16 * total_weight))


def _balancing_shifts(excess: Vector, trades: Array, only_anchor: int) -> Vector:
    """Solve L · shifts = −excess, where L is the Laplacian of the graph whose edges are the trades."""
    # A little leakage keeps labels that trade nothing solvable.
    leakage = 1e-15 * trades.sum() / len(excess) + 1e-100
    if only_anchor >= 0:
        shifts = -excess / (trades[0] + leakage)
        shifts[only_anchor] = 0
        return shifts
    edges = trades + trades.T
    np.fill_diagonal(edges, 0)
    degrees = edges.sum(axis=1)
    return np.linalg.solve(np.diag(degrees * (1 + 1e-13) + leakage) - edges, -excess)
