"""The tagger against a classifier over features that plain Python spells out, and against brute force."""

import itertools
import unicodedata

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from maxent_fast import MaxEntTagger
from maxent_fast.kernels import text_32 as kernel
from maxent_fast.text.lexicon import LOWER, Lexicon
from maxent_fast.text.templates import Templates, View, Views

SENTENCES = [["that"], ["The", "saw", "walk"], ["Unseen", "天气", "walked", "that", "R2-D9"]]


def shape(word):
    kinds = {"Lu": "X", "Ll": "x", "Lo": "o", "Nd": "d"}
    return "".join(kind for kind, _ in itertools.groupby(kinds.get(unicodedata.category(c), c) for c in word))


def features(words, earlier):
    def at(offset, view=str):
        return view(words[len(earlier) + offset]) if 0 <= len(earlier) + offset < len(words) else None

    back = [None, None, None, *earlier]
    return {
        "bias": "",
        "word[0]": at(0),
        "lower[-1]": at(-1, str.lower),
        "shape[2]": at(2, shape),
        "length[0] suffix2[0]": (at(0, len), at(0, lambda word: word.lower()[-2:] * (len(word) >= 2))),
        "prefix4[1] lower[0]": (at(1, lambda word: word.lower()[:4] * (len(word) >= 4)), at(0, str.lower)),
        "tag[-1]": back[-1],
        "tag[-3] tag[-1]": (back[-3], back[-1]),
        "tag[-2] shape[0]": (back[-2], at(0, shape)),
    }


def named(words, earlier):
    return {name: repr(value) for name, value in features(words, earlier).items()}


@pytest.fixture(scope="module")
def brute_force(treebank):
    """For each sentence, every tagging's log-probability, and the distribution after every history."""
    rows = [named(words, tags[:i]) for words, tags in zip(*treebank[:2], strict=True) for i in range(len(words))]
    vectorizer = DictVectorizer(sparse=False).fit(rows)
    model = LogisticRegression(C=0.3, fit_intercept=False, tol=1e-10, solver="newton-cholesky")
    model.fit(vectorizer.transform(rows), list(itertools.chain(*treebank[1])))
    results = []
    for words in SENTENCES:
        pasts = [past for n in range(len(words)) for past in itertools.product("DNV", repeat=n)]
        logs = model.predict_log_proba(vectorizer.transform([named(words, past) for past in pasts]))
        steps = dict(zip(pasts, logs, strict=True))
        totals = {
            tags: sum(steps[tags[:i]]["DNV".index(tag)] for i, tag in enumerate(tags))
            for tags in itertools.product("DNV", repeat=len(words))
        }
        results.append((totals, steps))
    return results


@pytest.fixture
def spelt_out(treebank):
    templates = list(features(["word"], []))
    return MaxEntTagger(0.3, templates=templates, min_count=1, dictionary_count=None, tol=1e-10).fit(*treebank[:2])


def test_a_full_beam_equals_brute_force(spelt_out, brute_force):
    spelt_out.beam = 3**5
    rankings, predicted = spelt_out.predict_n_best(SENTENCES, 3**5), spelt_out.predict(SENTENCES)
    for ranking, best, (totals, _) in zip(rankings, predicted, brute_force, strict=True):
        assert tuple(best) == max(totals, key=totals.get)
        assert len(ranking) == len(totals)
        assert {tuple(tags): score for tags, score in ranking} == pytest.approx(totals, abs=1e-3)
        assert ranking == sorted(ranking, key=lambda tagging: -tagging.log_probability)


@pytest.mark.parametrize("n", [2, 5])
def test_merging_equal_histories_loses_none_of_the_n_best(spelt_out, brute_force, n):
    spelt_out.beam = n * 3**3
    for ranking, (totals, _) in zip(spelt_out.predict_n_best(SENTENCES, n), brute_force, strict=True):
        assert [tuple(tags) for tags, _ in ranking] == sorted(totals, key=totals.get, reverse=True)[:n]


def test_a_beam_of_one_is_greedy(spelt_out, brute_force):
    for tags, (_, steps) in zip(spelt_out.set_params(beam=1).predict(SENTENCES), brute_force, strict=True):
        assert tags == ["DNV"[steps[tuple(tags[:i])].argmax()] for i in range(len(tags))]


def test_probabilities_are_given_the_predicted_earlier_tags(spelt_out, brute_force):
    answers = zip(spelt_out.predict(SENTENCES), spelt_out.predict_proba(SENTENCES), brute_force, strict=True)
    for tags, rows, (_, steps) in answers:
        np.testing.assert_allclose(rows, np.exp([steps[tuple(tags[:i])] for i in range(len(tags))]), atol=1e-4)


def test_the_smallest_full_beam_finds_the_best_of_all_taggings(treebank):
    tagger = MaxEntTagger(C=20, dictionary_count=None, beam=3**4).fit(*treebank[:2])
    short = [words[::-1][:4] for words in treebank[0]]
    assert tagger.predict(short) == [ranking[0].tags for ranking in tagger.predict_n_best(short, 3**4)]


def test_the_key_table_numbers_keys_as_a_dict_does():
    # Equal low bits put them all in one run of buckets.
    keys = np.random.default_rng(0).permutation(600).astype(np.uint64) << np.uint64(40)
    table = kernel.KeyTable(keys[:500])
    assert table.find(keys).tolist() == [*range(500), *[-1] * 100]
    np.testing.assert_array_equal(table.contents()[0], keys[:500])


def test_a_training_word_is_described_by_the_other_folds_alone():
    views = Views([LOWER, *Templates(["seen_tags[0]"], 1, for_parser=False).views])
    types, tags = np.array([0] * 19 + [1]), np.array([0] * 19 + [1])
    lexicon, in_training = Lexicon.learn(views.table([["often", "once"]]), views, types, tags)
    later = views.table([["OFTEN", "once", "never"]])
    lexicon.look_up(later, views, None)
    column = views.numbers[View(0, "seen_tags")]
    often, once, never = later[:3, column]
    assert len({often, once, never}) == 3
    assert in_training[:20, column].tolist() == [often] * 19 + [never]
