"""Files mean here what they mean to the tools whose formats they have."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from maxent_fast import MaxEntClassifier, load
from maxent_fast.cli.main import main
from maxent_fast.io.formats import read
from tests.cli.test_text_commands import GOLD


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("directives", itertools.permutations(["$$$TASK 3", "$$$OUTOFDOMAIN", "$$$WEIGHT 2.5"]))
def test_megams_directives_are_no_features(directives):
    Path("a.megam").write_text(f"1 {' '.join(directives)} wet\n0 dry\n")
    data = read("a.megam")
    assert (data.names, data.weights.tolist()) == (["wet", "dry"], [2.5, 1])


def test_a_misplaced_directive_is_named():
    Path("a.megam").write_text("1 wet $$$WEIGHT 2\n")
    with pytest.raises(ValueError, match=r"line 1: \$\$\$WEIGHT must stand between"):
        read("a.megam")


def test_megams_binomial_labels_are_probabilities(capsys):
    Path("a.megam").write_text("0.9 wet\n0.2 dry\n")
    Path("b.megam").write_text("1 wet cold\n")
    assert main(["train", "a.megam", "b.megam", "-o", "model"]) == 0
    rows, shares = [["wet"], ["dry"], ["wet", "cold"]], np.array([[0.1, 0.9], [0.8, 0.2], [0, 1]])
    expected = MaxEntClassifier().fit(rows, shares).predict_proba(rows)
    np.testing.assert_allclose(load("model").predict_proba(rows), expected)
    capsys.readouterr()
    assert main(["evaluate", "model", "a.megam", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["rows"], scores["log_loss"]) == (2, pytest.approx(-(shares * np.log(expected))[:2].sum() / 2))


def test_svmlights_zero_is_never_silently_a_class(capsys):
    Path("a.svm").write_text("+1 1:1\n0 1:0.5\n-1 2:1\n")
    assert main(["train", "a.svm", "-o", "model"]) == 1
    assert "line 2: to SVMlight, a 0 among +1 and -1 marks a row without a label" in capsys.readouterr().err
    for choice, classes in [("unlabelled", [-1, 1]), ("class", [-1, 0, 1])]:
        assert main(f"train a.svm -o model --zero-label {choice}".split()) == main(["evaluate", "model", "a.svm"]) == 0
        assert load("model").classes_.tolist() == classes
    Path("grades.svm").write_text("1 1:1\n0 1:0.5\n-1 2:1\n")
    with pytest.warns(UserWarning, match="0 is read as a class"):
        assert set(read("grades.svm").labels) == {"-1", "0", "1"}


def test_parsed_text_has_the_comments_that_conllu_requires(capsys, monkeypatch):
    monkeypatch.setattr("maxent_fast.cli.text.PART_WORDS", 1)
    Path("gold.conllu").write_text(GOLD * 3)
    Path("plain.txt").write_text("The dog barked\nThe dog\n")
    for kind in ("tagger", "parser"):
        assert main(f"{kind} train gold.conllu -o {kind}".split()) == 0
    capsys.readouterr()
    assert main(["parser", "predict", "parser", "plain.txt", "--format", "plain", "--tagger", "tagger"]) == 0
    comments = [line for line in capsys.readouterr().out.splitlines() if line.startswith("#")]
    assert comments == ["# sent_id = 1", "# text = The dog barked", "# sent_id = 2", "# text = The dog"]
