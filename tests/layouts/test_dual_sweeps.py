"""Sweeps on threads keep the weights and the distributions in step, and reach the optimum of the plain ones."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from maxent_fast import MaxEntClassifier
from maxent_fast.layouts.classes import dual_sweeps
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Proximal
from maxent_fast.solvers.dual.options import OPTIONS
from maxent_fast.solvers.dual.schedule import Schedule
from tests.problems import assert_close, problem_pair, random_data

SHAPES = [("dense", 2), ("dense", 5), ("dense", 19), ("signed", 2), ("binary", 5)]


@pytest.fixture(autouse=True)
def _threads_for_small_data(monkeypatch):
    for name in ("MIN_PART_WEIGHTS", "MIN_PART_COLUMNS", "MIN_INTERVAL_RATIO", "MIN_INTERVAL_WORK"):
        monkeypatch.setattr(dual_sweeps, name, 1)
    monkeypatch.setattr("maxent_fast.solvers.loop.POLISH_WORK", 0)


@pytest.mark.parametrize("n_threads", [1, 2, 3, 8, 32])
@pytest.mark.parametrize(("form", "n_labels"), SHAPES)
def test_the_weights_follow_from_the_distributions(form, n_labels, n_threads):
    problem, _ = problem_pair(*random_data(form, 400, 37, n_labels), n_threads=n_threads)
    penalty = Penalty(n := problem.features.n_pairs, l2=np.linspace(1, 9, n), l1=0.2)
    # Repeated rows must not be solved side by side.
    order, found = np.random.default_rng(0).integers(400, size=3000).repeat(2), []
    for _ in range(2):
        state = problem.dual_rows(penalty, single_precision=False).dual(
            np.zeros(problem.n_weights), Proximal(0.02, 0.02)
        )
        assert state.ascend(order) > 10 * state.ascend(order) > 0
        found.append(state._weights.copy())
    np.testing.assert_array_equal(*found)
    state.recompute()
    assert_close(found[0], state._weights, 1e-8)
    is_batched = form == "dense" and n_labels > 2
    assert ("_replicas" in vars(state._sweeper)) == (n_threads > 1 and not is_batched)


@pytest.mark.parametrize("n_threads", [2, 3, 32])
@pytest.mark.parametrize("settings", [{}, {"l1_ratio": 0.5}, {"bounds": (0, None)}])
@pytest.mark.parametrize(("form", "n_labels"), SHAPES)
def test_the_optimum_is_the_references(form, n_labels, settings, n_threads):
    X, y, row_weights = random_data(form, 400, 9, n_labels)
    best = MaxEntClassifier(backend="reference", solver="newton", tol=1e-10, **settings).fit(X, y, row_weights).result_
    found = MaxEntClassifier(solver="dual", n_threads=n_threads, **settings).fit(X, y, row_weights).result_
    assert -1e-9 < found.objective / best.objective - 1 <= found.bound + 1e-9 < 1.1e-6


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_rows_that_all_pull_the_same_way_do_not_overshoot(form):
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 1)) + 0.05 * random.normal(size=(3000, 64))
    y = np.sort(random.integers(3, size=3000))
    result = MaxEntClassifier(solver="dual", n_threads=2, max_iter=60).fit(form(X), y).result_
    assert (result.converged, result.solver) == (True, "dual")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [1, 700, 40_001])
def test_a_schedule_visits_each_row_as_often_as_it_needs_on_any_threads(n_rows, dtype):
    needs = np.random.default_rng(0).lognormal(size=n_rows).astype(dtype)
    schedules = [Schedule(SimpleNamespace(curvatures=needs), needs, 3, n_threads) for n_threads in (1, 5)]
    orders = [np.concatenate([schedule.next_rows() for _ in range(10)]) for schedule in schedules]
    np.testing.assert_array_equal(*orders)
    least = np.clip((np.arange(10)[:, None] + 0.5) ** -1.5, OPTIONS.min_visits, 1)
    expected = np.maximum(np.clip(needs, least, 1), np.minimum(needs / 2, OPTIONS.max_visits)).sum(axis=0)
    np.testing.assert_allclose(np.bincount(orders[0], minlength=n_rows), expected, atol=1.001)
    assert n_rows == 1 or 0.45 < np.mean(np.diff(orders[0]) > 0) < 0.55
