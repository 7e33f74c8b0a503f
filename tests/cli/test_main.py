import subprocess
import sys
from pathlib import Path

import pytest

from maxent_fast import demo
from maxent_fast.cli.main import main

ROOT = Path(__file__).parents[2]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "maxent_fast", "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    assert "--format" in done.stdout
    assert "argparse" in done.stderr
    assert "numpy" not in done.stderr


@pytest.mark.parametrize("arguments", [[], ["fly"], ["train", "a.csv"], ["train", "a", "-o", "m", "-C", "much"]])
def test_wrong_usage_gets_one_line(capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith("--help.")


def test_a_pipeline_that_stops_reading_ends_quietly(tmp_path):
    assert main(["train", str(ROOT / "tests/io/weather.events"), "-o", str(tmp_path / "m")]) == 0
    command = [sys.executable, "-m", "maxent_fast", "predict", tmp_path / "m", "-"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, cwd=ROOT, **pipes) as process:
        process.stdin.write(b"? overcast\n" * 100_000)
        process.stdin.close()
        assert process.stdout.readline().strip() == b"yes"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_ctrl_c(monkeypatch, capsys):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(demo, "main", interrupt)
    assert main(["demo"]) == 130
    assert capsys.readouterr().err == "maxent-fast: interrupted.\n"


def test_demo(monkeypatch, capsys):
    monkeypatch.setattr(demo, "ITERATIONS", {"gis": 2})
    assert main(["demo"]) == 0
    compiled, reference = (line.split() for line in capsys.readouterr().out.splitlines()[-2:])
    assert compiled[2:5] == reference[2:5]
