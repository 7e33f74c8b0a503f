"""Each model of a working set finds the least of the same quadratic, and fits that use them reach the optimum."""

import numpy as np
import pytest
from scipy import sparse

from maxent_fast import MaxEntClassifier, MaxEntRanker
from maxent_fast.kernels import dense
from maxent_fast.penalty import Penalty
from maxent_fast.solvers.newton import elimination
from maxent_fast.solvers.newton.blocks import BlockModel
from maxent_fast.solvers.newton.elimination import Quadratic
from maxent_fast.solvers.newton.options import OPTIONS
from maxent_fast.solvers.point import Point
from tests.problems import problem_pair, random_data, random_weights

PENALTIES = [{"l1": 15}, {"l1": 0.5, "l2": 0.4, "mean": 0.05}, {"l2": 0.1, "lower": -0.1, "upper": 0.2}]
BLOCKS = {
    "matrix": lambda places: [places],
    "blocks": lambda places: np.array_split(places, 4),
    "blocks and sweeps": lambda places: [places[:8]],
    "sweeps": lambda places: [],
}


@pytest.mark.parametrize(("dense_factor", "max_double_weights"), [(0, 999), (9, 999), (9, 0)])
@pytest.mark.parametrize("n_labels", [2, 4])
@pytest.mark.parametrize("settings", PENALTIES)
@pytest.mark.parametrize("kind", BLOCKS)
def test_a_step_minimises_the_exact_model(kind, settings, n_labels, dense_factor, max_double_weights, monkeypatch):
    monkeypatch.setattr(elimination, "DENSE_FACTOR", dense_factor)
    monkeypatch.setattr("maxent_fast.layouts.sampled_hessian.CERTAIN", 1)
    limits = {"block_sweeps": (1e-14, 999), "plain_sweeps": (1e-14, 999), "dense_accuracy": 1e-14, "min_late_moves": -1}
    for name, value in {**limits, "max_double_weights": max_double_weights}.items():
        monkeypatch.setitem(vars(OPTIONS), name, value)
    problem, expected = problem_pair(*random_data("dense", 300, 20, n_labels))
    penalty, weights = Penalty(problem.features.n_pairs, **settings, n_threads=2), random_weights(problem)
    weights[::3] = settings.get("mean", 0)
    penalty.clip(weights)
    point = Point.at(problem, penalty, weights)
    places, target = np.arange(len(weights)), weights.copy()
    hessian = problem.sampled_hessian(weights, places, np.full(len(weights), 1e12))
    features = hessian.features
    quadratic = Quadratic(penalty.among(features), hessian, np.full(len(weights), 0.01))
    model = BlockModel(quadratic, weights[features], BLOCKS[kind](places))
    target[features] = model.minimise(weights[features], point.gradient[features])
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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n", "n_eliminated"), [(1, 1), (5, 0), (192, 192), (500, 500), (700, 250)])
def test_elimination_gives_the_factor_and_the_schur_complement_on_any_threads(n, n_eliminated, dtype):
    root = np.random.default_rng(0).normal(size=(n, 2 * n)) / np.sqrt(n)
    expected = np.linalg.cholesky(root @ root.T)
    rest = expected[n_eliminated:, n_eliminated:]
    rest[:] = np.tril(rest @ rest.T)
    found = [np.tril(root @ root.T).astype(dtype) for _ in range(2)]
    assert all(
        dense.eliminate(matrix, n_eliminated, n_threads) for matrix, n_threads in zip(found, (1, 3), strict=True)
    )
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(np.tril(found[0]), expected, atol=100 * np.finfo(dtype).eps)
    assert not dense.eliminate(-np.eye(n, dtype=dtype), n, 2)
