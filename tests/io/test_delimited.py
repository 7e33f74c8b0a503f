from random import Random

import numpy as np
import pytest

from maxent_fast.io import records
from maxent_fast.io.formats import read
from maxent_fast.io.reading import Reading
from maxent_fast.io.table import Table
from tests.io.samples import rows_of


@pytest.fixture
def table(tmp_path):
    def read_text(text, reading=None, labelled=True, **options):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return read(tmp_path / "a.csv", reading or Reading(**options), labelled=labelled)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "x,c,label\n1234.5,a,p\n-2,b,q\n",
        "x;c;label\n1234,5;a;p\n-2;b;q\n",
        "x;c;label\n1.234,5;a;p\n−2;b;q\n",
        "x;c;label\n1234.5;a;p\n-2;b;q\n",
        "x|c|label\n1234.5|a|p\n-2|b|q\n",
        'x,c,label\n"1,234.5",a,p\n-2,b,q\n',
        'x,c,label\n"1234,5",a,p\n-2,b,q\n',
        "sep=;\nx;c;label\n1234,5;a;p\n-2;b;q\n",
        "Report of May,,\n,,\nx,c,label\n1234.5,a,p\n,,\n-2,b,q\n",
        "x , c, Label\n 1234.5 , a , p\n-2, b, q \n",
        "x,c,label,,\n1234.5,a,p,,\n-2,b,q,\n",
        '"","x","c","label"\n"1",1234.5,"a","p"\n"2",-2,"b","q"\n',
        "x,c,label\n1234.5,a,p\nx,c,label\n-2,b,q\n",
    ],
)
def test_spellings_of_one_table(table, text):
    data = table(text)
    assert rows_of(data) == [{"x": 1234.5, "c=a": 1}, {"x": -2, "c=b": 1}]
    assert data.labels.tolist() == ["p", "q"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y\n1,2\n", {}, "no header has a column 'label'. The first row has 'x', 'y'. .* --label"),
        ("x,x,label\n1,2,a\n", {}, "line 1: two columns are named 'x'"),
        ("x,label\n", {}, "no rows below the header"),
        ("x,label\n1,a\n\n2\n", {}, "line 4: expected 2 cells, .* found 1"),
        ("x,label\n1,a\n2,5,b\n", {}, "line 3: expected 2 cells, .* found 3"),
        ('c,label\n"two\nlines",a\nb,\n', {}, "line 4: in column 'label', the cell is empty"),
        ("x,label\n1,a\nNA,b\n", {}, "line 3: in column 'x', a number is missing"),
        ("x,label\n1,a\n2,a\n3O,b\n", {}, "line 4: in column 'x', '3O' is not a number.* --categorical"),
        ("x,label\n1,a\ninf,b\n", {}, "line 3: in column 'x', a number is NaN or infinite"),
        ("x,label\n5%,a\n6%,b\n", {}, "line 2: .* '5%' is not a number"),
        ("x;label\n1.234;a\n", {}, "line 2: .* '1.234' can have decimals or thousands. Choose with --decimal"),
        ('x,label\n"1,234",a\n', {}, "line 2: .* '1,234' can have decimals or thousands"),
        ("x;label\n1.5;a\n2,5;b\n", {}, "line 3: .* another decimal mark"),
        ('x,z,label\n"1,5",1.250,a\n', {}, "column 'z' has points, but other numbers have decimal commas"),
        ('c,label\n"5 inch,a\nb,b\n', {}, "line 2: a cell is badly quoted.* --no-quotes"),
        ('c\tlabel\n"\ta\n"\tb\n', {}, "line 2: a quote opens here and takes in the next row"),
        ("x,,label\n1,2,a\n", {}, "line 2: .* a value but no header"),
        ("c,c=a,label\na,1,p\n", {}, "two columns both give the feature 'c=a'"),
        ("x,label\n1,a\n", {"ignore": ("z",)}, "line 1: no column is named 'z': 'x', 'label'"),
        ("x,w,label\n1,-1,a\n", {"weight": "w"}, "line 2: the weight is negative"),
        ("x,o,label\n1,1,a\n", {"offset": "o"}, "--offset applies only to candidates"),
    ],
)
def test_an_error_names_line_and_cause(table, text, options, message):
    with pytest.raises(ValueError, match=message):
        table(text, **options)


