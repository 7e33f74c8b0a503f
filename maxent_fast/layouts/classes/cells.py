"""A classifier's Hessian among a few of its weights, on the cells that carry its curvature."""

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.classes.prediction import Output
from maxent_fast.problem import Entries, SampledHessian


class CellSampler:
    def __init__(self, passes: Passes) -> None:
        self._passes, features = passes, passes.features
        self._X = features.with_ones(passes.matrix.to_scipy())
        self._draws = np.random.default_rng(0).random((self._X.shape[0], 1)).astype(passes.dtype)
        self._table = np.empty((self._X.shape[0], features.n_labels), passes.dtype)

    def sample(self, weights: Vector, chosen: Array, rare: float) -> SampledHessian:
        """A cell less probable than `rare` is kept by chance, and then counts as that probable."""
        passes, table = self._passes, self._table
        passes.kernel.predict(passes.rows, passes.pack(weights), None, Output.PROBABILITIES, table)
        predicates, labels = passes.features.pairs_at(chosen)
        if passes.features.width == 1:
            variances = table[:, 0] * table[:, 1]
            rows = np.flatnonzero(variances > rare * self._draws[:, 0])
            masses = passes.row_weights[rows] * np.maximum(variances[rows], rare, dtype=np.float64)
            return _unmixed_cells(chosen, self._X[rows][:, predicates].tocsc(), masses)

        rows, cell_labels = np.divmod(np.flatnonzero(table > rare * self._draws), table.shape[1])
        # A row with one cell has no curvature.
        kept = np.flatnonzero(np.bincount(rows)[rows] > 1)
        kept = kept[np.argsort(cell_labels[kept].astype(np.min_scalar_type(table.shape[1])), kind="stable")]
        rows, cell_labels = rows[kept], cell_labels[kept]
        probabilities = np.maximum(table[rows, cell_labels], rare, dtype=np.float64)
        by_label = np.argsort(labels, kind="stable")
        cuts = np.arange(1, table.shape[1])
        blocks = [
            self._X[label_rows][:, label_predicates].tocsc()
            for label_rows, label_predicates in zip(
                np.split(rows, np.searchsorted(cell_labels, cuts)),
                np.split(predicates[by_label], np.searchsorted(labels[by_label], cuts)),
                strict=True,
            )
        ]
        cells = _unmixed_cells(chosen[by_label], _diagonal_of(blocks), passes.row_weights[rows] * probabilities)
        # A change that all of a row's scores share has no effect, so their mean is taken out.
        roots, added = np.sqrt(probabilities / np.bincount(rows, probabilities)[rows]), cells.added
        means = Entries(rows.astype(np.int32)[added.rows], added.values * roots[added.rows], len(table))
        return cells._replace(removed=means)


def _unmixed_cells(features: Array, values: sparse.csc_array, masses: Vector) -> SampledHessian:
    """Σ mass · (the change of a cell's score)², given each cell's values."""
    units = np.maximum.reduceat(np.append(np.abs(values.data), 0), values.indptr[:-1])
    units[np.diff(values.indptr) == 0] = 1
    rows, starts = values.indices.astype(np.int32, copy=False), values.indptr.astype(np.int64)
    added = Entries(rows, values.data * np.sqrt(masses)[rows], len(masses))
    return SampledHessian(features.astype(np.int64), starts, added, Entries(rows[:0], masses[:0], 0), units)


def _diagonal_of(blocks: list[sparse.csc_array]) -> sparse.csc_array:
    """As `sparse.block_diag`, without its detour through coordinates."""
    firsts = run_starts(np.array([block.shape[0] for block in blocks]))
    cells = np.concatenate([block.indices + int(first) for block, first in zip(blocks, firsts, strict=False)])
    starts = run_starts(np.concatenate([np.diff(block.indptr) for block in blocks]))
    values = np.concatenate([block.data for block in blocks])
    return sparse.csc_array((values, cells, starts), shape=(firsts[-1], len(starts) - 1))
