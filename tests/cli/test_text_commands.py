import io
import json
import sys
import unicodedata
from pathlib import Path

import pytest

from maxent_fast import MaxEntTagger, load
from maxent_fast.cli.commands import text as text_commands
from maxent_fast.cli.main import main
from maxent_fast.text.corpus import Corpus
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
    "raw.txt": "Thedogbarked\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(command, status=0):
        assert main(command.split()) == status
        output = capsys.readouterr()
        run.warnings = output.err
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
        ("segmenter train tagged.txt -o model", "Give --format tagged"),
        ("segmenter train raw.txt -o model", "no sentence has two words"),
        ("segmenter train plain.txt empty.conllu -o model", "empty.conllu: it has no words"),
        ("segmenter predict tagger raw.txt", "holds a tagger, not a segmenter"),
        ("segmenter evaluate parser plain.txt", "holds a MaxEntParser"),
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


def test_comments_of_any_form_with_the_option(run):
    Path("notes.txt").write_text("# Sentence one\n#begin\n" + FILES["chunks.txt"])
    assert "give --comments" in run("tagger train notes.txt --format columns -o model", 1)
    run("tagger train notes.txt --format columns --comments -o model")
    assert load("model").classes_ == ["B-NP", "B-VP", "I-NP"]
    assert run("tagger predict model notes.txt --comments").startswith("# Sentence one\n#begin\nThe DT B-NP B-NP\n")


def test_a_comment_as_wide_as_the_columns_gets_a_warning(run):
    Path("notes.txt").write_text("# Sentence one\n" + FILES["chunks.txt"])
    run("tagger train notes.txt --format columns -o model")
    assert "line 1: it is read as a word" in run.warnings
    Path("pounds.txt").write_text("# # B-NP\n5 CD I-NP\n# # B-NP\n")
    run("tagger train pounds.txt --format columns -o model")
    assert not run.warnings


def test_plain_text_does_not_pass_for_the_remembered_columns(run):
    Path("two.txt").write_text("The DET\ndog NOUN\n. .\n\n" * 3)
    run("tagger train two.txt --format columns -o model")
    for text in ("The dog .\n", "The dog\n\nThe dog\n", "The dog\nThe dog .\n"):
        Path("new.txt").write_text(text)
        assert "--format plain" in run("tagger predict model new.txt", 1)
        assert run("tagger predict model new.txt --format plain").startswith("The/DET dog/NOUN")
    Path("new.txt").write_text("The dog\nThe dog\n")
    run("tagger predict model new.txt")
    assert "--format plain" in run.warnings
    for text, option in (("The _\n", "--format columns"), ("The\t_\n", ""), ("The DET\n", ""), ("The\n", "")):
        Path("new.txt").write_text(text)
        assert run(f"tagger predict model new.txt {option}").split() == [*text.split(), "DET"]
        assert not run.warnings


@pytest.mark.parametrize(
    ("tags", "types"), [("B-LOC M-LOC E-LOC S-PER", ["LOC", "PER"]), ("B I O B", []), ("B M E S", [])]
)
def test_span_scores_of_every_scheme(run, tags, types):
    Path("spans.txt").write_text(("".join(map("{} {}\n".format, "abcd", tags.split())) + "\n") * 5)
    run("tagger train spans.txt --format columns -o model")
    scores = json.loads(run("tagger evaluate model spans.txt --json"))
    assert scores["span_f1"] == 1
    assert scores.get("span_types", {}) == {name: {"precision": 1, "recall": 1, "f1": 1} for name in types}
    rows = [line.split() for line in run("tagger evaluate model spans.txt").splitlines()]
    assert rows[7:] == [[name, *["1.0000"] * 3] for name in types]


@pytest.mark.parametrize("text", ['a\tX\n""""\tY\n', 'a\tX\n","\tY\n', '"a" "X"\n"b" "Y"\n'])
def test_cells_that_a_spreadsheet_has_quoted(run, text):
    Path("sheet.txt").write_text(text)
    assert "without quoting" in run("tagger train sheet.txt --format columns -o model", 1)
    assert "without quoting" in run("tagger predict tagger sheet.txt --format columns", 1)
    Path("sheet.txt").write_text(text + '"\tY\n')
    run("tagger train sheet.txt --format columns -o model")


