import bz2
import copy
import gzip
import lzma
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from maxent_fast import MaxEntLanguageModel, load
from maxent_fast.storage import write_state
from tests.texts import random_sentences

TRAIN, TEST = random_sentences(600, 30, 0, 3), random_sentences(60, 34, 1, 3)
TOPICS = ["news", "sport", 7] * 200
PETS = [line.split() for line in ["the cat sat", "the dog sat", "the cat ran off", "a café cat"]]
PETS_TEXT = "".join(" ".join(words) + "\n" for words in PETS)


@pytest.fixture(scope="module")
def plain():
    return MaxEntLanguageModel(4).fit(TRAIN)


@pytest.fixture(scope="module")
def topical():
    return MaxEntLanguageModel(3).fit(TRAIN, TOPICS)


def assert_same_as_pets(sentences):
    model, clean = MaxEntLanguageModel().fit(sentences), MaxEntLanguageModel().fit(PETS)
    assert model.vocabulary_ == clean.vocabulary_
    assert_array_equal(model.score_sentences(PETS), clean.score_sentences(PETS))


def test_unigrams_under_a_weak_prior_are_relative_frequencies():
    model = MaxEntLanguageModel(1, l1=0, l2=1e-4, tol=1e-8).fit([["a", "a", "b"], ["a", "<unk>", "a"]])
    assert model.next_words() == pytest.approx({"a": 1 / 2, "</s>": 1 / 4, "b": 1 / 8, "<unk>": 1 / 8}, abs=1e-4)


def test_context_and_topics_lower_held_out_perplexity(plain, topical):
    unigrams, text = MaxEntLanguageModel(1).fit(TRAIN), random_sentences(600, 30, 1, 3)
    assert topical.perplexity(text, TOPICS) < 0.95 * plain.perplexity(text) < 0.85 * unigrams.perplexity(text)


@pytest.mark.parametrize("history", [[], ["<s>"], TRAIN[0], ["w29", "w28", "w27"], ["new"], ["w1"] * 50])
def test_probabilities_sum_to_one(plain, topical, history):
    for probabilities in (plain.predict_proba(history), topical.predict_proba(history, "sport")):
        assert probabilities.min() > 0
        assert probabilities.sum() == pytest.approx(1, abs=1e-12)


def test_scores_follow_the_chain_rule(topical):
    sentences, topics = [*TEST[:8], []], TOPICS[:9]
    for words, topic, score in zip(sentences, topics, topical.score_sentences(sentences, topics), strict=True):
        known = [word if word in topical.vocabulary_ else "<unk>" for word in words] + ["</s>"]
        logs = [np.log(topical.next_words(words[:place], topic)[word]) for place, word in enumerate(known)]
        assert score == pytest.approx(sum(logs), rel=1e-12)
    assert topical.score_sentences([], []).shape == (0,)


def test_perplexity_counts_sentence_ends_and_reports_unknown_words(plain):
    sentences = [["w0", "new"], [], ["<unk>"]]
    found, total = plain.evaluate(sentences), plain.score_sentences(sentences)[[0, 2]].sum()
    assert (found.n_sentences, found.n_words, found.n_unknown) == (2, 3, 2)
    assert found.perplexity == pytest.approx(np.exp(-total / 5)) == plain.perplexity(sentences)
    unknown = np.log(plain.next_words(["w0"])["<unk>"] * plain.next_words()["<unk>"])
    assert found.perplexity_without_unknown == pytest.approx(np.exp(-(total - unknown) / 3))


def test_samples_are_seeded_and_follow_the_model(plain):
    assert plain.sample(5, random_state=3) == plain.sample(5, random_state=3) != plain.sample(5, random_state=4)
    drawn = Counter(map(tuple, plain.sample(1000, max_words=2, random_state=0)))
    assert max(map(len, drawn)) == 2
    for second, probability in plain.next_words(["w0"], top=3).items():
        expected = 1000 * plain.next_words()["w0"] * probability
        assert drawn[("w0",) if second == "</s>" else ("w0", second)] == pytest.approx(expected, abs=4 * expected**0.5)


def test_cut_offs_and_the_vocabulary_limit():
    assert MaxEntLanguageModel().fit(PETS).ngram_counts_ == [10, 13, 12]
    assert MaxEntLanguageModel(min_count=[1, 2, 2]).fit(PETS).ngram_counts_ == [10, 3, 1]
    assert list(MaxEntLanguageModel(min_count=2).fit(PETS).vocabulary_) == ["</s>", "<unk>", "cat", "the", "sat"]
    limited = MaxEntLanguageModel(max_vocabulary=2).fit(PETS)
    assert list(limited.vocabulary_) == ["</s>", "<unk>", "cat", "the"]
    assert limited.evaluate(PETS).n_unknown == 7


def test_each_order_has_its_own_prior():
    silenced = MaxEntLanguageModel(3, l1=[0.1, 0.3, 1e6], l2=[0.5, 0.2, 1], tol=1e-11).fit(PETS)
    bigrams = MaxEntLanguageModel(2, l1=[0.1, 0.3], l2=[0.5, 0.2], tol=1e-11).fit(PETS)
    assert_allclose(silenced.score_sentences(PETS), bigrams.score_sentences(PETS), rtol=1e-4)


