"""The n-grams that have a weight, and their contexts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, run_starts

MAX_ORDER = 32
STORED = ("context_parents", "context_words", "owners", "words", "topic_starts", "topic_words")


class Longer(NamedTuple):
    """The contexts one word longer than h, and their oldest words, run from `starts[h]` to `starts[h + 1]`."""

    starts: Array
    contexts: Array
    words: Array


@dataclass(frozen=True, eq=False)
class Tree:
    """Words are numbered from 0 to `n_words` − 1. The number `n_words` is the sentence start, which is context only.

    Context 0 is empty. Context h is the word `context_words[h]` followed by the context `context_parents[h]`. They
    lie depth first, so those that end in the same word are adjacent, and siblings are sorted by word.

    N-gram g is the context `owners[g]` followed by `words[g]`, and they are sorted by both. So the first `n_words`
    are the unigrams. `parents[g]` is g without its oldest word, or −1. Every prefix and suffix of an n-gram is stored.

    Topic t has a weight for each of `topic_words[topic_starts[t] : topic_starts[t + 1]]`. These follow the n-grams'.
    """

    n_words: int
    context_parents: Array
    context_words: Array
    owners: Array
    words: Array
    parents: Array
    topic_starts: Array
    topic_words: Array

    @property
    def n_grams(self) -> int:
        return len(self.words)

    @property
    def n_contexts(self) -> int:
        return len(self.context_words)

    @property
    def n_topics(self) -> int:
        return len(self.topic_starts) - 1

    @property
    def n_weights(self) -> int:
        return self.n_grams + len(self.topic_words)

    @cached_property
    def starts(self) -> Array:
        """The n-grams of context h run from `starts[h]` to `starts[h + 1]`."""
        return run_starts(np.bincount(self.owners, minlength=self.n_contexts))

    @cached_property
    def context_lengths(self) -> Array:
        return _depths(self.context_parents)

    @cached_property
    def gram_depths(self) -> Array:
        """Each n-gram's order, less one."""
        return _depths(self.parents)

    @cached_property
    def order(self) -> int:
        return int(self.context_lengths.max()) + 1

    @cached_property
    def longer(self) -> Longer:
        contexts = np.argsort(self.context_parents, kind="stable")[1:].astype(np.int32)
        starts = run_starts(np.bincount(self.context_parents[1:], minlength=self.n_contexts))
        return Longer(starts, contexts, self.context_words[contexts])

    def topic_pairs(self, topic: int) -> tuple[Array, slice]:
        """The words that have a weight in this topic, and where those weights are."""
        first, end = self.topic_starts[topic : topic + 2]
        return self.topic_words[first:end], slice(self.n_grams + first, self.n_grams + end)

    def match(self, tokens: Array) -> tuple[Array, Array]:
        """Each token's longest stored context, and its longest stored n-gram."""
        contexts, grams = np.empty_like(tokens), np.empty_like(tokens)
        kernels.ngrams().match(self, tokens, contexts, grams)
        return contexts, grams

    def context_grams(self) -> Array:
        """The n-gram that has each context's words; −1 for the empty context and for the sentence start."""
        longer, gram_keys = self.longer, self._keys(self.owners, self.words)
        context_keys = self._keys(self.context_parents[longer.contexts], longer.words)
        prefixes, last_words = np.zeros(self.n_contexts, np.int32), self.context_words.copy()
        for length in range(2, self.order):
            contexts = np.flatnonzero(self.context_lengths == length)
            parents = self.context_parents[contexts]
            wanted = self._keys(prefixes[parents], self.context_words[contexts])
            prefixes[contexts], last_words[contexts] = longer.contexts[_find(context_keys, wanted)], last_words[parents]
        is_gram = (self.context_lengths > 1) | ((last_words >= 0) & (last_words < self.n_words))
        grams = np.full(self.n_contexts, -1)
        grams[is_gram] = _find(gram_keys, self._keys(prefixes[is_gram], last_words[is_gram]))
        return grams

    def _keys(self, contexts: Array, words: Array) -> Array:
        return contexts.astype(np.int64) * (self.n_words + 1) + words

    def to_arrays(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in STORED}

    @classmethod
    def from_arrays(cls, n_words: int, arrays: dict[str, Any]) -> Self:
        """The arrays come from a file. Raises ValueError unless they are all that the kernels take for granted."""
        for name in STORED:
            array, dtype = arrays[name], np.int64 if name == "topic_starts" else np.int32
            _require(isinstance(array, np.ndarray) and array.ndim == 1 and array.dtype == dtype)
        tree = cls(n_words, parents=np.full(len(arrays["words"]), -1, np.int32), **{n: arrays[n] for n in STORED})
        tree._check_contexts()
        _require(len(tree.owners) == tree.n_grams >= n_words and np.array_equal(tree.words[:n_words], range(n_words)))
        _require(_within(tree.words, n_words) and _within(tree.owners, tree.n_contexts))
        keys = tree._keys(tree.owners, tree.words)
        _require(_rises(keys) and tree.starts[1] == n_words and _rises(tree.starts))
        suffixes = tree._keys(tree.context_parents[tree.owners[n_words:]], tree.words[n_words:])
        tree.parents[n_words:] = _find(keys, suffixes)
        bounds = tree.topic_starts
        _require(len(bounds) and bounds[0] == 0 and bounds[-1] == len(tree.topic_words))
        _require((bounds[1:] >= bounds[:-1]).all() and _within(tree.topic_words, n_words))
        _require(_rises(tree._keys(np.repeat(np.arange(tree.n_topics), np.diff(bounds)), tree.topic_words)))
        return tree

    def _check_contexts(self) -> None:
        parents, numbers = self.context_parents[1:], np.arange(1, self.n_contexts)
        _require(len(self.context_parents) == self.n_contexts > 0 and self.context_parents[0] == -1)
        _require(((parents >= 0) & (parents < numbers)).all() and _within(self.context_words[1:], self.n_words + 1))
        # Threads rely on a context lying among those that end in the same word.
        branch_starts = np.maximum.accumulate(np.where(parents == 0, numbers, 0))
        _require(((parents == 0) | (parents >= branch_starts)).all() and self.order <= MAX_ORDER)
        _require(_rises(self._keys(self.context_parents[self.longer.contexts], self.longer.words)))


def _depths(parents: Array) -> Array:
    depths = np.empty(len(parents), np.uint8)
    kernels.ngrams().depths(parents, depths)
    return depths


def _find(keys: Array, wanted: Array) -> Array:
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    _require(np.array_equal(keys[places], wanted))
    return places


def _within(values: Array, end: int) -> bool:
    return bool(((values >= 0) & (values < end)).all())


def _rises(values: Array) -> bool:
    return bool((values[1:] > values[:-1]).all())


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("The model's n-grams are damaged: they do not form a tree.")
