"""The contract of the nested n-gram layout: every instruction set and thread count equals the candidate sets."""

import functools
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from maxent_fast.layouts.ngrams import Distribution, NgramProblem, Tree, count_ngrams, visits
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import minimise
from tests.texts import as_candidate_sets, events, random_tokens, spelled_grams

# The cut-off of each order, the number of topics, and the cut-off of (topic, word) pairs.
CASES = [
    ((1,), 0, 1),
    ((1, 1), 0, 1),
    ((1, 1, 1, 1, 1), 0, 1),
    ((1, 2, 2, 3), 0, 1),
    ((1, 999, 999), 0, 1),
    ((1,), 2, 1),
    ((1, 1, 1), 3, 1),
    ((1, 1, 2, 2), 4, 5),
]
N_WORDS = 19
every_case = pytest.mark.parametrize("case", CASES, ids=str)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """So that a text small enough for the reference is dealt out to batches and threads."""
    monkeypatch.setattr(visits, "BATCH_GRAMS", 16)
    monkeypatch.setattr(visits, "THREAD_GRAMS", 16)


@functools.cache
def tokens_of(n_sentences, n_topics=0, seed=0):
    return random_tokens(n_sentences, N_WORDS, n_topics, seed)


def counted(case, n_sentences=120):
    tokens, topics = tokens_of(n_sentences, case[1])
    return count_ngrams(tokens, N_WORDS, case[0], topics, case[2])


@functools.cache
def reference_for(case, n_sentences=120, seed=0):
    tokens, topics = tokens_of(n_sentences, case[1], seed)
    return as_candidate_sets(counted(case, n_sentences).tree, tokens, len(case[0]), topics)


def random_weights(n, scale=1.0):
    return scale * np.random.default_rng(1).normal(size=n)


def assert_equals_reference(problem, reference, weights):
    expected = np.zeros(problem.n_weights)
    assert problem.add_expectations(weights, expected) == pytest.approx(reference.evaluate(weights), rel=1e-12)
    assert_allclose(expected, reference.F.T @ reference.masses(weights), rtol=1e-12, atol=1e-12)


@every_case
def test_counts_equal_plain_python(case, isa):
    (min_counts, n_topics, topic_min_count), counts = case, counted(case)
    (tokens, topics), tree = tokens_of(120, n_topics), counts.tree
    grams, pairs = Counter({(word,): 0 for word in range(N_WORDS)}), Counter()
    for number, history, word in events(tokens, N_WORDS, len(min_counts)):
        grams.update((*history[cut:], word) for cut in range(len(history) + 1))
        pairs.update([(topics[number], word)] if n_topics else [])
    kept = {gram: n for gram, n in grams.items() if len(gram) == 1 or n >= min_counts[len(gram) - 1]}
    assert dict(zip(spelled_grams(tree), counts.observed[: tree.n_grams], strict=True)) == kept
    assert counts.observed[tree.n_grams :].tolist() == [n for _, n in sorted(pairs.items()) if n >= topic_min_count]
    assert_array_equal(Tree.from_arrays(N_WORDS, tree.to_arrays()).parents, tree.parents)


@every_case
def test_loss_and_expectations(case, isa, n_threads):
    problem, (reference, _) = NgramProblem(counted(case), n_threads), reference_for(case)
    weights, gradient, wanted = random_weights(problem.n_weights), *np.empty((2, problem.n_weights))
    assert_equals_reference(problem, reference, weights)
    assert problem.evaluate(weights, gradient) == problem.evaluate(weights)
    reference.evaluate(weights, wanted)
    assert_allclose(gradient, wanted, rtol=1e-12, atol=1e-12)


def test_work_is_dealt_to_every_thread(n_threads):
    part_starts = visits.visit_all(counted(CASES[2]).tree, n_threads).part_starts
    assert np.count_nonzero(np.diff(part_starts)) == n_threads


