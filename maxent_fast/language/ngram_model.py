"""A fitted model of nested n-grams and topics, on numbered words."""

from typing import Self

import numpy as np

from maxent_fast.arrays import Array, Vector, require_memory
from maxent_fast.base.fitting import Fit
from maxent_fast.base.threads import thread_count
from maxent_fast.language.settings import Settings
from maxent_fast.layouts.ngrams import Distribution, NgramProblem, Tree, count_ngrams
from maxent_fast.solvers import FitResult
from maxent_fast.storage import State

BYTES_PER_WEIGHT = 170


class NgramModel:
    memory = 0
    """How many tokens before a sentence matter to it."""

    def __init__(self, tree: Tree, weights: Vector) -> None:
        self.tree, self.weights = tree, weights
        self._last_used: dict[int | None, Distribution] = {}

    @classmethod
    def fit(cls, fit: Fit, settings: Settings, tokens: Array, topics: Array | None) -> tuple[Self, FitResult]:
        """`topics` has a number for each sentence."""
        model, min_counts = fit.model, [1, *settings.min_counts[1:]]
        counts = count_ngrams(tokens, len(model.vocabulary_), min_counts, topics, model.topic_min_count)
        tree, n_threads = counts.tree, thread_count(model.n_threads)
        require_memory(
            BYTES_PER_WEIGHT * tree.n_weights, f"Fitting {tree.n_weights:,} weights", "Raise min_count or lower order."
        )
        problem, last = NgramProblem(counts, n_threads), fit.before.get("_model")
        can_resume = (
            model.warm_start
            and isinstance(last, NgramModel)
            and (fit.before["vocabulary_"], fit.before["topics_"]) == (model.vocabulary_, model.topics_)
            and all(map(np.array_equal, last.tree.to_arrays().values(), tree.to_arrays().values()))
        )
        start = fit.before["_model"].weights if can_resume else problem.smoothed_weights()
        weights, result = fit.solve(problem, settings.penalty(tree, n_threads), start)
        return cls(tree, weights), result

    def distribution(self, topic: int | None, n_threads: int) -> Distribution:
        distribution = self._last_used.get(topic)
        if distribution is None:
            distribution = Distribution(self.tree, self.weights, topic, n_threads)
            self._last_used = {topic: distribution}
        return distribution

    def log_probabilities(self, tokens: Array, topics: Array | None, n_threads: int) -> Vector:
        """`topics` has a number for each token. A sentence start gets 0."""
        if topics is None:
            return self.distribution(None, n_threads).log_probabilities(tokens)
        logs = np.empty(len(tokens))
        for topic in np.unique(topics).tolist():
            chosen = topics == topic
            logs[chosen] = self.distribution(topic, n_threads).log_probabilities(tokens[chosen])
        return logs

    def next_word(self, tokens: Array, topic: int | None, n_threads: int) -> Vector:
        return self.distribution(topic, n_threads).next_word(tokens)

    def to_state(self) -> State:
        return {"tree": self.tree.to_arrays(), "weights": self.weights}

    @classmethod
    def from_state(cls, state: State, words: list[str], n_topics: int) -> Self:
        tree, weights = Tree.from_arrays(len(words), state["tree"]), state["weights"]
        if tree.n_topics != n_topics:
            raise ValueError("The model's topics are damaged.")
        is_vector = isinstance(weights, np.ndarray) and weights.dtype == np.float64
        if not (is_vector and weights.shape == (tree.n_weights,) and np.isfinite(weights).all()):
            raise ValueError("The model's weights are damaged.")
        return cls(tree, weights)
