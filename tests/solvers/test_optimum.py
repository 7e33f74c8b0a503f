"""Every solver reaches the one optimum, and the bound that it reports is true."""

import functools
import warnings

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.linear_model import LogisticRegression

from maxent_fast import MaxEntClassifier
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import SOLVERS, Status, loop, minimise
from maxent_fast.solvers.newton.options import OPTIONS as NEWTON_OPTIONS
from tests.problems import FORMS, PRIORS, penalty_for, problem_pair, random_data


@pytest.fixture
def large(monkeypatch):
    """Treat a small problem as one too large for exact Newton steps, so that nothing tidies up after the solver."""
    monkeypatch.setitem(vars(NEWTON_OPTIONS), "max_direct_weights", 0)


def _objective(model, X, y, row_weights, C, l1_ratio):
    loss = -row_weights @ model.predict_log_proba(X)[np.arange(len(y)), y]
    prior = (1 - l1_ratio) / 2 * np.square(model.coef_).sum() + l1_ratio * np.abs(model.coef_).sum()
    return C * loss + prior if np.isfinite(C) else loss


@functools.cache
def _scikit_learn(form, n_labels, C, l1_ratio):
    X, y, row_weights = random_data(form, 150, 4, n_labels)
    X = X.toarray() if sparse.issparse(X) else X
    model = LogisticRegression(
        C=C, l1_ratio=l1_ratio, solver="saga" if l1_ratio else "lbfgs", tol=1e-10, max_iter=10**5
    )
    if "penalty" in model.get_params() and model.penalty == "l2":
        model.penalty = "elasticnet" if l1_ratio else "l2"
    with warnings.catch_warnings(action="ignore"):
        return _objective(model.fit(X, y, row_weights), X, y, row_weights, C, l1_ratio)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("C", "l1_ratio"), [(np.inf, 0), (0.7, 0), (0.7, 1), (0.7, 0.5)])
@pytest.mark.parametrize(("form", "n_labels"), [("binary", 2), ("signed", 3)])
@pytest.mark.parametrize("backend", ["compiled", "reference"])
def test_scikit_learns_optimum(solver, C, l1_ratio, form, n_labels, backend):
    X, y, row_weights = random_data(form, 150, 4, n_labels)
    model = MaxEntClassifier(C, l1_ratio=l1_ratio, solver=solver, backend=backend)
    if solver == "dual" and (backend == "reference" or np.inf == C):
        with pytest.raises(ValueError, match=r"solver='dual' (cannot run on the reference|needs a finite C)"):
            model.fit(X, y, row_weights)
        return
    if backend == "reference" and solver in ("gis", "iis"):
        model.tol = 1e-2
    objective = _objective(model.fit(X, y, row_weights), X, y, row_weights, C, l1_ratio)
    assert objective == pytest.approx(_scikit_learn(form, n_labels, C, l1_ratio), rel=1e-8)
    assert model.result_.objective == pytest.approx(objective, rel=1e-12)


