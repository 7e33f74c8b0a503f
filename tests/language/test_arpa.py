import numpy as np
import pytest
from numpy.testing import assert_allclose

from maxent_fast import MaxEntLanguageModel
from tests.texts import random_sentences

TRAIN = [*random_sentences(300, 30, 0, 2), ["100%s", "naïve", "\\end\\"]]
TEST = [*random_sentences(60, 34, 1), *TRAIN[-20:], []]
CASES = [
    ({"order": 1}, None),
    ({"order": 2}, None),
    ({"order": 5}, None),
    ({"order": 4, "min_count": [1, 2, 3, 3], "l1": 2}, None),
    ({"order": 3, "min_count": [1, 999, 999]}, None),
    ({"order": 3, "max_vocabulary": 10}, None),
    ({"order": 3}, 1),
]


@pytest.fixture(params=CASES, ids=str)
def exported(request, tmp_path):
    """The file, and the model's own scores of the test text in base 10."""
    settings, topic = request.param
    model = MaxEntLanguageModel(**settings).fit(TRAIN, topic and np.arange(len(TRAIN)) % 2)
    model.to_arpa(tmp_path / "model.arpa", topic)
    return tmp_path / "model.arpa", model.score_sentences(TEST, topic and [topic] * len(TEST)) / np.log(10)


def test_the_back_off_rule_gives_the_models_scores(exported):
    path, scores = exported
    header, *sections, end = path.read_text(encoding="utf-8").split("\n\n")
    sections = [[line.split("\t") for line in section.splitlines()[1:]] for section in sections]
    assert header.splitlines() == ["\\data\\", *(f"ngram {n}={len(rows)}" for n, rows in enumerate(sections, 1))]
    assert end == "\\end\\\n"
    logs = {tuple(row[1].split()): float(row[0]) for rows in sections for row in rows}
    backoffs = {tuple(row[1].split()): float(row[2]) for rows in sections[:-1] for row in rows}

    def log(gram):
        return logs[gram] if gram in logs else backoffs.get(gram[:-1], 0) + log(gram[1:])

    known = [("<s>", *(word if (word,) in logs else "<unk>" for word in words), "</s>") for words in TEST]
    assert_allclose([sum(log(words[: n + 1]) for n in range(1, len(words))) for words in known], scores, rtol=1e-6)


def test_kenlm_agrees(exported):
    path, scores = exported
    reader = pytest.importorskip("kenlm").Model(str(path))
    assert_allclose([reader.score(" ".join(words)) for words in TEST], scores, rtol=1e-5)


@pytest.mark.parametrize(
    ("word", "topics", "message"),
    [("New York", None, "cannot hold the word"), ("", None, "cannot hold the word"), ("b", ["x"], "one of them: 'x'")],
)
def test_a_refusal_leaves_the_old_file(word, topics, message, tmp_path):
    (tmp_path / "old").write_text("old")
    with pytest.raises(ValueError, match=message):
        MaxEntLanguageModel().fit([["a", word]], topics).to_arpa(tmp_path / "old", None)
    assert (tmp_path / "old").read_text() == "old"
