"""From numbered text to a tree and its counts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.layouts.ngrams.tree import Tree

MAX_ITEMS = 2**31 - 1


class Counts(NamedTuple):
    tree: Tree
    observed: Vector
    """How often each feature occurs."""
    histories: list[tuple[Array, Vector]]
    """For each topic, or for the whole text: some contexts, and how many words each is the longest context of."""


def count_ngrams(
    tokens: Array, n_words: int, min_counts: Sequence[int], topics: Array | None = None, topic_min_count: int = 1
) -> Counts:
    """`tokens` holds sentences that each open with the number `n_words`, and `topics` numbers each sentence's topic.

    `min_counts` has a cut-off for each order. It must not fall, which keeps every prefix and suffix of an n-gram.
    Every word has a unigram.
    """
    if len(tokens) > MAX_ITEMS:
        raise ValueError(f"The text has more than {MAX_ITEMS:,} words and sentence markers.")
    if not len(tokens) or tokens[0] != n_words or tokens.min() < 0 or tokens.max() > n_words:
        raise ValueError("tokens must open with a sentence start, and lie between 0 and n_words.")
    if list(min_counts) != sorted(min_counts):
        raise ValueError(f"min_count must not fall from one order to the next; got {list(min_counts)}.")
    # Only the pages that get written take memory.
    room = min(n_words + sum(len(tokens) // least for least in min_counts[1:]), MAX_ITEMS)
    grams, contexts = [np.empty(room, np.int32) for _ in range(4)], [np.empty(room, np.int32) for _ in range(2)]
    deepest = np.empty_like(tokens)
    counter = kernels.ngrams().Counter(tokens, n_words, np.array(min_counts, np.int64), grams, contexts, deepest)
    try:
        counter.count()
    except OverflowError:
        raise ValueError(f"The text has more than {MAX_ITEMS:,} n-grams. Raise min_count or lower order.") from None
    words, parents, owners, counts = (array[: counter.n_grams] for array in grams)
    context_words, context_parents = (array[: counter.n_contexts] for array in contexts)

    is_word = tokens != n_words
    if topics is None:
        pairs, histories = [], [_tally(deepest[is_word])]
    else:
        token_topics = topics[np.cumsum(~is_word)[is_word] - 1]
        by_topic, ends = np.argsort(token_topics, kind="stable"), np.cumsum(np.bincount(token_topics))[:-1]
        pairs = [_tally(part, topic_min_count) for part in np.split(tokens[is_word][by_topic], ends)]
        histories = [_tally(part) for part in np.split(deepest[is_word][by_topic], ends)]
    topic_starts = run_starts(np.array([len(kept) for kept, _ in pairs], np.int64))
    topic_words = np.concatenate([words[:0], *(kept for kept, _ in pairs)])
    tree = Tree(n_words, context_parents, context_words, owners, words, parents, topic_starts, topic_words)
    return Counts(tree, np.concatenate([counts, *(tally for _, tally in pairs)], dtype=np.float64), histories)


def _tally(values: Array, least: int = 1) -> tuple[Array, Vector]:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts >= least], counts[counts >= least].astype(np.float64)
