"""What holds for every format: the rows, untidy copies, and errors that give file, line and cause."""

import gzip
import io
import sys
import unicodedata
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from maxent_fast.io import source
from maxent_fast.io.formats import read, read_all
from maxent_fast.io.reading import Reading, format_by_name
from tests.io.samples import SAMPLES, rows_of

UNTIDY = {
    "as it is": lambda text: (text.encode(), {}),
    "byte-order mark": lambda text: (text.encode("utf-8-sig"), {}),
    "CRLF": lambda text: (text.replace("\n", "\r\n").encode(), {}),
    "CR": lambda text: (text.replace("\n", "\r").encode(), {}),
    "no last newline": lambda text: (text[:-1].encode(), {}),
    "empty rows": lambda text: (("\n" + text.replace("\n", "\n\n \n")).encode(), {}),
    "split accents": lambda text: (unicodedata.normalize("NFD", text).encode(), {}),
    "UTF-16": lambda text: (text.encode("utf-16"), {"encoding": "utf-16"}),
    "GB 18030": lambda text: (text.encode("gb18030"), {"encoding": "gb18030"}),
    "title": lambda text: (f"My data\nof May\n{text}".encode(), {"skip_lines": 2}),
}


@pytest.mark.parametrize("change", UNTIDY)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, monkeypatch, name, change):
    # Small blocks cut through characters and between CR and LF.
    monkeypatch.setattr(source, "BLOCK_BYTES", 7)
    sample = SAMPLES[name]
    content, options = UNTIDY[change](sample.text)
    (tmp_path / "data").write_bytes(content)
    data = read(tmp_path / "data", replace(sample.reading, **options))
    assert rows_of(data) == sample.rows
    assert data.labels.tolist() == sample.labels
    assert (None if data.groups is None else data.groups.tolist()) == sample.groups


@pytest.mark.parametrize("name", SAMPLES)
def test_gzip_and_standard_input(tmp_path, monkeypatch, name):
    sample = SAMPLES[name]
    (tmp_path / "data.GZ").write_bytes(gzip.compress(sample.text.encode()))
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(sample.text.encode())))
    assert rows_of(read(tmp_path / "data.GZ", sample.reading)) == rows_of(read("-", sample.reading)) == sample.rows


