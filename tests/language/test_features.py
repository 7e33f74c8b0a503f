"""A language model with classes, skips, syntax and a cache."""

import copy
import functools
import pickle
import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from maxent_fast import MaxEntLanguageModel, load
from maxent_fast.kernels import language_64 as kernel
from maxent_fast.language import class_tree, stages
from maxent_fast.language.corpus import read_corpus
from maxent_fast.language.settings import settings_by_order
from maxent_fast.language.syntax import Treebank
from maxent_fast.language.templates import KINDS
from maxent_fast.reference import language as reference
from maxent_fast.storage import write_state

NOUNS = [["cat", "dog", "fox", "hen"], ["car", "bus", "van", "cab"]]
VERBS = [["sleeps", "eats", "runs"], ["stops", "turns", "skids"]]
ADJECTIVES = ["big", "old", "red", "odd", "new"]


def trees(n, seed):
    """Rows of (word, tag, head). The verb agrees with its subject across a phrase, and subjects come in runs."""
    random, kind = np.random.default_rng(seed), 0

    def phrase(first, kind, head):
        n = random.integers(5)
        own = first + n + 1
        adjectives = [(str(word), "ADJ", own) for word in random.choice(ADJECTIVES, n)]
        return [("the", "DET", own), *adjectives, (str(random.choice(NOUNS[kind])), "NOUN", head)]

    for _ in range(n):
        kind ^= random.random() < 0.02
        subject = phrase(1, kind, None)
        other = phrase(len(subject) + 2, random.integers(2), len(subject))
        verb = len(subject) + len(other) + 3
        rows = [*subject[:-1], (*subject[-1][:2], verb), ("near", "ADP", verb - 2), *other, ("often", "ADV", verb)]
        yield [*rows, (str(random.choice(VERBS[kind])), "VERB", 0)], kind


def text(n, seed):
    rows, kinds = zip(*trees(n, seed), strict=True)
    return [[word for word, _, _ in tree] for tree in rows], [int(kind) for kind in kinds]


(TRAIN, TOPICS), (TEST, TEST_TOPICS) = text(900, 0), text(200, 1)


def conllu(n, seed):
    """With capitals and full stops, which the text lacks."""
    blocks = []
    for tree, _ in trees(n, seed):
        rows = [("The", *tree[0][1:]), *tree[1:], (".", "PUNCT", len(tree))]
        blocks += [f"{i}\t{word}\t_\t{tag}\t_\t_\t{head}\tdep\t_\t_\n" for i, (word, tag, head) in enumerate(rows, 1)]
        blocks.append("\n")
    return "".join(blocks)


@pytest.fixture(scope="module")
def treebank(tmp_path_factory):
    path = tmp_path_factory.mktemp("trees") / "trees.conllu"
    path.write_text(conllu(200, 2))
    return path


@pytest.fixture(scope="module")
def fitted(treebank):
    @functools.cache
    def fit(*features, topics=False):
        model = MaxEntLanguageModel(features=features, treebank=treebank if "syntax" in features else None)
        return model.fit(TRAIN, TOPICS if topics else None)

    return fit


@pytest.fixture(params=[*((kind,) for kind in KINDS), KINDS], ids="+".join)
def model(request, fitted):
    return fitted(*request.param, topics=len(request.param) > 1)


def topic_of(model):
    return 1 if model.topics_ else None


@pytest.mark.parametrize("history", [[], ["the", "big"], ["unseen"] * 3, ["the", "cat", "near"] * 40])
def test_probabilities_sum_to_one(model, history):
    probabilities = model.predict_proba(history, topic_of(model), preceding=TEST[:3])
    assert probabilities.min() > 0
    assert_allclose(probabilities.sum(), 1, rtol=1e-12)


def test_a_score_is_the_sum_of_its_steps(model):
    """So no feature, the parser's included, sees a word after the history."""
    sentences = [*TEST[:90], [], ["near", "unseen", "the", "dog", "runs", "the"], TEST[90]]
    scores = model.score_sentences(sentences, [1] * len(sentences) if model.topics_ else None)
    for number in (0, 1, 89, 91, 92):
        words = [word if word in model.vocabulary_ else "<unk>" for word in [*sentences[number], "</s>"]]
        steps = [
            model.next_words(sentences[number][:i], topic_of(model), preceding=sentences[:number])[word]
            for i, word in enumerate(words)
        ]
        assert_allclose(np.log(steps).sum(), scores[number], rtol=1e-11)


