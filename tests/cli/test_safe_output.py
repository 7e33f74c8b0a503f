"""No command loses a file, leaks a name, or lets a user's text act as a formula or a control sequence."""

import bz2
import gzip
import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from maxent_fast import MaxEntClassifier, load
from maxent_fast.cli.main import main
from maxent_fast.files import replacing
from tests.io.samples import idx_bytes

pytest.importorskip("pandas")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="it needs a POSIX shell and terminals")

TABLE = "x,label\n1,a\n2,a\n3,b\n4,b\n"
TREES = "1\tDogs\t_\tNOUN\t_\t_\t2\tnsubj\t_\t_\n2\tbark\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n" * 3
FILES = {
    "part1.csv": TABLE,
    "part2.csv": TABLE,
    "people.csv": "name,sex\nŁukasz,m\n\x1b[2Jx,f\n",
    "targets.csv": "variable,level,total\nsex,m,3\nsex,f,4\n",
    "text.txt": "dogs bark\ncats \x1b[2Jpurr\n",
    "trees.conllu": TREES,
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")
    Path("x.idx").write_bytes(idx_bytes(np.arange(16, dtype=np.uint8).reshape(4, 2, 2)))
    Path("y.idx").write_bytes(idx_bytes(np.array([0, 0, 1, 1], np.uint8)))

    def run(command, status=0):
        found, (output, errors) = main(command.split()), capsys.readouterr()
        assert found == status, errors
        return errors if status else output

    return run


@pytest.fixture
def models(run):
    for command in ("train part1.csv -o model", "lm train text.txt -q -o lm"):
        run(command)
    for kind in ("tagger", "parser"):
        run(f"{kind} train trees.conllu -o {kind}")


def shell(command, **options):
    return subprocess.run(f'"{sys.executable}" -m maxent_fast {command}', shell=True, stderr=subprocess.PIPE, **options)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("train -o part1.csv part2.csv", "is not a model"),
        ("lm train text.txt -q -o part1.csv", "is not a model"),
        ("tagger train trees.conllu -o part1.csv", "is not a model"),
        ("parser train trees.conllu -o part1.csv", "is not a model"),
        ("lm export lm -o part1.csv", "is not an ARPA file"),
        ("rake -o part1.csv people.csv targets.csv", "looks like the first match"),
        ("rake people.csv targets.csv -o model", "is a model"),
        ("tagger predict tagger trees.conllu -o parser", "is a model"),
    ],
)
def test_a_file_of_another_kind_is_replaced_only_by_force(run, models, command, victim):
    before = contents()
    assert f"a file that {victim}" in run(command, 1)
    assert contents() == before
    run(f"{command} --force")
    assert contents() != before
    run(command, "first match" in victim)


@pytest.mark.parametrize(
    "command",
    [
        "train x.idx --label y.idx -o y.idx",
        "train part1.csv part2.csv -o ./part2.csv",
        "tagger predict tagger trees.conllu -o trees.conllu",
        "parser predict parser trees.conllu -o trees.conllu",
        "parser predict parser trees.conllu --tagger tagger -o tagger",
        "rake people.csv targets.csv -o targets.csv",
        "lm export lm -o lm",
    ],
)
def test_an_input_is_never_replaced(run, models, command):
    before = contents()
    assert "would overwrite" in run(f"{command} --force", 1)
    assert contents() == before


@needs_posix
@pytest.mark.parametrize(
    "command",
    [
        "train - --format csv --force -o part1.csv < part1.csv",
        "rake - targets.csv -o people.csv < people.csv",
        "tagger predict tagger trees.conllu >> trees.conllu",
    ],
)
def test_nor_is_one_that_the_shell_opened(models, command):
    before = contents()
    assert b"would overwrite an input" in shell(command).stderr
    assert contents() == before


@needs_posix
@pytest.mark.parametrize("output", ["/dev/stdout >> log", "/dev/fd/3 3>> log"])
def test_a_file_that_the_shell_opened_is_appended_to(run, output):
    Path("log").write_text("earlier\n")
    assert shell(f"rake people.csv targets.csv -o {output}", stdout=subprocess.PIPE).returncode == 0
    assert Path("log").read_text(encoding="utf-8").startswith("earlier\nname,sex,raked_weight\n")


@needs_posix
def test_a_model_on_standard_output_is_whole(run):
    assert shell("train part1.csv -o /dev/stdout >> model").returncode == 0
    assert load("model").classes_.tolist() == ["a", "b"]


