"""Probabilities from a tree and its weights."""

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.ngrams.tree import Tree
from maxent_fast.layouts.ngrams.visits import visit_all


class Distribution:
    """The model for one topic: p(w|h) is the mass of the longest n-gram over the normaliser of the longest context."""

    def __init__(self, tree: Tree, weights: Vector, topic: int | None = None, n_threads: int = 1) -> None:
        kernel, factors = kernels.ngrams(), np.empty_like(weights)
        kernel.exponentials(weights, factors, n_threads)
        self.tree, self.masses, self.normalisers = tree, np.empty(tree.n_grams), np.empty(tree.n_contexts)
        store_unigram_masses(tree, factors, topic, self.masses)
        memory = np.empty(tree.n_grams + 2 * tree.n_contexts)
        kernel.Sweeps(tree, self.masses, self.normalisers, memory).run(visit_all(tree, n_threads), factors)
        if not (self.masses.min() > 0 and np.isfinite(self.normalisers).all()):
            raise ValueError("The model's weights are too large for its probabilities to be represented.")

    def log_probabilities(self, tokens: Array) -> Vector:
        """One for each token of sentences that lie end to end; 0 for a sentence start."""
        contexts, grams = self.tree.match(tokens)
        return np.where(tokens == self.tree.n_words, 0.0, np.log(self.masses[grams] / self.normalisers[contexts]))

    def next_word(self, history: Array) -> Vector:
        """The probability of each word after these tokens."""
        tree = self.tree
        chain = [tree.match(np.append(history[-tree.order :], np.int32(0)).astype(np.int32))[0][-1]]
        while chain[-1]:
            chain.append(tree.context_parents[chain[-1]])
        masses = self.masses[: tree.n_words].copy()
        for context in reversed(chain[:-1]):
            grams = slice(*tree.starts[context : context + 2])
            masses[tree.words[grams]] = self.masses[grams]
        return masses / self.normalisers[chain[0]]


def store_unigram_masses(tree: Tree, factors: Vector, topic: int | None, masses_out: Vector) -> None:
    """Within one topic, a topic-word weight is just more unigram weight."""
    masses_out[: tree.n_words] = factors[: tree.n_words]
    if topic is not None:
        words, pairs = tree.topic_pairs(topic)
        with np.errstate(over="ignore", invalid="ignore"):
            masses_out[words] *= factors[pairs]