@every_case
@pytest.mark.parametrize("seed", [0, 1], ids=["seen", "unseen"])
def test_normalisers_and_probabilities(case, seed, isa, n_threads):
    tree, (reference, keys) = counted(case).tree, reference_for(case, seed=seed)
    weights = random_weights(tree.n_weights)
    scores = np.exp(reference.F @ weights).reshape(-1, N_WORDS)
    models = {topic: Distribution(tree, weights, topic, n_threads) for topic in {topic for topic, _ in keys}}
    for (topic, history), masses in list(zip(keys, scores, strict=True))[:: 1 + len(keys) // 40]:
        tokens = np.array([*history, 0], np.int32)
        assert models[topic].normalisers[tree.match(tokens)[0][-1]] == pytest.approx(masses.sum(), rel=1e-12)
        probabilities = models[topic].next_word(tokens[:-1])
        assert_allclose(probabilities, masses / masses.sum(), rtol=1e-12)
        assert probabilities.sum() == pytest.approx(1, rel=1e-12)
    if not tree.n_topics:
        logs = models[None].log_probabilities(tokens_of(120, 0, seed)[0])
        assert -logs.sum() == pytest.approx(reference.evaluate(weights), rel=1e-12)


@pytest.mark.parametrize("case", [CASES[2], CASES[6]], ids=str)
def test_a_normaliser_that_cancels(case, isa, n_threads):
    """One word has nearly all the mass, until a bigram takes it away again."""
    problem, (reference, _) = NgramProblem(counted(case), n_threads), reference_for(case)
    tree, weights = problem.tree, random_weights(problem.n_weights, 0.3)
    weights[2] = 40
    weights[np.flatnonzero(tree.parents == 2)] = -40
    assert_equals_reference(problem, reference, weights)


def test_overflow_gives_an_infinite_loss(isa):
    problem = NgramProblem(counted(CASES[6]))
    assert problem.evaluate(np.full(problem.n_weights, 400.0), np.empty(problem.n_weights)) == np.inf


def test_the_start_is_kneser_ney(isa):
    # <s> a a </s> and <s> a </s>. With one count for each word before it, a has 2 and </s> has 1.
    counts = count_ngrams(np.array([2, 1, 1, 0, 2, 1, 0], np.int32), 2, [1, 1])
    model = Distribution(counts.tree, NgramProblem(counts).smoothed_weights())
    assert model.next_word(np.array([2]))[1] == pytest.approx((2 - 0.85) / 2 + 0.85 / 2 * 2 / 3)
    assert model.next_word(np.array([1]))[1] == pytest.approx((1 - 0.85) / 3 + 2 * 0.85 / 3 * 2 / 3)


@pytest.mark.parametrize("case", CASES[:5], ids=str)
@pytest.mark.parametrize("own_totals", [False, True], ids=["gis", "iis"])
def test_scaling_takes_the_reference_step(case, own_totals, isa):
    problem, (reference, _) = NgramProblem(counted(case)), reference_for(case)
    weights, penalty, steps = random_weights(problem.n_weights, 0.3), Penalty(problem.n_weights, 2.0), []
    for each in (problem, reference):
        scaler = each.simultaneous_scaler(own_totals=own_totals)
        scaler.evaluate(weights, np.empty_like(weights))
        steps.append(scaler.update(weights.copy(), penalty))
    assert_allclose(*steps, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("case", [((1, 1, 1), 0, 1), ((1, 2), 2, 2)], ids=str)
@pytest.mark.parametrize("l1", [0, 0.4])
@pytest.mark.parametrize("solver", ["auto", "lbfgs", "iis", "gis"])
def test_all_solvers_reach_the_optimum_of_the_reference(case, l1, solver):
    problem, (reference, _) = NgramProblem(counted(case, 25)), reference_for(case, 25)
    penalty = Penalty(problem.n_weights, 0.5, l1)
    weights, result = minimise(problem, penalty, solver=solver, tol=1e-9)
    best, best_result = minimise(reference, penalty, solver="lbfgs", tol=1e-10)
    assert result.converged
    assert result.objective == pytest.approx(best_result.objective, rel=2e-9)
    assert_allclose(weights, best, atol=2e-3)


@every_case
@pytest.mark.parametrize(("l2", "l1"), [(0.2, 0), (0.2, 0.4)])
def test_own_steps_need_few_rounds(case, l2, l1, isa):
    problem = NgramProblem(counted(case))
    _, result = minimise(problem, Penalty(problem.n_weights, l2, l1), problem.smoothed_weights(), tol=1e-5)
    assert (result.converged, result.solver) == (True, "alternating")
    assert result.n_iter <= 40


def test_a_penalty_with_bounds_is_left_to_lbfgs():
    problem = NgramProblem(counted(CASES[1]))
    weights, result = minimise(problem, Penalty(problem.n_weights, 0.5, lower=0))
    assert result.converged
    assert weights.min() == 0


@pytest.mark.parametrize("tokens", [[], [0, 1], [2, 3], [2, -1]])
def test_bad_tokens_are_refused(tokens):
    with pytest.raises(ValueError, match="tokens must"):
        count_ngrams(np.array(tokens, np.int32), 2, [1, 1])
