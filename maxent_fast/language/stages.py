"""Fitting the classifiers of a class tree: one for each node, which chooses among its children."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import numpy as np
from tqdm.auto import tqdm

from maxent_fast.arrays import Array, run_starts
from maxent_fast.base.backends import COMPILED
from maxent_fast.base.threads import single_threaded_blas
from maxent_fast.features import ClassFeatures
from maxent_fast.kernels import language_64 as kernel
from maxent_fast.language.class_tree import Choices
from maxent_fast.language.templates import L2, Template
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import FitResult, minimise
from maxent_fast.storage import State
from maxent_fast.text.decisions import MAX_WEIGHT, commonest_first
from maxent_fast.text.stored import require, stored_array

# A predicate that was seen with this fraction of a node's children has a weight for each, since vectors are then
# quicker than a list.
FULL_FRACTION = 0.25


class Weights(NamedTuple):
    """For each pair of a predicate and a node, a key and a run of children: all, or those whose weight is not zero."""

    keys: Array
    starts: Array
    labels: Array
    values: Array

    def to_state(self) -> State:
        return {
            "keys": self.keys,
            "sizes": np.diff(self.starts).astype(np.int32),
            "labels": self.labels,
            "values": self.values,
        }

    @classmethod
    def from_state(cls, state: State, widest: int) -> Self:
        keys = stored_array(state["keys"], np.uint64, (len(state["keys"]),), "predicates")
        sizes = stored_array(state["sizes"], np.int32, keys.shape, "predicates")
        shape = (int(sizes.sum(dtype=np.int64)),)
        labels, values = (stored_array(state[name], kind, shape, "weights") for name, kind in _STORED_TYPES.items())
        require(sizes.min(initial=1) > 0 and 0 <= labels.min(initial=0) <= labels.max(initial=0) < widest, "weights")
        require(np.abs(values).max(initial=0) < MAX_WEIGHT, "weights")
        return cls(keys, run_starts(sizes), labels, values)


_STORED_TYPES = {"labels": np.int32, "values": np.float32}


class Trainer:
    """The nodes share no weight, so threads fit them side by side."""

    def __init__(
        self, histories: kernel.Histories, max_predicates: int, templates: Sequence[Template], **settings: Any
    ) -> None:
        """`settings` are those of `minimise`."""
        self._histories, self._max_predicates, self._settings = histories, max_predicates, settings
        l1, l2, self._min_counts = (np.array(column) for column in list(zip(*templates, strict=True))[1:])
        # Scaling a template's predicates stands in for a prior of its own, so all weights share one L2 strength, and
        # by default one L1 strength too.
        self._values = np.sqrt(L2 / l2).astype(np.float32)
        self._l1 = l1 * np.sqrt(L2 / l2)
        self._has_one_l1 = np.allclose(self._l1, self._l1[0], 1e-12, 0)
        self._is_abandoned = threading.Event()

    def fit(self, nodes: Sequence[Choices], n_threads: int, verbose: int) -> tuple[Weights, FitResult]:
        """The root takes as long as all other nodes. It gets half of the threads, with this one, which sees Ctrl-C."""
        root, *others = sorted(nodes, key=lambda choices: -len(choices.labels))
        waiting, fitted, n_workers = iter(others), {}, n_threads // 2
        bar = tqdm(desc="choices", total=sum(len(choices.labels) for choices in nodes), disable=not verbose)

        def work(source: Iterator[Choices], n_threads: int) -> None:
            with single_threaded_blas:
                for choices in source:
                    fitted[choices.node] = self._fit_node(choices, n_threads)
                    bar.update(len(choices.labels))

        with bar, ThreadPoolExecutor(max(n_workers, 1)) as pool:
            try:
                workers = [pool.submit(work, waiting, 1) for _ in range(n_workers)]
                work(iter([root]), n_threads - n_workers)
                work(waiting, 1)
                for worker in workers:
                    worker.result()
            finally:
                self._is_abandoned.set()
        parts, results = zip(*(fitted[node] for node in sorted(fitted)), strict=True)
        keys, sizes, labels, values = map(np.concatenate, zip(*parts, strict=True))
        return Weights(keys, run_starts(sizes), labels, values), FitResult.of_parts(results)

    def _fit_node(self, choices: Choices, n_threads: int) -> tuple[tuple[Array, ...], FitResult]:
        self._stop_if_abandoned()
        keys, matrix = self._rows(choices.positions)
        features, kinds = _pairs(matrix, choices), _templates_of(keys)
        penalty = Penalty(features.n_pairs, L2, self._l1[0], n_threads=n_threads)
        if not self._has_one_l1:
            by_pair = np.repeat(kinds, np.diff(features.listed()[0]))
            penalty = Penalty(features.n_pairs, L2, self._l1, n_threads=n_threads, kinds=by_pair)
        problem = COMPILED.classes(matrix, choices.labels, np.ones(len(choices.labels)), features, n_threads)
        # Polishing is quick for one small classifier, but a small text has dozens, and their tol is loose.
        weights, result = minimise(problem, penalty, callback=self._stop_if_abandoned, polishes=False, **self._settings)
        # Part of a model is of no use, so the earlier one stays.
        result.raise_if_interrupted()
        del problem, matrix
        (starts, labels), is_kept = features.listed(), weights != 0
        lengths, sizes = np.diff(starts), np.add.reduceat(is_kept, starts[:-1], dtype=np.int64)
        is_full = (lengths == choices.width) & (sizes >= FULL_FRACTION * choices.width)
        sizes[is_full] = choices.width
        pairs = np.flatnonzero(is_kept | np.repeat(is_full, lengths))
        values = weights[pairs].astype(np.float32) * np.repeat(self._values[kinds], sizes)
        keys = keys[sizes > 0]
        kernel.keys_at_node(keys, choices.node, keys)
        return (keys, sizes[sizes > 0], labels[pairs], values), result

    def _stop_if_abandoned(self, *_: object) -> None:
        if self._is_abandoned.is_set():
            raise KeyboardInterrupt

    def _rows(self, positions: Array) -> tuple[Array, Matrix]:
        """The keys of the predicates that are frequent enough, and the rows that they make."""
        starts, columns = (
            np.empty(len(positions) + 1, np.int64),
            np.empty(len(positions) * self._max_predicates, np.int32),
        )
        predicates = kernel.KeyTable()
        self._histories.collect(positions, predicates, starts, columns)
        keys, counts = predicates.contents()
        kept, numbers = commonest_first(counts, self._min_counts[_templates_of(keys)])
        kernel.renumber(starts, columns, numbers)
        keys, columns = keys[kept], columns[: starts[-1]]
        values, counts = self._values[_templates_of(keys)][columns], counts[kept].astype(np.int64)
        return keys, Matrix((len(positions), len(keys)), starts, columns, values, counts)


def _templates_of(keys: Array) -> Array:
    return (keys >> np.uint64(kernel.Limit.TEMPLATE_SHIFT)).astype(np.uint8)


def _pairs(matrix: Matrix, choices: Choices) -> ClassFeatures:
    """The observed pairs, and all pairs of the frequent predicates. The first is the bias, which is in every row."""
    assert matrix.starts is not None
    by_label, sizes = np.argsort(choices.labels, kind="stable").astype(np.int32), np.zeros(matrix.shape[1], np.int64)
    kernel.list_pairs(matrix.starts, matrix.columns, choices.labels, by_label, sizes)
    is_full = sizes >= max(FULL_FRACTION * choices.width, 2)
    is_full[0] = True
    starts = run_starts(np.where(is_full, choices.width, sizes))
    labels = np.empty(starts[-1], np.int32)
    kernel.list_pairs(matrix.starts, matrix.columns, choices.labels, by_label, starts[:-1].copy(), labels)
    labels[starts[:-1][is_full, None] + np.arange(choices.width)] = np.arange(choices.width)
    return ClassFeatures(matrix.shape[1], choices.width, False, starts, labels)
