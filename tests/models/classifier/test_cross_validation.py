from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxent_fast import MaxEntClassifier, MaxEntClassifierCV, load
from maxent_fast.base import paths

CS = [0.01, 0.3, 10]


def numbers(n_labels=3):
    return make_classification(90, 8, n_informative=4, n_classes=n_labels, flip_y=0.1, random_state=0)


@parametrize_with_checks([MaxEntClassifierCV([0.1, 10], cv=2, n_threads=1)])
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("n_labels", "scoring", "settings"),
    [
        (2, "neg_log_loss", {}),
        (2, "roc_auc", {"fit_intercept": False}),
        (3, "accuracy", {"class_weight": "balanced"}),
        (3, "neg_log_loss", {"pairs": "observed", "class_weight": {0: 3}}),
        (3, "neg_log_loss", {"bounds": (0, None), "prior_mean": {"x1": 0.5}}),
    ],
)
def test_scores_are_those_of_separate_fits(n_labels, scoring, settings):
    X, y = numbers(n_labels)
    model = MaxEntClassifierCV(CS, l1_ratios=[0, 0.8], cv=3, scoring=scoring, **settings).fit(X, y)
    grid = {"C": CS, "l1_ratio": [0, 0.8]}
    search = GridSearchCV(MaxEntClassifier(**settings), grid, cv=3, scoring=scoring).fit(X, y)
    expected = np.array([search.cv_results_[f"split{fold}_test_score"].reshape(3, 2).T for fold in range(3)])
    assert model.scores_ == pytest.approx(expected, abs=1e-6)
    assert {"C": model.C_, "l1_ratio": model.l1_ratio_} == search.best_params_
    assert np.array_equal(model.predict_proba(X), search.predict_proba(X))


def test_on_wide_data_the_default_tolerance_barely_moves_the_scores():
    random = np.random.default_rng(0)
    X = sparse.random_array((600, 2000), density=0.02, format="csr", rng=random)
    y = (X @ random.normal(size=(2000, 4))).argmax(axis=1)
    rough, exact = (MaxEntClassifierCV([0.1, 1, 10, 100], cv=3, fold_tol=tol).fit(X, y) for tol in (1e-3, 1e-8))
    assert rough.mean_scores_ == pytest.approx(exact.mean_scores_, abs=5e-3)
    assert rough.C_ == exact.C_


def test_a_fold_lacks_a_label():
    with pytest.warns(UserWarning, match="least populated class"):
        model = MaxEntClassifierCV(cv=3).fit(np.zeros((7, 1)), list("aaabbbc"))
    assert model.predict_proba([[0]])[0] == pytest.approx([3 / 7, 3 / 7, 1 / 7], abs=1e-9)
    assert np.isfinite(model.scores_).all()
    assert model.Cs_[0] == model.C_


def test_a_label_that_training_lacks_does_not_shift_the_others():
    X, y = numbers()
    y[y == 0], y[0] = 1, 0
    train, test = np.arange(30, 90), np.arange(30)
    model = MaxEntClassifierCV([1.0], cv=[(train, test)], class_weight={0: 2}).fit(X, y)
    logs = MaxEntClassifier().fit(X[train], y[train]).predict_log_proba(X[1:30])
    assert model.scores_.item() == pytest.approx(logs[np.arange(29), y[1:30] - 1].mean())


def test_a_fold_of_one_label_counts_for_nothing():
    X, y = np.arange(6.0)[:, None], [0, 0, 0, 1, 0, 1]
    useless, useful = ([0, 1], [2, 3]), ([0, 1, 2, 3], [4, 5])
    model = MaxEntClassifierCV(CS, cv=[useless, useful]).fit(X, y)
    assert np.isnan(model.scores_[0]).all()
    assert np.array_equal(model.mean_scores_, model.scores_[1])
    with pytest.raises(ValueError, match="No fold could be scored"):
        MaxEntClassifierCV(CS, cv=[useless]).fit(X, y)


def test_soft_labels_are_weighted_rows():
    X, _ = numbers()
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 90)
    soft = MaxEntClassifierCV(CS, cv=KFold(3)).fit(X, shares)
    hard = MaxEntClassifierCV(CS, cv=KFold(3)).fit(np.repeat(X, 3, axis=0), np.tile([0, 1, 2], 90), shares.ravel())
    assert soft.scores_ == pytest.approx(hard.scores_)


