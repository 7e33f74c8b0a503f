"""Dependency trees: checking them, and making them projective."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array

ROOT = -1


class Lifting(NamedTuple):
    """What was done to the training trees that have crossing arcs."""

    n_sentences: int
    n_arcs: int

    def __str__(self) -> str:
        if not self.n_sentences:
            return "Every training sentence is projective."
        return (
            f"{self.n_sentences:,} training sentence(s) were not projective. They were kept, with {self.n_arcs:,} "
            "arc(s) lifted to the nearest ancestor that leaves no crossing."
        )


def projective_heads(heads: list[Any]) -> tuple[Array, Lifting]:
    """All heads end to end, counted from 0 with −1 for the root, once each tree is checked and has no crossing arcs."""
    trees, n_sentences, n_arcs = [], 0, 0
    for index, given in enumerate(heads):
        try:
            tree, order = checked_tree(given)
        except ValueError as error:
            raise ValueError(f"The heads of the sentence at index {index} are no tree: {error}.") from None
        lifted = _lifted(tree, order)
        trees.append(lifted)
        n_sentences += lifted != tree
        n_arcs += sum(map(int.__ne__, lifted, tree))
    return np.fromiter(chain.from_iterable(trees), np.int32), Lifting(n_sentences, n_arcs)


def checked_tree(heads: Any) -> tuple[list[int], list[int]]:
    """The heads counted from 0, and the words in an order that has each after its head."""
    for head in heads:
        if not (isinstance(head, int | np.integer) and 0 <= head <= len(heads)):
            raise ValueError(f"{head!r} is not a whole number from 0 to {len(heads)}")
    tree = [int(head) - 1 for head in heads]
    return tree, _from_the_root(tree) if tree else []


def _lifted(heads: list[int], order: list[int]) -> list[int]:
    """From the leaves up, each word keeps the children whose stretches join up with it, and passes the rest on."""
    lifted, n = list(heads), len(heads)
    # A finished word's stretch runs from `first` to `last`. `ending` and `beginning` find the word from either end.
    first, last, ending, beginning = (list(range(n)) for _ in range(4))
    waiting: list[set[int]] = [set() for _ in heads]
    for word in reversed(order):
        children = waiting[word]
        while first[word] > 0 and (child := ending[first[word] - 1]) in children:
            children.remove(child)
            lifted[child], first[word] = word, first[child]
        while last[word] < n - 1 and (child := beginning[last[word] + 1]) in children:
            children.remove(child)
            lifted[child], last[word] = word, last[child]
        beginning[first[word]] = ending[last[word]] = word
        if heads[word] != ROOT:
            children.add(word)
            # Moving the smaller set keeps a deep tree from taking quadratic time.
            smaller, larger = sorted((children, waiting[heads[word]]), key=len)
            larger |= smaller
            waiting[heads[word]] = larger
    return lifted


def _from_the_root(heads: list[int]) -> list[int]:
    children: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for word, head in enumerate(heads):
        children[head].append(word)
    order = children[ROOT]
    if len(order) != 1:
        raise ValueError(f"exactly one word must have the head 0, and {len(order)} have")
    for word in order:
        order.extend(children[word])
    if len(order) != len(heads):
        raise ValueError("some of them form a cycle")
    return order
