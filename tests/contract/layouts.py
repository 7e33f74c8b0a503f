"""Every layout, beside the same problem in the reference's form. A line in `LAYOUTS` brings one the whole suite."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from maxent_fast import reference
from maxent_fast.layouts.chains import ChainProblem
from maxent_fast.layouts.ngrams import NgramProblem, count_ngrams
from tests.chains import every_labelling, random_chains
from tests.problems import problem_pair, random_data, random_sets
from tests.texts import as_candidate_sets, random_tokens


class Case(NamedTuple):
    problem: Any
    expected: reference.CandidateProblem
    """Its last `n_intercepts` weights get no penalty."""


class OnlyALoss:
    """The least that a layout can offer: the `Problem` protocol, and nothing else."""

    description = "a bare loss"

    def __init__(self, problem):
        self.n_weights, self.evaluate = problem.n_weights, problem.evaluate
        self.hessian_diagonal = problem.hessian_diagonal


def classes(form, n_labels, n_threads, **options):
    return Case(*problem_pair(*random_data(form, 1500, 7, n_labels), n_threads=n_threads, **options))


def candidates(form, sizes, n_threads):
    return Case(*random_sets(form, np.array(sizes), 6, n_threads))


def ngrams(n_topics, n_threads):
    tokens, topics = random_tokens(60, 8, n_topics)
    counts = count_ngrams(tokens, 8, (1, 1, 2), topics)
    return Case(NgramProblem(counts, n_threads), as_candidate_sets(counts.tree, tokens, 3, topics)[0])


def chains(n_labels, is_valued, n_threads):
    data, features = random_chains([0, 1, 2, 3] * (1500 // n_labels**2), n_labels, is_valued)
    return Case(ChainProblem(data, features, n_threads), every_labelling(data, features))


def reference_chains(n_threads):
    data, features = random_chains([0, 1, 2, 3] * 3, 3, True)
    problem = reference.ChainProblem(data.matrix.to_scipy(), data.starts, data.labels, features)
    return Case(problem, every_labelling(data, features))


def in_numpy(layout, n_threads):
    expected = layout(n_threads).expected
    return Case(expected, expected)


def bare(layout, n_threads):
    problem, expected = layout(n_threads)
    return Case(OnlyALoss(problem), expected)


# Each takes the number of threads.
LAYOUTS = {
    "two labels": partial(classes, "binary", 2),
    "dense classes": partial(classes, "dense", 5),
    "observed pairs": partial(classes, "counts", 3, observed=True),
    "no intercept": partial(classes, "signed", 3, intercept=False),
    "small sets": partial(candidates, "signed", [1, 2, 5, 3, 9] * 150),
    "a large set": partial(candidates, "dense", [3, 2500, 7]),
    "n-grams": partial(ngrams, 0),
    "n-grams with topics": partial(ngrams, 2),
    "chains": partial(chains, 3, False),
    "chains with values": partial(chains, 5, True),
    "reference chains": reference_chains,
    "reference classes": partial(in_numpy, partial(classes, "counts", 3)),
    "reference sets": partial(in_numpy, partial(candidates, "signed", [2, 5, 3] * 50)),
    "a bare loss with an intercept": partial(bare, partial(classes, "dense", 2)),
    "a bare loss with four": partial(bare, partial(classes, "signed", 4)),
}
