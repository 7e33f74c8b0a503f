"""A Hessian among some weights, from a sample of the cells that carry its curvature.

A cell is one outcome of one row. Its leverage, Σ x² / H over the diagonal entries of its weights, says how much of
their curvature depends on it. Drawing cells in proportion to that (Spielman and Srivastava 2011) keeps every cell of a
rare feature, and few of a common one.
"""

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.problem import SampledHessian

# Cells with fewer entries than this are so cheap to sum that more are drawn, by the square of the ratio. Rare words
# that nearly copy each other need them: `news-l1` takes half the time.
COSTLY_ENTRIES = 70
MAX_EXTRA_DRAWS = 30
MAX_ENTRIES = 2**31 - 1


def inverse_curvatures(diagonal: Vector, chosen: Array, n_draws: float, entries_per_cell: float) -> Vector:
    """Weights whose products with the squared rows are leverages, scaled to be the expected numbers of draws."""
    n_draws *= np.clip((COSTLY_ENTRIES / max(entries_per_cell, 1)) ** 2, 1, MAX_EXTRA_DRAWS)
    inverses = np.zeros_like(diagonal)
    inverses[chosen] = np.minimum(n_draws / len(chosen) / np.maximum(diagonal[chosen], 1e-100), 1e25)
    return inverses


def hessian_of_cells(features: Array, values: sparse.csc_array, masses: Vector, rows: Array | None) -> SampledHessian:
    """Σ mass · (the change of a cell's score)², given each cell's values. With each cell's row, less the row's mean."""
    if values.nnz > MAX_ENTRIES:
        raise MemoryError(f"The Hessian's sample has over {MAX_ENTRIES:,} entries. Use solver='lbfgs'.")
    cells, starts = values.indices.astype(np.int32, copy=False), values.indptr.astype(np.int32, copy=False)
    units, is_used = np.ones(len(features)), np.diff(starts) > 0
    units[is_used] = np.maximum.reduceat(np.abs(values.data), starts[:-1][is_used])
    units[units == 0] = 1
    added = sparse.csc_array((values.data * np.sqrt(masses)[cells], cells, starts), values.shape)
    removed = sparse.csc_array((0, len(features)))
    if rows is not None and len(rows):
        totals = np.bincount(rows, masses)
        means = values.data * (masses / np.sqrt(totals[rows]))[cells]
        removed = sparse.csc_array((means, rows.astype(np.int32)[cells], starts), (len(totals), len(features)))
    return SampledHessian(features.astype(np.int64), added, removed, units)
