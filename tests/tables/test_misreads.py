"""Input that could be misread in silence, or refused for no reason."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from maxent_fast import MaxEntClassifier, MaxEntRanker, balance, contributions, load, maxent_distribution, rake
from maxent_fast.storage import read_state, write_state

pd, pl, pa = (pytest.importorskip(name) for name in ("pandas", "polars", "pyarrow"))
every_frame = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])

PEOPLE = {"age": [20, 30, 50, 60], "sex": ["F", "M", "M", "F"]}
ROWS, Y = pl.DataFrame(PEOPLE).to_dicts(), ["n", "n", "y", "y"]
DAYS = [datetime.datetime(2021, month, 1) for month in range(1, 5)]


def test_a_categorical_of_numbers_is_not_a_number():
    model = MaxEntClassifier().fit(pd.DataFrame({"zone": pd.Categorical([10, 20, 30] * 10)}), [0, 1, 0] * 10)
    for X in (pd.DataFrame({"zone": [10.0, 20.0, 30.0]}), [{"zone": 10}, {"zone": "20"}, {"zone": "30.0"}]):
        np.testing.assert_allclose(model.predict_proba(X)[:, 1], [0.111, 0.778, 0.111], atol=5e-4)
        np.testing.assert_allclose(model.predict_proba(X)[:, 1], model.predict_proba(np.eye(3))[:, 1])


@every_frame
@pytest.mark.parametrize("days", [DAYS, [*DAYS[:3], None], [d.date() for d in DAYS], [d - DAYS[0] for d in DAYS]])
def test_dates_are_refused_where_they_are_needed(frame, days):
    for X in (frame(PEOPLE | {"day": days}), pl.DataFrame(PEOPLE | {"day": days}).to_dicts()):
        with pytest.raises(ValueError, match=r"'day' holds dates.* days since"):
            MaxEntClassifier().fit(X, Y)
        assert MaxEntClassifier().fit(frame(PEOPLE), Y).predict(X).tolist() == Y
    with pytest.raises(ValueError, match="'age' holds dates"):
        MaxEntClassifier().fit(frame(PEOPLE), Y).predict(frame(PEOPLE | {"age": days}))


def test_a_matrix_model_takes_no_dates_or_categories():
    with pytest.raises(ValueError, match="dates"):
        MaxEntClassifier().fit(np.array(DAYS, "datetime64[s]")[:, None], Y)
    with pytest.raises(ValueError, match="'zone' holds categories"):
        MaxEntClassifier().fit(np.eye(4, 1), Y).predict(pd.DataFrame({"zone": pd.Categorical([1, 2])}))


@pytest.mark.parametrize("trained_on", [ROWS, pd.DataFrame(PEOPLE)])
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([{"age": "58", "sex": "F"}], "row 0: 'age' has the text '58' here, but numbers"),
        (pl.DataFrame({"age": ["58"], "sex": ["F"]}), "'age' has the text '58'"),
        (pd.DataFrame({"age": pd.Categorical([58]), "sex": ["F"]}), "'age' has the text '58'"),
        ([ROWS[0], {"age": 58, "sex": 1}], "row 1: 'sex' has a number here, but text"),
        (pa.table({"age": [58], "sex": [0.5]}), "'sex' has a number"),
        (pd.DataFrame({"Age": [58], "sex": ["F"]}), "lacks 'age'"),
        ([{"age": None, "sex": "F"}], "'age', a number is missing"),
        (pl.DataFrame({"age": [1, None], "sex": ["F", "F"]}), "row 1: in column 'age', a number is missing"),
        ([{"age": np.inf, "sex": "F"}], "'age', a number is infinity"),
        ([{"age": 10**400, "sex": "F"}], "'age', a number is infinity or too large"),
        (pl.DataFrame(PEOPLE).lazy(), "collect"),
    ],
)
def test_the_schema_is_enforced(trained_on, X, message):
    with pytest.raises(ValueError, match=message):
        MaxEntClassifier().fit(trained_on, Y).predict(X)


def test_only_sparse_dicts_are_free_to_leave_a_number_out():
    with pytest.raises(ValueError, match="row 1: in column 'age', a number is missing"):
        MaxEntClassifier().fit(pd.DataFrame(PEOPLE), Y).predict([ROWS[0], {"sex": "F"}])
    with pytest.warns(UserWarning, match="no row has 'age'"):
        MaxEntClassifier().fit(ROWS, Y).predict([{"age_years": 58, "sex": "F"}])
    model = MaxEntClassifier().fit([{"the": 1, "rain": 2}, {"the": 1, "sun": 1}], ["wet", "dry"])
    assert model.predict([{"sun": 3}, {}, ["rain"]])[[0, 2]].tolist() == ["dry", "wet"]


def test_what_is_wholly_unknown_gets_a_warning():
    model = MaxEntClassifier().fit(pd.DataFrame(PEOPLE), Y)
    assert model.predict(pd.DataFrame({"sex": ["X", "F"], "age": [20, 60], "id": [1, 2]})).tolist() == ["n", "y"]
    assert model.predict([{"sex": "X", "age": 20}]).tolist() == ["n"]
    with pytest.warns(UserWarning, match="none of the values of 'sex'. It was trained on 'F', 'M'") as caught:
        model.predict(pd.DataFrame({"sex": ["female", "female"], "age": [20, 60]}))
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="no row has 'sex'"):
        model.predict(pd.DataFrame({"sex": [None, None], "age": [20, 60]}))
    model = MaxEntClassifier().fit([{"age": 20}, {"age": 60}], ["n", "y"])
    with pytest.warns(UserWarning, match="row 1: the model knows none of the features here, such as 'Age'"):
        model.predict([{"age": 58}, {"Age": 58}])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"this is post number {n}" for n in range(4)], "text='body'.*--text"),
        (["这部电影非常好看", "这部电影很不好看", "我们都很喜欢它啊", "没有人会喜欢它的"], "--text"),
        (["1.5", "2.5", "1.5", "7"], "numbers as text"),
        (["2021-03-04", "2021-03-05"] * 2, "holds dates"),
    ],
)
def test_text_that_is_no_category_gets_a_warning(values, message):
    with pytest.warns(UserWarning, match=message):
        MaxEntClassifier().fit(pd.DataFrame({"body": values}), Y)
    MaxEntClassifier().fit(pd.DataFrame({"body": pd.Categorical(values)}), Y)


@pytest.mark.parametrize(
    "X", [[{"x": 1}, {"x": "2"}] * 2, [{"x": "1"}, {"x": 2}] * 2, pd.DataFrame({"x": [1, "?"] * 2})]
)
def test_a_column_has_one_type(X):
    with pytest.raises(ValueError, match="row 1: 'x' has"):
        MaxEntClassifier().fit(X, Y)


@every_frame
def test_decimals_are_numbers_and_lists_are_levels(frame):
    X = frame({"price": [Decimal("1.5"), Decimal("2.5")] * 2, "tags": [["a", "b"], [], ["b"], None]})
    assert list(MaxEntClassifier().fit(X, Y).vocabulary_) == ["price", "tags=a", "tags=b"]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, pd.DataFrame])
def test_a_matrix_may_have_missing_numbers_too(form):
    X = np.array([[1, 5], [np.nan, 0], [3, 0], [8, 7]])
    with pytest.raises(ValueError, match=r"NaN in column 0.*indicator"):
        MaxEntClassifier().fit(form(X), Y)
    model = MaxEntClassifier(missing="indicator").fit(form(X), Y)
    by_hand = MaxEntClassifier().fit([[1, 5, 0], [4, 0, 1], [3, 0, 0], [8, 7, 0]], Y)
    found = model.predict_proba(form(np.array([[np.nan, np.nan]])))
    np.testing.assert_allclose(found, by_hand.predict_proba([[4, 3, 1]]), atol=1e-6)
    assert np.isnan(X[1, 0])


@every_frame
def test_a_prediction_is_explained_from_a_frame(frame):
    model = MaxEntClassifier().fit(frame(PEOPLE | {"sex": ["F", "F", "M", "F"]}), Y)
    assert set(contributions(model, frame({"sex": ["M"], "age": [40]})).features) == {"age", "sex=M"}


def test_a_prior_keeps_a_feature_that_these_rows_lack():
    for X, name, row in ((ROWS, "height", {"height": 1}), (pd.DataFrame(PEOPLE), "sex=X", {"sex": "X"})):
        model = MaxEntClassifier(prior_mean={"age": 0.1, name: 3.0}).fit(X, Y)
        scores = model.decision_function([{"age": 0, "sex": None} | row, {"age": 0}])
        np.testing.assert_allclose(scores[0] - scores[1], 3)
    with pytest.raises(ValueError, match="'height'"):
        MaxEntClassifier(prior_mean={"height": 3.0}).fit(pd.DataFrame(PEOPLE), Y)


@pytest.mark.parametrize(
    "frame",
    [
        lambda y: pd.DataFrame(y, dtype="Float64"),
        lambda y: pd.DataFrame(y, dtype="float64[pyarrow]"),
        pl.DataFrame,
        pa.table,
    ],
)
def test_soft_labels_in_any_frame(frame):
    y = {"yes": [0.1, 0.2, 0.9, 0.7], "no": [0.9, 0.8, 0.1, 0.3]}
    model, right = MaxEntClassifier().fit(ROWS, frame(y)), MaxEntClassifier().fit(ROWS, np.c_[y["no"], y["yes"]])
    assert model.classes_.tolist() == ["no", "yes"]
    np.testing.assert_allclose(model.predict_proba(ROWS), right.predict_proba(ROWS))
    assert model.score(ROWS, frame(y)) == pytest.approx(0.825)


def test_several_labels_at_once_name_the_wrapper():
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        MaxEntClassifier().fit(ROWS, [[1, 1], [0, 1], [1, 0], [0, 0]])


TRIPS = {"person": [1] * 4 + [2] * 4, "task": [1, 1, 2, 2] * 2, "price": [1, 2, 1, 2, 8, 9, 8, 9]}
CHOSEN = [True, False] * 3 + [False, True]


@every_frame
def test_several_columns_name_a_set_and_too_few_get_a_warning(frame):
    X, y = frame({"price": TRIPS["price"]}), frame({"y": CHOSEN})["y"]
    model = MaxEntRanker(np.inf).fit(X, y, frame({name: TRIPS[name] for name in ("person", "task")}))
    np.testing.assert_allclose(model.coef_, -np.log(3))
    with pytest.warns(UserWarning, match="2 of the 2 sets have several chosen"):
        MaxEntRanker().fit(X, y, frame(TRIPS)["task"])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, lambda X: pd.DataFrame(X, columns=["price"])])
def test_candidates_that_are_not_on_offer(form, tmp_path):
    X, y, groups, offset = form(np.array([[1.0], [2], [np.nan]])), [3, 1, 0], [0, 0, 0], [0, 0, -np.inf]
    MaxEntRanker(np.inf).fit(X, y, groups, offset).save(tmp_path / "model")
    model = load(tmp_path / "model")
    np.testing.assert_allclose(model.predict_proba(X, groups, offset), [0.75, 0.25, 0])
    with pytest.raises(ValueError, match="NaN"):
        model.predict_proba(X, groups, [0, -np.inf, 0])
    with pytest.raises(ValueError, match="mask"):
        model.predict_proba(X, groups, np.array([True, True, False]))
    with pytest.warns(UserWarning, match="offset of -inf"):
        model.predict_proba(form(np.ones((3, 1))), groups)


SURVEY = {"a": ["x", "x", "y", "y"], "b": ["x", "y", "x", "y"], "w": [1.0, 3, 1, 1]}


def test_raking_goes_by_names_and_indexes():
    frame = pd.DataFrame(SURVEY, index=list("pqrs"))
    totals = pd.Series([1, 2, 3, 4], pd.MultiIndex.from_frame(frame[["a", "b"]]))
    np.testing.assert_allclose(rake(frame, {("a", "b"): totals.swaplevel()}).weights, [1, 2, 3, 4])
    margin = {"a": {"x": 8, "y": 2}}
    np.testing.assert_allclose(rake(frame, margin, base_weights=frame.w[::-1]).weights, [2, 6, 1, 1])
    with pytest.raises(ValueError, match="another index"):
        rake(frame, margin, base_weights=frame.w.set_axis(list("wxyz")))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_weights_from_any_frame(frame):
    np.testing.assert_allclose(rake(frame(SURVEY), {"a": {"x": 8, "y": 2}}, base_weights="w").weights, [2, 6, 1, 1])
    for targets in (
        {"a": {"x": 0.8}, "w": 2.2},
        {"w": 2.2, "a=y": 0.2},
        pl.DataFrame({"a": [*"xxxxy"], "w": [2.2] * 5}),
    ):
        np.testing.assert_allclose(balance(frame(SURVEY), targets).weights, [0.2, 0.6, 0.1, 0.1])
    with pytest.raises(ValueError, match="'a' holds categories"):
        balance(frame(SURVEY), {"a": 0.5})
    with pytest.raises(ValueError, match="'day' holds dates"):
        maxent_distribution(frame({"day": DAYS}), {"day": 3})


def test_a_saved_table_model_still_opens():
    model = load(Path(__file__).parents[1] / "saved_models/classifier_table.maxent")
    found = model.predict_proba([{"age": None, "sex": "F", "note": "a red sky"}])
    np.testing.assert_allclose(found, [[0.8915969, 0.1084031]], atol=1e-6)


def test_damaged_means_are_refused_on_loading(tmp_path):
    kind, state = read_state(Path(__file__).parents[1] / "saved_models/classifier_table.maxent")
    state["schema_"]["means"] = 0.0
    write_state(tmp_path / "model", kind, state)
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model")