@pytest.mark.parametrize("solver", ["auto", "dual", "newton", "lbfgs", "scgis"])
@pytest.mark.parametrize("seed", range(24))
def test_the_bound_is_true(solver, seed, request):
    random, prior = np.random.default_rng(seed), list(PRIORS)[seed % 4]
    prior = "l2" if (solver, prior) == ("dual", "none") else prior
    data = random_data(FORMS[seed // 6], 400, random.integers(3, 12), random.integers(2, 7), seed)
    observed, intercept = random.random(2) < (0.3, 0.7)
    problem, expected = problem_pair(*data, observed=observed, intercept=bool(intercept))
    penalty, tol = penalty_for(problem, prior), 10 ** -random.uniform(1, 8)
    optimum = minimise(expected, penalty, solver="newton", tol=1e-12)[1].objective
    request.getfixturevalue("large")
    weights, result = minimise(problem, penalty, solver=solver, tol=tol)
    assert result.converged
    assert result.objective == pytest.approx(expected.evaluate(weights) + penalty.value(weights), rel=1e-12)
    assert result.objective / optimum - 1 <= result.bound + 1e-13 <= tol + 1e-13


@pytest.mark.parametrize(("form", "n_labels"), [("binary", 2), ("dense", 4)])
def test_a_reused_hessian_saves_iterations_and_keeps_the_bound_true(form, n_labels, monkeypatch):
    monkeypatch.setattr(loop, "POLISH_WORK", 0)
    problem, _ = problem_pair(*random_data(form, 2000, 60, n_labels))
    penalty, results = penalty_for(problem, "l2"), []
    for least_work in (np.inf, 0):
        monkeypatch.setitem(vars(NEWTON_OPTIONS), "min_reused_work", least_work)
        results.append(minimise(problem, penalty, solver="newton", tol=1e-7)[1])
    optimum, (exact, reused) = minimise(problem, penalty, solver="lbfgs", tol=1e-12)[1].objective, results
    assert reused.n_iter < exact.n_iter
    assert reused.objective / optimum - 1 <= reused.bound + 1e-12 <= 1e-7


@pytest.mark.parametrize("solver", ["auto", "newton", "lbfgs", "scgis", "iis"])
@pytest.mark.parametrize("is_large", [False, True])
def test_bounds_and_a_prior_per_weight(solver, is_large, request):
    problem, expected = problem_pair(*random_data("signed", 100, 5, 3))
    random, n = np.random.default_rng(0), problem.features.n_pairs
    l2, mean, lower = random.uniform(0.2, 3, n), random.normal(size=n), np.where(np.arange(n) % 2, 0, -np.inf)

    def objective(weights):
        return expected.evaluate(weights) + l2 @ (weights[:n] - mean) ** 2 / 2

    limits = [(low, 0.6) for low in lower] + [(None, None)] * 3
    optimum = optimize.minimize(objective, np.zeros(n + 3), bounds=limits, tol=1e-14).fun
    if is_large:
        request.getfixturevalue("large")
    weights, result = minimise(problem, Penalty(n, l2, 0, mean, lower, 0.6), solver=solver, tol=1e-8)
    assert result.objective == pytest.approx(optimum, rel=2e-8)
    assert ((lower <= weights[:n]) & (weights[:n] <= 0.6)).all()


@pytest.mark.parametrize("solver", ["dual", "newton", "lbfgs"])
@pytest.mark.parametrize("form", ["binary", "dense"])
def test_a_start_at_the_optimum_saves_work(solver, form, large):
    problem, _ = problem_pair(*random_data(form, 500, 30, 5))
    penalty = penalty_for(problem, "l2")
    best = minimise(problem, penalty, tol=1e-10)[0]
    cold, warm = (minimise(problem, penalty, start, solver=solver)[1] for start in (None, best))
    assert warm.converged
    assert warm.n_iter <= 1 < cold.n_iter


@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
@pytest.mark.parametrize("quasi", [False, True])
def test_separation_is_found_among_many_weights(solver, quasi, large):
    X, labels, row_weights = random_data("dense", 200, 5, 3)
    X[:, :3] = np.eye(3)[labels] * ((np.arange(200) < 20)[:, None] if quasi else 1)
    problem, _ = problem_pair(X, labels, row_weights)
    weights, result = minimise(problem, penalty_for(problem, "none"), solver=solver)
    assert result.status is Status.SEPARATED
    assert np.isfinite(weights).all()


def test_dual_ascent_proves_columns_of_wildly_different_scales(monkeypatch):
    monkeypatch.setattr(loop, "POLISH_WORK", 0)
    monkeypatch.setitem(vars(NEWTON_OPTIONS), "direct_work", 0)
    monkeypatch.setitem(vars(NEWTON_OPTIONS), "direct_passes", 0)
    X, labels, row_weights = random_data("dense", 2000, 60, 8)
    problem, _ = problem_pair(X * np.logspace(-1, 3, 60), labels, row_weights)
    result = minimise(problem, penalty_for(problem, "l2"))[1]
    assert (result.status, result.solver) == ("converged", "dual")


@pytest.mark.parametrize("n_labels", [2, 5])
def test_l1_alone_is_proven_on_columns_that_are_sums_of_others(n_labels, large):
    random = np.random.default_rng(0)
    words = (300 ** random.random((1500, 2))).astype(int)
    X = np.hstack([np.eye(300)[words[:, side] // size] for side in (0, 1) for size in (1, 3, 20)])
    labels = (words.sum(axis=1) + (random.random(1500) < 0.2)) % n_labels
    problem, _ = problem_pair(X, labels, np.ones(1500))
    penalty = Penalty(problem.features.n_pairs, 0, 0.5)
    loose, tight = (minimise(problem, penalty, tol=tol)[1] for tol in (1e-3, 1e-6))
    assert (loose.status, tight.status) == ("converged", "converged")
    assert loose.objective / tight.objective - 1 <= loose.bound
