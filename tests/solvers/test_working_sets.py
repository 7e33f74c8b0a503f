"""Each model of a working set finds the least of the same quadratic, and fits that use them reach the optimum."""

import numpy as np
import pytest
from scipy import sparse

from maxent_fast import MaxEntClassifier, MaxEntRanker
from maxent_fast.penalty import Penalty
from maxent_fast.solvers.newton import elimination
from maxent_fast.solvers.newton.blocks import BlockModel
from maxent_fast.solvers.newton.elimination import DenseModel
from maxent_fast.solvers.newton.options import OPTIONS
from maxent_fast.solvers.point import Point
from tests.problems import problem_pair, random_data, random_weights

PENALTIES = [{"l1": 15}, {"l1": 0.5, "l2": 0.4, "mean": 0.05}, {"l2": 0.1, "lower": -0.1, "upper": 0.2}]
MODELS = {
    "matrix": DenseModel,
    "blocks": lambda *data: BlockModel(*data, 99),
    "blocks and sweeps": lambda *data: BlockModel(*data, 1),
    "sweeps": lambda *data: BlockModel(*data, 0),
}


@pytest.mark.parametrize(("dense_factor", "max_double_weights"), [(0, 999), (9, 999), (9, 0)])
@pytest.mark.parametrize("n_labels", [2, 4])
@pytest.mark.parametrize("settings", PENALTIES)
@pytest.mark.parametrize("kind", MODELS)
def test_a_step_minimises_the_exact_model(kind, settings, n_labels, dense_factor, max_double_weights, monkeypatch):
    monkeypatch.setattr(elimination, "DENSE_FACTOR", dense_factor)
    limits = {"block_sweeps": (1e-14, 999), "plain_sweeps": (1e-14, 999), "dense_accuracy": 1e-14, "block_weights": 8}
    for name, value in {**limits, "max_double_weights": max_double_weights}.items():
        monkeypatch.setitem(vars(OPTIONS), name, value)
    problem, expected = problem_pair(*random_data("dense", 300, 20, n_labels))
    penalty, weights = Penalty(problem.features.n_pairs, **settings, n_threads=2), random_weights(problem)
    weights[::3] = settings.get("mean", 0)
    penalty.clip(weights)
    point = Point.at(problem, penalty, weights)
    hessian = problem.sampled_hessian(weights, np.arange(len(weights)), 1e14)
    model, target = MODELS[kind](penalty, weights, hessian, np.full(len(weights), 0.01)), weights.copy()
    target[model.features] = model.minimise(weights[model.features], point.gradient[model.features])
    gradient = point.gradient + expected.hessian(weights).product(target - weights) + 0.01 * (target - weights)
    assert penalty.largest_pseudo_gradient(target, gradient) < 1e-3 * np.abs(point.pseudo_gradient).max()
    assert penalty.is_fixed(target).any()


@pytest.mark.parametrize("n_labels", [2, 3])
def test_wide_dense_data_are_fitted_from_an_empty_working_set(n_labels, monkeypatch):
    monkeypatch.setattr("maxent_fast.solvers.loop.POLISH_WORK", 0)
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 4000)) + np.repeat(random.normal(size=(40, 80)), 50, axis=1)
    y = (X[:, :3000:1000] + random.gumbel(size=(40, 3))).argmax(axis=1) % n_labels
    model = MaxEntClassifier(l1_ratio=1).fit(X, y)
    assert (model.result_.solver, model.result_.is_estimate) == ("newton", False)
    gradient = (X.T @ (model.predict_proba(X) - np.eye(n_labels)[y])).T[-len(model.coef_) :]
    assert np.abs(gradient).max() < 1 + 1e-4
    np.testing.assert_allclose(gradient[model.coef_ != 0], -np.sign(model.coef_[model.coef_ != 0]), atol=1e-3)


@pytest.mark.parametrize("settings", [{"l1_ratio": 1}, {"bounds": (0, None)}])
def test_the_ranker_reaches_its_optimum_by_working_sets(settings, monkeypatch):
    monkeypatch.setitem(vars(OPTIONS), "max_direct_weights", 0)
    random = np.random.default_rng(0)
    X = sparse.csr_array(1.0 * (random.random((1200, 500)) < 0.02))
    utilities = (X @ random.normal(size=500) + random.gumbel(size=1200)).reshape(-1, 4)
    y, sets = (utilities == utilities.max(axis=1, keepdims=True)).ravel(), np.arange(1200) // 4
    found, expected = (MaxEntRanker(solver=name, **settings).fit(X, y, sets) for name in ("newton", "lbfgs"))
    assert found.result_.objective == pytest.approx(expected.result_.objective, rel=1e-6)


@pytest.mark.parametrize("n_labels", [2, 4])
def test_a_set_too_large_for_a_matrix_is_proven_all_the_same(n_labels, monkeypatch):
    X, y, _ = random_data("dense", 400, 40, n_labels)
    expected = MaxEntClassifier(l1_ratio=1, tol=1e-10).fit(X, y).result_.objective
    for name, value in {"max_direct_weights": 0, "max_dense_weights": 10, "block_weights": 8, "max_blocks": 2}.items():
        monkeypatch.setitem(vars(OPTIONS), name, value)
    result = MaxEntClassifier(l1_ratio=1, solver="newton").fit(X, y).result_
    assert -1e-10 < result.objective / expected - 1 <= result.bound + 1e-12
    assert (result.converged, result.is_estimate) == (True, False)
