"""Words that were just used are likelier to come again, and rare ones most of all (Kneser, Peters and Klakow 1997).

The mass of each choice in the tree of classes is multiplied by (1 + Σ rate · count / frequency) ^ power. A count is
how often the choice was made in a window of the latest tokens, and its frequency is that in the training text.
"""

from collections.abc import Collection
from typing import NamedTuple, Self

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.language.class_tree import DEPTH, ClassTree
from maxent_fast.language.corpus import UNKNOWN_ID
from maxent_fast.storage import State
from maxent_fast.text.stored import require, stored_array

# These are not fitted, since a model knows its training text too well to need them there. They were chosen on the
# Penn Treebank's validation text. Rates are by the length of the window, where 0 is the sentence so far.
CACHE_RATES = {150: 7.6e-4, 800: 1.7e-4}
SENTENCE_RATES = {0: 1.3e-3}
# For groups, classes and words.
CACHE_POWERS = (1.75, 1.55, 1.0)
SENTENCE_POWERS = (0.75, 1.0, 0.8)
# Two unknown words are seldom the same word, so they count as at least this common, lest nonsense score well.
MIN_UNKNOWN_FREQUENCY = 0.02
# The kernel counts rates in whole multiples of this.
RATE_UNIT = 1e-9
MAX_WINDOWS = 8
MAX_WINDOW = 100_000
MAX_POWER = 10


class Repetition(NamedTuple):
    windows: Array
    rates: Vector
    powers: Vector
    word_counts: Array

    @classmethod
    def of(cls, kinds: Collection[str], word_counts: Array) -> Self:
        rates, powers = (CACHE_RATES, CACHE_POWERS) if "cache" in kinds else (SENTENCE_RATES, SENTENCE_POWERS)
        rates = rates if "cache" in kinds or "skips" in kinds else {}
        windows, counts = np.array(list(rates), np.int64), word_counts.astype(np.int64)
        counts[UNKNOWN_ID] = max(counts[UNKNOWN_ID], MIN_UNKNOWN_FREQUENCY * counts.sum())
        return cls(windows, np.array(list(rates.values()), np.float64), np.array(powers), counts)

    def for_kernel(self, tree: ClassTree) -> tuple[Array, ...]:
        """The windows, their rates, and each node's rarity and power."""
        # Half a count stands in for a word that was never seen.
        counts, powers = np.maximum(self.word_counts, 0.5), np.zeros(len(tree.parents))
        for level, power in zip(tree.levels, self.powers, strict=True):
            powers[level] = power
        rarities = RATE_UNIT * counts.sum() / np.maximum(tree.totals(counts), 0.5)
        return self.windows, np.round(self.rates / RATE_UNIT).astype(np.int64), rarities, powers

    @classmethod
    def from_state(cls, state: State, n_words: int) -> Self:
        shapes = {
            "windows": len(state["windows"]),
            "rates": len(state["windows"]),
            "powers": DEPTH,
            "word_counts": n_words,
        }
        limits = {"windows": MAX_WINDOW, "rates": 1, "powers": MAX_POWER, "word_counts": 2**31}
        arrays = {
            name: stored_array(
                state[name], np.float64 if name in ("rates", "powers") else np.int64, (size,), "cache settings"
            )
            for name, size in shapes.items()
        }
        require(all(((array >= 0) & (array <= limits[name])).all() for name, array in arrays.items()), "cache settings")
        require(shapes["windows"] <= MAX_WINDOWS, "cache settings")
        return cls(**arrays)
