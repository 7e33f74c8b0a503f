"""How a sweep of dual ascent uses threads: by batches of dense rows, by two replicas of few weights, or not at all."""

from functools import cached_property
from typing import Any

from maxent_fast.arrays import Array
from maxent_fast.layouts.classes.dual_terms import KernelTerms
from maxent_fast.layouts.classes.passes import Passes

# A part of a batch needs this many weights to be worth two barriers, and columns to be worth adding up its scores.
MIN_PART_WEIGHTS = 3000
MIN_PART_COLUMNS = 32
# A batch could not give more parts a few rows each.
MAX_PARTS = 32
# At 2, the dual objective is sure to rise, but `mnist` needs 28 % more visits. At this, it needs 10 % more.
STRETCH = 1.35
# That holds for a sweep with this many merges. With one, it needs twice as many.
MIN_MERGES = 4
# More merges than this gain nothing.
MAX_MERGES = 32
# A visit takes as long as merging this many weights, and more for each entry and score.
VISIT_WORK = 150
PRODUCT_WORK = 0.08
# The visits between two merges take at least this many times as long as a merge, and a fifth of a millisecond.
MIN_INTERVAL_RATIO = 8
MIN_INTERVAL_WORK = 2e5
# Nor more than a tenth of a second, so that Ctrl-C is seen, unless the merge needs it.
MAX_INTERVAL_WORK = 1e8


class Sweeper:
    def __init__(
        self, passes: Passes, squared_norms: Array, weights: Array, logs: Array, curvatures: Array, terms: KernelTerms
    ) -> None:
        self._passes, self._weights, self._terms = passes, weights, terms
        self._rows, self._state = (passes.rows, passes.row_weights, squared_norms), (logs, curvatures)
        (n_rows, n_columns), kernel = passes.matrix.shape, passes.kernel
        self._visit_work = VISIT_WORK + PRODUCT_WORK * passes.matrix.n_entries / n_rows * max(passes.pitch, 8)
        self._ascent: Any
        if passes.matrix.starts is None and passes.pitch > 1:
            n_parts = min(passes.n_threads, len(weights) // MIN_PART_WEIGHTS, n_columns // MIN_PART_COLUMNS, MAX_PARTS)
            self._ascent = kernel.BatchAscent(*self._rows, weights, *self._state, terms, max(n_parts, 1))
            self._may_replicate = False
        else:
            self._ascent = kernel.Ascent(*self._rows, weights, *self._state, terms)
            self._may_replicate = passes.n_threads > 1

    def ascend(self, order: Array, damping: float) -> float:
        shortest = max(MIN_INTERVAL_RATIO * len(self._weights), MIN_INTERVAL_WORK) / self._visit_work
        if not (self._may_replicate and len(order) >= MIN_MERGES * shortest):
            return self._ascent.ascend(order, damping)
        interval = max(shortest, min(len(order) / MAX_MERGES, MAX_INTERVAL_WORK / self._visit_work))
        return self._replicas.ascend(order, damping, int(interval) + 1)

    @cached_property
    def _replicas(self) -> Any:
        kernel, replicas = self._passes.kernel, [self._passes.new_weights() for _ in range(2)]
        terms = self._terms._replace(
            rate=STRETCH * self._terms.rate, intercept_rate=STRETCH * self._terms.intercept_rate
        )
        ascents = [kernel.Ascent(*self._rows, weights, *self._state, terms) for weights in replicas]
        return kernel.Replicas(self._weights, ascents, replicas, STRETCH)