def test_groups_reach_the_splitter():
    (X, y), groups = numbers(), np.arange(90) % 7
    by_groups = MaxEntClassifierCV(CS, cv=GroupKFold(3)).fit(X, y, groups=groups)
    by_rows = MaxEntClassifierCV(CS, cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y)
    assert np.array_equal(by_groups.scores_, by_rows.scores_)
    with pytest.raises(ValueError, match="GroupKFold"):
        MaxEntClassifierCV().fit(X, y, groups=groups)


def test_names_of_features_are_kept_and_replaced():
    X, y = numbers()
    model = MaxEntClassifierCV(CS, scoring="accuracy").fit(pd.DataFrame(X, columns=list("abcdefgh")), y)
    assert model.feature_names_in_.tolist() == list("abcdefgh")
    model.fit(iter([["sun"], ["rain"]] * 5), ["out", "in"] * 5)
    assert not hasattr(model, "feature_names_in_")
    assert model.predict([["rain", "unseen"]]).tolist() == ["in"]


def test_threads_change_nothing(n_threads):
    scores = [MaxEntClassifierCV(CS, cv=2, n_threads=count).fit(*numbers()).scores_ for count in (1, 2 * n_threads)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-9)


def test_each_fit_starts_from_the_path_so_far(monkeypatch):
    starts, ends, problems, minimise = [], [], [], paths.minimise

    def spy(problem, penalty, start, **options):
        weights, result = minimise(problem, penalty, start, **options)
        starts.append(start), ends.append(weights), problems.append(problem)
        return weights, result

    monkeypatch.setattr(paths, "minimise", spy)
    MaxEntClassifierCV([100, 1, 10], cv=[(range(60), range(60, 90))]).fit(*numbers())
    assert starts[0] is None
    assert starts[1] is ends[0]
    assert starts[2] == pytest.approx(2 * ends[1] - ends[0])
    assert problems[0] is problems[2]


def test_unfinished_fits_warn_once():
    with pytest.warns(ConvergenceWarning) as caught:
        MaxEntClassifierCV([1, 10], cv=2, solver="gis", max_iter=1).fit(*numbers())
    assert str(caught[0].message).startswith("4 fits inside folds did not converge (iteration limit) at C = 1, 10")
    assert len(caught) == 2


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_error_in_a_fold_leaves_the_model_as_it_was(error):
    def scorer(*_):
        raise error

    model = MaxEntClassifierCV(CS).fit(*numbers())
    scores = model.scores_
    with pytest.raises(error):
        model.set_params(scoring=scorer, Cs=[1, 2]).fit(*numbers())
    assert model.scores_ is scores
    assert model.Cs_.tolist() == CS


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"Cs": 1}, "a count from 2"),
        ({"Cs": 10**9}, "a count from 2"),
        ({"Cs": 0.5}, "Cs must be a list"),
        ({"Cs": [1, -1]}, "Each of Cs must be a positive number"),
        ({"l1_ratios": []}, "l1_ratios must be a list"),
        ({"l1_ratios": [2]}, "Each of l1_ratios must be a number from 0 to 1; got 2"),
        ({"fold_tol": -1}, "fold_tol must be a number from 0 to 1"),
        ({"scoring": "luck"}, "scoring"),
        ({"cv": [([0, 1], [900])]}, "row numbers"),
        ({"cv": []}, "no folds"),
        ({"class_weight": {"zero": 2}}, "class_weight has labels that y lacks"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        MaxEntClassifierCV(**settings).fit(*numbers())


def test_saving_keeps_the_search(tmp_path):
    X, y = numbers()
    model = MaxEntClassifierCV(np.array([1, np.inf]), l1_ratios=[0, 1], cv=3).fit(X, y)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert type(loaded) is MaxEntClassifierCV
    assert (loaded.C_, loaded.l1_ratio_, loaded.cv) == (model.C_, model.l1_ratio_, 3)
    assert np.array_equal(loaded.scores_, model.scores_)
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_saved_model_still_opens():
    # Fitted with Cs=[0.01, 1] and cv=2 on x = 0, 0, 0, 0, 1, 1, 1, 1 and y = 1, 0, 0, 0, 1, 1, 1, 0.
    model = load(Path(__file__).parents[2] / "saved_models" / "classifier_cv.maxent")
    assert (model.C_, model.scores_.shape) == (1, (2, 1, 2))
    assert model.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.4171800994, 0.5828199006])
