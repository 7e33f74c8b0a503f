"""The tree of word classes, down which a word is predicted one choice at a time (Goodman 2001)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.language.clustering import Bigrams
from maxent_fast.storage import State
from maxent_fast.text.stored import require, stored_array

# The root has the number of words to this power as children: 32 for 10,000. A root that chooses among 150 classes at
# once takes twice as long on the Penn Treebank, for 2 % in perplexity.
ROOT_EXPONENT = 0.375
# A larger class is split by frequency, since its words' table of rows × labels would grow as the square of its size.
MAX_CLASS_WORDS = 400
DEPTH = 3


class Choices(NamedTuple):
    """The tokens that pass through one node, and which of its children each goes to."""

    node: int
    width: int
    positions: Array
    labels: Array


@dataclass(frozen=True, eq=False)
class ClassTree:
    """Node 0 is the root. The others are in the order of their parents, and `leaves` has each word's node."""

    parents: Array
    leaves: Array

    @classmethod
    def over(cls, classes: Array, bigrams: Bigrams, n_threads: int) -> Self:
        """The root chooses a group of classes, a group one of its classes, and a class one of its words."""
        n_words, sizes = len(classes), np.bincount(classes)
        groups = bigrams.between(classes).classes(min(round(n_words**ROOT_EXPONENT), len(sizes)), n_threads)[classes]
        ranks = np.empty(n_words, np.int64)
        ranks[np.argsort(classes, kind="stable")] = np.arange(n_words) - np.repeat(run_starts(sizes)[:-1], sizes)
        pieces = np.unique(ranks // MAX_CLASS_WORDS * n_words + classes, return_inverse=True)[1]
        parents, nodes = [np.zeros(1, np.int64)], np.zeros(n_words, np.int64)
        for level in (groups, pieces, np.arange(n_words)):
            distinct, places = np.unique(nodes * n_words + level, return_inverse=True)
            nodes = sum(map(len, parents)) + places
            parents.append(distinct // n_words)
        return cls(np.concatenate(parents).astype(np.int32), nodes.astype(np.int32))

    @cached_property
    def child_starts(self) -> Array:
        return (1 + run_starts(np.bincount(self.parents[1:], minlength=len(self.parents)))).astype(np.int32)

    @property
    def widest(self) -> int:
        return int(np.diff(self.child_starts).max())

    @cached_property
    def levels(self) -> list[Array]:
        """Each word's group, class and leaf."""
        return [self.parents[self.parents[self.leaves]], self.parents[self.leaves], self.leaves]

    def totals(self, by_word: Vector) -> Array:
        """For each node below the root, the sum over its words."""
        return np.bincount(np.concatenate(self.levels), np.tile(by_word, DEPTH), len(self.parents))

    def choices(self, words: Array, positions: Array) -> Iterator[Choices]:
        """For each node that has a choice to make, among the words at these positions."""
        for level in self.levels:
            children = level[words]
            order = np.argsort(self.parents[children], kind="stable")
            for chosen in np.split(order, np.flatnonzero(np.diff(self.parents[children[order]])) + 1):
                node = int(self.parents[children[chosen[0]]])
                first, end = self.child_starts[node : node + 2].tolist()
                if end - first > 1:
                    yield Choices(node, end - first, positions[chosen], children[chosen] - first)

    def to_state(self) -> State:
        return {"parents": self.parents, "leaves": self.leaves}

    @classmethod
    def from_state(cls, state: State, n_words: int) -> Self:
        parents = stored_array(state["parents"], np.int32, (len(state["parents"]),), "classes")
        tree = cls(parents, stored_array(state["leaves"], np.int32, (n_words,), "classes"))
        require(parents[0] == 0 and (np.diff(parents) >= 0).all(), "classes")
        require((parents[1:] < np.arange(1, len(parents))).all(), "classes")
        require(np.array_equal(np.sort(tree.leaves), np.flatnonzero(np.diff(tree.child_starts) == 0)), "classes")
        require(tree.levels[0].all() and not parents[tree.levels[0]].any(), "classes")
        return tree
