"""The columns that a classifier's solver sees, and the way between its flat weights and `coef_`."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.classifier.events import Events
from maxent_fast.models.classifier.lone_columns import merge_lone_columns

PROBE_ROWS, CENTRING_ROWS = 64, 500
# A column whose mean is this many standard deviations from zero has few zeros to lose.
OFF_CENTRE = 1.5


class ColumnMap:
    """Rare and empty columns are left out. With an intercept, a column far from zero is moved to it.

    Neither changes the optimum of the model that was asked for, and both spare the solver. `features` and `shifted`
    count among the `kept` columns, for which None means all. With a `basis`, the solver sees those columns times it.
    """

    def __init__(
        self,
        n_columns: int,
        kept: Array | None,
        features: ClassFeatures,
        shifted: Array,
        offsets: Vector,
        basis: Any = None,
    ) -> None:
        self.shape, self._basis = (features.width, n_columns), basis
        self.kept, self.features, self._shifted, self._offsets = kept, features, shifted, offsets

    def convert(self, matrix: Matrix) -> Matrix:
        """The user's columns as the solver's."""
        return _shift(_select(matrix, self.kept), self._shifted, self._offsets)

    def column_of(self, weight: int) -> int:
        """The user's column behind one of the solver's weights. Merged columns and intercepts have none."""
        predicate = self.features.pairs_at(np.array([weight]))[0][0]
        return int(predicate if self.kept is None else self.kept[predicate])

    def flatten(self, table: Any) -> Vector:
        """The pairs' entries of a table that broadcasts to the shape of `coef_`, or of a sparse one of that shape."""
        if not sparse.issparse(table):
            table = np.broadcast_to(table, self.shape)
        if self.features.pair_starts is None:
            return (table if self.kept is None else table[:, self.kept]).T.flatten()
        predicates, labels = self.features.pairs_at(np.arange(self.features.n_pairs))
        return np.asarray(table[labels, predicates if self.kept is None else self.kept[predicates]]).reshape(-1)

    def to_weights(self, coef: Any, intercept: Vector) -> Vector:
        weights = self.flatten(coef).astype(np.float64, copy=False)
        intercept = intercept + self._offset_scores(weights)
        if self._basis is not None:
            weights = (self._basis.T @ weights.reshape(-1, self.shape[0])).reshape(-1)
        return np.concatenate([weights, intercept]) if self.features.has_intercept else weights

    def to_coefficients(self, weights: Vector) -> tuple[Any, Vector]:
        """`coef_`, stored predicate by predicate as the kernels read it, and `intercept_`."""
        features, width = self.features, self.shape[0]
        pairs, intercept = weights[: features.n_pairs], np.zeros(width)
        if self._basis is not None:
            pairs = (self._basis @ pairs.reshape(-1, width)).reshape(-1)
        if features.has_intercept:
            intercept = weights[features.n_pairs :] - self._offset_scores(pairs)
            intercept -= intercept.mean() if width > 1 else 0
        if features.pair_starts is not None:
            lengths = self._spread(np.diff(features.pair_starts))
            return sparse.csc_array((pairs, features.pair_labels, run_starts(lengths)), shape=self.shape), intercept
        return self._spread(pairs.reshape(-1, width)).T, intercept

    def _spread(self, values: Array) -> Array:
        """With zeros for the columns that were left out."""
        if self.kept is None:
            return values
        spread = np.zeros((self.shape[1], *values.shape[1:]), values.dtype)
        spread[self.kept] = values
        return spread

    def _offset_scores(self, pairs: Vector) -> Vector:
        # A shifted column is non-zero in every row, so it has a weight for every label.
        starts, width = self.features.pair_starts, self.features.width
        firsts = self._shifted * width if starts is None else starts[self._shifted]
        return self._offsets @ pairs[firsts[:, None] + np.arange(width)]


