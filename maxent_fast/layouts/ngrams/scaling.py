"""GIS and IIS on nested n-grams, where a cell's feature total is the order of its longest n-gram.

With topics, every cell is taken to have a topic-word feature too, and those features take the largest total. A total
that is too large gives a shorter step to the same optimum.
"""

import numpy as np

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.layouts.buckets import Buckets, BucketScaler
from maxent_fast.layouts.ngrams.loss import NgramLoss


def simultaneous_scaler(problem: NgramLoss, own_totals: bool) -> BucketScaler:
    tree = problem.tree
    largest = float(tree.order + bool(tree.n_topics))

    def expectations(weights: Vector) -> tuple[float, Array]:
        expected = np.zeros(tree.n_weights)
        return problem.add_expectations(weights, expected), expected[:, None]

    if not own_totals:
        return BucketScaler(Buckets.one_each(tree.n_weights, largest), expectations, problem.observed)

    # A feature's buckets go from the largest total down to its own.
    sizes = np.concatenate([tree.order - tree.gram_depths.astype(np.int64), np.ones(len(tree.topic_words), np.int64)])
    starts = run_starts(sizes)
    totals = largest - (np.arange(starts[-1]) - np.repeat(starts[:-1], sizes))
    levels = [np.flatnonzero(tree.gram_depths == depth) for depth in range(tree.order - 1, 0, -1)]

    def bucket_sums(weights: Vector) -> tuple[float, Array]:
        loss, expected = expectations(weights)
        sums = np.zeros(starts[-1])
        sums[starts[1:] - 1] = expected[:, 0]
        for n_buckets, grams in enumerate(levels, 1):
            # What an n-gram expects moves from its parent's last bucket to the ones with its own totals.
            parents = tree.parents[grams]
            np.subtract.at(sums, starts[parents] + n_buckets, expected[grams, 0])
            for bucket in range(n_buckets):
                np.add.at(sums, starts[parents] + bucket, sums[starts[grams] + bucket])
            np.maximum(sums, 0, out=sums)
        return loss, sums[:, None]

    return BucketScaler(Buckets(starts, totals), bucket_sums, problem.observed, problem.n_threads)
