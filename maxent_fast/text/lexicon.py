"""Which tags each word had in training: the tag dictionary, and the views `seen_tags` and `usual_tag`."""

from itertools import pairwise
from typing import Any, Self

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.kernels import text_32 as kernel
from maxent_fast.storage import State
from maxent_fast.text.stored import require, stored_array
from maxent_fast.text.templates import LEXICON_VIEWS, NONE, View, Views, keys_of

LOWER = View(0, "lower")
N_FOLDS = 10
# A tag that has less than this proportion of a word's tokens is more often an annotation error than a real use.
MIN_PROPORTION = 0.05


class Lexicon:
    """Word w, in lower case, has the key `words[w]`, and had `tags[starts[w]:starts[w + 1]]` so many `counts`."""

    def __init__(self, words: Array, starts: Array, tags: Array, counts: Array) -> None:
        self.words, self.starts, self.tags, self.counts = words, starts, tags, counts
        self._table = kernel.KeyTable(words)
        self._tag_keys = keys_of(map(str, range(tags.max() + 1)))[tags]
        self._summaries = self._summarise(counts)
        self._totals = np.add.reduceat(counts, starts[:-1])

    @classmethod
    def learn(cls, table: Array, views: Views, types: Array, tags: Array) -> tuple[Self, Array]:
        """The lexicon of these tokens, and their table with a row for each token.

        There a token's views come from the other folds alone, so that training meets new words and new readings as
        often as tagging will.
        """
        words, word_of_type = np.unique(table[:-1, views.numbers[LOWER]], return_inverse=True)
        token_words, n_tags = word_of_type[types].astype(np.int64), int(tags.max()) + 1
        pairs, token_pairs, counts = np.unique(token_words * n_tags + tags, return_inverse=True, return_counts=True)
        lexicon = cls(words, run_starts(np.bincount(pairs // n_tags)), (pairs % n_tags).astype(np.int32), counts)
        token_table = table.take(np.append(types, np.int64(len(table) - 1)), axis=0)
        for start, end in pairwise(np.linspace(0, len(types), N_FOLDS + 1).astype(np.int64)):
            elsewhere = lexicon._summarise(counts - np.bincount(token_pairs[start:end], minlength=len(counts)))
            _fill(token_table[start:end], views, elsewhere, token_words[start:end])
        return lexicon, token_table

    def look_up(self, table: Array, views: Views, min_count: int | None) -> Array:
        """Fill in the views of each type. Return its entry if it was seen often enough to bar other tags, else −1."""
        entries = self._table.find(table[:-1, views.numbers[LOWER]])
        _fill(table[:-1], views, self._summaries, entries)
        entries[self._totals[entries] < (min_count or np.inf)] = NONE
        return entries

    def _summarise(self, counts: Array) -> dict[str, Array]:
        """Each view's key for each word, and last for a word that is not listed."""
        firsts, sizes = self.starts[:-1], np.diff(self.starts)
        totals, most = (np.repeat(fold.reduceat(counts, firsts), sizes) for fold in (np.add, np.maximum))
        chosen = counts > MIN_PROPORTION * totals, (counts == most) & (counts > 0)
        # Adding one tells an unknown word from a place outside the sentence.
        return {
            name: np.append(np.add.reduceat(self._tag_keys * mask, firsts), np.uint64(0)) + np.uint64(1)
            for name, mask in zip(LEXICON_VIEWS, chosen, strict=True)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Lexicon, (self.words, self.starts, self.tags, self.counts)

    def to_state(self) -> State:
        return {"words": self.words, "starts": self.starts, "tags": self.tags, "counts": self.counts}

    @classmethod
    def from_state(cls, state: State, n_tags: int) -> Self:
        part = "word lists"
        words = stored_array(state["words"], np.uint64, (len(state["words"]),), part)
        starts = stored_array(state["starts"], np.int64, (len(words) + 1,), part)
        tags = stored_array(state["tags"], np.int32, (starts[-1],), part)
        counts = stored_array(state["counts"], np.int64, tags.shape, part)
        require(len(words) and starts[0] == 0 and (starts[:-1] < starts[1:]).all(), part)
        require(np.diff(starts).max() <= n_tags and 0 <= tags.min() <= tags.max() < n_tags and counts.min() > 0, part)
        return cls(words, starts, tags, counts)


def _fill(rows: Array, views: Views, summaries: dict[str, Array], entries: Array) -> None:
    for name, keys in summaries.items():
        if (number := views.numbers.get(View(0, name))) is not None:
            rows[:, number] = keys[entries]
