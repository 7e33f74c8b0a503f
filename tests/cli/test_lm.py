from pathlib import Path

import pytest

from maxent_fast import MaxEntLanguageModel, load
from maxent_fast.cli.main import main

CLASSIFIER = Path(__file__).parents[1] / "saved_models/classifier.maxent"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").write_text("the cat sat\n\nthe dog sat\nthe cat ran off\n")
    Path("topics").write_text("1\n\n2\n1\n\n")
    Path("empty").write_text("\n")
    MaxEntLanguageModel().fit("text", [1, 0, 2, 1]).save("topical")


def run(command):
    return main(["lm", *command.split()])


def test_train_measure_and_export(capsys):
    assert run("train text -o model --order 2 --l1 0.1,0.2 --l2 0.5 --max-vocabulary 3 --threads 1") == 0
    progress = capsys.readouterr().err
    assert "objective=" in progress
    assert "Saved 5 1-grams, 9 2-grams to model" in progress
    expected = MaxEntLanguageModel(2, l1=[0.1, 0.2], l2=0.5, max_vocabulary=3).fit("text")
    assert run("perplexity model text") == 0
    figures = [line.split()[-1] for line in capsys.readouterr().out.splitlines()]
    assert figures == [*(f"{value:.2f}" for value in expected.evaluate("text")[:2]), "3", "10", "3"]
    assert run("export model -o model.arpa") == 0
    expected.to_arpa("expected.arpa")
    assert Path("model.arpa").read_text() == Path("expected.arpa").read_text()


def test_topics_may_be_names_or_integers(capsys):
    assert run("train text --topics topics -o named -q") == 0
    assert capsys.readouterr().err == ""
    assert load("named").topics_ == ["1", "2"]
    results = []
    for model in ("named", "topical"):
        assert run(f"perplexity {model} text --topics topics") == run(f"export {model} --topic 2 -o out") == 0
        results.append((capsys.readouterr().out, Path("out").read_text()))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train missing -q -o out", "missing"),
        ("train empty -q -o out", "no words"),
        ("train text -q -o text", "overwrite an input"),
        ("train text -q -o nowhere/out", "folder"),
        ("train text -q -o out --l1 1,2", "each of the 3 orders"),
        ("train text -q -o out --topics empty", "topic labels"),
        ("train text -q -o out --encoding rot13", "not a text encoding"),
        ("perplexity text text", "not a maxent_fast model"),
        ("perplexity topical text", "needs one of them"),
        ("export topical -o out", "needs one of them"),
        ("export topical -o out --topic 3", "no topic '3'"),
    ],
)
def test_a_mistake_is_one_line(command, message, capsys):
    assert run(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("out").exists()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding(encoding, capsys):
    results = []
    for its_encoding in ("utf-8", encoding):
        Path("text").write_text("un thé glacé\nun thé vert\n", its_encoding)
        Path("topics").write_text("été\nhiver\n", its_encoding)
        reading = f"text --topics topics --encoding {its_encoding}"
        assert run(f"train {reading} -q -o model") == run(f"perplexity model {reading}") == 0
        results.append((capsys.readouterr().out, Path("model").read_bytes()))
    assert results[0] == results[1]
    assert run("perplexity model text") == 1
    assert "--encoding" in capsys.readouterr().err


def test_another_kind_of_model_is_named(capsys):
    assert main(["lm", "perplexity", str(CLASSIFIER), "text"]) == 1
    assert "not a language model" in capsys.readouterr().err


def test_score_gives_a_line_for_each_line(capsys):
    Path("lines").write_text("the cat sat\n\na yak sat\n")
    Path("one").write_text("1\n1\n1\n")
    assert run("score topical lines --topics one --by-word --unknown-penalty 2") == 0
    rows = [line.split("\t") for line in capsys.readouterr().out.splitlines()]
    expected = load("topical").score_sentences("lines", [1, 1, 1]) - [0, 0, 4]
    assert [row[:2] for row in rows] == [[f"{score:.4f}", n] for score, n in zip(expected, "002", strict=True)]
    assert [len(row[2].split()) for row in rows] == [4, 1, 4]
    assert sum(map(float, rows[2][2].split())) == pytest.approx(expected[2], abs=1e-3)


def test_prune(capsys):
    assert run("prune topical --ngrams 10 -o small") == 0
    assert sum(load("small").ngram_counts_) == 10
    assert run("prune topical --ngrams 10 -o topical") != 0
    assert "would overwrite the model" in capsys.readouterr().err


def test_features(capsys):
    Path("trees").write_text("1\tThe\t_\tDET\t_\t_\t2\tdet\t_\t_\n2\tcat\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n")
    assert run("train text -o model --features classes,syntax,cache --treebank trees") == 0
    assert "Saved 8 words in 2 classes" in capsys.readouterr().err
    assert run("perplexity model text") == 0
    assert f"{load('model').perplexity('text'):.2f}" in capsys.readouterr().out
    assert run("export model -o model.arpa") != 0
    assert "cannot be written exactly" in capsys.readouterr().err
    assert run("train text -o trees --force --features syntax --treebank trees") != 0
    assert "would overwrite an input" in capsys.readouterr().err


def test_text_from_standard_input(monkeypatch, capsys):
    assert run("perplexity topical text --topics topics") == 0
    expected = capsys.readouterr().out
    with open("text") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert run("perplexity topical - --topics topics") == 0
    assert capsys.readouterr().out == expected
