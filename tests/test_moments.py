"""Expectations and callbacks: what a fit shows to someone who is learning the method."""

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning

from maxent_fast import FeatureFunctionModel, MaxEntClassifier, MaxEntRanker, candidate_rows, expectations, load

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(size=(90, 4)) * (RANDOM.uniform(size=(90, 4)) < 0.7)
Y = (X @ RANDOM.normal(size=(4, 3)) + RANDOM.gumbel(size=(90, 3))).argmax(axis=1)
WEIGHTS, GROUPS, CHOSEN = RANDOM.uniform(1, 2, 90), np.arange(90) % 30, np.arange(90) // 30 == np.tile(Y[:30], 3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("y", [Y, np.minimum(Y, 1)])
def test_a_classifiers_expectations_follow_their_definition(form, y, monkeypatch):
    monkeypatch.setattr("maxent_fast.moments.BLOCK_ANSWERS", 100)
    model = MaxEntClassifier(0.5).fit(X, y, WEIGHTS)
    found, p = expectations(model, form(X), y, sample_weight=WEIGHTS), model.predict_proba(X)
    rows = np.column_stack([X, np.ones(90)]) * WEIGHTS[:, None] / WEIGHTS.sum()
    np.testing.assert_allclose(found.empirical, (np.eye(p.shape[1])[y].T @ rows).ravel())
    np.testing.assert_allclose(found.model, (p.T @ rows).ravel())
    assert found.conditional_entropy == pytest.approx(np.average(special.entr(p).sum(axis=1), weights=WEIGHTS))
    gaps = (found.empirical - found.model).reshape(-1, 5)[-len(model.coef_) :, :4]
    np.testing.assert_allclose(gaps, model.coef_ / (0.5 * WEIGHTS.sum()), atol=1e-10)
    assert "The prior is why" in found


@pytest.mark.parametrize("settings", [{}, {"class_weight": "balanced"}, {"pairs": "observed"}, {"min_count": 63}])
def test_without_a_prior_the_constraints_hold(settings):
    found = expectations(MaxEntClassifier(np.inf, **settings).fit(X, Y), X, Y)
    np.testing.assert_allclose(found.empirical, found.model, atol=1e-9)
    assert found.conditional_entropy == pytest.approx(-found.log_likelihood)
    assert "With no prior they agree" in found


def test_a_rankers_expectations():
    offset = np.where((np.arange(90) < 10) & ~CHOSEN, -np.inf, WEIGHTS)
    model = MaxEntRanker(np.inf).fit(X, CHOSEN, GROUPS, offset)
    found = expectations(model, X, CHOSEN, GROUPS, offset=offset)
    np.testing.assert_allclose([found.empirical, found.model], [CHOSEN @ X / 30] * 2)
    assert found.conditional_entropy == pytest.approx(special.entr(model.predict_proba(X, GROUPS, offset)).sum() / 30)


def test_other_causes_of_a_difference_are_named():
    assert "not the data" in expectations(MaxEntClassifier().fit(X, Y), X[Y == 1], Y[Y == 1]).note
    assert "bounds" in expectations(MaxEntClassifier(np.inf, bounds=(0, 0.1)).fit(X, Y), X, Y).note
    with pytest.warns(ConvergenceWarning):
        model = MaxEntClassifier(np.inf, solver="gis", max_iter=3).fit(X, Y)
    assert expectations(model, X, Y).note.startswith("The fit did not converge")
    with pytest.raises(ValueError, match="label 3, which the model lacks"):
        expectations(model, X, Y + 1)


def test_expectations_become_a_frame():
    pytest.importorskip("pandas")
    frame = expectations(MaxEntClassifier(fit_intercept=False).fit(X, Y), X, Y).to_frame()
    assert list(frame) == ["label", "feature", "empirical", "model"]
    assert frame.iloc[5].tolist()[:3] == [1, "x1", pytest.approx(X[Y == 1, 1].sum() / 90)]


@pytest.mark.parametrize("solver", ["auto", "dual", "newton", "lbfgs", "scgis", "iis", "gis"])
def test_a_callback_sees_every_iterate_and_cannot_change_one(solver, tmp_path):
    steps, rows = [], X + np.array([0, 0, 0, 50])

    def note(step):
        steps.append(step._replace(coef=step.coef.copy()))
        step.coef[:] = np.nan

    model = MaxEntClassifier(2, solver=solver, callback=note).fit(rows, Y)
    assert [step.iteration for step in steps] == [record.iteration for record in model.result_.history]
    np.testing.assert_array_equal(steps[-1].coef, model.coef_)
    for step in steps[:5]:
        loss = -special.log_softmax(rows @ step.coef.T + step.intercept, axis=1)[np.arange(90), Y].sum()
        assert step.objective == pytest.approx(2 * loss + np.square(step.coef).sum() / 2, rel=1e-4)
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").callback is None


def test_an_error_in_a_callback_leaves_the_model_unfitted():
    model = MaxEntRanker(callback=lambda step: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.fit(X, CHOSEN, GROUPS)
    assert not hasattr(model, "coef_")


def test_feature_functions_keep_their_order_and_take_raw_inputs():
    pairs = [(j, label) for label in (2, 1, 0) for j in (3, 0, 2, 1)]
    features = {f"{j} {label}": lambda x, y, j=j, label=label: x[j] * (y == label) for j, label in pairs}
    steps = []
    model = FeatureFunctionModel(features, [0, 1, 2], MaxEntRanker(callback=steps.append)).fit(X, Y, WEIGHTS)
    same = MaxEntClassifier(fit_intercept=False).fit(X, Y, WEIGHTS)
    assert list(model.weights_) == list(features)
    np.testing.assert_allclose(steps[-1].coef, [same.coef_[label, j] for j, label in pairs], atol=1e-8)
    np.testing.assert_allclose([list(p.values()) for p in model.predict_proba(X)], same.predict_proba(X), atol=1e-8)
    assert (model.predict(X), model.score(X, Y)) == (same.predict(X).tolist(), pytest.approx(same.score(X, Y)))
    assert "The prior is why" in expectations(model, X, Y, sample_weight=WEIGHTS)
    rows = candidate_rows(X, [0, 1, 2], features, Y)
    assert list(MaxEntRanker().fit(rows.X[:30], rows.y[:30], rows.groups[:30]).vocabulary_) == list(features)
    with pytest.raises(ValueError, match="a list of inputs"):
        model.predict("one input")
