"""Columns that are merged or left out before a fit change no result."""

import numpy as np
import pytest
from scipy import sparse

from maxent_fast import MaxEntClassifier, MaxEntClassifierCV
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.classifier import lone_columns


@pytest.fixture(autouse=True)
def _merge_at_any_size(monkeypatch):
    monkeypatch.setattr(lone_columns, "MIN_WEIGHTS", 0)


def _text_like():
    """A few common columns, many rare and empty ones, and a row with nothing."""
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 200)) * (random.random((30, 200)) < np.r_[[0.5] * 5, [0.04] * 195])
    X[7] = 0
    return sparse.csr_array(X)


def test_the_basis_is_orthonormal_and_spans_the_rows():
    X = _text_like()
    merged, basis = lone_columns.merge_lone_columns(Matrix.of(X), 3)
    assert merged.shape[1] < 110
    assert (basis.T @ basis).toarray() == pytest.approx(np.eye(merged.shape[1]))
    assert (merged.to_scipy() @ basis.T).toarray() == pytest.approx(X.toarray())
    assert (merged.column_counts == merged.to_scipy().astype(bool).sum(axis=0)).all()


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize("settings", [{}, {"min_count": 2}, {"fit_intercept": False}, {"l1_ratio": 0.8}], ids=str)
def test_the_optimum_is_that_of_all_columns(n_labels, settings):
    X, y, weights = _text_like(), np.arange(30) % n_labels, np.linspace(0.2, 3, 30)
    X.data[::17] = 0
    narrowed, whole = (
        MaxEntClassifier(tol=1e-12, backend=backend, **settings).fit(X, y, weights)
        for backend in ("compiled", "reference")
    )
    assert narrowed.result_.objective == pytest.approx(whole.result_.objective, rel=1e-10)
    assert narrowed.coef_ == pytest.approx(whole.coef_, abs=1e-5)


def test_a_warm_start_is_carried_into_the_merged_columns():
    X, y = _text_like(), np.arange(30) % 3
    model = MaxEntClassifier(tol=1e-10, warm_start=True)
    objective = model.fit(X, y).result_.objective
    assert model.fit(X, y).result_.history[0].objective == pytest.approx(objective, rel=1e-6)


def test_cross_validation_scores_the_same(monkeypatch):
    X, y = _text_like(), np.arange(30) % 3
    model = MaxEntClassifierCV([0.1, 1, 10], cv=2, fold_tol=1e-12)
    merged = model.fit(X, y).scores_
    monkeypatch.setattr(lone_columns, "MIN_WEIGHTS", np.inf)
    assert merged == pytest.approx(model.fit(X, y).scores_, rel=1e-5)
