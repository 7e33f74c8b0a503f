"""Dask data frames are paired row for row, whatever Dask's optimiser would do to each selection."""

import numpy as np
import pytest

from maxent_fast import MaxEntClassifier, MaxEntRanker

pd = pytest.importorskip("pandas")
dd = pytest.importorskip("dask.dataframe")

COLUMNS = ["a", "b", "c", "d"]
STEPS = {
    "as read": lambda frame: frame,
    "sorted": lambda frame: frame.sort_values("day"),
    "indexed": lambda frame: frame.set_index("day"),
    "deduplicated": lambda frame: frame.drop_duplicates(subset="key", split_out=4),
    "grouped": lambda frame: frame.groupby("key").first(split_out=4),
    "shuffled": lambda frame: frame.shuffle("trip"),
}


@pytest.fixture(scope="module")
def table():
    random, n = np.random.default_rng(0), 3200
    table = pd.DataFrame(random.normal(size=(n, 4)), columns=COLUMNS)
    table = table.assign(key=np.arange(n), trip=np.arange(n) // 4, offset=random.normal(size=n))
    utilities = table.a * 3 - table.b + table.offset + random.gumbel(size=n)
    return table.assign(
        day=random.integers(30, size=n // 4)[table.trip],
        weight=random.uniform(0.5, 2, n // 4)[table.trip],
        y=np.where(utilities > 0, "yes", "no"),
        chosen=utilities == utilities.groupby(table.trip).transform("max"),
    )


@pytest.fixture
def parquet(client, table, tmp_path):
    dd.from_pandas(table, npartitions=16).to_parquet(tmp_path)
    return dd.read_parquet(tmp_path)


def persisted(frame):
    pytest.importorskip("distributed").wait(frame := frame.persist())
    return frame


@pytest.mark.parametrize("step", STEPS)
def test_the_classifier(parquet, table, step):
    frame, expected = STEPS[step](parquet), MaxEntClassifier().fit(table[COLUMNS], table.y, table.weight)
    model = MaxEntClassifier().fit(frame[COLUMNS], frame.y, frame.weight)
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-2, atol=1e-3)
    accuracy = model.score(table[COLUMNS], table.y, table.weight)
    assert model.score(frame[COLUMNS], frame.y, frame.weight) == pytest.approx(accuracy)
    assert sorted(model.predict(frame[COLUMNS]).compute()) == sorted(model.predict(table[COLUMNS]))


@pytest.mark.parametrize("step", ["as read", "sorted", "indexed", "shuffled"])
def test_the_ranker(parquet, table, step):
    def data(frame):
        return frame[COLUMNS], frame.chosen, frame.trip, frame.offset, frame.weight

    frame, expected = STEPS[step](parquet), MaxEntRanker().fit(*data(table))
    model = MaxEntRanker().fit(*data(frame))
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-3, atol=1e-4)
    assert model.score(*data(frame)) == pytest.approx(model.score(*data(table)))
    found, right = (model.predict_proba(rows[COLUMNS], rows.trip, rows.offset) for rows in (frame, table))
    np.testing.assert_allclose(np.sort(found.compute()), np.sort(right))


def test_soft_labels_keep_their_names(parquet, table):
    def shares(frame):
        return frame.assign(yes=0.1 + 0.8 * frame.chosen, no=0.9 - 0.8 * frame.chosen)[["yes", "no"]]

    frame = parquet.sort_values("day")
    model = MaxEntClassifier().fit(frame[COLUMNS], shares(frame))
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.coef_[0, 0] > 0.5
    assert model.score(frame[COLUMNS], shares(frame)) == pytest.approx(model.score(table[COLUMNS], shares(table)))


def test_frames_in_different_orders_are_refused(client, table):
    X, y = (dd.from_pandas(table.sample(frac=1, random_state=seed), npartitions=4, sort=False) for seed in (0, 1))
    with pytest.raises(ValueError, match="X and y have different indexes"):
        MaxEntClassifier().fit(X[COLUMNS], y.y)


@pytest.mark.parametrize("step", ["sorted", "deduplicated"])
def test_selections_that_were_computed_apart_are_refused(parquet, step):
    frame = STEPS[step](parquet)
    labels = frame.y.compute()
    for X, y in [(frame[COLUMNS], labels), (persisted(frame[COLUMNS]), frame.y)]:
        with pytest.raises(ValueError, match="X and y have not been through the same shuffles"):
            MaxEntClassifier().fit(X, y)


def test_indexes_are_checked_however_the_rows_are_cut(client, table):
    shuffled = table.sample(frac=1, random_state=0)
    X = dd.from_pandas(shuffled[COLUMNS], npartitions=4, sort=False)
    for y in (shuffled.y, dd.from_pandas(shuffled.y, npartitions=3, sort=False)):
        assert MaxEntClassifier().fit(X, y).score(X, y) > 0.8
    with pytest.raises(ValueError, match="X and y have different indexes"):
        MaxEntClassifier().fit(X, shuffled.y.sample(frac=1, random_state=1))


@pytest.mark.parametrize("step", ["as read", "sorted"])
def test_predictions_have_the_frames_rows(parquet, table, step):
    frame, model = persisted(STEPS[step](parquet)), MaxEntClassifier().fit(table[COLUMNS], table.y)
    rows = frame.assign(answer=model.predict(frame[COLUMNS])).compute()
    assert (rows.answer == model.predict(rows[COLUMNS])).all()
