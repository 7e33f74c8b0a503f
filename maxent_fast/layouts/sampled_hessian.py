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
# So many cost next to nothing.
MIN_DRAWS = 10_000
# Past this probability of its likeliest cell, a row's mean is left out. That overstates no curvature by more than the
# rest, which is less than the sample's noise, and spares the longest rows of the product.
CERTAIN = 0.85
MAX_ENTRIES = 2**31 - 1


def inverse_curvatures(diagonal: Vector, chosen: Array, draws: Vector, entries_per_cell: float) -> Vector:
    """Weights whose products with the squared rows are leverages, scaled to be the expected numbers of draws."""
    extra = min((COSTLY_ENTRIES / max(entries_per_cell, 1)) ** 2, MAX_EXTRA_DRAWS)
    draws = draws * max(1, extra, MIN_DRAWS / draws.sum())
    inverses = np.zeros_like(diagonal)
    inverses[chosen] = np.minimum(draws / np.maximum(diagonal[chosen], 1e-100), 1e25)
    return inverses


def hessian_of_cells(features: Array, values: sparse.csc_array, masses: Vector, rows: Array | None) -> SampledHessian:
    """Σ mass · (the change of a cell's score)², given each cell's values. With each cell's row, less the row's mean."""
    if 2 * values.nnz > MAX_ENTRIES:
        raise MemoryError(f"The Hessian's sample has over {MAX_ENTRIES // 2:,} entries. Use solver='lbfgs'.")
    units, is_used = np.ones(len(features)), np.diff(values.indptr) > 0
    units[is_used] = np.maximum.reduceat(np.abs(values.data), values.indptr[:-1][is_used])
    units[units == 0] = 1
    if rows is not None and len(rows):
        added, removed = (combination @ values for combination in _covariance_factors(masses, rows))
    else:
        added = sparse.csc_array(
            (values.data * np.sqrt(masses)[values.indices], values.indices, values.indptr), values.shape
        )
        removed = sparse.csc_array((0, len(features)))
    return SampledHessian(features.astype(np.int64), _narrowed(added), _narrowed(removed), units)


def _covariance_factors(masses: Vector, rows: Array) -> tuple[sparse.csc_array, sparse.csc_array]:
    """A and B, with a column for each cell, such that AᵀA − BᵀB is the sum of each row's covariance of its cells.

    A has the difference of each cell from its row's heaviest, and B the row's mean difference. Without that origin, a
    row that is nearly certain would lose all its digits.
    """
    rows, masses = np.unique(rows, return_inverse=True)[1], np.maximum(masses, 1e-100)
    totals, has_several = np.bincount(rows, masses), np.bincount(rows) > 2
    heaviest, leaders = np.zeros(len(totals)), np.empty(len(totals), np.int64)
    np.maximum.at(heaviest, rows, masses)
    leaders[rows[masses == heaviest[rows]]] = np.flatnonzero(masses == heaviest[rows])
    rivals = np.flatnonzero(leaders[rows] != np.arange(len(rows)))
    owners, places = rows[rivals], np.arange(len(rivals))
    entries = np.repeat([1.0, -1.0], len(rivals)), (np.tile(places, 2), np.append(rivals, leaders[owners]))
    differences = sparse.csr_array(entries, (len(rivals), len(rows)))
    # With one rival the mean is a multiple of its difference.
    folded = masses[rivals] * np.where(has_several, 1, heaviest / totals)[owners]
    has_mean = has_several & (heaviest < CERTAIN * totals)
    places = places[has_mean[owners]]
    entries = (masses[rivals] / np.sqrt(totals[owners]))[places], (np.cumsum(has_mean)[owners[places]] - 1, places)
    means = sparse.csr_array(entries, (np.count_nonzero(has_mean), len(rivals)))
    added, removed = (_narrowed((side @ differences).tocsc()) for side in (sparse.diags_array(np.sqrt(folded)), means))
    return added, removed


def _narrowed(matrix: sparse.csc_array) -> sparse.csc_array:
    matrix.indices, matrix.indptr = (array.astype(np.int32, copy=False) for array in (matrix.indices, matrix.indptr))
    return matrix
