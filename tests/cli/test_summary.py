import json

import numpy as np
import pytest

from maxent_fast import MaxEntClassifier, MaxEntRanker

pd = pytest.importorskip("pandas")

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RANDOM.normal(size=120), "area": RANDOM.choice(["farm", "town"], 120)})
PEOPLE = np.arange(120) // 6


def assert_same(output, summary):
    found, expected = json.loads(output), summary.to_frame()
    assert found["pseudo_r2"] == pytest.approx(summary.pseudo_r2)
    assert [row["feature"] for row in found["estimates"]] == expected.feature.tolist()
    np.testing.assert_allclose([row["std_error"] for row in found["estimates"]], expected.std_error)


def test_a_classifiers_summary(run):
    y = RANDOM.choice([2, 10, 11], 120)
    run("train a.csv -o m -C inf --ignore id", a_csv=FRAME.assign(label=y, id=PEOPLE).to_csv(index=False))
    model = MaxEntClassifier(np.inf).fit(FRAME, y)
    assert run("summary m a.csv --robust").strip() == model.summary(FRAME, y, "robust")
    expected = model.summary(FRAME, y, "clustered", clusters=PEOPLE, reference={"area": "town"})
    assert_same(run("summary m a.csv --cluster id --reference area town --json"), expected)
    assert "needs DATA" in run("summary m", status=1)
    assert "was fitted on" in run("summary m b.csv", status=1, b_csv=FRAME.assign(label=y)[5:].to_csv(index=False))


def test_a_rankers_summary(run):
    y, trips = np.arange(120) % 3 == 0, np.arange(120) // 3
    text = FRAME.assign(label=y, trip=trips, id=PEOPLE).to_csv(index=False)
    run("train a.csv -o m -C inf --ignore id --group trip", a_csv=text)
    model = MaxEntRanker(np.inf).fit(FRAME, y, trips, clusters=PEOPLE)
    assert_same(run("summary m --json"), model.summary())
    assert_same(run("summary m a.csv --cluster id --json"), model.summary("clustered"))
    assert "not the data" in run("summary m b.csv", status=1, b_csv="\n".join(text.splitlines()[:31]))
