"""What scikit-learn's metrics, ensembles and searches assume of an estimator."""

import numpy as np
import pytest
import sklearn
from sklearn import metrics
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GroupKFold, cross_validate

from maxent_fast import GainSelector, MaxEntClassifier, MaxEntClassifierCV, load
from tests.problems import random_data

X, Y, _ = random_data("dense", 200, 6, 2)


def test_soft_labels_are_sorted():
    pd = pytest.importorskip("pandas")
    shares = pd.DataFrame({"yes": 0.1 + 0.8 * Y, "no": 0.9 - 0.8 * Y})
    model = MaxEntClassifier().fit(X, shares)
    assert model.classes_.tolist() == ["no", "yes"]
    assert metrics.get_scorer("roc_auc")(model, X, np.array(["no", "yes"])[Y]) > 0.6
    assert model.score(X, shares) == pytest.approx(0.1 + 0.8 * model.score(X, np.array(["no", "yes"])[Y]))
    scores = [MaxEntClassifierCV(3, scoring="roc_auc").fit(X, y).scores_ for y in (shares, shares[["no", "yes"]])]
    np.testing.assert_allclose(*scores)


def test_the_selectors_support_agrees_with_its_transform():
    selector = GainSelector(3).fit(X * np.arange(1, 7), Y)
    assert selector.selected_.tolist() != sorted(selector.selected_)
    for support in (selector.get_support(), selector.get_support(indices=True)):
        np.testing.assert_array_equal(selector.transform(X), X[:, support])
    assert selector.get_feature_names_out().tolist() == [f"x{j}" for j in sorted(selector.selected_)]


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["a", "b"], [1.0, 2.0]])
def test_score_takes_the_labels_that_fit_takes(labels):
    y, weights = np.array(labels, object)[Y], np.arange(200)
    expected = metrics.accuracy_score(Y, MaxEntClassifier().fit(X, Y).predict(X), sample_weight=weights)
    assert MaxEntClassifier().fit(X, y).score(X, y, weights) == pytest.approx(expected)


def test_score_refuses_labels_of_another_kind():
    with pytest.raises(ValueError, match="labels such as '0', but the model's are such as 0"):
        MaxEntClassifier().fit(X, Y).score(X, Y.astype(str))


@pytest.mark.parametrize("pairs", ["all", "observed"])
@pytest.mark.parametrize(("n_labels", "absent"), [(3, [0]), (3, [2]), (4, [1])])
def test_a_label_without_weight_stays_and_changes_nothing_else(n_labels, absent, pairs, tmp_path):
    y = np.arange(200) % n_labels
    kept, settings = ~np.isin(y, absent), {"pairs": pairs, "prior_mean": np.linspace(0, 0.1, 6)}
    MaxEntClassifier(**settings).fit(X, y, kept).save(tmp_path / "model")
    model, expected = load(tmp_path / "model"), MaxEntClassifier(**settings).fit(X[kept], y[kept])
    assert model.classes_.tolist() == list(range(n_labels))
    np.testing.assert_allclose(model.predict_proba(X)[:, expected.classes_], expected.predict_proba(X), rtol=1e-9)
    assert not model.predict_proba(X)[:, absent].any()


@pytest.mark.parametrize(("n_labels", "only"), [(2, 0), (2, 1), (3, 1)])
def test_the_only_label_with_weight_is_certain(n_labels, only):
    y = np.arange(200) % n_labels
    assert (MaxEntClassifier().fit(X, y, y == only).predict_proba(X) == np.eye(n_labels)[only]).all()


@pytest.mark.parametrize("common", [Y, 0 * Y])
def test_bagging_survives_a_rare_label(common):
    y = np.r_[2, common[1:]]
    bagging = BaggingClassifier(MaxEntClassifier(), 10, random_state=0).fit(X, y)
    np.testing.assert_allclose(bagging.predict_proba(X).sum(axis=1), 1)
    assert np.mean(bagging.predict(X) == y) > 0.6


def test_cross_validation_scores_as_it_was_asked_to():
    for scoring in ("roc_auc", "neg_log_loss", "auto"):
        model = MaxEntClassifierCV(3, scoring=scoring).fit(X, Y)
        assert model.score(X, Y) == pytest.approx(metrics.get_scorer(scoring.replace("auto", "accuracy"))(model, X, Y))


def test_groups_are_routed_to_the_inner_splitter():
    with sklearn.config_context(enable_metadata_routing=True):
        model, params = MaxEntClassifierCV(3, cv=GroupKFold(3)), {"groups": np.arange(200) % 10}
        found = cross_validate(model, X, Y, cv=GroupKFold(2), params=params, return_estimator=True, error_score="raise")
    assert [len(fitted.scores_) for fitted in found["estimator"]] == [3, 3]


@pytest.mark.parametrize("model", [MaxEntClassifier(0.3, l1_ratio=1), MaxEntClassifierCV([0.2, 0.3], l1_ratios=[1])])
def test_selection_from_an_l1_model_keeps_every_weight(model):
    selector = SelectFromModel(model).fit(X, Y)
    np.testing.assert_array_equal(selector.get_support(), selector.estimator_.coef_[0] != 0)


def test_a_scorer_gets_plain_labels_from_any_y_that_fit_takes():
    model = MaxEntClassifierCV(3, scoring="roc_auc").fit(X, Y)
    assert model.score(X, Y.astype(object)) == model.score(X, np.eye(2)[Y]) == model.score(X, Y)
