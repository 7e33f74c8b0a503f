"""`predict` reads its input in pieces, and no answer depends on where they are cut."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.io.samples import SAMPLES

pytest.importorskip("pandas")

TABLE = 'sky,heat,label\nsun,20,go\n"rain\nand wind",10,stay\nsun,12.5,stay\n'
SETS = "trip,cost,label\na,1,1\na,2,0\na,3,0\nb,5,0\nb,4,1\nc,1,0\nc,2,1\n"


def numbers(output):
    return np.array([line.split() for line in output.splitlines() if not line.startswith("p(")], float)


@pytest.fixture
def piece_bytes(monkeypatch):
    return lambda size: monkeypatch.setattr("maxent_fast.io.source.PIECE_BYTES", size)


@pytest.mark.parametrize("name", SAMPLES)
def test_any_format_may_be_cut_anywhere(run, piece_bytes, name):
    sample = SAMPLES[name]
    options = [f"--{name}={value}" for name, value in vars(sample.reading).items() if value and isinstance(value, str)]
    run(f"train data -o m {' '.join(options)}", data=sample.text)
    command = "predict m data" + " --section train" * bool(sample.reading.section)
    labels, probabilities = run(command), numbers(run(f"{command} -p"))
    for size in (1, 7, 30):
        piece_bytes(size)
        assert run(command) == labels
        np.testing.assert_allclose(numbers(run(f"{command} -p")), probabilities)


@pytest.mark.parametrize("size", [1, 11, 25])
def test_a_table_keeps_its_outline_and_its_line_numbers(run, piece_bytes, size):
    run("train a.csv -o m", a_csv=TABLE)
    expected = run("predict m a.csv -p")
    piece_bytes(size)
    named = 'Title\n\nsky,heat\n1,sun,20\n\n2,"rain\nand wind",10\n3,sun,12.5'
    assert run("predict m b.csv -p", b_csv=named) == expected
    assert "line 7: expected 3 cells" in run("predict m b.csv", status=1, b_csv=TABLE + '\n"sun",1,2,go\n')
    assert "no rows" in run("predict m b.csv", status=1, b_csv="sky,heat\n\n")


def test_a_decimal_mark_cannot_change_on_the_way(run, piece_bytes):
    run("train a.csv -o m", a_csv=TABLE)
    piece_bytes(1)
    assert "another decimal mark" in run("predict m b.csv", status=1, b_csv='sky,heat\nsun,1.250\nsun,"2,5"\n')


@pytest.mark.parametrize("size", [1, 13, 19, 1000])
def test_sets_may_span_pieces(run, piece_bytes, size):
    run("train a.csv -o m --group trip", a_csv=SETS)
    choices, probabilities = run("predict m a.csv"), numbers(run("predict m a.csv -p"))
    piece_bytes(size)
    assert run("predict m a.csv --adjacent") == choices
    np.testing.assert_allclose(numbers(run("predict m a.csv -p --adjacent")), probabilities)
    order = [0, 3, 5, 1, 4, 6, 2]
    mixed = "\n".join(["trip,cost,label", *np.array(SETS.splitlines()[1:])[order]])
    np.testing.assert_allclose(numbers(run("predict m b.csv -p", b_csv=mixed)), probabilities[order])


@pytest.mark.parametrize(
    ("file", "text", "options", "talk"),
    [
        ("a_csv", TABLE, "", [("sky,heat\nsun,30\n", "go"), ("\nsun,0\n", "stay")]),
        ("a_events", "go sun\nstay rain\n", "", [("? rain\n", "stay"), ("? sun\n", "go")]),
        ("a_csv", SETS, "--group trip", [("trip,cost\nx,9\nx,1\ny,1\n", "1"), ("y,9\nz,1\n", "0")]),
    ],
)
def test_a_pipe_is_answered_line_by_line(run, file, text, options, talk):
    run(f"train {file.replace('_', '.')} -o m {options}", **{file: text})
    command = [sys.executable, "-m", "maxent_fast", "predict", "m", "-", "--adjacent"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUNBUFFERED": ""}
    with ThreadPoolExecutor(1) as pool, subprocess.Popen(command, env=environment, **pipes) as process:
        try:
            for question, answer in talk:
                process.stdin.write(question)
                assert pool.submit(process.stdout.readline).result(timeout=120) == f"{answer}\n"
        finally:
            process.stdin.close()
        assert process.wait() == 0
