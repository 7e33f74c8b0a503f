"""Dual ascent where a few columns have no prior."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from maxent_fast import MaxEntClassifier


def data(n_labels):
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(600, 2)) * [1e-3, 500], random.random((600, 1)) < 0.3, random.random((600, 80)) < 0.1]
    scores = (X / X.std(axis=0)) @ random.normal(0, 0.2, (83, n_labels))
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1), 1.0 * (np.arange(83) > 2)


@pytest.mark.parametrize("settings", [{}, {"l1_ratio": 0.5}, {"fit_intercept": False}, {"bounds": (0, None)}])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_labels", [2, 4])
def test_the_bound_is_proven_and_true(n_labels, form, settings, monkeypatch):
    X, y, strengths = data(n_labels)
    best = MaxEntClassifier(prior_strength=strengths, solver="newton", tol=1e-11, **settings).fit(X, y).result_
    monkeypatch.setattr("maxent_fast.solvers.loop.POLISH_WORK", 0)
    found = MaxEntClassifier(prior_strength=strengths, solver="dual", **settings).fit(form(X), y).result_
    assert (found.converged, found.is_estimate) == (True, False)
    assert found.solver == "dual" or "bounds" in settings
    assert -1e-10 < found.objective / best.objective - 1 <= found.bound


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-10])
@pytest.mark.parametrize("n_labels", [2, 4])
@pytest.mark.parametrize("by_difference", [False, True])
def test_free_columns_that_separate_are_reported(by_difference, n_labels, tol):
    X, y, strengths = data(n_labels)
    X[:, 0] = ((y == 1) & (np.arange(600) < 30)) + by_difference * X[:, 2]
    with pytest.warns(ConvergenceWarning, match="separable"):
        MaxEntClassifier(prior_strength=strengths, solver="dual", tol=tol).fit(X, y)