@pytest.mark.parametrize("name", SAMPLES)
def test_an_empty_file_is_refused(tmp_path, name):
    (tmp_path / "data").write_text("\n")
    with pytest.raises(ValueError, match=r"data: (there are no rows|expected two rows)"):
        read(tmp_path / "data", SAMPLES[name].reading)


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", "a b\n", {}, "a.txt: its name does not tell its format. Give --format"),
        ("a.events", b"a b\n\nc caf\xe9\n", {}, "a.events, line 3: this is not utf-8 text.* --encoding"),
        ("a.events", "a b\n".encode("utf-16-le"), {}, "line 1: a zero byte .* --encoding"),
        ("a.events", "a b\n", {"encoding": "zip"}, "'zip' is not a text encoding"),
        ("a.events.gz", gzip.compress(b"a b\n")[:-5], {}, "not a whole gzip file"),
        ("a.events.gz", "a b\n", {}, "not a whole gzip file"),
        ("a.events", "a b\n", {"group": "g"}, "--group does not apply to the events format"),
        ("a.events", "a b\n", {"label": "none"}, "this needs labels"),
        ("a.events", "a b\nc year=1999\n", {}, "line 2: 'year=1999' .* --values equals or --values none"),
        ("a.events", "a x:1 y:2\n", {}, "line 1: 'x:1' .* --values colon or --values none"),
        ("a.events", "a x:1\n\nb y\n", {"values": "colon"}, "line 3: expected name:number .* 'y'"),
        ("a.events", "a x:1e999\n", {"values": "colon"}, "line 1: expected name:number"),
        ("a.events", "a x=1\nb x=1,5\n", {"values": "equals"}, "line 2: the value in 'x=1,5' is not a number"),
        ("a.events", "at=home won\nat=away lost\n", {}, "line 1: .* 'at=home' .* --label first or last"),
        ("a.events", "a x\nb\u00a0y\n", {}, "line 2: .* no-break or wide space"),
        ("a.svm", "1 1:1\n" * 9 + "1 2:x\n", {}, "line 10: expected a label and index:value pairs"),
        ("a.svm", "1 1:1\n0 1:nan\n", {}, "line 2: a number is NaN"),
        ("a.svm", "1 1:1\n0.5 1:1\n", {}, "line 2: the label 0.5 is not a whole number"),
        ("a.svm", "1 qid:1 1:1\n", {}, "line 1: .* --group qid, or classify with --ignore qid"),
        ("a.svm", "1 qid:1 1:1\n0 1:1\n", {"group": "qid"}, "line 2: the qid is missing"),
        ("a.svm", "1 qid:1 1:1\n-1 qid:1 1:2\n", {"group": "qid"}, "line 2: the candidate's count is negative"),
        ("a.megam", "1 wet 1 cold 0.5\n", {}, "line 1: .* --values pairs or --values none"),
        ("a.megam", "1 wet\nDEV\n0 dry\n", {}, "line 2: the file has sections"),
        ("a.megam", "1 # a # b\n", {}, "line 1: .* --format megam-explicit"),
        ("a.megam", "1 $$$WEIGHT -1 a\n", {}, "line 1: the weight must be a number from 0 up"),
        ("a.megam", "2 # a # b\n", {"format": "megam-explicit"}, "line 1: expected the chosen candidate's place"),
        ("a.tadm", "3\n1 1 0 1\n", {}, "line 1: this set has 3 candidates, but the file ends after 1"),
        ("a.tadm", "1\n1 2 0 1\n", {}, "line 2: the line announces '2' pairs and has 1"),
        ("a.tadm", "&header\n1\n", {}, "line 1: the header has no closing /"),
        ("a.otsoft", "Title\n\t\t\tA\n\t\t\ta\n", {}, "line 1: .* --skip-lines"),
        ("a.otsoft", "\t\t\tA\n\t\t\ta\ni\to\t1\t*\n", {}, r"line 3: '\*' is not a number"),
        ("a.otsoft", "\t\t\tA\n\t\t\ta\ni\to\t1\t1\t1\n", {}, "line 3: there are more violations than"),
        ("a.jsonl", '{"label": 1}\n{"label": 0\n', {}, "line 2: this is not a whole JSON object"),
        ("a.jsonl", '{"x":' + "[" * 100_000, {}, "line 1: the JSON is nested too deeply"),
        ("a.jsonl", '{"x": 1}\n', {}, "line 1: 'label' is missing"),
        ("a.jsonl", '{"label": 1, "x": NaN}\n{"label": 0, "x": 1}', {}, "line 1: in column 'x', a number is missing"),
        ("a.jsonl", '{"label": 1, "x": 1}\n{"label": 0, "x": "2"}\n', {}, "line 2: 'x' has the text '2' here"),
        ("a.jsonl", '{"label": 1, "x": "2.5"}\n', {}, "'x' has only numbers in quotes.* --categorical"),
        ("a.jsonl", '{"label": 1, "x": [1, 2]}\n', {}, "line 1: the list in 'x' must hold only strings"),
        ("a.jsonl", '{"label": 1, "id": 1}\n', {"ignore": ("di",)}, "no line has the key 'di'"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_an_error_names_file_line_and_cause(tmp_path, name, content, options, message):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / name, Reading(**options))


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "LONGEST_LINE", 1000)
    (tmp_path / "a.events").write_text("a b\n" + "x" * 2000)
    with pytest.raises(ValueError, match="line 2: a line can have at most 1,000 characters"):
        read(tmp_path / "a.events")


def test_formats_by_name():
    names = ["a.CSV", "a.tsv.gz", "a.svm", "t10k-images-idx3-ubyte.gz", "a.txt", "csv", "-"]
    assert list(map(format_by_name, names)) == ["csv", "tsv", "libsvm", "idx", None, None, None]


def test_both_spellings_of_an_accent_are_one(tmp_path):
    (tmp_path / "a.events").write_text("\u00e9 caf\u00e9 x\ne\u0301 cafe\u0301 caf\u00e9\n", encoding="utf-8")
    data = read(tmp_path / "a.events")
    assert rows_of(data) == [{"café": 1, "x": 1}, {"café": 2}]
    assert data.labels.tolist() == ["é", "é"]


def test_a_huge_index_takes_one_column(tmp_path):
    (tmp_path / "a.svm").write_text("1 3:1 2000000000:2\n")
    assert read(tmp_path / "a.svm").names == ["3", "2000000000"]


def test_several_files_share_columns_but_not_sets(tmp_path):
    (tmp_path / "a.megam").write_text("0 # x # y\n")
    (tmp_path / "b.megam").write_text("1 $$$WEIGHT 3 # z # x\n")
    data = read_all([tmp_path / "a.megam", tmp_path / "b.megam"], Reading("megam-explicit"))
    assert rows_of(data) == [{"x": 1}, {"y": 1}, {"z": 1}, {"x": 1}]
    np.testing.assert_array_equal([data.groups, data.weights, data.labels], [[0, 0, 1, 1], [1, 1, 3, 3], [1, 0, 0, 1]])


@pytest.mark.parametrize("state", [[], {"format": 3}, {"unknown": None}, {"ignore": "x"}, {"ignore": (1,)}])
def test_a_damaged_record_of_reading_is_refused(state):
    with pytest.raises(ValueError, match="damaged"):
        Reading.remembered(SimpleNamespace(reading_=state))
