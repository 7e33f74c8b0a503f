"""The columns that a classifier's solver sees, and the way between its flat weights and `coef_`."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.base.inputs import dense
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.classifier.events import Events
from maxent_fast.models.classifier.lone_columns import merge_lone_columns

# A sample of this many rows already clears nearly every column that is not far from zero.
PROBE_ROWS = 64
# The median of so many rows is within a twentieth of a standard deviation of the column's.
CENTRING_ROWS = 500
# A column whose mean is this many standard deviations from zero has few zeros to lose.
OFF_CENTRE = 1.5


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """Rare and empty columns are left out. With an intercept, a column far from zero is moved to it.

    Neither changes the optimum of the model that was asked for, and both spare the solver. `features` and `shifted`
    count among the `kept` columns, for which None means all. With a `basis`, the solver sees those columns times it.
    """

    n_columns: int
    kept: Array | None
    features: ClassFeatures
    shifted: Array
    offsets: Vector
    basis: Any = None

    @classmethod
    def plain(cls, features: ClassFeatures) -> "ColumnMap":
        return cls(features.n_predicates, None, features, np.empty(0, np.intp), np.empty(0))

    @property
    def shape(self) -> tuple[int, int]:
        """That of `coef_`."""
        return self.features.width, self.n_columns

    def convert(self, matrix: Matrix) -> Matrix:
        """The user's columns as the solver's."""
        return _shift(_select(matrix, self.kept), self.shifted, self.offsets)

    def centred(self, matrix: Matrix) -> tuple["ColumnMap", Matrix]:
        """The map and the matrix, with the dense columns that are off centre moved to their medians."""
        more, offsets = _off_centre_columns(matrix), np.zeros(matrix.shape[1])
        offsets[self.shifted] = self.offsets
        offsets[more["shifted"]] += more["offsets"]
        columns = replace(self, shifted=np.flatnonzero(offsets), offsets=offsets[offsets != 0])
        return columns, _shift(matrix, more["shifted"], more["offsets"])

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
        if self.basis is not None:
            weights = (self.basis.T @ weights.reshape(-1, self.shape[0])).reshape(-1)
        return np.concatenate([weights, intercept]) if self.features.has_intercept else weights

    def to_coefficients(self, weights: Vector) -> tuple[Any, Vector]:
        """`coef_`, stored predicate by predicate as the kernels read it, and `intercept_`."""
        features, width = self.features, self.shape[0]
        pairs, intercept = weights[: features.n_pairs], np.zeros(width)
        if self.basis is not None:
            pairs = (self.basis @ pairs.reshape(-1, width)).reshape(-1)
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
        firsts = self.shifted * width if starts is None else starts[self.shifted]
        return self.offsets @ pairs[firsts[:, None] + np.arange(width)]


class ColumnFacts(NamedTuple):
    """What the choice of columns needs to know about some events. The facts of several shards can be merged."""

    counts: Array
    """In how many rows each column occurs."""
    suspects: Array
    """The columns that may be far from zero, which range from `low` to `high`."""
    low: Vector
    high: Vector
    pairs: Any
    """A sparse table of predicates × labels that marks the observed pairs, if they are wanted."""

    @staticmethod
    def merged(parts: Sequence["ColumnFacts"]) -> "ColumnFacts":
        counts, _, _, _, pairs = zip(*parts, strict=True)
        suspects = functools.reduce(np.intersect1d, (part.suspects for part in parts))
        low = np.min([part.low[part.suspects.searchsorted(suspects)] for part in parts], axis=0)
        high = np.max([part.high[part.suspects.searchsorted(suspects)] for part in parts], axis=0)
        seen = None if pairs[0] is None else sum(pairs[1:], pairs[0])
        return ColumnFacts(np.sum(counts, axis=0), suspects, low, high, seen)


@dataclass(frozen=True)
class ColumnChoice:
    """The one preparation of columns, in memory and on shards."""

    min_count: int
    observed_pairs: bool
    has_intercept: bool
    keep_empty: bool

    def facts(self, events: Events) -> ColumnFacts:
        matrix, pairs = events.matrix, None
        if self.observed_pairs:
            seen = ClassFeatures.observed(matrix.to_scipy(), events.labels, len(events.classes), False)
            marks = (np.ones(seen.n_pairs, bool), seen.pair_labels, seen.pair_starts)
            pairs = sparse.csr_array(marks, shape=(seen.n_predicates, seen.n_labels))
        counts = events.column_counts() if self.min_count > 1 else matrix.column_counts
        return ColumnFacts(counts, *_far_suspects(matrix), pairs)

    def kept(self, counts: Array) -> Array | None:
        """The columns that get weights, or None for all."""
        if self.min_count > 1:
            if not (counts >= self.min_count).any():
                raise ValueError(f"No column of X is non-zero in min_count={self.min_count} rows. Lower min_count.")
            return np.flatnonzero(counts >= self.min_count)
        is_mostly_empty = 0 < np.count_nonzero(counts) < len(counts) / 2
        return np.flatnonzero(counts) if is_mostly_empty and not self.keep_empty else None

    def column_map(self, facts: ColumnFacts, kept: Array | None, n_labels: int) -> ColumnMap:
        pairs: tuple[Array, ...] = ()
        if self.observed_pairs:
            seen = (facts.pairs if kept is None else facts.pairs[kept]).sorted_indices()
            pairs = (seen.indptr.astype(np.int64), seen.indices.astype(np.int32))
        features = ClassFeatures(len(facts.counts if kept is None else kept), n_labels, self.has_intercept, *pairs)
        offsets = _far_offsets(facts.low, facts.high) * self.has_intercept
        is_shifted = (offsets != 0) & (kept is None or np.isin(facts.suspects, kept, kind="table"))
        shifted = facts.suspects[is_shifted] if kept is None else kept.searchsorted(facts.suspects[is_shifted])
        return ColumnMap(len(facts.counts), kept, features, shifted, offsets[is_shifted])

    def prepare(self, events: Events, *, centre: bool, l1: float | None) -> tuple[ColumnMap, Matrix]:
        """The map for events in memory, and their matrix in the solver's columns.

        `centre` moves dense columns to their medians, for a solver that changes one weight at a time. `l1` is the L1
        term of a prior that treats all weights alike, if only its optimum matters and not the way there.
        """
        facts, is_dense = self.facts(events), events.matrix.starts is None
        kept = self.kept(facts.counts)
        kept = _strong_columns(events, kept, l1) if l1 and not is_dense else kept
        columns, matrix = self.column_map(facts, kept, len(events.classes)), _select(events.matrix, kept)
        if centre and is_dense and self.has_intercept and not self.observed_pairs:
            columns = replace(columns, **_off_centre_columns(matrix))
        matrix = _shift(matrix, columns.shifted, columns.offsets)
        if l1 == 0 and not self.observed_pairs:
            matrix, basis = merge_lone_columns(matrix, columns.features.width)
            columns = replace(columns, features=replace(columns.features, n_predicates=matrix.shape[1]), basis=basis)
        return columns, matrix


def _strong_columns(events: Events, kept: Array | None, l1: float) -> Array | None:
    """No gradient of the loss exceeds Σ s · |x|, so where the L1 term does, it holds a column's weights at zero."""
    strong = np.flatnonzero(events.weights @ abs(events.matrix.to_scipy()) > l1)
    if kept is not None:
        strong = np.intersect1d(strong, kept, assume_unique=True)
    return strong if 0 < len(strong) < events.matrix.shape[1] else kept


