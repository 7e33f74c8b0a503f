import copy
import pickle
import unicodedata

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from maxent_fast import MaxEntTagger
from maxent_fast.text import model as model_module
from maxent_fast.text.corpus import Corpus


def test_answers_do_not_depend_on_threads_or_batches(tagger, treebank, n_threads, monkeypatch):
    sentences = treebank[0] * 20
    expected = [tagger.predict([words])[0] for words in treebank[0]] * 20
    assert tagger.set_params(n_threads=n_threads).predict(sentences) == expected
    monkeypatch.setattr(model_module, "MAX_BATCH_WORDS", 500)
    assert tagger.predict(iter(sentences)) == expected


@pytest.mark.parametrize("solver", ["lbfgs", "scgis", "dual"])
def test_solvers_reach_the_same_optimum(treebank, solver):
    model = MaxEntTagger(templates=["word[0]", "tag[-1]"], tol=1e-5)
    expected = model.fit(*treebank[:2]).result_.objective
    assert model.set_params(solver=solver).fit(*treebank[:2]).result_.objective == pytest.approx(expected, rel=2e-5)


def test_a_fit_that_is_cut_short_warns(treebank):
    with pytest.warns(ConvergenceWarning):
        MaxEntTagger(max_iter=1, solver="lbfgs").fit(*treebank[:2])


def test_the_dictionary_bars_unseen_tags_of_frequent_words(tagger):
    assert (tagger.predict_proba([["saw"]])[0] > 0).all()
    known, unknown = tagger.set_params(dictionary_count=5).predict_proba([["SAW", "unseen"]])[0]
    assert (known > 0).tolist() == [False, True, True]
    assert (unknown > 0).all()
    assert known.sum() == pytest.approx(1)
    assert len(tagger.predict_n_best([["saw"]], 10)[0]) == 2


def test_other_columns_and_extra_templates_are_used():
    marks = np.random.default_rng(0).choice(["p", "q"], (200, 6)).tolist()
    sentences = [[("word", mark) for mark in row] for row in marks]
    tags = [[*row[3:], "end", "end", "end"] for row in marks]
    train, test = (sentences[:150], tags[:150]), (sentences[150:], tags[150:])
    assert MaxEntTagger().fit(*train).score(*test) < 0.9
    assert MaxEntTagger(extra_templates=["col1[3]"]).fit(*train).score(*test) == 1


def test_empty_sentences(tagger, treebank):
    assert tagger.predict([]) == []
    assert tagger.predict([[], ["dog"], []]) == [[], ["N"], []]
    assert tagger.predict_proba([[]])[0].shape == (0, 3)
    assert tagger.predict_n_best([[]], 2) == [[([], 0.0)]]
    padded = clone(tagger).fit([[], *treebank[0]], [[], *treebank[1]])
    assert padded.predict_n_best(treebank[0], 1) == tagger.predict_n_best(treebank[0], 1)


def test_a_sentence_of_ten_thousand_words():
    words, tags = ["the", "dog", "saw", "a", "saw"] * 2000, list("DNVDN") * 2000
    assert MaxEntTagger().fit([words], [tags]).predict([words]) == [tags]


@pytest.mark.parametrize("tags", [["x", "x"], ["x", "y"], [7, -1]])
def test_one_tag_two_tags_and_whole_numbers(tags):
    assert MaxEntTagger().fit([["a", "b"]] * 3, [tags] * 3).predict([["a", "b"]]) == [tags]


def test_odd_words(tagger):
    assert len(tagger.predict([["", " ", "\0", "\ud800", "İ", "😀" * 100_000]])[0]) == 6
    composed, apart = tagger.predict_proba([["Éclair"], [unicodedata.normalize("NFD", "Éclair")]])
    np.testing.assert_array_equal(composed, apart)


def test_copies_agree_and_the_input_is_unchanged(tagger, treebank):
    before = copy.deepcopy(treebank)
    arrays = [[np.array(items) for items in lists] for lists in treebank[:2]]
    for other in (pickle.loads(pickle.dumps(tagger)), clone(tagger).fit(*arrays)):
        assert other.predict_n_best(treebank[0], 2) == tagger.predict_n_best(treebank[0], 2)
    assert treebank == before


@pytest.mark.parametrize(
    ("sentences", "tags", "cause"),
    [
        ([["a", "b"]], [["x"]], "index 0 has 2 words but 1 tags"),
        ([["a"]], [["x"], ["y"]], "1 sentences but 2 lists of tags"),
        (["a b"], [["x", "y"]], "found a str in place of a sentence"),
        ([["a"]], None, "tags must be a list"),
        ([[]], [[]], "no words"),
        ([["a", None]], [["x", "y"]], "must be a string"),
        ([["a", {}]], [["x", "y"]], "must hold strings"),
        ([["a", ("b", "c")]], [["x", "y"]], "must have 1 column"),
        ([["a", "b"]], [["x", None]], "all strings or all whole numbers"),
    ],
)
def test_bad_training_data_leaves_the_model_as_it_was(tagger, sentences, tags, cause):
    with pytest.raises(ValueError, match=cause):
        tagger.fit(sentences, tags)
    assert tagger.predict([["dog"]]) == [["N"]]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"C": np.inf}, "C must be finite"),
        ({"beam": 0}, "beam must be"),
        ({"beam": 10**9}, "beam must be"),
        ({"dictionary_count": 0.5}, "dictionary_count must be"),
        ({"templates": "word[0]"}, "list of strings"),
        ({"templates": []}, "1 to 512 templates"),
        ({"extra_templates": ["word"]}, "not of the form"),
        ({"extra_templates": ["tag[0]"]}, "only earlier tags"),
        ({"extra_templates": ["word[s0]"]}, "only the parser"),
        ({"extra_templates": ["col1[0]"]}, "no col1"),
        ({"extra_templates": ["lemma[0]"]}, "none of word"),
    ],
)
def test_bad_settings(treebank, settings, cause):
    with pytest.raises(ValueError, match=cause):
        MaxEntTagger(**settings).fit(*treebank[:2])


def test_bad_predictions(tagger):
    with pytest.raises(NotFittedError):
        MaxEntTagger().predict([["a"]])
    with pytest.raises(ValueError, match="in place of a sentence"):
        tagger.predict(["one", "sentence"])
    with pytest.raises(ValueError, match="must have 1 column"):
        tagger.predict([[("a", "b")]])
    with pytest.raises(ValueError, match="n must be"):
        tagger.predict_n_best([["a"]], 0)


def test_learns_english(data):
    corpus = Corpus.read(data / "ud_english_ewt/en_ewt-ud-dev.conllu.gz")
    words, tags = corpus.tokens(), corpus.labels("upos")
    assert MaxEntTagger().fit(words[::2], tags[::2]).score(words[1::2], tags[1::2]) > 0.9
