"""Word classes, induced from a text by the exchange algorithm."""

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array
from maxent_fast.base.labels import numbered_by_appearance
from maxent_fast.kernels import language_64 as kernel
from maxent_fast.language.corpus import END_ID

# Sweeps end once one adds less than this to the mean log-likelihood of a word: a twentieth of 1 % in perplexity.
MIN_RISE = 5e-4
MAX_SWEEPS = 30


class Bigrams:
    """How often each word follows each other. Words should be numbered from the commonest."""

    def __init__(self, counts: sparse.coo_array) -> None:
        self._counts = counts.tocsr()
        self._sides = [
            (side.indptr.astype(np.int64), side.indices.astype(np.int32), side.data.astype(np.int32))
            for side in (self._counts, self._counts.tocsc())
        ]

    @classmethod
    def of(cls, words: Array, n_words: int) -> "Bigrams":
        """The words of all sentences, each with its end, which stands for the start of the next."""
        before = np.append(np.int32(END_ID), words[:-1])
        return cls(sparse.coo_array((np.ones(len(words), np.int32), (before, words)), (n_words, n_words)))

    def classes(self, n_classes: int, n_threads: int) -> Array:
        """Each word's class, with none empty. They are numbered in the order of their first words."""
        classes = np.arange(self._counts.shape[0], dtype=np.int32) % n_classes
        exchange = kernel.Exchange(self._sides[0], self._sides[1], classes, n_classes, n_threads)
        least = MIN_RISE * self._counts.sum()
        for _ in range(MAX_SWEEPS):
            if exchange.sweep(classes) < least:
                break
        return numbered_by_appearance(classes).astype(np.int32)

    def between(self, classes: Array) -> "Bigrams":
        """The same for classes of the words."""
        pairs, n_classes = self._counts.tocoo(), int(classes.max()) + 1
        return Bigrams(sparse.coo_array((pairs.data, (classes[pairs.row], classes[pairs.col])), (n_classes, n_classes)))
