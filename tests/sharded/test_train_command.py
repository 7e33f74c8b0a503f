"""`train` on a cluster saves the model that it saves in one process."""

import numpy as np
import pytest

from maxent_fast import load
from maxent_fast.cli.main import main

pytest.importorskip("distributed")

EVENTS = ["10 sun warm\n9 rain\n10 sun\n", "9 rain cold\n9 sun cold\n", "2 fog\n10 warm fog\n9 cold\n"]
FILES = {
    "whole numbers as labels": ("events", EVENTS, []),
    "numbers in some files only": ("events", [*EVENTS, "x fog\n"], ["--pairs", "observed", "--min-count", "2"]),
    "indices": ("libsvm", ["1 2:1 10:3\n0 2:2\n", "0 1:1 12:1\n1 10:1\n"], []),
    # The second file settles the decimal mark, without which the third is ambiguous.
    "tables": (
        "csv",
        ["label;a;b;n\nx;1;p;1\ny;2;q;2\n", "n;b;a;label\n1;r;1,5;y\n", "label;a;b;n\nx;1,250;q;3\n"],
        ["--weight", "n"],
    ),
    "sets with the same names in each file": (
        "csv",
        ["label,q,a,o\n1,u,1,0\n0,u,2,1\n", "label,q,a,o\n0,u,1,0\n1,v,0,0\n1,u,4,1\n0,v,1,0\n"],
        ["--group", "q", "--offset", "o"],
    ),
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write files in a working folder that is not the workers'."""
    monkeypatch.chdir(tmp_path)

    def write(ending, texts):
        names = [f"{number}.{ending}" for number in range(len(texts))]
        for name, text in zip(names, texts, strict=True):
            (tmp_path / name).write_text(text)
        return names

    return write


def assert_same_as_one_process(arguments, cluster_options):
    assert main(["train", *arguments, "-o", "local"]) == 0
    assert main(["train", *arguments, "-o", "sharded", *cluster_options]) == 0
    local, sharded = load("local"), load("sharded")
    assert (sharded.vocabulary_, sharded.reading_) == (local.vocabulary_, local.reading_)
    assert list(getattr(sharded, "classes_", [])) == list(getattr(local, "classes_", []))
    assert abs(sharded.coef_ - local.coef_).max() < 1e-7 < abs(local.coef_).max()


@pytest.mark.parametrize("case", FILES)
def test_on_a_running_cluster(client, write, case):
    ending, texts, options = FILES[case]
    assert_same_as_one_process([*write(ending, texts), *options], ["--scheduler", client.scheduler.address])


def test_on_a_cluster_of_its_own(write):
    assert_same_as_one_process(write("events", EVENTS), ["--memory-limit", "600MB"])


def test_checkpoint(write):
    command = ["train", *write("events", EVENTS), "-o", "model", "--checkpoint", "kept", "--checkpoint-seconds", "5"]
    assert main([*command, "--max-iter", "1"]) == main(command) == 0
    assert load("model").result_.history[0].iteration == 1
    assert np.isfinite(load("model").coef_).all()


def test_a_mistake_in_a_file_names_its_line(client, write, capsys):
    names = write("libsvm", ["1 1:1\n", "0 1:1\n1 1:x\n"])
    assert main(["train", *names, "-o", "model", "--scheduler", client.scheduler.address]) == 1
    assert "1.libsvm, line 2: expected a label" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--memory-limit", "plenty"], "a size such as 8GB"),
        (["--memory-limit", "8"], "takes a unit"),
        (["--memory-limit", "500MB", "--workers", "2"], "2 would share"),
        (["--workers", "0"], "from 1 up"),
        (["--workers", "1", "--scheduler", ""], "cannot go with --scheduler"),
        (["-", "--workers", "1"], "cannot read standard input"),
        (["lost.events", "--workers", "1"], "lost.events: No such file"),
        (["--checkpoint", "model"], "different files"),
    ],
)
def test_mistakes_show_before_a_cluster_starts(write, capsys, arguments, message):
    assert main(["train", *write("events", EVENTS), *arguments, "-o", "model"]) == 1
    assert message in capsys.readouterr().err
