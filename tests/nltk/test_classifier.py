import pickle
from pathlib import Path

import nltk
import numpy as np
import pytest
from nltk.classify import maxent
from nltk.tag.sequential import ClassifierBasedPOSTagger
from sklearn.exceptions import ConvergenceWarning

from bench.datasets import pp_attachment
from maxent_fast import load
from maxent_fast.nltk import MaxentClassifier, training

Binary = maxent.BinaryMaxentFeatureEncoding
EVENTS = [line.split() for line in (Path(__file__).parents[1] / "io" / "weather.events").read_text().splitlines()]
WEATHER = [(dict(enumerate(names)), label) for label, *names in EVENTS]


def sample(n_tokens=60):
    """Featuresets of several sizes, whose values are of many types."""
    random, values = np.random.default_rng(0), [1, "1", None, 0.5, ("a", 2)]
    rows = random.integers(7, size=(n_tokens, 4))
    labels = (rows[:, 0] + random.integers(2, size=n_tokens)) % 3
    featuresets = [{f"f{i}": values[v] for i, v in enumerate(row) if v < 5} for row in rows]
    return [(featureset, "bca"[label]) for featureset, label in zip(featuresets, labels, strict=True)]


def train(toks, *arguments, **options):
    return MaxentClassifier.train(toks, *arguments, **{"trace": 0} | options)


def probabilities(classifier, toks):
    answers = classifier.prob_classify_many([featureset for featureset, _ in toks])
    return np.array([[answer.prob(label) for label in sorted(classifier.labels())] for answer in answers])


def mean_log_probability(classifier, toks):
    return np.mean([np.log(classifier.prob_classify(featureset).prob(label)) for featureset, label in toks])


def wrapped(encoding):
    return maxent.FunctionBackedMaxentFeatureEncoding(encoding.encode, encoding.length(), encoding.labels())


ENCODINGS = {
    "default": lambda toks: None,
    "always on": lambda toks: Binary.train(toks, count_cutoff=9, alwayson_features=True),
    "function": lambda toks: wrapped(Binary.train(toks)),
    "typed": maxent.TypedMaxentFeatureEncoding.train,
}


@pytest.mark.parametrize("kind", ENCODINGS)
@pytest.mark.parametrize("labels", ["ab", "abc"])
def test_iis_makes_nltks_updates(kind, labels, isa):
    toks = [(featureset, label) for featureset, label in sample(90) if label in labels]
    encoding = ENCODINGS[kind](toks)
    theirs = nltk.MaxentClassifier.train(toks, trace=0, encoding=encoding, max_iter=6)
    ours = train(iter(toks), encoding=encoding, max_iter=5)
    assert ours.weights() == pytest.approx(theirs.weights(), abs=1e-9)
    assert probabilities(ours, toks) == pytest.approx(probabilities(theirs, toks))


def test_gis_makes_nltks_updates_on_its_encoding():
    encoding = maxent.GISEncoding.train(sample())
    theirs = nltk.MaxentClassifier.train(sample(), "gis", 0, encoding, max_iter=6)
    assert train(sample(), "GIS", encoding=encoding, max_iter=5).weights() == pytest.approx(theirs.weights())


def test_max_iter_counts_updates():
    classifier = train(WEATHER, "gis", max_iter=281)
    assert classifier.prob_classify(WEATHER[0][0]).prob("yes") == pytest.approx(0.0041626518720)
    assert not train(WEATHER, max_iter=0).weights().any()


@pytest.mark.parametrize("options", [{}, {"unseen_features": True, "alwayson_features": True, "count_cutoff": 9}])
@pytest.mark.parametrize("logarithmic", [True, False])
def test_given_weights_answer_as_nltks_do(options, logarithmic, capsys):
    encoding, toks = Binary.train(sample(), **options), [*sample(), ({}, "a"), ({"f0": "new", "new": 1}, "a")]
    weights, featuresets = np.random.default_rng(0).random(encoding.length()).tolist(), [row for row, _ in toks]
    ours, theirs = (kind(encoding, weights, logarithmic) for kind in (MaxentClassifier, nltk.MaxentClassifier))
    assert probabilities(ours, toks) == pytest.approx(probabilities(theirs, toks))
    assert ours.classify_many(featuresets) == theirs.classify_many(featuresets)
    assert list(ours.prob_classify({}).samples()) == theirs.labels()
    printed = []
    for classifier in (ours, theirs):
        classifier.explain(featuresets[1])
        classifier.show_most_informative_features(5)
        printed.append(capsys.readouterr().out)
    assert printed[0] == printed[1] != ""


