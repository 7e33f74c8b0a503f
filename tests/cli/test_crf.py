import json

import pytest

from maxent_fast import load
from maxent_fast.crfsuite import CRF

TEXT = "D\tw=the\tlen:3\nN\tw=12\\:30\tw=12\\:30\tback\\\\:2\n\n \nP\tw=we\t\nV\tw=can\tlen:-0.5\tlen:4"
X = [[{"w=the": 1, "len": 3}, {"w=12:30": 2, "back\\": 2}], [["w=we"], {"w=can": 1, "len": 3.5}]]


@pytest.mark.parametrize("piece_bytes", [1, 1000])
def test_the_commands_are_the_estimator(run, monkeypatch, piece_bytes):
    monkeypatch.setattr("maxent_fast.io.source.PIECE_BYTES", piece_bytes)
    assert json.loads(run("crf train a.txt -o m --c2 0.1 --json", a_txt=TEXT))["status"] == "converged"
    model = CRF(c2=0.1).fit(X, ["DN", "PV"])
    assert load("m").state_features_ == pytest.approx(model.state_features_)
    assert run("crf predict m a.txt") == "D\nN\n\nP\nV\n\n"
    chance = float(run("crf predict m b.txt -p", b_txt="\tw=we\n").split()[1])
    assert chance == pytest.approx(model.predict_marginals_single([["w=we"]])[0]["P"])
    scores = json.loads(run("crf evaluate m b.txt --json", b_txt=TEXT.replace("V\t", "N\t")))
    assert scores == {"sequences": 2, "tokens": 4, "accuracy": 0.75, "sequence_accuracy": 0.5}
    assert "w=we" in run("explain m")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A\tx\nB\tword:the\n", "line 2: in 'word:the', what follows the colon is no finite number"),
        ("A x y\n", "must be parted by tabs"),
        ("A\tx\n\ty\n", "line 2: the label is missing"),
        ("\n\n", "no tokens"),
    ],
)
def test_mistakes_are_named(run, text, message):
    assert message in run("crf train a.txt -o m", status=1, a_txt=text)
