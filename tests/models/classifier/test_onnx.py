import json

import numpy as np
import pytest

from maxent_fast import MaxEntClassifier, MaxEntClassifierCV

onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")
pd = pytest.importorskip("pandas")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 4))
SCORES = X @ RANDOM.normal(size=(4, 3)) + RANDOM.gumbel(size=(200, 3))
Y = SCORES.argmax(axis=1)
FRAME = pd.DataFrame({"sky": np.array(["sun", "雨", "a=b"])[X[:, :3].argmax(axis=1)], "when": 1.7e9 + 100 * X[:, 3]})
FRAME = FRAME.assign(windy=np.where(X[:, 0] > 0, "True", "2.00"), heat=X[:, 1])


@pytest.fixture
def assert_same(tmp_path):
    def check(model, rows, feed, **options):
        model.to_onnx(path := tmp_path / "model.onnx", **options)
        onnx.checker.check_model(path, full_check=True)
        session = runtime.InferenceSession(path)
        assert [entry.name for entry in session.get_inputs()] == list(feed)
        labels, probabilities = session.run(["label", "probabilities"], feed)
        np.testing.assert_allclose(probabilities, model.predict_proba(rows), atol=1e-5, rtol=0)
        assert labels.tolist() == model.predict(rows).tolist()
        assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.classes_.tolist()

    return check


def columns_of(frame):
    return {name: frame[[name]].to_numpy() for name in frame}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("y", [Y, Y == 1, np.array(["a", "bé", "c"])[Y], 1.0 * Y, np.where(Y, "yes", "no")])
@pytest.mark.parametrize(
    "model", [MaxEntClassifier(), MaxEntClassifier(pairs="observed"), MaxEntClassifierCV([1], cv=2)]
)
def test_a_matrix(assert_same, model, y, dtype):
    assert_same(model.fit(X, y), X, {"X": X.astype(dtype)}, dtype=dtype)


@pytest.mark.parametrize("columns", [list(FRAME), ["sky"], ["heat", "when"]])
@pytest.mark.parametrize("y", [Y, Y == 1])
def test_named_columns(assert_same, columns, y):
    assert_same(MaxEntClassifier().fit(FRAME[columns], y), FRAME[columns], columns_of(FRAME[columns]))


def test_unseen_levels_and_missing_numbers(assert_same):
    gaps = FRAME.assign(heat=FRAME.heat.mask(X[:, 2] > 1))
    later = gaps.assign(sky=gaps.sky.replace("sun", "fog"), when=gaps.when.mask(X[:, 0] > 1))
    assert_same(MaxEntClassifier(missing="indicator").fit(gaps, Y), later, columns_of(later))


def test_missing_numbers_in_a_matrix(assert_same):
    gaps = np.where(X > 1.5, np.nan, X)
    assert_same(MaxEntClassifier(missing="indicator").fit(gaps, Y), gaps, {"X": gaps})


def test_dicts_and_names(assert_same):
    rows = FRAME.to_dict("records")
    assert_same(MaxEntClassifier().fit(rows, Y), rows, columns_of(FRAME[["heat", "when", "sky", "windy"]]))
    names = [[name for name, x in zip("abcd", row, strict=True) if x > 0] for row in X]
    assert_same(MaxEntClassifier().fit(names, Y), names, {"X": 1.0 * (X > 0)})
    frame = pd.DataFrame(X, columns=list("abcd"))
    assert_same(MaxEntClassifier().fit(frame, Y), frame, {"X": X}, as_matrix=True)


@pytest.mark.parametrize(
    ("model", "frame", "message"),
    [(MaxEntClassifier(text="sky"), FRAME, "free text"), (MaxEntClassifier(), FRAME.assign(label=1), "named 'label'")],
)
def test_what_the_graph_cannot_do_is_refused(model, frame, message, tmp_path):
    (path := tmp_path / "model.onnx").write_text("old")
    with pytest.raises(ValueError, match=message):
        model.fit(frame, Y).to_onnx(path)
    assert path.read_text() == "old"
