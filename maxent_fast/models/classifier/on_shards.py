"""A classifier's training data on Dask's workers. Only summaries by label and by column reach the client."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.labels import encode_labels
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.classifier.columns import ColumnChoice, ColumnFacts, ColumnMap
from maxent_fast.models.classifier.events import Events, Labelling, Targets, in_label_order, read_targets, weigh_classes
from maxent_fast.sharded.blocks import RowBlocks
from maxent_fast.sharded.classes import ClassShard, ShardedClassProblem
from maxent_fast.sharded.inputs import block_matrix, with_sizes
from maxent_fast.sharded.stored import Stored


class ShardedEvents:
    """What `to_events` and `ColumnChoice.prepare` do in memory, in three passes: labels, columns and shards."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, class_weight: Any) -> None:
        y = in_label_order(y)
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

    def columns(self, choice: ColumnChoice) -> ColumnMap:
        facts = self._blocks.sum(_column_facts, choice, each=self._labellings, merge=ColumnFacts.merged)
        return choice.column_map(facts, choice.kept(facts.counts), len(self.classes))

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


def _column_facts(block: _Block, labelling: Labelling, choice: ColumnChoice) -> ColumnFacts:
    return choice.facts(block.events(labelling))


def _shard(block: _Block, labelling: Labelling, columns: ColumnMap, n_threads: int) -> ClassShard:
    events = block.events(labelling)
    return ClassShard(columns.convert(events.matrix), events.labels, events.weights, columns.features, n_threads)
