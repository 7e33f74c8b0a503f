import random
import unicodedata

import pytest
from sklearn.exceptions import NotFittedError

from maxent_fast import MaxEntTagger, load
from maxent_fast.storage import write_state
from maxent_fast.text.segments import tagged_characters, with_spaces, words_of

WORDS = ["今天", "天气", "好", "我", "喜欢", "图书馆", "café", "한국"]


def sentences(n, seed):
    generator = random.Random(seed)
    return [generator.choices(WORDS, k=generator.randint(1, 8)) for _ in range(n)]


@pytest.fixture
def segmenter():
    return MaxEntTagger().fit_segmenter(sentences(200, 0))


def test_tags_mark_the_place_in_the_word():
    assert tagged_characters([["a", "bc", "def g", ""]]) == ([list("abcdefg")], [list("SBEBMES")])


def test_any_sequence_of_tags_gives_words():
    assert words_of(list("abcdef"), list("MBBEMM")) == ["a", "b", "cd", "ef"]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_new_sentences_are_segmented_before_and_after_saving(segmenter, form, tmp_path):
    expected = [[unicodedata.normalize(form, word) for word in words] for words in sentences(50, 1)]
    segmenter.save(tmp_path / "model")
    for model in (segmenter, load(tmp_path / "model")):
        assert model.segment(map("".join, expected)) == expected


def test_white_space_parts_words(segmenter):
    found = segmenter.segment([" 图 书\u3000馆\t", "", " "])
    assert found == [["图", "书", "馆"], [], []]
    assert segmenter.segment([]) == []


def test_only_spaces_are_added(segmenter):
    generator = random.Random(0)
    texts = ["".join(generator.choices("今天气好x1 \t\u3000\u0301\u200d😀", k=12)) for _ in range(300)]
    for text, words in zip(texts, segmenter.segment(texts), strict=True):
        spaced = with_spaces(text, words)
        assert spaced.split() == words
        assert spaced.replace(" ", "") == text.replace(" ", "")


def test_marks_and_emoji_stay_whole():
    characters = ["e\u0301", "👩\u200d💻", "👍🏽", "葛\U000e0100", "\u1112\u1161\u11ab"]
    cuts_everywhere = MaxEntTagger().fit_segmenter([["a", "b"]])
    assert cuts_everywhere.segment(["".join(characters)]) == [characters]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (["今天 好"], "in place of a sentence"),
        ([["今天好"], ["我"]], "No sentence has two words"),
        ([], "No sentence has two words"),
        ([[("我", "PRON")]], "must be a string"),
    ],
)
def test_bad_training_text_leaves_the_model_as_it_was(tagger, text, cause):
    with pytest.raises(ValueError, match=cause):
        tagger.fit_segmenter(text)
    assert not tagger.is_segmenter_


@pytest.mark.parametrize("texts", ["今天好", [["今天"]], [None], None])
def test_bad_raw_text(segmenter, texts):
    with pytest.raises(ValueError, match="a string for each sentence"):
        segmenter.segment(texts)


def test_only_a_segmenter_segments(segmenter, treebank, tmp_path):
    with pytest.raises(NotFittedError):
        MaxEntTagger().segment(["ab"])
    tagger = segmenter.fit(*treebank[:2])
    with pytest.raises(ValueError, match="use fit_segmenter"):
        tagger.segment(["ab"])
    write_state(tmp_path / "model", "MaxEntTagger", tagger._to_state() | {"is_segmenter": True})
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model")