def test_a_fit_repeats_and_resumes():
    sentences = random_sentences(2500, 400)
    first = MaxEntLanguageModel(6, n_threads=2, warm_start=True).fit(sentences)
    assert_array_equal(clone(first).fit(sentences).score_sentences(TEST), first.score_sentences(TEST))
    assert first.fit(sentences).n_iter_ == 0
    assert first.fit(PETS).perplexity(PETS) == clone(first).fit(PETS).perplexity(PETS)


def test_a_fit_cut_short_warns_and_a_failed_one_changes_nothing():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = MaxEntLanguageModel(max_iter=1).fit(TRAIN)
    before = model.perplexity(TEST)
    with pytest.raises(ValueError, match="2 topic labels for 4 sentences"):
        model.fit(PETS, ["a", "b"])
    assert model.perplexity(TEST) == before


@pytest.mark.parametrize("sentences", [[["a"]], [["a"] * 3000], [["a", "b", "c"]] * 3000, [["<unk>"]]])
@pytest.mark.parametrize("order", [1, 3, 32])
def test_degenerate_texts_converge(sentences, order):
    model = MaxEntLanguageModel(order).fit(sentences)
    assert model.result_.converged
    assert 1 < model.perplexity(sentences) <= len(model.vocabulary_) + 1e-9


@pytest.mark.parametrize(
    "sentences",
    [
        [[], *PETS[:2], [], *PETS[2:], ["<s>", "</s>"]],
        [["<s>", *words, "</s>"] for words in PETS],
        [["<S>", *words, "</S>"] for words in PETS],
        [(*words, "</s>") for words in PETS],
        map(np.array, PETS),
    ],
)
def test_blanks_markers_and_containers_change_nothing(sentences):
    assert_same_as_pets(sentences)


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("bom.txt", PETS_TEXT.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("tabs.txt", PETS_TEXT.replace(" ", " \t").replace("\n", "\r").strip().encode()),
        ("text.gz", gzip.compress(PETS_TEXT.encode())),
        ("text.bz2", bz2.compress(PETS_TEXT.encode())),
        ("text.XZ", lzma.compress(PETS_TEXT.encode())),
        ("joined.txt", b"".join(line.encode("utf-8-sig") for line in PETS_TEXT.splitlines(keepends=True))),
        ("mac.txt", PETS_TEXT.replace("é", "e\u0301").encode()),
    ],
    ids=["bom", "tabs", "gzip", "bzip2", "xz", "joined", "nfd"],
)
def test_files_as_people_save_them(name, contents, tmp_path):
    (tmp_path / name).write_bytes(contents)
    assert_same_as_pets(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("latin.txt", PETS_TEXT.encode("latin-1")),
        ("wide.txt", PETS_TEXT.encode("utf-16")),
        ("unmarked.txt", "the cat sat\n".encode("utf-16-le")),
        ("cut.gz", gzip.compress(PETS_TEXT.encode())[:-12]),
        ("plain.xz", PETS_TEXT.encode()),
    ],
    ids=["latin-1", "utf-16", "unmarked utf-16", "cut", "not packed"],
)
def test_unreadable_files_are_named(name, contents, tmp_path):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(ValueError, match=f"{name} (is not utf-8 text.*encoding=|cannot be read to its end)"):
        MaxEntLanguageModel().fit(tmp_path / name)


@pytest.mark.parametrize(
    ("sentences", "message"),
    [
        ([], "no words"),
        ([[], ["<s>", "</s>"]], "no words"),
        (["the cat sat"], "list of words"),
        ([None], "list of words"),
        ([["a", 3]], "no string"),
        ([["a", ["b"]]], "no string"),
        ([["a"], ["a", "</s>", "b"]], "Sentence 2 holds </s>"),
        ([["a", "<s>"]], "Sentence 1 holds <s>"),
        (None, "lists of strings, or a path"),
    ],
)
def test_bad_text_is_refused(plain, sentences, message):
    for method in (MaxEntLanguageModel().fit, plain.perplexity):
        with pytest.raises(ValueError, match=message):
            method(sentences)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("order", 0), ("order", 33), ("order", 2.5), ("l1", -1), ("l1", [1, 2]), ("l2", 0), ("l2", np.nan)],
        *[("min_count", 0), ("min_count", [1, 3, 2]), ("max_vocabulary", 0), ("topic_l2", "a"), ("tol", -1)],
        *[("solver", "newton"), ("n_threads", 0)],
    ],
)
def test_bad_settings_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        MaxEntLanguageModel(**{name: value}).fit(PETS)


