import pickle

import pytest

from maxent_fast import MaxEntParser
from maxent_fast.text import model as model_module
from maxent_fast.text.corpus import Corpus
from maxent_fast.text.trees import Lifting, projective_heads

WORDS, TAGS, HEADS, RELATIONS = ["the", "dog", "saw", "it"], list("DNVN"), [2, 3, 0, 3], ["det", "subj", "root", "obj"]


def are_projective_trees(parses):
    return projective_heads([[head for head, _ in arcs] for arcs in parses])[1] == Lifting(0, 0)


@pytest.mark.parametrize("beam", [1, 8])
def test_every_parse_is_a_tree_with_one_root(parser, treebank, beam):
    parses = parser.set_params(beam=beam).predict(*treebank[:2])
    assert list(map(len, parses)) == list(map(len, treebank[0]))
    assert are_projective_trees(parses)
    assert all((head == 0) == (relation == "root") for arcs in parses for head, relation in arcs)


def test_answers_do_not_depend_on_threads_batches_or_copying(parser, treebank, n_threads, monkeypatch):
    expected = parser.set_params(n_threads=1).predict(*treebank[:2])
    assert pickle.loads(pickle.dumps(parser)).set_params(n_threads=n_threads).predict(*treebank[:2]) == expected
    monkeypatch.setattr(model_module, "MAX_BATCH_WORDS", 10)
    assert parser.predict(*treebank[:2]) == expected


def test_says_what_it_did_with_crossing_arcs(capsys):
    parser = MaxEntParser(verbose=1).fit([WORDS] * 3, [TAGS] * 3, [[3, 4, 0, 3]] * 3, [RELATIONS] * 3)
    assert parser.lifted_ == Lifting(n_sentences=3, n_arcs=3)
    assert "3 training sentence(s) were not projective" in capsys.readouterr().err
    assert parser.predict([WORDS], [TAGS]) == [list(zip([3, 3, 0, 3], RELATIONS, strict=True))]


def test_empty_and_one_word_sentences():
    parser = MaxEntParser().fit(*([[], items, items] for items in (WORDS, TAGS, HEADS, RELATIONS)))
    assert parser.predict([], []) == []
    assert parser.predict([[], ["saw"]], [[], ["V"]]) == [[], [(0, "root")]]
    assert parser.score([WORDS], [TAGS], [HEADS], [RELATIONS]) == 1


def test_a_sentence_of_ten_thousand_words():
    heads = [start + head if head else max(start - 1, 0) for start in range(0, 10_000, 4) for head in HEADS]
    words, tags = [WORDS * 2500], [TAGS * 2500]
    parses = MaxEntParser().fit(words, tags, [heads], [RELATIONS * 2500]).predict(words, tags)
    assert are_projective_trees(parses)
    assert [head for head, _ in parses[0]] == heads


def test_a_treebank_whose_arcs_all_point_one_way():
    parser = MaxEntParser().fit([["a", "b"]], [["x", "x"]], [[0, 1]], [["root", "next"]])
    parses = [arcs for arcs, _ in parser.predict_n_best([["a", "b"]], [["x", "x"]], 5)[0]]
    assert sorted(parses) == [[(0, "root"), (1, "next")], [(2, "next"), (0, "root")]]


def test_other_columns_are_used():
    sentences, tags = [[("w", "head"), ("w", "-")], [("w", "-"), ("w", "head")]] * 5, [["x", "x"]] * 10
    trees = [[0, 1], [2, 0]] * 5, [["root", "dep"], ["dep", "root"]] * 5
    assert MaxEntParser().fit(sentences, tags, *trees).score(sentences, tags, *trees) == 1


def test_tags_of_another_tag_set_warn(parser):
    with pytest.warns(UserWarning, match="knows none of these tags"):
        parser.predict([["the", "dog"]], [["DT", "NN"]])


@pytest.mark.parametrize(
    ("lists", "cause"),
    [
        ((WORDS, TAGS[1:], HEADS, RELATIONS), "4 words but 3 tags"),
        ((WORDS, TAGS, HEADS[1:], RELATIONS), "4 words but 3 heads"),
        ((WORDS, TAGS, HEADS, RELATIONS[1:]), "4 words but 3 relations"),
        ((WORDS, TAGS, [2, 1, 0, 3], RELATIONS), "cycle"),
        ((["a"], ["x"], [0], ["root"]), "no sentence of two or more"),
        (([], [], [], []), "no sentence of two or more"),
    ],
)
def test_bad_training_data(lists, cause):
    with pytest.raises(ValueError, match=cause):
        MaxEntParser().fit(*([items] for items in lists))


@pytest.mark.parametrize(
    ("template", "cause"),
    [("relation[s0]", "only a child"), ("n_left[0]", "on the stack"), ("seen_tags[0]", "none of")],
)
def test_bad_templates(treebank, template, cause):
    with pytest.raises(ValueError, match=cause):
        MaxEntParser(extra_templates=[template]).fit(*treebank)


def test_learns_english(data):
    corpus = Corpus.read(data / "ud_english_ewt/en_ewt-ud-dev.conllu.gz")
    lists = corpus.tokens(), corpus.labels("upos"), corpus.heads(), corpus.labels("deprel")
    assert MaxEntParser().fit(*(items[::2] for items in lists)).score(*(items[1::2] for items in lists)) > 0.72
