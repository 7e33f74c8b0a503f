"""train, predict, evaluate and explain, against the same models fitted in Python."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from maxent_fast import MaxEntClassifier, MaxEntRanker, load
from tests.io.samples import SAMPLES, ZHANG_LE_MODEL, idx_bytes

WEATHER = (Path(__file__).parents[1] / "io/weather.events").read_text()


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=60).round(3), "colour": random.choice(["red", "蓝"], 60)})
    return table.assign(n=random.integers(1, 4, 60), kind=np.where(table.x > 0.5, "a", random.choice(["b", "c"], 60)))


def probabilities(output):
    return np.loadtxt(output.splitlines()[1:], ndmin=2)


def test_the_weather_table(run):
    options = "--pairs observed --no-intercept --json"
    summary = json.loads(run(f"train w.events -o m {options}", w_events=WEATHER))
    assert summary["objective"] == pytest.approx(6.364573794596)
    assert (summary["labels"], summary["status"]) == (["no", "yes"], "converged")
    output = run("predict m new -p --label none", new="sunny hot high FALSE unseen\novercast hot high FALSE\n")
    assert output.startswith("p(no)\tp(yes)\n")
    np.testing.assert_allclose(probabilities(output)[:, 1], [0.324005160442, 0.715553478811], atol=1e-4)
    assert run("predict m new --label none") == "no\nyes\n"
    assert "--label first, last or none" in run("predict m new", 1)


def test_a_table_gives_the_model_and_scores_that_python_gives(run, frame):
    run("train a.csv -o m --label kind --weight n -C 3", a_csv=frame.to_csv(sep=";", decimal=",", index=False))
    rows = frame[["x", "colour"]].to_dict("records")
    model = MaxEntClassifier(C=3).fit(rows, frame.kind, frame.n)
    expected, answers = model.predict_proba(rows), model.predict(rows)
    np.testing.assert_allclose(load("m").predict_proba(rows), expected, atol=1e-4)
    others = {
        "b_csv": frame[["colour", "x"]].rename(columns=str.upper).to_csv(index=False),
        "b_jsonl": frame.to_json(orient="records", lines=True),
    }
    for name in ("a.csv", "b.csv", "b.jsonl"):
        np.testing.assert_allclose(probabilities(run(f"predict m {name} -p", **others)), expected, atol=1e-4)
    assert [json.loads(line) for line in run("predict m a.csv --json").splitlines()] == [{"label": y} for y in answers]
    scores = json.loads(run("evaluate m a.csv --json"))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(frame.kind, answers, sample_weight=frame.n))
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(frame.kind, expected, sample_weight=frame.n), 1e-4)
    table = metrics.precision_recall_fscore_support(frame.kind, answers, average=None, sample_weight=frame.n)
    np.testing.assert_allclose(pd.DataFrame(scores["classes"]).set_index("label").T, table)
    assert f"{scores['accuracy']:.4f}" in run("evaluate m a.csv")


def test_a_ranker_from_a_table(run, frame):
    frame = frame.assign(trip=np.arange(60) % 20, label=np.arange(60) < 20, size=frame.n / 4).drop(columns="kind")
    run("train a.csv -o m --group trip --offset size --ignore n", a_csv=frame.to_csv(index=False))
    rows, sets = frame[["x", "colour"]].to_dict("records"), {"groups": frame.trip, "offset": frame["size"]}
    model = MaxEntRanker().fit(rows, frame.label, **sets)
    expected = model.predict_proba(rows, **sets)
    np.testing.assert_allclose(np.loadtxt(run("predict m a.csv -p").splitlines()), expected, atol=1e-6)
    assert run("predict m a.csv").split() == list(map(str, expected.reshape(3, 20).argmax(axis=0)))
    scores = json.loads(run("evaluate m a.csv --json"))
    assert scores["log_likelihood"] == pytest.approx(model.log_likelihood_)
    assert scores["accuracy"] == pytest.approx(model.score(rows, frame.label, **sets))
    parts = json.loads(run("explain m a.csv --row 2 --json"))
    np.testing.assert_allclose(parts["probabilities"], expected[1::20][parts["labels"]], atol=1e-6)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_model_remembers_how_its_file_was_read(run, name):
    sample = SAMPLES[name]
    options = [f"--{name}={value}" for name, value in vars(sample.reading).items() if value and isinstance(value, str)]
    run(f"train data -o m {' '.join(options)}", data=sample.text)
    section = "--section train" if sample.reading.section else ""
    assert len(run(f"predict m data {section}").splitlines()) == len(set(sample.groups or []) or sample.rows)
    assert 0.5 <= json.loads(run(f"evaluate m data --json {section}"))["accuracy"] <= 1
    assert "probability" in run(f"explain m data {section}")


def test_the_index_base_is_not_guessed_per_file(run):
    run("train a.svm -o m", a_svm="1 0:1 2:5\n0 1:1\n")
    found = probabilities(run("predict m b.svm -p", b_svm="1 2:5\n"))
    np.testing.assert_allclose(found, load("m").predict_proba(np.array([[0, 0, 5]])))


def test_models_fitted_in_python(run, frame):
    numbers = frame[["x", "n"]]
    for X, command in ((numbers, "a.csv"), (numbers.to_numpy(), "a.svm --index-base 1")):
        model = MaxEntClassifier().fit(X, frame.kind)
        model.save("m")
        output = run(f"predict m {command} -p", a_csv="n,x\n2,0.5\n", a_svm="0 1:0.5 2:2\n")
        np.testing.assert_allclose(np.log(probabilities(output)), _log_softmax(model, [0.5, 2]))
    assert "--index-base 0 or 1" in run("predict m a.svm", 1)
    assert "columns without names" in run("predict m a.csv", 1)
    MaxEntClassifier().fit([["cafe\u0301"], ["tea"], ["tea"]], ["e\u0301", "t", "t"], [9, 1, 1]).save("m")
    assert json.loads(run("evaluate m a.events --json", a_events="\u00e9 caf\u00e9\n"))["accuracy"] == 1


def _log_softmax(model, row):
    scores = model.coef_ @ row + model.intercept_
    return [scores - np.logaddexp.reduce(scores)]


def test_idx_and_zhang_les_model(run):
    Path("x.idx").write_bytes(idx_bytes(np.eye(4, dtype="u1").reshape(4, 2, 2) * 255))
    Path("y.idx").write_bytes(idx_bytes(np.array([10, 9, 9, 10], "u1")))
    assert json.loads(run("train x.idx --label y.idx -o m --json"))["labels"] == [9, 10]
    assert run("predict m x.idx").split() == ["10", "9", "9", "10"]
    assert run("predict z new --model-format zhang-le", z=ZHANG_LE_MODEL, new="? wet\n? dry\n") == "z\na\n"


def test_explain(run):
    run("train w.events -o m", w_events=WEATHER)
    model = load("m")
    weight = model.coef_[0, model.vocabulary_["overcast"]]
    assert json.loads(run("explain m -n 1 --json"))["yes"] == [{"name": "overcast", "weight": weight}]
    assert run("explain m -n 1").splitlines()[2].split() == ["yes", "overcast", f"{weight:.4g}"]
    assert json.loads(run("explain m w.events --row 3 --json"))["features"][0] == "overcast"


def test_doubtful_data_gets_a_warning(run):
    run("train a.csv -o m", warning="differ only in case", a_csv="c,label\nred,a\nRed,b\n")
    run("train a.csv -o m", a_csv="c,x,label\nred,1,a\nblue,1,b\n")
    run("predict m b.csv", warning="'c=RED' is ignored", b_csv="c,x\nRED,1\nblue,1\n")
    run("train a.csv -o m --ignore x")
    run("predict m b.csv", warning="knows none of the features", b_csv="c\ngreen\n")
    output = run("evaluate m b.csv --json", warning="label that the model lacks", b_csv="c,label\nred,a\nred,z\n")
    assert json.loads(output)["accuracy"] == 0.5
    run("train w.events -o m --solver gis --max-iter 2", warning="limit of 2 iterations", w_events=WEATHER)


def test_a_label_cannot_break_its_line_or_steer_the_terminal(run):
    run("train a.csv -o m", a_csv='x,label\n9,"a\nb"\n-9,\x1b[2J\n')
    assert run("predict m a.csv").splitlines() == [r"'a\nb'", r"'\x1b[2J'"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv -o m", "absent.csv: No such file"),
        ("train w.events -o absent/m", "-o must name a file in a folder that exists"),
        ("train w.events -o w.events", "would overwrite an input"),
        ("train w.events -o m -C -1", "C must be a positive number"),
        ("train w.events -o m --solver fast", "solver must be one of"),
        ("train one.events -o m", "every row has the label 'a'"),
        ("train a.tadm -o m --pairs all", "--pairs does not apply to a MaxEntRanker"),
        ("predict w.events m", "w.events is not a maxent_fast model file"),
        ("predict m a.tadm", "it has candidate sets, but the model is a MaxEntClassifier"),
        ("explain m w.events --row 15", "--row must be from 1 to 14"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_the_model(run, command, message):
    run("train w.events -o m", w_events=WEATHER, one_events="a b\n", a_tadm=SAMPLES["tadm"].text)
    before = Path("m").read_bytes()
    assert message in run(command, 1)
    assert Path("m").read_bytes() == before


def test_published_weights_from_a_tableau(run, data):
    run(f"train {data}/maxent_ot/sample_hu_wug.txt --format otsoft -o m -C inf --non-negative")
    published = [3.581, 2.223, 0.950, 1.052, 1.939, 1.037, 0.433, 0.368, 0.688, 0.805]
    np.testing.assert_allclose(load("m").coef_, published, atol=0.002)