@pytest.mark.parametrize("algorithm", ["iis", "gis", "tadm"])
def test_every_algorithm_heeds_the_prior(algorithm):
    classifier = train(WEATHER, algorithm, gaussian_prior_sigma=1, max_iter=1000)
    assert classifier.prob_classify(WEATHER[0][0]).prob("yes") == pytest.approx(0.324005160442)


@pytest.mark.parametrize("wrap", [lambda encoding: encoding, wrapped])
def test_megam_has_always_on_features_and_reaches_the_optimum(wrap):
    toks = sample()
    encoding, classifier = Binary.train(toks, alwayson_features=True), train(toks, "megam", gaussian_prior_sigma=2)
    scaled = train(toks, encoding=wrap(encoding), gaussian_prior_sigma=2, max_iter=2000)
    solved = train(toks, "MEGAM", encoding=wrap(encoding), gaussian_prior_sigma=2, explicit=False)
    assert probabilities(classifier, toks) == pytest.approx(probabilities(scaled, toks), abs=1e-5)
    assert probabilities(classifier, toks) == pytest.approx(probabilities(solved, toks), abs=1e-5)


def test_megam_says_when_there_is_no_optimum():
    with pytest.warns(ConvergenceWarning, match="set gaussian_prior_sigma"):
        classifier = train(WEATHER, "megam")
    assert nltk.classify.accuracy(classifier, WEATHER) == 1


@pytest.mark.parametrize("algorithm", ["iis", "gis", "megam", "tadm"])
@pytest.mark.parametrize("n_active", [400, 1100])
def test_many_active_features(algorithm, n_active):
    featureset = dict.fromkeys(range(n_active), True)
    classifier = train([(featureset, label) for label in "xxxy"], algorithm)
    assert classifier.prob_classify(featureset).prob("x") == pytest.approx(0.75, abs=1e-3)


@pytest.mark.parametrize("value", [2000, -1])
def test_large_and_negative_values(value):
    toks = [({"x": value}, label) for label in "xxxy"]
    classifier = train(toks, encoding=maxent.TypedMaxentFeatureEncoding.train(toks))
    assert classifier.prob_classify({"x": value}).prob("x") == pytest.approx(0.75)


@pytest.mark.parametrize("algorithm", ["iis", "gis"])
@pytest.mark.parametrize("wrap", [lambda encoding: encoding, wrapped])
def test_a_feature_with_no_count(algorithm, wrap):
    encoding = Binary("xy", {("a", 1, "x"): 0, ("a", 1, "y"): 1, ("never", 1, "y"): 2, ("a", 1, "other"): 3})
    classifier = train([({"a": 1}, "x"), ({}, "y")], algorithm, encoding=wrap(encoding))
    assert np.isfinite(classifier.weights()).all()
    assert probabilities(classifier, [({"a": 1}, "x"), ({"never": 1}, "y")])[:, 0] == pytest.approx([1, 0.5])


@pytest.mark.parametrize("algorithm", ["iis", "gis"])
def test_count_cutoff_keeps_the_features_that_nltks_encoding_does(algorithm):
    classifier = train(sample(), algorithm, count_cutoff=8, max_iter=1)
    assert classifier._encoding._mapping == Binary.train(sample(), 8)._mapping != Binary.train(sample())._mapping


def test_the_trace_shows_the_mean_log_probability(capsys):
    toks = sample()
    classifier = MaxentClassifier.train(toks, max_iter=3, gaussian_prior_sigma=1)
    lines = [line.split() for line in capsys.readouterr().out.splitlines()[4:]]
    assert [line[0] for line in lines] == ["1", "2", "3", "Final"]
    for line, model in ((lines[2], train(toks, max_iter=2, gaussian_prior_sigma=1)), (lines[3], classifier)):
        assert line[1:] == [f"{mean_log_probability(model, toks):.5f}", f"{nltk.classify.accuracy(model, toks):.3f}"]


@pytest.mark.parametrize("kind", ["default", "function"])
@pytest.mark.parametrize("cutoff", [{"min_ll": 0.35}, {"min_lldelta": 0.01}, {"max_acc": 0.9}, {"min_accdelta": 0}])
def test_a_cutoff_stops_at_the_first_update_that_meets_it(cutoff, kind):
    encoding, ((name, goal),) = ENCODINGS[kind](WEATHER), cutoff.items()
    steps = [train(WEATHER, encoding=encoding, max_iter=n) for n in range(20)]
    measure = mean_log_probability if "ll" in name else nltk.classify.accuracy
    values = np.array([measure(step, WEATHER) for step in steps])
    is_met = np.diff(values) <= goal if "delta" in name else values[1:] >= (-goal if name == "min_ll" else goal)
    assert is_met.any()
    assert np.array_equal(train(WEATHER, encoding=encoding, **cutoff).weights(), steps[1 + is_met.argmax()].weights())