@pytest.mark.parametrize(
    ("text", "options", "row"),
    [
        ("x;label\n1.234;a\n", {"decimal": ","}, {"x": 1234}),
        ("x;label\n1.234;a\n", {"decimal": "."}, {"x": 1.234}),
        ('x,z,label\n"1,5",1.250,a\n', {"decimal": ","}, {"x": 1.5, "z": 1250}),
        ("zip,id,label\n007,1,a\n", {"categorical": ("zip",), "ignore": ("ID",)}, {"zip=007": 1}),
        ('c,label\n"5,a\n', {"no_quotes": True}, {'c="5': 1}),
        ("country,label\nNA,a\nDE,b\n", {}, {"country=NA": 1}),
        ("on,label\nTRUE,a\nFALSE,b\n", {}, {"on": 1}),
    ],
)
def test_options_settle_what_is_open(table, text, options, row):
    assert rows_of(table(text, **options))[0] == row


def test_numbers_of_any_size_keep_their_digits(table):
    values = np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-250, 250)
    data = table("x,label\n" + "".join(f"{value!r},a\n" for value in values.tolist()))
    np.testing.assert_allclose(data.X[:, 0], values, rtol=1e-12)


def test_rows_keep_their_spelling(tmp_path):
    (tmp_path / "a.csv").write_text('Title\nx;note;\n1,50;"a;\nb";\n\n007;\n')
    assert list(Table(tmp_path / "a.csv", Reading("csv"), ["x"], []).rows()) == [["1,50", "a;\nb"], ["007", ""]]


def test_a_later_table_is_matched_by_name_and_keeps_the_first_ones_types(table):
    reading = table("x,code,label\n1,A7,p\n2,B,q\n").reading
    assert rows_of(table("note,CODE,X\nhello,07,3\n", reading, labelled=False)) == [{"x": 3, "code=07": 1}]
    with pytest.raises(ValueError, match="no column is named 'code'"):
        table("x,label\n3,p\n", reading)


def test_leading_zeros_are_not_counted_as_digits(table):
    assert table("x,label\n0.00000000000000000012345678,a\n").X[0, 0] == 1.2345678e-19


@pytest.mark.parametrize("rows", ["{},a\n1,b\n", "1,a\n-{},b\n", "{},a\n1.5,b\n"])
def test_a_whole_number_too_large_for_a_float_is_named(table, rows):
    with pytest.raises(ValueError, match=r"line \d: in column 'x', a number is (too large|NaN or infinite)"):
        table("x,label\n" + rows.format("9" * 400))


@pytest.mark.parametrize("seed", range(60))
def test_runs_of_ordinary_rows_are_read_as_single_rows_are(seed, tmp_path, monkeypatch):
    random = Random(seed)
    separator, width = random.choice(",;\t|"), random.randint(1, 3)
    header = ["label", "b", "c"][:width]
    cells = ["1", "x", '"y"'] * 12 + ["", " ", '""', f'"{separator}"', '"a""b"', ' "z"', '"two\nlines"', 'a"b', "\xa0"]
    rows = [header, *(random.choices(cells, k=width + random.choices([0, 1, -1], [60, 1, 1])[0]) for _ in range(12))]
    for odd in (header, [f' "{name}"' for name in header], [""] * width, ['" "'] * width):
        rows.insert(random.randint(1, len(rows)), odd)
    (tmp_path / "a.csv").write_text("".join(separator.join(row) + "\n" for row in rows), encoding="utf-8")
    reading = Reading("csv", separator=separator, no_quotes=seed % 4 == 0)

    def outcome():
        try:
            found = records.read_records(tmp_path / "a.csv", reading, header)
        except ValueError as error:
            return str(error)
        return found.body.getvalue(), found.lines.tolist()

    by_runs = outcome()
    monkeypatch.setattr(records, "_ordinary_rows", lambda *_: None)
    assert by_runs == outcome()
