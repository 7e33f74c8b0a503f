"""Planes under the loss that are level along the intercepts. `src/classes/planes.pxi` has the derivation."""

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.problem import Plane

# With more labels than this, all trade with the commonest one, which needs no labels × labels system.
MOST_ANCHORS = 1024


def level_plane(
    passes: Passes, labels: Array, *, weights: Vector | None = None, logs: Array | None = None
) -> Plane | None:
    """The plane from the model's probabilities at `weights`, or from a table of log-probabilities."""
    features, kernel = passes.features, passes.kernel
    n_labels = features.n_labels
    only_anchor = int(np.bincount(labels).argmax()) if n_labels > MOST_ANCHORS else -1
    source = (passes.rows, labels, passes.row_weights, None if weights is None else passes.pack(weights), logs)
    tilt = np.zeros(n_labels)
    if features.has_intercept:
        system = np.zeros((1 + (n_labels if only_anchor < 0 else 1), n_labels))
        kernel.trade_system(*source, only_anchor, system)
        tilt = _levelling_tilt(system[0], system[1:], only_anchor)
        if not np.ptp(tilt) <= 1:
            return None
    slope = np.empty(features.n_weights)
    sums = passes.sums_for(slope)
    height = kernel.plane(*source, only_anchor, tilt, sums)
    passes.unpack(sums, slope)
    if np.abs(slope[features.n_pairs :]).sum() > 1e-12 * passes.row_weights.sum():
        return None
    return Plane(height, slope)


def _levelling_tilt(excess: Vector, trades: Array, only_anchor: int) -> Vector:
    """Solve L · tilt = −excess, where L is the Laplacian of the graph whose edges are the trades."""
    # A little leakage keeps labels that trade nothing solvable.
    leakage = 1e-15 * trades.sum() / len(excess) + 1e-100
    if only_anchor >= 0:
        tilt = -excess / (trades[0] + leakage)
        tilt[only_anchor] = 0
        return tilt
    edges = trades + trades.T
    np.fill_diagonal(edges, 0)
    degrees = edges.sum(axis=1)
    return np.linalg.solve(np.diag(degrees * (1 + 1e-13) + leakage) - edges, -excess)
