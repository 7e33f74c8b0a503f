import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from maxent_fast import MaxEntClassifier, MaxEntRanker
from maxent_fast.explain import contributions, strongest_features

ROWS = [["bark", "tail"], ["bark"], ["purr", "tail"], ["purr"], ["quack", "tail"], ["quack"]]
ANIMALS = ["dog", "dog", "cat", "cat", "duck", "duck"]


def numbers(n_labels):
    random = np.random.default_rng(0)
    return random.normal(size=(60, 5)) * (random.random((60, 5)) < 0.6), random.integers(n_labels, size=60)


@pytest.mark.parametrize("pairs", ["all", "observed"])
@pytest.mark.parametrize("n_rows", [4, 6])
def test_each_label_leads_with_its_own_cue(pairs, n_rows):
    model = MaxEntClassifier(pairs=pairs).fit(ROWS[:n_rows], ANIMALS[:n_rows])
    leaders = {label: [name for name, _ in features] for label, features in strongest_features(model, 1).items()}
    assert leaders == {animal: [row[0]] for animal, row in zip(ANIMALS[:n_rows], ROWS, strict=False)}


def test_strongest_are_the_positive_weights_in_order():
    model = MaxEntClassifier().fit(*numbers(3))
    for label, features in strongest_features(model).items():
        weights = model.coef_[label]
        assert features == [(f"x{column}", weights[column]) for column in np.argsort(-weights) if weights[column] > 0]


@pytest.mark.parametrize("pairs", ["all", "observed"])
def test_with_two_labels_a_weight_is_the_change_in_log_odds(pairs):
    model = MaxEntClassifier(pairs=pairs, fit_intercept=False).fit(*numbers(2))
    strongest = strongest_features(model)
    signed = {name: -weight for name, weight in strongest[0]} | dict(strongest[1])
    assert [signed[f"x{column}"] for column in range(5)] == pytest.approx(model.decision_function(np.eye(5)))


@pytest.mark.parametrize("pairs", ["all", "observed"])
@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize(
    "form", [np.array, list, np.atleast_2d, sparse.coo_array, lambda row: sparse.csr_matrix([row]), lambda row: [row]]
)
def test_shares_add_up_to_the_prediction(pairs, n_labels, form):
    model, row = MaxEntClassifier(pairs=pairs).fit(*numbers(n_labels)), np.array([0.5, 0, -2, 0, 1])
    found = contributions(model, form(row))
    odds = np.exp(found.baseline + found.shares.sum(axis=0))
    assert odds / odds.sum() == pytest.approx(model.predict_proba([row])[0, found.labels])
    assert found.probabilities == pytest.approx(odds / odds.sum())
    assert found.labels[0] == model.predict([row])[0]
    assert dict(zip(found.features, found.values[:, 0], strict=True)) == {"x0": 0.5, "x2": -2, "x4": 1}
    assert (np.diff(np.ptp(found.shares, axis=1)) <= 0).all()


@pytest.mark.parametrize("row", [["bark", "bark", "moo"], {"bark": 2, "moo": 1}, pd.Series({"bark": 2})])
def test_repeated_names_add_and_unknown_ones_are_ignored(row):
    model = MaxEntClassifier().fit(ROWS, ANIMALS)
    found = contributions(model, row)
    assert (found.features, found.labels[0]) == (["bark"], "dog")
    assert found.shares[0, 0] == pytest.approx(2 * model.coef_[1, model.vocabulary_["bark"]])


def test_an_empty_row_leaves_the_intercepts():
    model = MaxEntClassifier().fit(ROWS[:5], ANIMALS[:5])
    found = contributions(model, [])
    assert found.features == []
    assert sorted(found.probabilities) == pytest.approx(sorted(model.predict_proba([[]])[0]))


def test_a_data_frame_gives_its_names():
    X, y = numbers(3)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = MaxEntClassifier().fit(frame, y)
    for row in (frame.iloc[0], frame.iloc[:1]):
        assert set(contributions(model, row).features) == set(frame.columns[X[0] != 0])


def test_the_table_adds_up_the_rest_and_keeps_names_on_one_line():
    model = MaxEntClassifier().fit([["a\nb"], ["c"], ["d"]], ["no", "yes", "yes"])
    model.coef_, model.intercept_ = np.array([[-2.0, 1.0, 0.5]]), np.array([1.5])
    assert contributions(model, ["a\nb", "c", "d"]).table(n_features=1).splitlines() == [
        "                yes     no",
        "'a\\nb'       -2.000  0.000",
        "(2 more)      1.500  0.000",
        "(baseline)    1.500  0.000",
        "score         1.000  0.000",
        "probability   0.731  0.269",
    ]


def test_mistakes_are_named():
    X, y = numbers(3)
    model = MaxEntClassifier().fit(X, y)
    with pytest.raises(ValueError, match="one row at a time; got 2"):
        contributions(model, X[:2])
    with pytest.raises(ValueError, match="NaN"):
        contributions(model, [np.nan, 0, 0, 0, 0])
    with pytest.raises(ValueError, match="whole number"):
        strongest_features(model, -1)
    with pytest.raises(ValueError, match="got a LogisticRegression"):
        strongest_features(LogisticRegression().fit(X, y))
    with pytest.raises(NotFittedError):
        strongest_features(MaxEntClassifier())


def test_a_rankers_shares_give_its_probabilities():
    X = np.random.default_rng(0).normal(size=(30, 2))
    model = MaxEntRanker().fit(X, np.tile([1, 0, 0], 10), np.arange(30) // 3)
    parts = contributions(model, X[:3], offset=[-np.inf, 0, 9])
    assert parts.labels == [2, 1, 0]
    assert parts.probabilities == pytest.approx(model.predict_proba(X[:3], [0, 0, 0], [-np.inf, 0, 9])[::-1])
    assert parts.shares[parts.features.index("x1")] == pytest.approx(X[2::-1, 1] * model.coef_[1])
    found = strongest_features(model)
    assert {**dict(found["chosen"]), **{name: -weight for name, weight in found["not chosen"]}} == dict(
        zip(["x0", "x1"], model.coef_, strict=True)
    )