def test_standard_output_is_utf_8_in_any_locale(run, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "Łukasz".encode() in shell("rake people.csv targets.csv", stdout=subprocess.PIPE).stdout
    Path("names.csv").write_text(TABLE.replace(",a", ",Łódź"), encoding="utf-8")
    run("train names.csv -o model")
    assert "Łódź".encode() in shell("predict model names.csv", stdout=subprocess.PIPE).stdout


@needs_posix
@pytest.mark.parametrize("command", ["rake people.csv targets.csv", "tagger predict tagger text.txt --format plain"])
def test_only_a_terminal_gets_escapes_for_control_characters(models, command):
    assert b"\x1b[2J" in shell(command, stdout=subprocess.PIPE).stdout
    ours, theirs = os.openpty()
    shell(command, stdout=theirs)
    shown = os.read(ours, 10_000)
    os.close(ours), os.close(theirs)
    assert rb"\x1b[2J" in shown
    assert b"\x1b" not in shown


def test_a_formula_is_inert_in_tables_and_exact_on_its_own_line(run):
    Path("f.csv").write_text("@x,label\n1,=1+1\n2,=1+1\n3,-1\n4,-1\n")
    run("train f.csv -o model")
    for command in ("evaluate model f.csv", "explain model", "explain model f.csv"):
        cells = run(command).split()
        assert {"'=1+1", "'@x"} & set(cells)
        assert "-1" in cells
        assert not [cell for cell in cells if cell[0] in "=@"]
    assert run("predict model f.csv").split() == ["=1+1", "=1+1", "-1", "-1"]


@pytest.mark.parametrize("pairs", ["all", "observed"])
def test_a_model_file_keeps_neither_rare_values_nor_the_checkpoints_path(run, pairs):
    rows = "".join(f"user{n}@example.org,{'ab'[n % 2]},{'pq'[n % 2]}\n" for n in range(10))
    Path("mail.csv").write_text("address,plan,label\n" + rows)
    run(f"train mail.csv --min-count 2 --pairs {pairs} --checkpoint private.state -o model")
    assert not [word for word in (b"example.org", b"private") if word in Path("model").read_bytes()]
    assert run("predict model mail.csv").split() == ["p", "q"] * 5


def test_a_model_saved_without_its_rare_names_predicts_the_same(tmp_path):
    rows = [{"id": f"user{n}", "size": n, "kind": "ab"[n % 2]} for n in range(12)]
    model = MaxEntClassifier(min_count=2).fit(rows, np.arange(12) % 3)
    model.save(tmp_path / "model")
    assert list(load(tmp_path / "model").vocabulary_) == ["kind=a", "kind=b", "size"]
    assert (load(tmp_path / "model").predict_proba(rows) == model.predict_proba(rows)).all()


@needs_posix
def test_killed_saves_leave_no_pile(run):
    code = "import os\nfrom maxent_fast.files import replacing\nwith replacing('model'): os.kill(os.getpid(), 9)"
    for _ in range(3):
        assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert len(list(Path().glob(".*.partial"))) == 1
    run("train part1.csv -o model")
    assert not list(Path().glob(".*.partial"))


def test_two_saves_at_once_do_not_mix(tmp_path):
    with replacing(tmp_path / "file") as slow:
        slow.write(b"slow")
        with replacing(tmp_path / "file") as quick:
            quick.write(b"quick")
        assert (tmp_path / "file").read_bytes() == b"quick"
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"slow"]


def test_a_spreadsheet_is_not_taken_for_a_model(run):
    with zipfile.ZipFile("book.xlsx", "w") as book:
        book.writestr("manifest.json", json.dumps({"name": "a book"}))
    assert "is not a model" in run("train part1.csv -o book.xlsx", 1)


@pytest.mark.parametrize(("name", "unpack"), [("m.arpa.gz", gzip.decompress), ("m.arpa.bz2", bz2.decompress)])
def test_an_export_is_packed_as_its_name_says(run, models, name, unpack):
    for output in ("m.arpa", name, name):
        run(f"lm export lm -o {output}")
    assert unpack(Path(name).read_bytes()) == Path("m.arpa").read_bytes()


def test_an_endless_line_is_refused_by_the_language_model(run):
    Path("bomb.gz").write_bytes(gzip.compress(b"a " * 2**22) * 500)
    assert "line 1: a line can have at most" in run("lm train bomb.gz -q -o lm", 1)


def test_a_column_of_identifiers_is_refused_as_the_label(run):
    Path("ids.csv").write_text("x,label\n" + "".join(f"{n % 7},id{n}\n" for n in range(30)))
    assert "30 rows have 30 different labels" in run("train ids.csv -o model", 1)
    run("train ids.csv -o model --rare-labels")
    Path("ids.txt").write_text("".join(f"word id{n}\n\n" for n in range(2000)))
    assert "2,000 different tags" in run("tagger train ids.txt --format columns -o tagger", 1)
