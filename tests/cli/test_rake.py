import csv
import gzip
import json
from pathlib import Path

import pytest

from maxent_fast.cli.main import main

pytest.importorskip("pandas")

DATA = "id,sex,zone,base\n007,f,01,1\n008,f,02,1\n009,m,01,1\n010,m,02,1.5\n"
TARGETS = "variable,level,total\nsex,f,60\nsex,m,40\nzone,01,50\nzone,02,50\n"


@pytest.fixture
def rake(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*options, data=DATA, targets=TARGETS):
        Path("data.csv").write_bytes(data.encode())
        Path("targets.csv").write_bytes(targets.encode())
        return main(["rake", "data.csv", "targets.csv", *options]), *capsys.readouterr()

    return run


def test_the_table_gains_a_column_and_keeps_its_cells(rake):
    status, table, report = rake()
    rows = list(csv.reader(table.splitlines()))
    assert (status, rows[0][-1]) == (0, "raked_weight")
    assert [",".join(row[:-1]) for row in rows] == DATA.splitlines()
    assert [float(row[-1]) for row in rows[1:]] == pytest.approx([30, 30, 20, 20])
    assert report.splitlines()[1].split() == ["Effective", "sample", "size", "3.85"]
    assert rake("-o", "out.csv") == (0, report, "")
    assert Path("out.csv").read_text() == table
    rake("-o", "out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode() == table


def test_base_weights_and_bounds(rake):
    report = json.loads(rake("--json", "--base-weight", "BASE", "--bounds", "19", "inf")[1])
    assert report["weights"] == pytest.approx([31, 29, 19, 21])
    assert report["margins"][1] == {
        "column": "sex",
        "level": "m",
        "target": 40,
        "before": 2.5,
        "after": pytest.approx(40),
    }


def test_a_spreadsheets_export_gives_the_same_weights(rake):
    def exported(text):
        return "\ufeff" + f"Survey of May\n\n{text.upper()},,\n".replace(",", ";").replace(".", ",").replace(
            "\n", "\r\n"
        )

    expected = json.loads(rake("--json", "--base-weight", "base")[1])["weights"]
    for targets in (TARGETS, exported(TARGETS)):
        table = rake("--base-weight", "base", data=exported(DATA), targets=targets)[1]
        assert [line.split(";")[-1] for line in table.splitlines()[1:]] == [str(w).replace(".", ",") for w in expected]


def test_text_that_looks_like_a_formula_stays_text(rake):
    table = rake(data=DATA.replace("007", "=1+1").replace("008", "-8").replace("009", '"a,\nb"'))[1]
    assert [row[0] for row in csv.reader(table.splitlines(keepends=True))] == ["id", "'=1+1", "-8", "a,\nb", "010"]


@pytest.mark.parametrize(
    ("options", "files", "message"),
    [
        ([], {"targets": TARGETS + "sex,f,1\n"}, "line 6: in column 'level', 'f' has a second total"),
        ([], {"targets": TARGETS.replace("60", "61")}, "add up to 101, and those for zone to 100"),
        ([], {"targets": TARGETS.replace("60", "-6")}, "line 2: in column 'total', a number is negative"),
        ([], {"targets": TARGETS.replace("zone", "town")}, "no column is named 'town'"),
        ([], {"data": DATA.replace("010,m", "010,x")}, "no target: 'x'"),
        ([], {"data": DATA.replace("010,m", "010,")}, "line 5: in column 'sex', the cell is empty"),
        (["-o", "."], {}, "must name a file"),
        (["--name", "base"], {}, "already has a column 'base'"),
        (["--bounds", "0", "26"], {}, "within the bounds"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_the_output(rake, options, files, message):
    Path("out.csv").write_text("old")
    status, output, error = rake("-o", "out.csv", *options, **files)
    assert (status, output, error.count("\n"), Path("out.csv").read_text()) == (1, "", 1, "old")
    assert message in error


def test_a_total_scales_percentages_and_counts_beside_a_total_of_numbers(rake):
    targets = "variable,level,total\nsex,f,60%\nsex,m,40%\nzone,01,7\nzone,02,7\nbase,,1100\n"
    status, output, _ = rake("--total", "1000", "--json", targets=targets)
    assert (status, json.loads(output)["weights"]) == (0, pytest.approx([300, 300, 200, 200]))