def test_the_segmenter_only_adds_spaces(run):
    Path("spaced.txt").write_text("今天  天气\u3000好\n\n我 喜欢 今天\n" * 3, "utf-8")
    assert json.loads(run("segmenter train spaced.txt -o model --json")) == {"sentences": 6, "words": 18}
    Path("raw.txt").write_text("我喜欢好天气\n\n \n\u3000今天\t天  气好 \n\n", "utf-8")
    assert run("segmenter predict model raw.txt") == "我 喜欢 好 天气\n\n \n\u3000今天\t天  气 好 \n\n"
    Path("gold.txt").write_text("今天天气 好\n", "utf-8")
    scores = json.loads(run("segmenter evaluate model gold.txt --json"))
    assert scores == {"words": 2, "word_precision": 1 / 3, "word_recall": 1 / 2, "word_f1": 2 / 5}
    assert "holds a segmenter, not a tagger" in run("tagger predict model raw.txt --format plain", 1)
    assert "already split" in run("segmenter predict model gold.conllu", 1)


@pytest.mark.parametrize("data", ["gold.conllu", "tagged.txt --format tagged", "chunks.txt --format columns"])
def test_the_segmenter_learns_from_every_format(run, data):
    run(f"segmenter train {data} -o model")
    assert run("segmenter predict model raw.txt") == "The dog barked\n"


def test_columns_do_not_pass_for_spaced_text(run):
    Path("trees.txt").write_text(GOLD.partition("\n")[2] * 10)
    run("segmenter train trees.txt -o model")
    assert "--format conllu" in run.warnings
    Path("characters.txt").write_text("今 B\n天 E\n好 S\n", "utf-8")
    assert "a character a line" in run("segmenter train characters.txt --format columns -o model", 1)


def test_segments_chinese(data, run):
    training, test = (Corpus.read(data / f"ud_chinese_gsd/zh-ud-{part}.conllu.gz") for part in ("train", "test"))
    Corpus.of(training.tokens(), "plain").write("train.txt")
    Corpus.of(test.tokens(), "plain").write("test.txt")
    run("segmenter train train.txt -o model")
    assert json.loads(run("segmenter evaluate model test.txt --json"))["word_f1"] >= 0.91


ACCENTED = GOLD.replace("dog", "chèvre").replace("NOUN", "NOMÉ").replace("nsubj", "sujeté") * 3
SAVED_AS = {
    "windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "joined": lambda text: (text[: len(text) // 3].encode("utf-8-sig")) * 3,
    "nfd": lambda text: unicodedata.normalize("NFD", text).encode(),
    "blanks": lambda text: text.replace("\n", " \t\n").replace("\t", " \t").encode(),
    "no-break space": lambda text: text.replace("É", "É\u00a0").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(
    ("kind", "format", "text"),
    [
        ("tagger", "--format conllu", ACCENTED),
        ("tagger", "--format columns", "La\tDET\nchèvre\tNOMÉ\n\n" * 3),
        ("tagger", "--format tagged", "La/DET chèvre/NOMÉ\n" * 3),
        ("segmenter", "", "La chèvre mange\n" * 3),
        ("parser", "", ACCENTED),
    ],
    ids=["conllu", "columns", "tagged", "segmenter", "parser"],
)
def test_files_as_people_save_them(run, kind, format, text, saved_as):
    Path("clean").write_text(text, "utf-8")
    Path("saved").write_bytes(SAVED_AS[saved_as](text))
    saved = f"saved {format}"
    if saved_as == "utf-16":
        assert "--encoding" in run(f"{kind} train {saved} -o other", 1)
        saved += " --encoding utf-16"
    assert run(f"{kind} train clean {format} -o model") == run(f"{kind} train {saved} -o other")
    assert Path("model").read_bytes() == Path("other").read_bytes()
    assert run(f"{kind} evaluate model {saved}") == run(f"{kind} evaluate model clean")
    found = unicodedata.normalize("NFC", run(f"{kind} predict model {saved}"))
    assert found.split() == run(f"{kind} predict model clean {format}").split()
