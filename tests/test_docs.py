"""The manual's examples run, page by page, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# `sh` blocks run too, and an `output` block must be what the example before it prints. `text` and `console` blocks are
# for what varies, and for commands that install or take minutes.
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```(?:\n\n```output\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
# The public files that examples read, and their folders within MAXENT_DATA.
REAL_FILES = {
    r"[\w-]+-ubyte\.gz": "mnist",
    r"swissmetro\.dat\.gz": "swissmetro",
    r"apiclus1\.csv": "survey_api",
    r"en_ewt-ud-\w+\.conllu\.gz": "ud_english_ewt",
    r"ptb\.\w+\.txt\.gz": "ptb",
    r"travelmode\.csv": "travelmode",
    r"lalonde\.csv": "lalonde",
    "sloth_rasters": "species",
    "ppattach": "",
}


def has_its_files(code):
    """Link them into the current folder, if there is real data."""
    needed = [Path(folder, name) for pattern, folder in REAL_FILES.items() for name in set(re.findall(pattern, code))]
    for path in needed if os.environ.get("MAXENT_DATA") else ():
        Path(path.name).unlink(missing_ok=True)
        Path(path.name).symlink_to(os.environ["MAXENT_DATA"] / path)
    return all(Path(path.name).exists() for path in needed)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    command = f'maxent-fast() {{ "{sys.executable}" -m maxent_fast "$@"; }}\n'
    names = {"__name__": "__main__"}
    for language, code, output in EXAMPLE.findall(page.read_text()):
        if not has_its_files(code):
            continue
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", command + code], check=True)
        printed = capfd.readouterr().out
        assert not output or printed.split() == output.split()
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
