import functools
from itertools import islice

import numpy as np
import pytest

from maxent_fast.solvers import SOLVERS
from tests.problems import FORMS, PRIORS, assert_close, penalty_for, problem_pair, random_data, random_weights

SHAPES = [(2, False), (5, False), (3, True)]


def _weights_by_iteration(solver, problem, penalty, count):
    iterates = SOLVERS[solver].run(problem, penalty, np.zeros(problem.n_weights), 0)
    return [iterate.weights().copy() for iterate in islice(iterates, count)]


@functools.cache
def _reference_run(solver, form, shape, prior):
    data = random_data(form, 3500, 12, shape[0])
    expected = problem_pair(*data, observed=shape[1])[1]
    return data, _weights_by_iteration(solver, expected, penalty_for(expected, prior), 4)


@pytest.mark.parametrize("solver", ["gis", "iis"])
@pytest.mark.parametrize(
    ("form", "shape", "prior"),
    [(form, SHAPES[(i + j) % 3], prior) for i, form in enumerate(FORMS) for j, prior in enumerate(PRIORS)],
)
def test_iterate_by_iterate(solver, form, shape, prior, isa, n_threads):
    data, expected = _reference_run(solver, form, shape, prior)
    compiled, _ = problem_pair(*data, observed=shape[1], n_threads=n_threads)
    actual = _weights_by_iteration(solver, compiled, penalty_for(compiled, prior, n_threads), 4)
    assert_close(np.array(actual), np.array(expected), 1e-11)


@pytest.mark.parametrize(
    ("form", "shape", "prior"), list(zip(FORMS * 3, SHAPES * 4, sorted([*PRIORS] * 3), strict=True))
)
def test_a_sequential_sweep(form, shape, prior, isa):
    compiled, expected = problem_pair(*random_data(form, 60, 8, shape[0]), observed=shape[1])
    scaler, weights, penalty = compiled.sequential_scaler(), random_weights(compiled), penalty_for(compiled, prior)
    assert_close(
        scaler.update(weights, penalty), expected.sequential_scaler(scaler.order).update(weights, penalty), 1e-11
    )


def test_threads_sweep_a_one_hot_template_as_one_does(isa, n_threads):
    random = np.random.default_rng(0)
    X = np.hstack([np.eye(20)[random.integers(20, size=9000)] for _ in range(2)])
    compiled, expected = problem_pair(X, random.integers(9, size=9000), np.ones(9000), n_threads=n_threads)
    single = problem_pair(X, compiled.labels, np.ones(9000))[0]
    weights, penalty = random_weights(compiled), penalty_for(compiled, "l2")
    swept = compiled.sequential_scaler().update(weights, penalty)
    assert_close(swept, single.sequential_scaler().update(weights, penalty))
    assert expected.evaluate(swept) < expected.evaluate(weights)


@pytest.mark.parametrize("solver", ["gis", "iis", "scgis"])
@pytest.mark.parametrize("seed", range(16))
def test_scaling_never_raises_the_objective(solver, seed):
    random = np.random.default_rng(seed)
    X, labels, row_weights = random_data(FORMS[seed % 4], 40, 8, random.integers(2, 6), seed)
    problem, expected = problem_pair(X * 10 ** random.uniform(-2, 3), labels, row_weights, observed=seed % 3 == 0)
    penalty = penalty_for(problem, list(PRIORS)[seed // 4])
    objectives = [expected.evaluate(w) + penalty.value(w) for w in _weights_by_iteration(solver, problem, penalty, 30)]
    assert (np.diff(objectives) <= 1e-12 * objectives[0]).all()
    assert objectives[-1] < objectives[0]