def _far_offsets(low: Vector, high: Vector) -> Vector:
    """For a column far from zero, its value nearest to zero; otherwise 0.

    Far is beyond both its range and 1 or, in any units, beyond a hundred times a range that is not zero.
    """
    nearest, spread = np.clip(0, low, high), high - low
    is_far = (np.abs(nearest) > np.maximum(spread, 1)) | ((spread > 0) & (np.abs(nearest) > 100 * spread))
    return np.where(is_far, nearest, 0)


def _far_suspects(matrix: Matrix) -> tuple[Array, Vector, Vector]:
    """The columns that are far from zero, or might be once other rows are added; and their ranges."""
    columns = np.flatnonzero(matrix.column_counts == matrix.shape[0])
    low = high = np.ones(len(columns))
    for stride in (max(1, matrix.shape[0] // PROBE_ROWS), 1):
        if matrix.values is None or not len(columns):
            break
        values = matrix.to_scipy()[::stride]
        values = dense(values if len(columns) == matrix.shape[1] else values[:, columns])
        low, high = values.min(axis=0).astype(np.float64), values.max(axis=0).astype(np.float64)
        is_suspect = (_far_offsets(low, high) != 0) | ((low == high) & (low != 0))
        columns, low, high = columns[is_suspect], low[is_suspect], high[is_suspect]
    return columns, low, high


def _off_centre_columns(matrix: Matrix) -> dict[str, Any]:
    sample = matrix.to_scipy()[:: max(1, matrix.shape[0] // CENTRING_ROWS)]
    means = sample.mean(axis=0, dtype=np.float64)
    columns = np.flatnonzero(np.abs(means) > OFF_CENTRE * sample.std(axis=0, dtype=np.float64))
    # The median is one of the values, so a constant column becomes exactly zero.
    return {"shifted": columns, "offsets": np.sort(sample[:, columns], axis=0)[len(sample) // 2].astype(np.float64)}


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
