"""Seeded random problems, each in its compiled form and in the reference's."""

from unittest import mock

import numpy as np
from scipy import sparse

from maxent_fast import reference
from maxent_fast.arrays import run_starts
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.candidates import CandidateProblem
from maxent_fast.layouts.classes import ClassProblem
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty

FORMS = ["binary", "counts", "signed", "dense"]
PRIORS = {"none": (0, 0), "l2": (0.7, 0), "l1": (0, 0.9), "both": (0.4, 0.5)}


def random_data(form, n_rows=120, n_columns=9, n_labels=4, seed=0):
    """X, labels that depend on it, and row weights."""
    random = np.random.default_rng(seed)
    shape = (n_rows, n_columns)
    values = {"binary": np.ones(shape), "counts": random.integers(1, 4, shape) * 1.0}.get(
        form, random.normal(size=shape)
    )
    X = values if form == "dense" else values * (random.random(shape) < 0.25)
    scores = X @ random.normal(size=(n_columns, n_labels)) / np.sqrt(n_columns) + random.gumbel(size=(n_rows, n_labels))
    labels = scores.argmax(axis=1)
    labels[:n_labels] = np.arange(n_labels)
    return X if form == "dense" else sparse.csr_array(X), labels, random.uniform(0.5, 2, n_rows)


def problem_pair(X, labels, row_weights, *, observed=False, intercept=True, n_threads=1):
    n_labels = labels.max() + 1
    if observed:
        features = ClassFeatures.observed(X, labels, n_labels, intercept)
    else:
        features = ClassFeatures(X.shape[1], n_labels, intercept)
    compiled = ClassProblem(Matrix.of(X, n_threads), labels, row_weights, features, n_threads)
    return compiled, reference.ClassProblem(X, labels, row_weights, features)


def random_sets(form, sizes, n_columns=11, n_threads=1, has_offsets=True):
    """The compiled problem and the reference's. The first column is in every row of a set, like a shared feature."""
    random, starts = np.random.default_rng(2), run_starts(sizes)
    X = sparse.csr_array(random_data(form, starts[-1], n_columns)[0]).toarray()
    X[:, 0] = 1 if form == "binary" else random.integers(1, 3, len(X))
    matrix = Matrix.viewing(X) if form == "dense" else Matrix.of(sparse.csr_array(X))
    counts = random.poisson(0.5, len(X)) * random.uniform(0.5, 2, len(X))
    offsets = random.normal(size=len(X)) if has_offsets else None
    compiled = CandidateProblem(matrix, starts, counts, offsets, n_threads)
    return compiled, reference.CandidateProblem(X, starts, counts, offsets)


def penalty_for(problem, prior, n_threads=1):
    return Penalty(problem.features.n_pairs, *PRIORS[prior], n_threads=n_threads)


def random_weights(problem, scale=0.3, seed=1):
    return scale * np.random.default_rng(seed).normal(size=problem.n_weights)


def assert_close(actual, expected, tolerance=1e-12):
    """Relative to the largest entry, since a sum that cancels has no digits of its own."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1e-300))


def assert_sampled_hessian_agrees(problem, expected, stride):
    """Among some of the weights, taken backwards."""
    weights, chosen = random_weights(problem), np.arange(problem.n_weights)[::-stride].copy()
    with mock.patch("maxent_fast.layouts.sampled_hessian.CERTAIN", 1):
        found = problem.sampled_hessian(weights, chosen, np.full(len(chosen), 1e12))
    direction = np.zeros(problem.n_weights)
    direction[chosen] = weights[chosen]
    added, removed = (np.square(side @ direction[found.features]).sum() for side in (found.added, found.removed))
    assert_close(added - removed, direction @ expected.hessian(weights).product(direction), 1e-5)
