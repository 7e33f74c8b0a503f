"""The classifier behind one kind of decision."""

from typing import Any, NamedTuple, Self

import numpy as np

from maxent_fast.arrays import Array, aligned_zeros, require_memory
from maxent_fast.base.backends import COMPILED
from maxent_fast.base.fitting import BYTES_PER_WEIGHT, Fit
from maxent_fast.base.threads import thread_count
from maxent_fast.features import ClassFeatures
from maxent_fast.kernels import text_32 as kernel
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import FitResult
from maxent_fast.storage import State
from maxent_fast.text.stored import require, stored_array
from maxent_fast.text.templates import NONE, Templates, Views

# Sums of weights this large stay finite in single precision.
MAX_WEIGHT = 1e30


class Gold(NamedTuple):
    """A text with its right answers, as `kernel.collect_events` takes them."""

    text: kernel.Text
    labels: Array
    heads: Array | None = None


class Decider:
    """A row of `weights` for each of the predicates that `keys` lists, and a column for each choice."""

    def __init__(self, templates: Templates, views: Views, keys: Array, weights: Array) -> None:
        self.templates, self.views, self.keys = templates, views, keys
        n_choices = weights.shape[1]
        pitch = n_choices + -n_choices % kernel.N_LANES
        padded = aligned_zeros((1 + len(keys)) * pitch, np.float32)
        self.weights = padded.reshape(-1, pitch)[1:, :n_choices]
        self.weights[...] = weights
        self.compiled = kernel.Classifier(templates.by_dependence(views), kernel.KeyTable(keys), padded, n_choices)

    @classmethod
    def fit(
        cls, templates: Templates, views: Views, gold: Gold, decision: int, n_choices: int, fit: Fit
    ) -> tuple[Self, FitResult | None]:
        """There is no result if there was nothing to learn: one choice, or no predicate that is frequent enough."""
        keys, matrix, choices = _events(templates, views, gold, decision, fit.model.min_count)
        if n_choices == 1 or not len(keys):
            return cls(templates, views, keys[:0], np.zeros((0, n_choices))), None
        features = ClassFeatures(len(keys), n_choices, has_intercept=False)
        require_memory(
            BYTES_PER_WEIGHT * features.n_weights,
            f"A model of {len(keys):,} predicates and {n_choices:,} labels",
            "Use a larger min_count, or fewer templates.",
        )
        n_threads = thread_count(fit.model.n_threads)
        problem = COMPILED.classes(matrix, choices, np.ones(len(choices)), features, n_threads)
        weights, result = fit.solve(problem, Penalty(features.n_pairs, 1 / fit.C, n_threads=n_threads))
        fit.conclude(result)
        table = weights.reshape(len(keys), features.width)
        if features.width < n_choices:
            table = np.hstack([np.zeros_like(table), table])
        return cls(templates, views, keys, table), result

    def __reduce__(self) -> tuple[Any, ...]:
        return Decider, (self.templates, self.views, self.keys, self.weights)

    def to_state(self) -> State:
        return {"keys": self.keys, "weights": self.weights}

    @classmethod
    def from_state(cls, state: State, templates: Templates, views: Views, n_choices: int) -> Self:
        keys = stored_array(state["keys"], np.uint64, (len(state["keys"]),), "predicates")
        weights = stored_array(state["weights"], np.float32, (len(keys), n_choices), "weights")
        require(np.abs(weights).max(initial=0) < MAX_WEIGHT, "weights")
        return cls(templates, views, keys, weights)


def _events(
    templates: Templates, views: Views, gold: Gold, decision: int, min_count: int
) -> tuple[Array, Matrix, Array]:
    """The keys of the predicates, the rows that they make, and each row's right choice."""
    max_rows, width = len(gold.labels) * (2 if decision == kernel.Decision.MOVE else 1), len(templates.lines)
    require_memory(8 * max_rows * width, f"Training on {len(gold.labels):,} words", "Use fewer templates.")
    columns, choices = np.empty((max_rows, width), np.int32), np.empty(max_rows, np.int32)
    predicates = kernel.KeyTable()
    n_rows = kernel.collect_events(*gold, decision, templates.as_one_group(views), predicates, columns, choices)
    keys, counts = predicates.contents()
    (kept, numbers), starts = commonest_first(counts, min_count), width * np.arange(n_rows + 1, dtype=np.int64)
    kernel.renumber(starts, columns.reshape(-1), numbers)
    return keys[kept], Matrix((n_rows, len(kept)), starts, columns.reshape(-1)[: starts[-1]], None), choices[:n_rows]


def commonest_first(counts: Array, min_counts: Array | int) -> tuple[Array, Array]:
    """The predicates that are kept, and each one's new number or −1. Side by side, common ones stay in the cache."""
    kept, numbers = np.flatnonzero(counts >= min_counts), np.full(len(counts), NONE, np.int32)
    kept = kept[np.argsort(~np.minimum(counts[kept], 2**16 - 1).astype(np.uint16), kind="stable")]
    numbers[kept] = np.arange(len(kept))
    return kept, numbers
