"""Which contexts a sweep goes through, and how they are dealt out."""

from typing import NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.layouts.ngrams.tree import Tree

# The arrays of this many n-grams fit in a core's own cache.
BATCH_GRAMS = 2048
# Fewer n-grams than this are done before a second thread has woken.
THREAD_GRAMS = 20_000


class Visit(NamedTuple):
    """Some contexts with all their suffixes, as runs of adjacent ones.

    A batch holds the runs of all the contexts that end in certain words, and a part holds batches.
    """

    runs: Array
    """A row per run: its first context, the one after its last, and where its counts begin."""
    batch_starts: Array
    part_starts: Array
    counts: Vector
    """One per context, beginning with the empty context, which is in no run."""


def plan_visit(tree: Tree, contexts: Array, counts: Vector, n_threads: int) -> Visit:
    is_visited = np.zeros(tree.n_contexts, bool)
    is_visited[0], reached = True, contexts
    while len(reached := reached[~is_visited[reached]]):
        is_visited[reached] = True
        reached = tree.context_parents[reached]
    all_counts = np.zeros(tree.n_contexts)
    all_counts[contexts] = counts
    return _deal(tree, np.flatnonzero(is_visited)[1:], all_counts[is_visited], n_threads)


def visit_all(tree: Tree, n_threads: int) -> Visit:
    return _deal(tree, np.arange(1, tree.n_contexts), np.zeros(tree.n_contexts), n_threads)


def _deal(tree: Tree, contexts: Array, counts: Vector, n_threads: int) -> Visit:
    grams_before = run_starts(np.diff(tree.starts)[contexts])
    branches = np.flatnonzero(tree.context_parents[contexts] == 0)
    batches = branches[np.unique(grams_before[branches] // BATCH_GRAMS, return_index=True)[1]]
    opens_run = np.diff(contexts, prepend=-1) != 1
    opens_run[batches] = True
    firsts = np.flatnonzero(opens_run)
    lengths = np.diff(firsts, append=len(contexts))
    runs = np.column_stack([contexts[firsts], contexts[firsts] + lengths, firsts + 1])
    n_parts = int(np.clip(grams_before[-1] // THREAD_GRAMS, 1, n_threads))
    part_starts = np.searchsorted(grams_before[batches], np.linspace(0, grams_before[-1], n_parts + 1))
    return Visit(runs, np.append(np.searchsorted(firsts, batches), len(firsts)), part_starts, counts)
