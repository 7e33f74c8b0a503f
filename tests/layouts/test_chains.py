"""Chains against brute force, and against the reference where that would take too long."""

import itertools

import numpy as np
import pytest
from scipy import special

from maxent_fast import reference
from maxent_fast.layouts.chains import ChainProblem, Decoder
from maxent_fast.reference.chains import forward_backward
from tests.chains import labellings, random_chains
from tests.problems import assert_close


def scores_of(data, features, weights):
    states, transitions = features.split(weights)
    return (features.states.expand(data.matrix.to_scipy().toarray()) @ states).reshape(-1, data.n_labels), transitions


@pytest.mark.parametrize(("state_scale", "transition_scale"), [(1, 1), (1000, 1), (1, 8), (100, 50), (1000, 1000)])
@pytest.mark.parametrize(
    ("n_labels", "lengths"), [(1, [3, 0, 1]), (2, [700, 5]), (11, [9, 0, 1, 30] * 3), (70, [20] * 9)]
)
def test_the_loss_and_its_gradient_at_any_scale(isa, n_threads, n_labels, lengths, state_scale, transition_scale):
    data, features = random_chains(lengths, n_labels, is_valued=n_labels > 2)
    problem = ChainProblem(data, features, n_threads)
    expected = reference.ChainProblem(data.matrix.to_scipy(), data.starts, data.labels, features)
    scales = np.where(np.arange(features.n_weights) < features.states.n_pairs, state_scale, transition_scale)
    weights, (gradient, right) = (
        np.random.default_rng(0).uniform(-1, 1, len(scales)) * scales,
        np.empty((2, len(scales))),
    )
    loss = expected.evaluate(weights, right)
    for single_precision, tolerance in [(False, 1e-8), (True, 1e-3)]:
        found = problem.evaluate(weights, gradient, single_precision=single_precision)
        assert found == pytest.approx(loss, rel=tolerance / 100, abs=tolerance)
        np.testing.assert_allclose(gradient, right, atol=tolerance * max(1, np.abs(right).max()))


def test_the_diagonal_adds_up_the_tokens_variances(isa):
    data, features = random_chains([6, 1, 0, 4], 4, is_valued=False)
    data.matrix.columns[::4], data.matrix.columns[1::4], data.matrix.columns[3::4] = 0, 1, 2
    weights = np.random.default_rng(0).normal(size=features.n_weights)
    scores, transitions = scores_of(data, features, weights)
    passes = [forward_backward(scores[span], transitions) for span in map(slice, data.starts, data.starts[1:])]
    p, pairs = (np.concatenate([found[part] for found in passes]) for part in (1, 2))
    states = (p * (1 - p)).ravel() @ features.states.expand(data.matrix.to_scipy())
    expected = np.append(states, (pairs * (1 - pairs)).sum(axis=0)[features.transitions])
    assert_close(ChainProblem(data, features).hessian_diagonal(weights), expected)


@pytest.mark.parametrize("scale", [0, 1, 1000])
@pytest.mark.parametrize(("n_labels", "lengths"), [(1, [2, 0]), (3, [5, 0, 1, 2] * 300), (9, [3, 1])])
def test_marginals_and_the_best_labellings_equal_brute_force(isa, n_threads, n_labels, lengths, scale):
    data, features = random_chains(lengths, n_labels, is_valued=True)
    weights = scale * np.random.default_rng(0).uniform(-1, 1, features.n_weights)
    decoder, (scores, transitions) = (
        Decoder(features.states, *features.split(weights)),
        scores_of(data, features, weights),
    )
    rows = data.matrix, data.starts
    marginals, best, (paths, logs) = (
        decoder.marginals(*rows, n_threads),
        decoder.best(*rows, n_threads),
        decoder.n_best(*rows, 12, n_threads),
    )
    np.testing.assert_array_equal(best, paths[0])
    for number, (start, end) in list(enumerate(itertools.pairwise(data.starts)))[:: 1 + len(lengths) // 30]:
        every = labellings(end - start, n_labels)
        right = special.log_softmax(
            scores[np.arange(start, end), every].sum(axis=1) + transitions[every[:, :-1], every[:, 1:]].sum(axis=1)
        )
        np.testing.assert_allclose(
            marginals[start:end], np.tensordot(np.exp(right), np.eye(n_labels)[every], 1), atol=1e-10
        )
        n = min(12, len(every))
        places = paths[:n, start:end] @ n_labels ** np.arange(end - start)[::-1]
        assert len(set(places)) == n == np.isfinite(logs[number]).sum()
        np.testing.assert_allclose([logs[number, :n], right[places]], [np.sort(right)[::-1][:n]] * 2, atol=1e-9)
