"""A classifier's training data on Dask's workers. Only summaries by label and by column reach the client."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.labels import encode_labels
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.classifier.columns import ColumnMap, column_ranges, far_offsets, kept_columns
from maxent_fast.models.classifier.events import Events, Labelling, Targets, in_label_order, read_targets, weigh_classes
from maxent_fast.sharded.blocks import RowBlocks
from maxent_fast.sharded.classes import ClassShard, ShardedClassProblem
from maxent_fast.sharded.inputs import block_matrix, with_sizes
from maxent_fast.sharded.shards import add
from maxent_fast.sharded.stored import Stored


class ShardedEvents:
    """What `to_events` and `Columns` do in memory, in three passes: labels, columns, and the shards themselves."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, class_weight: Any) -> None:
        self._n_columns, y = X.shape[1], in_label_order(y)
        blocks = RowBlocks(X, y=y, sample_weight=sample_weight).to_shards(functools.partial(_Block.read, X.shape[1]))
        surveys = blocks.collect(_survey)
        found, places = _all_labels([survey.classes for survey in surveys])
        if hasattr(y, "columns") and len(y.columns) > 1:
            found = np.asarray(y.columns)
        totals: Array = np.bincount(np.concatenate(places), np.concatenate([survey.totals for survey in surveys]))
        if not totals.any():
            raise ValueError("sample_weight is zero everywhere: at least one weight must be non-zero.")
        self.classes, class_places, factors, self.presence = weigh_classes(found, totals, class_weight)
        weighed = totals if factors is None else totals * factors
        self._label_totals = weighed[weighed > 0]
        sizes, self._labellings = [], []
        for survey, own in zip(surveys, places, strict=True):
            has_events = (survey.totals * weighed[own]).any()
            sizes.append(survey.size * has_events)
            if has_events:
                own_factors = None if factors is None else factors[own]
                self._labellings.append(Labelling(self.classes, class_places[own], own_factors, self.presence))
        self._blocks = with_sizes(blocks, sizes)

    def columns(self, *, min_count: int, observed_pairs: bool, has_intercept: bool, keep_empty: bool) -> ColumnMap:
        facts = self._blocks.sum(_column_facts, min_count, observed_pairs, each=self._labellings, merge=_merged)
        kept = kept_columns(facts.counts, min_count, keep_empty)
        chosen = slice(None) if kept is None else kept
        offsets = far_offsets(facts.low[chosen], facts.high[chosen]) * has_intercept
        pairs: tuple[Array, ...] = ()
        if observed_pairs:
            seen = facts.pairs[chosen].sorted_indices()
            pairs = (seen.indptr.astype(np.int64), seen.indices.astype(np.int32))
        features = ClassFeatures(len(offsets), len(self.classes), has_intercept, *pairs)
        return ColumnMap(self._n_columns, kept, features, np.flatnonzero(offsets), offsets[offsets != 0])

    def problem(self, columns: ColumnMap, n_threads: int) -> ShardedClassProblem:
        """The last step: it lets go of each block, so that the workers free it as soon as its shard is made."""
        shards = self._blocks.map(_shard, columns, n_threads, each=self._labellings)
        del self._blocks
        return ShardedClassProblem(shards, columns.features, self._label_totals)


@dataclass(eq=False)
class _Block(Stored):
    matrix: Matrix
    targets: Targets

    @classmethod
    def read(cls, n_columns: int, X: Any, y: Any, sample_weight: Any) -> "_Block":
        return cls(block_matrix(X, n_columns), read_targets(y, sample_weight, X.shape[0], may_be_zero=True))

    def events(self, labelling: Labelling) -> Events:
        return self.targets.events(self.matrix, labelling, 1)


class _Survey(NamedTuple):
    classes: Array
    totals: Vector
    size: int


def _survey(block: _Block | None) -> _Survey:
    if block is None:
        return _Survey(np.empty(0), np.empty(0), 0)
    return _Survey(block.targets.classes, block.targets.totals(), block.__sizeof__())


def _all_labels(blocks_classes: list[Array]) -> tuple[Array, list[Array]]:
    """The distinct labels of all blocks, and the places of each block's among them."""
    present = [classes for classes in blocks_classes if len(classes)]
    if not present:
        raise ValueError("X has no rows.")
    if len({classes.dtype.kind in "fiub" for classes in present}) > 1:
        # NumPy would turn the numbers into text.
        present = [classes.astype(object) for classes in present]
    found, places = encode_labels(np.concatenate(present))
    return found, np.split(places, np.cumsum([len(classes) for classes in blocks_classes])[:-1])


class _ColumnFacts(NamedTuple):
    counts: Array
    low: Vector
    high: Vector
    pairs: Any
    """A sparse table of predicates × labels that marks the observed pairs, if they are wanted."""


def _column_facts(block: _Block, labelling: Labelling, min_count: int, observed_pairs: bool) -> _ColumnFacts:
    events = block.events(labelling)
    matrix, n_labels = events.matrix, len(events.classes)
    X, (n_rows, n_columns) = matrix.to_scipy(), matrix.shape
    # A column with a gap includes zero, which is all that matters about its range.
    full, (low, high) = np.flatnonzero(matrix.column_counts == n_rows), np.zeros((2, n_columns))
    if len(full):
        low[full], high[full] = column_ranges(X if len(full) == n_columns else X[:, full])
    pairs = None
    if observed_pairs:
        seen = ClassFeatures.observed(X, events.labels, n_labels, False)
        marks = np.ones(seen.n_pairs, bool)
        pairs = sparse.csr_array((marks, seen.pair_labels, seen.pair_starts), shape=(n_columns, n_labels))
    return _ColumnFacts(events.column_counts() if min_count > 1 else matrix.column_counts, low, high, pairs)


def _merged(parts: Sequence[_ColumnFacts]) -> _ColumnFacts:
    counts, lows, highs, pairs = zip(*parts, strict=True)
    return _ColumnFacts(add(counts), np.min(lows, axis=0), np.max(highs, axis=0), add(pairs))


def _shard(block: _Block, labelling: Labelling, columns: ColumnMap, n_threads: int) -> ClassShard:
    events = block.events(labelling)
    return ClassShard(columns.convert(events.matrix), events.labels, events.weights, columns.features, n_threads)
