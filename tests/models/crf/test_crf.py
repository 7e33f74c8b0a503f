import inspect
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score

from maxent_fast import load, strongest_features
from maxent_fast.crfsuite import CRF, metrics, scorers


def corpus(n_sequences=60, seed=0):
    """With every kind of value that a token may hold."""
    random, X, y = np.random.default_rng(seed), [], []
    for length in random.integers(1, 9, n_sequences):
        tags = np.cumsum(random.choice(4, length, p=[0.5, 0.4, 0.1, 0])) % 4
        X.append(
            [
                {
                    "word": f"wörd{tag * 3 + random.integers(6)}",
                    "is_odd": bool(tag % 2 if random.random() < 0.8 else 0),
                    "size": random.normal(tag - 1),
                    "near": {"names": ["a", "a", f"b{random.integers(3)}"], "set": {"x"}, "deep": {"n": int(tag > 1)}},
                    b"raw": b"bytes",
                }
                if random.random() < 0.8
                else ["", f"name{tag}", "name0", "line\nfeed"]
                for tag in tags
            ]
        )
        y.append(["ABCD"[tag] for tag in tags])
    return X, y


X, Y = corpus()


def table_of(marginals, labels):
    return np.array([[token[label] for label in labels] for sequence in marginals for token in sequence])


@pytest.fixture(scope="module")
def original():
    return pytest.importorskip("sklearn_crfsuite")


def assert_as_the_original(original, X, y, unseen, **settings):
    theirs = original.CRF(**settings, epsilon=1e-9, delta=1e-11, max_iterations=5000).fit(X, y)
    ours = CRF(**settings).fit(X, y)
    assert ours.classes_ == theirs.classes_
    assert ours.training_log_.featgen_num_features == theirs.training_log_.featgen_num_features
    assert ours.result_.objective == pytest.approx(theirs.training_log_.last_iteration["loss"], rel=2e-6)
    found, expected = (table_of(model.predict_marginals(unseen), ours.classes_) for model in (ours, theirs))
    np.testing.assert_allclose(found, expected, atol=1e-3)
    return ours, theirs


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"c1": 0.3, "c2": 0.05},
        {"min_freq": 3},
        {"min_freq": -1000},
        {"all_possible_states": True, "all_possible_transitions": True},
        {"all_possible_states": True, "all_possible_transitions": True, "min_freq": 2},
    ],
)
def test_it_is_sklearn_crfsuite_run_to_convergence(original, settings):
    # The original lists its weights by parsing a text of lines.
    rows = [[token if isinstance(token, dict) else token[1:-1] for token in tokens] for tokens in X]
    ours, theirs = assert_as_the_original(original, rows, Y, unseen := corpus(20, 1)[0], **settings)
    assert list(ours.predict(unseen)) == list(theirs.predict(unseen))
    assert ours.state_features_ == pytest.approx(theirs.state_features_, abs=5e-3)
    assert ours.transition_features_ == pytest.approx(theirs.transition_features_, abs=5e-3)
    assert sorted(ours.attributes_) == sorted(theirs.attributes_)


@pytest.mark.parametrize(("task", "settings"), [("chunks", {}), ("xpos", {"c1": 0.1, "c2": 0.1})])
def test_it_is_sklearn_crfsuite_on_real_text(original, data, task, settings):
    from bench.crf_data import load

    X, y = load(task, "test")
    assert_as_the_original(original, X[:250], y[:250], X[250:400], **settings)


def test_it_takes_the_originals_arguments_in_their_order(original):
    theirs = list(inspect.signature(original.CRF).parameters)
    assert list(inspect.signature(CRF).parameters)[: len(theirs)] == theirs


@pytest.mark.parametrize("algorithm", ["lbfgs", "l2sgd", "ap", "pa", "arow"])
def test_every_algorithm_reaches_the_optimum(algorithm):
    model = CRF(algorithm, max_iterations=1000 if algorithm == "lbfgs" else 3).fit(iter(X), iter(Y), X, Y)
    assert model.result_.objective == pytest.approx(CRF(tol=1e-10).fit(X, Y).result_.objective, rel=1e-6)
    assert model.result_.converged
    assert model.dev_accuracy_ == metrics.flat_accuracy_score(Y, model.predict(X)) > 0.8


def test_a_limit_that_was_asked_for_is_no_cause_for_a_warning():
    model = CRF(max_iterations=3).fit(X, Y)
    assert (model.result_.status, len(model.training_log_.iterations)) == ("iteration limit", 3)


def test_fits_without_an_l2_term():
    lasso, nearly = CRF(c1=1, c2=0).fit(X, Y).result_, CRF(c1=1, c2=1e-7, tol=1e-5).fit(X, Y).result_
    assert lasso.objective == pytest.approx(nearly.objective, rel=1e-4)
    assert (lasso.converged, lasso.is_estimate) == (True, True)
    with pytest.warns(ConvergenceWarning, match="separable"):
        CRF(c2=0).fit([[["a"], ["b"]]], ["xy"])


def test_units_do_not_stall_a_fit():
    rows = [
        [{"large": 1e6 * token["size"], "w": token["word"]} if isinstance(token, dict) else token for token in tokens]
        for tokens in X
    ]
    assert CRF(min_freq=-np.inf).fit(rows, Y).result_.converged


