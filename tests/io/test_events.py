"""The compiled scanner against Python's `split` and `float`."""

import random
import tracemalloc

import pytest

from maxent_fast.io.formats import read
from maxent_fast.io.reading import Reading
from tests.io.samples import rows_of


def entries_of(data):
    X = data.X
    pairs = list(zip([data.names[column] for column in X.indices], X.data.tolist(), strict=True))
    return [pairs[start:stop] for start, stop in zip(X.indptr, X.indptr[1:], strict=False)]


def numeral(choose):
    digits = "".join(choose.choices("0123456789", k=choose.randint(1, 22)))
    point = choose.randint(0, len(digits))
    body = choose.choice([digits, f"{digits[:point]}.{digits[point:]}"])
    return choose.choice(["", "-", "+"]) + body + choose.choice(["", "", "", "e-7", "E+200"])


@pytest.mark.parametrize(("style", "mark"), [("none", None), ("colon", ":"), ("equals", "="), ("pairs", " \t")])
@pytest.mark.parametrize("place", ["first", "last", "none"])
def test_random_files_read_as_in_python(tmp_path, style, mark, place):
    choose = random.Random(0)
    letters = "ab:é雨" if style == "equals" else "ab:=é雨"
    # Many names are the ends of others, and there are enough for the table to grow several times.
    names = ["".join(choose.choices(letters, k=choose.randint(1, 20))) for _ in range(3000)]
    rows = [[(name, numeral(choose)) for name in choose.choices(names, k=choose.randint(1, 9))] for _ in range(1000)]
    labels, lines = choose.choices(names[:20], k=len(rows)), []
    for label, row in zip(labels, rows, strict=True):
        words = [name + mark + value if mark else name for name, value in row]
        words = {"first": [label, *words], "last": [*words, label], "none": words}[place]
        lines.append(choose.choice(["", " "]) + choose.choice([" ", "\t", "  "]).join(words) + choose.choice(["", " "]))
    (tmp_path / "a.events").write_text("\n".join(lines), encoding="utf-8")
    data = read(tmp_path / "a.events", Reading(label=place, values=style), labelled=False)
    assert entries_of(data) == [[(name, float(value) if mark else 1) for name, value in row] for row in rows]
    assert len(set(data.names)) == len(data.names)
    assert data.labels is None if place == "none" else data.labels.tolist() == labels


def test_a_time_among_words_is_just_a_name(tmp_path):
    (tmp_path / "a.events").write_text("a lunch at 12:30\n")
    assert rows_of(read(tmp_path / "a.events")) == [{"lunch": 1, "at": 1, "12:30": 1}]


def test_memory_follows_the_matrix_and_not_the_text(tmp_path):
    (tmp_path / "a.events").write_text(("a " + " ".join(letter * 200 for letter in "bcdefghijk") + "\n") * 10_000)
    read(tmp_path / "a.events")
    tracemalloc.start()
    read(tmp_path / "a.events")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "a.events").stat().st_size / 3