@pytest.mark.parametrize("n_threads", [1, 3, 32])
def test_scores_are_the_references(model, n_threads):
    inner, tokens = model._model, read_corpus(TEST[:100]).tokens(model.vocabulary_)
    tree, weights, start = inner.tree, inner.weights, len(model.vocabulary_)
    streams = {name: np.append(classes, [-1])[tokens] for name, classes in inner.featuriser.classes.items()}
    streams |= {"word": tokens, "topic": np.ones_like(tokens)}
    streams |= inner.featuriser.syntax.streams(tokens, 1) if inner.featuriser.syntax else {}
    runs = {
        key: (weights.labels[first:end], weights.values[first:end])
        for key, (first, end) in zip(weights.keys.tolist(), pairwise(weights.starts), strict=True)
    }
    windows, rates, rarities, powers = inner.repetition.for_kernel(tree)
    found = inner.log_probabilities(tokens, streams["topic"] if model.topics_ else None, n_threads)
    assert not found[tokens == start].any()
    for position in np.flatnonzero(tokens != start)[::13].tolist():
        first, heat = int(np.flatnonzero(tokens[:position] == start)[-1]), np.zeros(start)
        for window, rate in zip(windows, rates, strict=True):
            recent = tokens[max(position - window, 0) if window else first : position]
            heat += rate * np.bincount(recent[recent != start], minlength=start)
        keys = reference.predicates(inner.featuriser.extractor.lines, streams, first, position)
        offsets = powers * np.log1p(tree.totals(heat) * rarities)
        expected = reference.word_log_probabilities(keys, runs, tree.parents, tree.leaves, offsets)
        assert_allclose(found[position], expected[tokens[position]], rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("settings", [{}, {"l1": [0.1, 0.5], "l2": [2, 0.3]}])
def test_the_objective_is_the_stated_one_and_at_its_optimum(settings):
    """With one word of context, the weights of a key are those of a known order."""
    model = MaxEntLanguageModel(2, features=["cache"], tol=1e-7, **settings).fit(TRAIN[:100])
    inner, tokens = model._model, read_corpus(TRAIN[:100]).tokens(model.vocabulary_)
    biases = {reference.mix(0, node) for node in range(len(inner.tree.parents))}
    orders = np.repeat([key not in biases for key in inner.weights.keys.tolist()], np.diff(inner.weights.starts))
    l1, l2 = settings_by_order(model).l1[orders * 1], settings_by_order(model).l2[orders * 1]

    def objective(values):
        weights = inner.weights._replace(values=values.astype(np.float32))
        plain = type(inner)(
            inner.featuriser, inner.tree, weights, inner.repetition.of((), inner.repetition.word_counts)
        )
        return -plain.log_probabilities(tokens, None, 1).sum() + l1 @ abs(values) + l2 @ values**2 / 2

    values = inner.weights.values.astype(float)
    assert_allclose(objective(values), model.result_.objective, rtol=1e-6)
    for step in np.random.default_rng(0).normal(0, 0.003, (10, len(values))):
        assert objective(values + step) > objective(values)


def test_each_feature_finds_what_trigrams_cannot(fitted):
    def verb_error(model, topics=None):
        scores = model.score_words(TEST, topics)
        return -scores.log_probabilities[scores.starts[1:] - 2].mean()

    # Of six verbs, three go with the subject.
    assert_allclose(plain := verb_error(fitted()), np.log(6), rtol=0.05)
    assert np.log(3) * 0.95 < verb_error(fitted("syntax")) < 0.72 * plain
    assert_allclose(verb_error(fitted("classes", topics=True), TEST_TOPICS), np.log(3), rtol=0.08)
    assert verb_error(fitted("skips")) < 0.85 * plain
    assert verb_error(fitted("cache")) < verb_error(fitted("classes"))


def test_only_the_cache_links_sentences(fitted):
    for kind in KINDS:
        together, apart = fitted(kind).score_sentences(TEST[:5])[-1], fitted(kind).score_sentences(TEST[4:5])[0]
        assert (together == apart) == (kind != "cache")


def test_blank_lines_change_no_score(model):
    def scores(sentences):
        return model.score_sentences(sentences, [1] * len(sentences) if model.topics_ else None)

    spaced = scores([words for sentence in TEST[:30] for words in (sentence, [])])
    assert_array_equal(spaced[::2], scores(TEST[:30]))
    assert_allclose(spaced[1::2], np.log(model.next_words([], topic_of(model))["</s>"]))


def test_unknown_words_do_not_make_each_other_likely(fitted):
    spoilt = [[*words[:-1], f"nonsense{number}"] for number, words in enumerate(TEST)]
    clean, after = (fitted("cache").next_words(["the"], preceding=before)["<unk>"] for before in (TEST, spoilt))
    assert after < 10 * clean


@pytest.mark.parametrize(
    "change",
    [str.upper, lambda text: text.replace("PUNCT\t_", "PUNCT\t."), lambda text: "\ufeff" + text.replace("\n", "\r\n")],
    ids=["capitals", "few own tags", "windows"],
)
def test_a_treebank_as_people_have_it(fitted, treebank, change, tmp_path):
    (tmp_path / "changed").write_bytes(change(treebank.read_text()).encode())
    vocabulary = fitted().vocabulary_
    for found, clean in zip(
        *(Treebank.read(path, vocabulary) for path in (tmp_path / "changed", treebank)), strict=True
    ):
        assert_array_equal(found, clean)


def test_a_treebank_of_little_use_is_named(treebank, tmp_path):
    with pytest.warns(UserWarning, match="Only .% of the words"):
        Treebank.read(treebank, {"</s>": 0, "<unk>": 1, "cat": 2, ".": 3})
    (tmp_path / "latin").write_bytes(treebank.read_text().replace("cat", "café").encode("cp1252"))
    with pytest.raises(ValueError, match="Save it in UTF-8"):
        Treebank.read(tmp_path / "latin", {"the": 2})


def test_the_classes_are_the_parts_of_speech(fitted):
    classes = fitted("classes").word_classes_
    assert sorted(word for words in classes for word in words) == sorted(fitted("classes").vocabulary_)
    tags = {word: tag for tree, _ in trees(100, 0) for word, tag, _ in tree}
    assert all(len({tags[word] for word in words if word in tags}) <= 1 for words in classes)
    assert len(classes) < 10
    assert not hasattr(fitted(), "word_classes_")


@pytest.mark.parametrize("n_classes", [2, 7, 40])
def test_each_sweep_of_exchanges_gains_what_it_says_on_any_threads(n_classes):
    random = np.random.default_rng(0)
    counts = random.poisson(3 * np.outer(*random.exponential(size=(2, 170))) ** 2).astype(np.int32)
    counts[:2, :3] += 70_000
    sides = [
        (side.indptr.astype(np.int64), side.indices.astype(np.int32), side.data)
        for side in (sparse.csr_array(counts), sparse.csc_array(counts))
    ]
    ends = []
    for n_threads in (1, 3, 32):
        classes = np.minimum(np.arange(170, dtype=np.int32), n_classes - 1)
        exchange, rise = kernel.Exchange(*sides, classes, n_classes, n_threads), 1
        while rise:
            before, rise = reference.class_bigram_likelihood(counts, classes), exchange.sweep(classes)
            assert_allclose(reference.class_bigram_likelihood(counts, classes) - before, rise, atol=1e-5)
        ends.append(classes)
    assert_array_equal(ends, [classes] * 3)
    for word, target in zip(random.integers(170, size=60), random.integers(n_classes, size=60), strict=True):
        moved = np.where(np.arange(170) == word, target, classes)
        assert reference.class_bigram_likelihood(counts, moved) < before + 1e-5


def test_a_large_class_is_split(monkeypatch):
    monkeypatch.setattr(class_tree, "MAX_CLASS_WORDS", 2)
    model = MaxEntLanguageModel(features=["classes"]).fit(TRAIN[:200])
    assert np.bincount(model._model.tree.levels[1]).max() == 2 < max(map(len, model.word_classes_))
    assert_allclose(model.predict_proba(["the"]).sum(), 1)


def test_samples_are_seeded_and_grammatical(fitted):
    drawn = fitted("syntax", "cache").sample(30, random_state=0)
    assert drawn == fitted("syntax", "cache").sample(30, random_state=0)
    assert np.mean([words[:1] == ["the"] and words[-1] in VERBS[0] + VERBS[1] for words in drawn]) > 0.7


def test_saving_and_copying_keep_every_score(model, treebank, tmp_path):
    topics = TEST_TOPICS if model.topics_ else None
    scores = model.score_sentences(TEST, topics)
    model.save(tmp_path / "model")
    for other in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_array_equal(other.score_sentences(TEST, topics), scores)
        assert other.word_classes_ == model.word_classes_
    assert treebank.name not in str(model._to_state()["settings"])


def test_the_saved_model_opens():
    model = load(Path(__file__).parents[1] / "saved_models/language_model_features.maxent")
    assert_allclose(model.score_sentences(TEST[:2], [0, 1]), [-28.748418, -19.069211], rtol=1e-6)


def _arrays(state, path=()):
    for name, value in state.items():
        if isinstance(value, dict):
            yield from _arrays(value, (*path, name))
        elif isinstance(value, np.ndarray):
            yield (*path, name)


@pytest.mark.parametrize(
    "damage",
    [
        lambda a: a[:-1],
        lambda a: a + a.dtype.type(10**6),
        lambda a: a - a.dtype.type(10**6),
        lambda a: a[::-1],
        lambda a: a * np.nan,
    ],
    ids=["short", "high", "low", "reversed", "nan"],
)
def test_a_damaged_model_is_refused_or_still_a_distribution(fitted, damage, tmp_path):
    whole, n_refused = fitted(*KINDS, topics=True)._to_state(), 0
    for *path, name in _arrays(whole):
        state = copy.deepcopy(whole)
        part = functools.reduce(dict.get, path, state)
        part[name] = damage(part[name])
        write_state(tmp_path / "model", "MaxEntLanguageModel", state)
        try:
            model = load(tmp_path / "model")
        except ValueError:
            n_refused += 1
        else:
            assert_allclose(model.predict_proba(TEST[0], 1).sum(), 1, rtol=1e-6)
    assert n_refused


@pytest.mark.parametrize("line", ["word[1]", "nothing[-1]", "word[-99:-1] word[-99:-1] word[-99:-1]", 3])
def test_a_damaged_template_is_refused(fitted, line, tmp_path):
    write_state(tmp_path / "model", "MaxEntLanguageModel", fitted("skips")._to_state() | {"templates": [line]})
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model")


@pytest.mark.parametrize("order", [1, 2, 32])
@pytest.mark.parametrize("sentences", [[["a"]], [["a"] * 300], [["<unk>"]] * 3, [[str(n)] for n in range(300)]])
def test_degenerate_texts_converge(sentences, order):
    model = MaxEntLanguageModel(order, features=("classes", "skips", "cache")).fit(sentences)
    assert model.result_.converged
    assert np.isfinite(model.score_sentences([[], ["a", "b"]])).all()
    assert model.score_sentences([]).shape == (0,)


@pytest.mark.parametrize("solver", ["lbfgs", "iis", "dual"])
def test_solvers_and_threads_agree(solver):
    model = MaxEntLanguageModel(2, features=["classes"], tol=1e-3, max_iter=100_000, n_threads=1)
    expected = model.fit(TRAIN[:30]).result_.objective
    assert_allclose(model.set_params(solver=solver, n_threads=5).fit(TRAIN[:30]).result_.objective, expected, 1e-3)


def test_what_cannot_be_done_is_named(fitted, treebank, tmp_path):
    with pytest.raises(ValueError, match="cannot be written exactly as an ARPA file"):
        fitted("classes").to_arpa(tmp_path / "model.arpa")
    assert not list(tmp_path.iterdir())
    with pytest.raises(ValueError, match="cannot be pruned"):
        fitted("classes").prune(100)
    for settings, message in [
        ({"features": "classes"}, "features must be a list"),
        ({"features": ["class"]}, "features must be a list"),
        ({"features": ["syntax"]}, "needs a treebank"),
        ({"treebank": treebank}, "only the feature 'syntax'"),
        ({"features": ["cache"], "topic_min_count": 2}, "topic_min_count"),
        ({"features": ["syntax"], "treebank": treebank}, "no word of the text"),
    ]:
        with pytest.raises(ValueError, match=message):
            MaxEntLanguageModel(**settings).fit([["uno", "dos"]])


def test_a_fit_cut_short_warns():
    with pytest.warns(ConvergenceWarning, match="reached its limit"):
        assert not MaxEntLanguageModel(features=["skips"], max_iter=1, tol=1e-9).fit(TRAIN).result_.converged


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_failure_at_one_node_stops_all_threads_and_changes_nothing(error, monkeypatch):
    model, n_threads, fit_node = (
        MaxEntLanguageModel(n_threads=4).fit(TRAIN),
        threading.active_count(),
        stages.Trainer._fit_node,
    )

    def failing(self, choices, n_threads):
        if choices.node == (0 if error is KeyboardInterrupt else adjectives):
            raise error
        return fit_node(self, choices, n_threads)

    before = model.score_sentences(TEST)
    other = MaxEntLanguageModel(features=["classes"]).fit(TRAIN)
    adjectives = other._model.tree.levels[1][other.vocabulary_["big"]]
    monkeypatch.setattr(stages.Trainer, "_fit_node", failing)
    with pytest.raises(error):
        model.set_params(features=["classes"]).fit(TRAIN)
    assert threading.active_count() <= n_threads
    assert_array_equal(model.score_sentences(TEST), before)


def test_a_search_chooses_among_features():
    search = GridSearchCV(MaxEntLanguageModel(), {"features": [(), ("skips",)]}, cv=2).fit(TRAIN)
    assert search.best_params_ == {"features": ("skips",)}
    assert_allclose(search.score(TEST), -np.log(search.best_estimator_.perplexity(TEST)))


def test_penn_treebank_beats_the_recurrent_network(data):
    model = MaxEntLanguageModel(5, features=("classes", "skips")).fit(data / "ptb/ptb.train.txt.gz")
    assert model.perplexity(data / "ptb/ptb.test.txt.gz") < 108