def test_bad_questions_are_refused(plain, topical):
    for message, ask in {
        "needs one of them: 7, 'news', 'sport'": lambda: topical.perplexity(TEST),
        "no topic 'art'": lambda: topical.sample(topic="art"),
        "without topics": lambda: plain.predict_proba([], "news"),
        "Sentence 1 has the topic None": lambda: topical.score_sentences([["w0"]], [None]),
        "Nothing follows": lambda: plain.predict_proba(["w0", "</s>"]),
        "list of words": lambda: plain.predict_proba("w0 w1"),
        "preceding must be": lambda: plain.next_words(preceding=None),
        "top must be": lambda: plain.next_words(top=-1),
        "n_sentences must be": lambda: plain.sample(1.5),
        "max_words must be": lambda: plain.sample(max_words=0),
    }.items():
        with pytest.raises(ValueError, match=message):
            ask()
    with pytest.raises(NotFittedError):
        MaxEntLanguageModel().perplexity(PETS)


def test_the_topics_of_blank_sentences_are_skipped():
    with_blank = MaxEntLanguageModel().fit([[], *PETS], np.array(["gone", *"abab"]))
    assert with_blank.topics_ == ["a", "b"]
    assert with_blank.perplexity(PETS, [*"abab"]) == clone(with_blank).fit(PETS, [*"abab"]).perplexity(PETS, [*"abab"])


def test_saving_and_copying_keep_every_score(plain, topical, tmp_path):
    for model, topics in [(plain, None), (topical, TOPICS[:60])]:
        model.save(tmp_path / "model")
        for other in (load(tmp_path / "model"), copy.deepcopy(model)):
            assert other.get_params() == model.get_params()
            assert_array_equal(other.score_sentences(TEST, topics), model.score_sentences(TEST, topics))


def test_both_spellings_of_an_accent_are_one_word_and_one_topic():
    apart = "cafe\u0301"
    model = MaxEntLanguageModel().fit([["café", "noir"], [apart, "noir"]], ["café", apart])
    assert (list(model.vocabulary_)[2:], model.topics_) == (["café", "noir"], ["café"])
    assert model.evaluate([[apart]], [apart]) == model.evaluate([["café"]], ["café"])
    assert model.next_words([apart], apart) == model.next_words(["café"], "café")


def test_a_saved_model_may_hold_words_that_are_not_composed(tmp_path):
    model = MaxEntLanguageModel().fit([["a", "b", "c"], ["a", "b"], ["a"]], ["x"] * 3)
    changes = {"words": ["</s>", "<unk>", "e\u0301", "é", "o\u0308"], "topics": ["u\u0308"]}
    write_state(tmp_path / "model", "MaxEntLanguageModel", model._to_state() | changes)
    found = load(tmp_path / "model").score_sentences([["e\u0301"], ["é"], ["o\u0308"], ["ö"]], ["u\u0308", "ü"] * 2)
    assert_array_equal(found, model.score_sentences([["a"], ["b"], ["c"], ["c"]], ["x"] * 4))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_text_and_topics_in_another_encoding(encoding, tmp_path):
    text, topics, labels = tmp_path / "text", tmp_path / "topics", ["été", "hiver"] * 2
    text.write_text(PETS_TEXT, encoding)
    topics.write_text("\n".join(labels), encoding)
    model, clean = MaxEntLanguageModel().fit(text, topics, encoding=encoding), MaxEntLanguageModel().fit(PETS, labels)
    assert model.perplexity(text, topics, encoding=encoding) == clean.perplexity(PETS, labels)
    assert_array_equal(model.score_sentences(text, topics, encoding=encoding), clean.score_sentences(PETS, labels))


def test_the_saved_model_opens():
    model = load(Path(__file__).parents[1] / "saved_models/language_model.maxent")
    scores = model.score_sentences([["the", "cat", "sat"], ["a", "bird"]], ["home", "town"])
    assert_allclose(scores, [-2.937230636, -6.948074323])


@pytest.mark.parametrize("name", ["context_parents", "context_words", "owners", "words", "topic_starts", "topic_words"])
@pytest.mark.parametrize(
    "damage",
    [lambda a: a[:-1], lambda a: a + 10_000, lambda a: a - 10_000, lambda a: a[::-1], lambda a: a.astype(float)],
    ids=["short", "high", "low", "reversed", "floats"],
)
def test_a_damaged_tree_is_refused(topical, name, damage, tmp_path):
    state = topical._to_state()
    state["tree"][name] = damage(state["tree"][name])
    write_state(tmp_path / "model", "MaxEntLanguageModel", state)
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model")


@pytest.mark.parametrize("name", ["words", "topics", "weights"])
def test_other_damage_is_refused(topical, name, tmp_path):
    state = topical._to_state()
    write_state(tmp_path / "model", "MaxEntLanguageModel", state | {name: state[name][1:]})
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model")


def test_penn_treebank_beats_kneser_ney(data):
    model = MaxEntLanguageModel(5).fit(data / "ptb/ptb.train.txt.gz")
    found = model.evaluate(data / "ptb/ptb.test.txt.gz")
    assert (found.n_words + found.n_sentences, len(model.vocabulary_)) == (82_430, 10_000)
    assert found.perplexity < 141.2
