"""The loss of a language model, in time that is linear in its n-grams."""

from functools import cached_property

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.ngrams.counting import Counts
from maxent_fast.layouts.ngrams.prediction import store_unigram_masses
from maxent_fast.layouts.ngrams.visits import plan_visit

STARTING_DISCOUNT = 0.85


class NgramLoss:
    """−Σ log p(word | context, topic) over a text. Each topic is swept through the contexts that occur in it."""

    description = "nested n-grams"

    def __init__(self, counts: Counts, n_threads: int = 1) -> None:
        self.tree = tree = counts.tree
        self.observed, self.n_weights, self.n_threads = counts.observed, tree.n_weights, n_threads
        self.kernel = kernels.ngrams()
        self.histories = counts.histories
        self._visits = [plan_visit(tree, *history, n_threads) for history in counts.histories]
        sizes = (tree.n_weights, tree.n_grams, tree.n_contexts, tree.n_grams + 2 * tree.n_contexts)
        self.memory = np.empty(max(sum(sizes), 2 * tree.n_weights, 6 * (tree.n_contexts + tree.n_topics)))
        """Between passes the Newton steps use it: two numbers for each weight, or six for each context."""
        self._factors, self._masses, normalisers, rest = np.split(self.memory, np.cumsum(sizes[:-1]))
        self._sweeps = self.kernel.Sweeps(tree, self._masses, normalisers, rest)

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        if gradient_out is not None:
            np.negative(self.observed, out=gradient_out)
        return self.add_expectations(weights, gradient_out)

    def add_expectations(self, weights: Vector, sums: Vector | None) -> float:
        """Add each feature's expected count to its sum. Return the loss, or infinity if the weights overflow."""
        tree, loss = self.tree, -float(self.observed @ weights)
        self.kernel.exponentials(weights, self._factors, self.n_threads)
        for topic, visit in enumerate(self._visits):
            store_unigram_masses(tree, self._factors, topic if tree.n_topics else None, self._masses)
            if sums is None or not tree.n_topics:
                loss += self._sweeps.run(visit, self._factors, sums)
                continue
            # A topic-word feature is expected as often as its word is within the topic.
            before, (words, pairs) = sums[: tree.n_words].copy(), tree.topic_pairs(topic)
            sums[: tree.n_words] = 0
            loss += self._sweeps.run(visit, self._factors, sums)
            with np.errstate(over="ignore", invalid="ignore"):
                sums[pairs] += sums[words]
                sums[: tree.n_words] += before
        return loss if np.isfinite(loss) else np.inf

    def hessian_diagonal(self, weights: Vector) -> Vector:
        """The expected counts, which bound it from above."""
        expected = np.zeros(self.n_weights)
        self.add_expectations(weights, expected)
        return np.maximum(expected, 0, out=expected)

    @cached_property
    def context_totals(self) -> Vector:
        """How many words follow each context."""
        contexts, counts = map(np.concatenate, zip(*self.histories, strict=True))
        totals: Array = np.bincount(contexts, counts, self.tree.n_contexts)
        self.kernel.add_to_ancestors(self.tree.context_parents, totals)
        return totals

    def smoothed_weights(self) -> Vector:
        """The weights of a Kneser-Ney model, whose probabilities are near those of the optimum."""
        weights = np.zeros(self.n_weights)
        self.kernel.kneser_ney(self.tree, self.observed, self.context_totals, STARTING_DISCOUNT, weights)
        unigrams = weights[: self.tree.n_words]
        unigrams -= unigrams.mean()
        return weights
