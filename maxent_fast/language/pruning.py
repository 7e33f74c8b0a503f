"""Pruning by relative entropy (Stolcke 1998): drop the n-grams whose weights change the model least.

Without the weight w of an n-gram (h, v), the normaliser of h changes by the factor 1 + p(v|h) · (exp(−w) − 1). So the
model moves by the relative entropy p(h) · (p(v|h) · w + log of that factor).
"""

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.language.corpus import END_ID
from maxent_fast.layouts.ngrams import Distribution, Tree


def pruned(tree: Tree, weights: Vector, n_grams: int, n_threads: int) -> tuple[Tree, Vector]:
    prefixes = tree.context_grams()[tree.owners]
    levels = [np.flatnonzero(tree.gram_depths == depth) for depth in range(1, tree.order)]
    worths = _relative_entropies(tree, weights, prefixes, levels, n_threads)
    # An n-gram needs its prefix and its suffix, so each of those is worth as much, and wins a tie.
    for level in reversed(levels):
        for shorter in (tree.parents[level], prefixes[level].clip(0)):
            np.maximum.at(worths, shorter, worths[level])
    worths[: tree.n_words] = np.inf
    kept = np.sort(np.lexsort((tree.gram_depths, -worths))[:n_grams])
    contexts, owners = np.unique(tree.owners[kept], return_inverse=True)
    smaller = Tree(
        tree.n_words,
        _renumbered(tree.context_parents, contexts),
        tree.context_words[contexts],
        owners.astype(np.int32),
        tree.words[kept],
        _renumbered(tree.parents, kept),
        tree.topic_starts,
        tree.topic_words,
    )
    return smaller, np.append(weights[kept], weights[tree.n_grams :])


def _relative_entropies(tree: Tree, weights: Vector, prefixes: Array, levels: list[Array], n_threads: int) -> Vector:
    """The model itself says how probable each context is."""
    distribution, own = Distribution(tree, weights, None, n_threads), weights[: tree.n_grams]
    probabilities = np.minimum(distribution.masses / distribution.normalisers[tree.owners], 1)
    # The place −1 stands for the sentence start, which is as common as the end.
    joint = np.append(probabilities, probabilities[END_ID])
    for level in levels:
        joint[level] *= joint[prefixes[level]]
    changes = np.log1p(np.maximum(probabilities * np.expm1(np.minimum(-own, 700)), -1 + 1e-16))
    return joint[prefixes] * (probabilities * own + changes)


def _renumbered(parents: Array, kept: Array) -> Array:
    return np.where(parents[kept] < 0, -1, kept.searchsorted(parents[kept])).astype(np.int32)