def test_searches():
    f1 = make_scorer(metrics.flat_f1_score, average="weighted", labels=["A", "B"])
    assert GridSearchCV(CRF(), {"c2": [0.1, 1e4]}, scoring=f1, cv=2).fit(X, Y).best_params_ == {"c2": 0.1}
    plain = cross_val_score(CRF(), X, Y, cv=2)
    assert plain.tolist() == cross_val_score(CRF(), X, Y, cv=2, scoring=scorers.flat_accuracy).tolist()
    assert metrics.sequence_accuracy_score(["ab", "c"], ["aa", "c"]) == 0.5


def test_flat_metrics_join_the_sequences():
    right, found = ["aa", "ab", "a"], ["ab", "bb", "b"]
    assert metrics.flat_precision_score(right, found, pos_label="a") == 1
    assert metrics.flat_recall_score(right, found, pos_label="a") == 0.25
    assert metrics.flat_fbeta_score(right, found, 2, pos_label="a") == pytest.approx(5 / 17)
    report = metrics.flat_classification_report(right, found, ["b"], output_dict=True)
    assert (report["b"]["precision"], "a" in report) == (0.25, False)
    model = CRF().fit(X, Y)
    assert scorers.sequence_accuracy(model, X, model.predict(X)) == 1
    with pytest.raises(ValueError, match="same lengths"):
        metrics.flat_accuracy_score(["ab", "c"], ["a", "bc"])


def test_size_counts_the_weights_and_fits_in_the_file(tmp_path):
    model = CRF(model_filename=tmp_path / "model").fit(X, Y)
    assert 8 * len(model.state_features_) < model.size_ <= (tmp_path / "model").stat().st_size


def test_saving_pickling_and_model_filename(tmp_path):
    model = CRF(c1=0.1, model_filename=tmp_path / "model").fit(X, Y)
    expected = model.predict_marginals(X).tolist()
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), CRF(model_filename=tmp_path / "model")):
        assert copy.predict_marginals(X).tolist() == expected
        assert (copy.state_features_, copy.classes_) == (model.state_features_, model.classes_)
    assert {"", "line\nfeed", "raw:bytes", "near:deep:n"} < set(CRF().fit(X, Y).attributes_)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert str(tmp_path).encode() not in (tmp_path / "model").read_bytes()


def test_strongest_features():
    model = CRF().fit(X, Y)
    weights = {name: weight for (name, label), weight in model.state_features_.items() if label == "C"}
    assert strongest_features(model, 1)["C"] == [max(weights.items(), key=lambda item: item[1])]


def test_empty_and_unknown_input():
    model = CRF().fit([[], *X], [[], *Y])
    assert model.state_features_ == CRF().fit(X, Y).state_features_
    assert (model.predict([]).tolist(), model.predict([[]]).tolist(), model.predict_marginals_single([])) == (
        [],
        [[]],
        [],
    )
    assert model.predict_n_best([[]], 3) == [[([], 0)]]
    assert model.predict_marginals_single([{"new": "x"}, ["other"]]) == model.predict_marginals_single([{}, []])
    assert CRF().fit([[{}]], ["a"]).predict_single([["x"], {}]) == ["a", "a"]


def test_a_very_long_sequence():
    tokens, labels = [token for own in X for token in own] * 370, [label for own in Y for label in own] * 370
    model = CRF(c2=100, max_iterations=15).fit([tokens], [labels])
    assert len(tokens) > 100_000
    assert model.score([tokens], [labels]) > 0.85
    np.testing.assert_allclose(table_of(model.predict_marginals([tokens]), "ABCD").sum(axis=1), 1)
    first, second = model.predict_n_best([tokens], 2)[0]
    assert first.log_probability >= second.log_probability > -np.inf


def test_threads_share_one_model():
    model = CRF().fit(X, Y)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict_single, X * 5)) == model.predict(X).tolist() * 5


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[{}], [{}]], ["a"], "X has 2 sequences, and y has 1"),
        ([[{}]], ["a", "b"], "X has 1 sequences, and y has more"),
        ([[{}], [{}, {}]], ["a", "b"], "Sequence 1 has 2 tokens and 1 labels"),
        ([[]], [[]], "no tokens"),
        ([[{}]], [[None]], "y is missing"),
        ([{"a": 1}], ["a"], "Sequence 0 of X is a dict"),
        ([["the", "cat"]], ["ab"], "token 0: it is the string 'the'"),
        ([[{}, {"a": None}]], ["ab"], "token 1: 'a' is None"),
        ([[{"a": float("nan")}]], ["a"], "expected a finite number"),
        ([[{"a": 10**400}]], ["a"], "expected a string, a number"),
        ([[{"a": np.ones(3)}]], ["a"], "each number needs a key"),
        ([[{1: 2}]], ["a"], "Names are strings"),
        ([[3]], ["a"], "a token is a dict"),
        ([[json.loads('{"a":' * 40 + "1" + "}" * 40)]], ["a"], "nested too deeply"),
        ([[{}] * 2001], [range(2001)], "the limit is 2,000"),
    ],
)
def test_mistakes_are_named_and_leave_the_model_unfitted(X, y, message):
    with pytest.raises(ValueError, match=message):
        (model := CRF()).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict([])


@pytest.mark.parametrize("settings", [{"algorithm": "sgd"}, {"c1": -1}, {"max_iterations": 1.5}, {"min_freq": "2"}])
def test_settings_are_checked(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} must be"):
        CRF(**settings).fit(X, Y)


def test_a_saved_model_still_opens():
    model = load(Path(__file__).parents[2] / "saved_models/crf.maxent")
    assert model.predict_single([{"word": "we"}, {"word": "can"}, {}]) == ["P", "V", "V"]