def test_ctrl_c_returns_the_model_reached(monkeypatch, capsys):
    def interrupt(self, record, _):
        if record.iteration == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(training.Training, "_watch", interrupt)
    assert np.array_equal(train(WEATHER, trace=3).weights(), train(WEATHER, max_iter=2).weights())
    assert "keyboard interrupt" in capsys.readouterr().out


def test_labels_keep_their_order_and_need_none_of_their_own():
    assert train([({}, label) for label in "qwertyq"]).labels() == list("qwerty")
    classifier = train([({"a": 1}, None), ({"a": 2}, "x")], labels=["x", None, 3])
    assert classifier.labels() == ["x", None, 3]
    assert classifier.classify_many([{"a": 1}, {}]) == [None, "x"]
    assert train([({"a": 1}, "only")], "megam").prob_classify({"a": 1}).prob("only") == 1


def test_changed_weights_take_effect():
    classifier = train([({"a": 1}, "x"), ({"a": 2, "b": 1}, "y")])
    assert (classifier.classify({"a": 1}), classifier.most_informative_features(1)) == ("x", [0])
    classifier.weights()[0] = -np.inf
    assert classifier.prob_classify({"a": 1}).prob("y") == 1
    classifier.set_weights([1, 2, -3])
    assert (classifier.classify({"b": 1}), classifier.most_informative_features(1)) == ("x", [2])
    for weights in ([1], [1, 2, np.nan]):
        with pytest.raises(ValueError, match="weights"):
            classifier.set_weights(weights)


def test_inside_a_tagger():
    text = "the/D dog/N runs/V|a/D run/N ends/V|dogs/N run/V|the/D old/A dog/N sleeps/V"
    sentences = [[nltk.str2tuple(word) for word in line.split()] for line in text.split("|")]
    ours = ClassifierBasedPOSTagger(train=sentences, classifier_builder=lambda toks: train(toks, max_iter=4))
    theirs = ClassifierBasedPOSTagger(
        train=sentences, classifier_builder=lambda toks: nltk.MaxentClassifier.train(toks, trace=0, max_iter=5)
    )
    words = ["a", "new", "cat", "walks", "the", "dogs"]
    assert ours.accuracy(sentences) == 1
    assert ours.tag(words) == theirs.tag(words) == pickle.loads(pickle.dumps(ours)).tag(words)


@pytest.mark.parametrize("extras", [False, True])
def test_saving(extras, tmp_path):
    toks = sample()
    classifier = train(toks, encoding=Binary.train(toks, unseen_features=extras, alwayson_features=extras))
    classifier.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert np.array_equal(probabilities(loaded, toks), probabilities(classifier, toks))
    assert vars(loaded._encoding) == vars(classifier._encoding)
    with pytest.raises(ValueError, match="holds no code"):
        train(toks, encoding=ENCODINGS["function"](toks)).save(tmp_path / "model")


def test_a_saved_model_still_opens():
    classifier = load(Path(__file__).parents[1] / "saved_models" / "nltk.maxent")
    assert classifier.prob_classify(WEATHER[0][0]).prob("yes") == pytest.approx(0.324005160442)


def returning(*vector):
    return maxent.FunctionBackedMaxentFeatureEncoding(lambda *_: vector, 2, ["yes", "no"])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"train_toks": []}, ValueError, "empty"),
        ({"train_toks": [({}, "x"), ({"a": []}, "y")]}, TypeError, "Featureset 1 .* unhashable"),
        ({"algorithm": "cg"}, ValueError, "Unknown algorithm"),
        ({"maxiter": 3}, TypeError, "maxiter"),
        ({"max_iter": -1}, ValueError, "max_iter"),
        ({"min_ll": "1"}, ValueError, "min_ll"),
        ({"gaussian_prior_sigma": np.nan}, ValueError, "gaussian_prior_sigma"),
        ({"labels": ["yes"]}, ValueError, "Unexpected label 'no'"),
        ({"encoding": returning((2, 1))}, ValueError, "index 2"),
        ({"encoding": returning((0, np.nan))}, ValueError, "value nan"),
        ({"encoding": returning((0, 1, 1))}, ValueError, "pairs"),
    ],
)
def test_mistakes_are_named(options, error, message):
    with pytest.raises(error, match=message):
        MaxentClassifier.train(**{"train_toks": WEATHER} | options)


def test_pp_attachment_gives_opennlps_count(data):
    toks, held_out = (
        [(dict(enumerate(heads)), label) for heads, label in zip(*pp_attachment(name), strict=True)]
        for name in ("training.gz", "devset")
    )
    assert round(nltk.classify.accuracy(train(toks, "gis"), held_out) * len(held_out)) == 3230