class Columns(ColumnMap):
    """The map that suits these events, and their `matrix` in the solver's columns."""

    def __init__(
        self,
        events: Events,
        *,
        min_count: int,
        observed_pairs: bool,
        has_intercept: bool,
        keep_empty: bool,
        centre: bool = False,
        l1: float | None = None,
    ) -> None:
        """`centre` moves dense columns to their medians, for a solver that changes one weight at a time.

        `l1` is the L1 term of a prior that treats all weights alike, if only its optimum matters and not the way there.
        """
        matrix, n_labels = events.matrix, len(events.classes)
        kept = kept_columns(events.column_counts() if min_count > 1 else matrix.column_counts, min_count, keep_empty)
        if l1 and matrix.starts is not None:
            kept = _strong_columns(events, kept, l1)
        matrix = _select(matrix, kept)
        if observed_pairs:
            features = ClassFeatures.observed(matrix.to_scipy(), events.labels, n_labels, has_intercept)
        else:
            features = ClassFeatures(matrix.shape[1], n_labels, has_intercept)
        find = _off_centre_columns if centre and matrix.starts is None and not observed_pairs else _far_columns
        shifted, offsets = find(matrix) if has_intercept else (np.empty(0, int), np.empty(0))
        self.matrix, basis = _shift(matrix, shifted, offsets), None
        if l1 == 0 and not observed_pairs:
            self.matrix, basis = merge_lone_columns(self.matrix, features.width)
            features = replace(features, n_predicates=self.matrix.shape[1])
        super().__init__(events.matrix.shape[1], kept, features, shifted, offsets, basis)


def kept_columns(counts: Array, min_count: int, keep_empty: bool) -> Array | None:
    """The columns that get weights, or None for all, given the number of rows in which each occurs."""
    if min_count > 1:
        if not (counts >= min_count).any():
            raise ValueError(f"No column of X is non-zero in min_count={min_count} rows. Lower min_count.")
        return np.flatnonzero(counts >= min_count)
    return np.flatnonzero(counts) if not keep_empty and 0 < np.count_nonzero(counts) < len(counts) / 2 else None


def _strong_columns(events: Events, kept: Array | None, l1: float) -> Array | None:
    """No gradient of the loss exceeds Σ s · |x|, so where the L1 term does, it holds a column's weights at zero."""
    strong = np.flatnonzero(events.weights @ abs(events.matrix.to_scipy()) > l1)
    if kept is not None:
        strong = np.intersect1d(strong, kept, assume_unique=True)
    return strong if 0 < len(strong) < events.matrix.shape[1] else kept


def column_ranges(X: Any) -> tuple[Vector, Vector]:
    """The least and the greatest value in each column. A sparse X should be full."""
    values = X.toarray() if sparse.issparse(X) else X
    return values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)


def far_offsets(low: Vector, high: Vector) -> Vector:
    """For a column far from zero, its value nearest to zero; otherwise 0.

    Far is beyond both its range and 1 or, in any units, beyond a hundred times a range that is not zero.
    """
    nearest, spread = np.clip(0, low, high), high - low
    is_far = (np.abs(nearest) > np.maximum(spread, 1)) | ((spread > 0) & (np.abs(nearest) > 100 * spread))
    return np.where(is_far, nearest, 0)


def _far_columns(matrix: Matrix) -> tuple[Array, Vector]:
    columns = np.flatnonzero(matrix.column_counts == matrix.shape[0])
    if matrix.values is None or not len(columns):
        return columns[:0], np.empty(0)
    X = matrix.to_scipy()
    for rows in (X[:: max(1, X.shape[0] // PROBE_ROWS)], X):
        offsets = far_offsets(*column_ranges(rows[:, columns]))
        columns, offsets = columns[offsets != 0], offsets[offsets != 0]
        if not len(columns):
            break
    return columns, offsets


def _off_centre_columns(matrix: Matrix) -> tuple[Array, Vector]:
    sample = matrix.to_scipy()[:: max(1, matrix.shape[0] // CENTRING_ROWS)]
    means = sample.mean(axis=0, dtype=np.float64)
    columns = np.flatnonzero(np.abs(means) > OFF_CENTRE * sample.std(axis=0, dtype=np.float64))
    # The median is one of the values, so a constant column becomes exactly zero.
    return columns, np.sort(sample[:, columns], axis=0)[len(sample) // 2].astype(np.float64)


def _select(matrix: Matrix, columns: Array | None) -> Matrix:
    return matrix if columns is None else Matrix.of(matrix.to_scipy()[:, columns])


def _shift(matrix: Matrix, columns: Array, offsets: Vector) -> Matrix:
    if not len(columns):
        return matrix
    shifts = np.zeros(matrix.shape[1])
    shifts[columns] = offsets
    X = matrix.to_scipy()
    if sparse.issparse(X):
        return Matrix.of(sparse.csr_array((X.data - shifts[X.indices], X.indices, X.indptr), shape=X.shape))
    return Matrix.of(X - shifts)
