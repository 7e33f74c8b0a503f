"""The Newton steps that nesting makes cheap. src/ngrams/steps.pxi explains them."""

from functools import partial

import numpy as np

from maxent_fast.layouts.ngrams.loss import NgramLoss
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Step


def forest_steps(problem: NgramLoss, penalty: Penalty) -> list[Step]:
    """The n-grams form one forest. The topics form another, as contexts that extend the empty one."""
    tree, Forest = problem.tree, problem.kernel.Forest
    forests = [
        Forest(
            tree.parents, tree.starts, tree.context_parents, problem.context_totals, problem.observed, 0, problem.memory
        )
    ]
    if tree.n_topics:
        totals = [counts.sum() for _, counts in problem.histories]
        topics = Forest(
            np.concatenate([tree.parents[: tree.n_words], tree.topic_words]),
            np.append(np.int64(0), tree.n_words + tree.topic_starts),
            np.array([-1] + [0] * tree.n_topics, np.int32),
            np.array([sum(totals), *totals]),
            problem.observed,
            tree.n_grams - tree.n_words,
            problem.memory,
        )
        forests.append(topics)
    return [partial(step, penalty) for forest in forests for step in (forest.context_step, forest.word_step)]
