import io
import json
import sys
from pathlib import Path

import pytest

from maxent_fast import MaxEntTagger, load
from maxent_fast.cli.commands import text as text_commands
from maxent_fast.cli.main import main
from maxent_fast.text.formats import FORMATS

GOLD = """\
# text = The dog barked
1|The|the|DET|DT|_|2|det|_|_
2|dog|dog|NOUN|NN|_|3|nsubj|_|_
3|barked|bark|VERB|VBD|Tense=Past|0|root|_|SpaceAfter=No

""".replace("|", "\t")
UNTAGGED = GOLD.replace("DET", "_").replace("NOUN", "_").replace("VERB", "_")
BARE = UNTAGGED.replace("2\tdet", "_\t_").replace("3\tnsubj", "_\t_").replace("0\troot", "_\t_")
FILES = {
    "gold.conllu": GOLD * 3,
    "untagged.conllu": UNTAGGED,
    "bare.conllu": BARE,
    "empty.conllu": "",
    "chunks.txt": "The DT B-NP\ndog NN I-NP\nbarked VBD B-VP\n\n" * 3,
    "unchunked.txt": "The DT\ndog NN\n",
    "tagged.txt": "The/DET dog/NOUN barked/VERB\n" * 3,
    "plain.txt": "The dog barked\n\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(command, status=0):
        assert main(command.split()) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    run("tagger train gold.conllu -o tagger")
    run("parser train gold.conllu -o parser")
    return run


def test_the_help_lists_every_format():
    assert tuple(FORMATS) == text_commands.FORMATS


def test_conllu_keeps_all_that_is_not_predicted(run):
    assert run("tagger predict tagger untagged.conllu") == GOLD
    assert run("parser predict parser bare.conllu --tagger tagger") == GOLD
    run("tagger predict tagger bare.conllu -o tags.conllu")
    assert run("parser predict parser tags.conllu") == GOLD
    assert run("tagger predict tagger empty.conllu") == run("parser predict parser empty.conllu") == ""


def test_scores(run):
    Path("other.conllu").write_text(GOLD.replace("det", "amod").replace("DET", "NOUN"))
    assert json.loads(run("tagger evaluate tagger other.conllu --json")) == {"words": 3, "accuracy": 2 / 3}
    scores = json.loads(run("parser evaluate parser other.conllu --tagger tagger --json"))
    assert scores == {"words": 3, "uas": 1, "las": 2 / 3}


def test_the_model_remembers_its_columns_and_settings(run):
    run("tagger train gold.conllu -o fine --columns form,lemma --tag-column xpos -C 2 --beam 5 --template col1[3]")
    Path("new.conllu").write_text(GOLD.replace("VBD", "_"))
    assert run("tagger predict fine new.conllu") == GOLD
    assert (load("fine").C, load("fine").beam, load("fine").templates_[-1]) == (2, 5, "col1[3]")


def test_chunks(run):
    run("tagger train chunks.txt --format columns -o chunker")
    assert run("tagger predict chunker unchunked.txt") == "The DT B-NP\ndog NN I-NP\n\n"
    assert run("tagger predict chunker chunks.txt").startswith("The DT B-NP B-NP\n")
    assert "span f1         1.0000" in run("tagger evaluate chunker chunks.txt")
    assert "no column 3" in run("tagger evaluate chunker unchunked.txt", 1)
    run("tagger train chunks.txt --format columns --tag-column 2 -o words_only")
    assert load("words_only").n_columns_ == 1


def test_word_slash_tag_text(run, monkeypatch):
    run("tagger train tagged.txt tagged.txt --format tagged -o model")
    assert run("tagger predict model plain.txt") == "The/DET dog/NOUN barked/VERB\n\n"
    assert "already have tags" in run("tagger predict model tagged.txt", 1)
    assert run("tagger predict model tagged.txt --format tagged") == FILES["tagged.txt"]
    assert run("tagger predict model untagged.conllu") == GOLD
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"The dog barked")))
    parsed = run("parser predict parser - --format plain --tagger model")
    assert parsed.splitlines()[3] == "2\tdog\t_\tNOUN\t_\t_\t3\tnsubj\t_\t_"
    assert run("parser predict parser tagged.txt --format tagged") == "".join(
        parsed.replace("id = 1", f"id = {n}") for n in (1, 2, 3)
    )


def test_a_model_from_python(run):
    MaxEntTagger().fit([[("The", "DT"), ("dog", "NN")]] * 2, [[1, 2]] * 2).save("model")
    assert run("tagger predict model unchunked.txt --format columns") == "The DT 1\ndog NN 2\n\n"
    assert "apart from the inputs" in run("tagger evaluate model unchunked.txt --format columns", 1)
    assert "Name them with --columns" in run("tagger predict model gold.conllu", 1)


def test_training_reports_crossing_arcs(run):
    Path("crossing.conllu").write_text(
        GOLD.replace("2\tdet", "3\tdet").replace("3\tnsubj", "0\troot", 1).replace("Past\t0\troot", "Past\t2\tdep")
    )
    summary = json.loads(run("parser train gold.conllu crossing.conllu -o model --json"))
    assert (summary["sentences"], summary["non_projective"], summary["arcs_lifted"]) == (4, 1, 1)


def test_a_failed_prediction_leaves_the_old_file(run):
    run("parser predict parser bare.conllu -o plain.txt", 1)
    assert Path("plain.txt").read_text() == FILES["plain.txt"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("tagger train chunks.txt -o model", "give its --format"),
        ("tagger train plain.txt --format plain -o model", "no column of tags"),
        ("tagger train untagged.conllu -o model", "line 2: UPOS is needed"),
        ("tagger train empty.conllu -o model", "no words"),
        ("tagger train gold.conllu --columns form,upos -o model", "apart from the inputs"),
        ("tagger train gold.conllu --tag-column pos -o model", "no field 'pos'"),
        ("tagger train chunks.txt unchunked.txt --format columns -o model", "has 2 column(s), but chunks.txt has 3"),
        ("tagger train gold.conllu -o gold.conllu", "would overwrite"),
        ("tagger predict tagger gold.conllu -o tagger", "would overwrite"),
        ("tagger predict tagger gold.conllu --beam 0", "beam must be"),
        ("tagger predict parser gold.conllu", "holds a MaxEntParser"),
        ("tagger evaluate tagger empty.conllu", "no words"),
        ("parser train chunks.txt -o model", "CoNLL-U has 10 fields"),
        ("parser predict parser untagged.conllu", "UPOS is needed"),
        ("parser predict parser plain.txt --format plain", "give a --tagger"),
        ("parser evaluate parser bare.conllu --tagger tagger", "HEAD is needed"),
    ],
)
def test_mistakes_get_one_line(run, command, cause):
    [line] = run(command, 1).splitlines()
    assert cause in line


def test_a_damaged_record_of_the_training_file(run):
    model = load("tagger")
    model.reading_["columns"] = (None,)
    model.save("tagger")
    assert "damaged" in run("tagger predict tagger gold.conllu", 1)
