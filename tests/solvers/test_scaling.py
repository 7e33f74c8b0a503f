import functools
from itertools import islice

import numpy as np
import pytest
from scipy import sparse

from maxent_fast import reference
from maxent_fast.kernels import updates
from maxent_fast.layouts import column_plan
from maxent_fast.layouts.candidates import CandidateProblem
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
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
        scaler.update(weights, penalty), expected.sequential_scaler(scaler.plan.order).update(weights, penalty), 1e-11
    )


def _columns_of_every_length(n_rows):
    """Some signed and in every row, a one-hot template of rare levels, and enough to use up the first colours."""
    random = np.random.default_rng(0)
    template = sparse.eye_array(120, format="csr")[random.integers(120, size=n_rows)]
    others = random.random((n_rows, 80)) < 0.003
    others[0] = True
    return sparse.hstack([others[:, :70], random.normal(size=(n_rows, 3)), template, others[:, 70:]], format="csr")


@functools.cache
def _sweep_case(layout):
    X, random = _columns_of_every_length(4800), np.random.default_rng(1)
    if layout == "classes":
        labels = random.integers(5, size=4800)
        return lambda n_threads: problem_pair(X, labels, np.ones(4800), n_threads=n_threads), {}
    starts, counts = np.arange(0, 4801, 2), random.poisson(0.7, 4800) * 1.0
    expected = reference.CandidateProblem(X, starts, counts, None)
    return lambda n_threads: (CandidateProblem(Matrix.of(X), starts, counts, None, n_threads), expected), {}


@pytest.mark.parametrize("n_threads", [1, 2, 3, 8, 32])
@pytest.mark.parametrize("layout", ["classes", "candidates"])
def test_every_kind_of_stage_sweeps_as_the_reference_does(layout, n_threads, isa, monkeypatch):
    monkeypatch.setattr(column_plan, "PAUSE_WORK", 30_000)
    monkeypatch.setattr(column_plan, "MIN_STAGE_WORK", 400 if layout == "candidates" else 2000)
    make_pair, answers = _sweep_case(layout)
    compiled, expected = make_pair(n_threads)
    scaler, weights, penalty = compiled.sequential_scaler(), random_weights(compiled, 0.1), Penalty(203, 1.0, 0.3)
    assert set(scaler.plan.stages) == set(column_plan.Stage)
    if (order := scaler.plan.order.tobytes()) not in answers:
        answers[order] = expected.sequential_scaler(scaler.plan.order).update(weights, penalty)
    assert_close(scaler.update(weights, penalty), answers[order], 1e-10)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("size", [1e-9, 1e-4, 0.01, 0.1, 0.3, 3])
@pytest.mark.parametrize("width", [1, 5, 40])
def test_steps_of_any_length_solve_their_equations(width, size, prior):
    """Short ones come from a series, and totals that rise evenly share their exponentials."""
    random, totals = np.random.default_rng(0), np.tile([1.0, 2, 3, 4, 5, 7, -1, -2, -3, -4], 7) * 1e-3
    sums, n = random.exponential(size=(70, width)) * np.sign(totals)[:, None], 7 * width
    owners = (np.repeat(np.arange(7), 10)[:, None] * width + np.arange(width)).ravel()
    penalty, steps = Penalty(n, *PRIORS[prior]), random.normal(0, size / 7e-3, n)
    weights = random.normal(size=n) * (random.random(n) < 0.7)
    observed = np.bincount(owners, (sums * np.exp(totals[:, None] * steps[owners].reshape(70, -1))).ravel())
    observed += penalty.l2 * (weights + steps) + penalty.l1 * np.sign(weights + steps)
    found = np.empty(n)
    updates.scale_weights(penalty, np.arange(0, 71, 10), totals, sums, width, observed, weights, found)
    assert_close(found, weights + steps, 1e-10)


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
