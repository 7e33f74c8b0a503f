"""The outline of a CSV or TSV file: its separator, its header and which lines are rows."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.files import LONGEST_LINE, FilePath
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import Feed, composed, error_at, memory_of, no_rows, quoted, text_blocks
from maxent_fast.messages import first_few

HEADER_LINES = 50
COLUMNS_SHOWN = 12
# A match takes memory for each of its cells, so it covers at most this many lines.
RUN_LINES = 200
SEPARATORS = ",;\t| "
# The limit is the whole process's, so it is only ever raised. A cell may hold a document.
csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class Records:
    """`body` holds the rows alone, as UTF-8. Each has a cell for every name in `header`, and only empty ones beyond."""

    separator: str
    dialect: dict[str, Any]
    """That of `body`."""
    header: list[str]
    header_line: int
    body: io.BytesIO
    lines: Array


def folded(name: str) -> str:
    """Names of columns match whatever their case and spacing."""
    return " ".join(composed(name).casefold().split())


class _Outline(NamedTuple):
    dialect: dict[str, Any]
    cells: list[str]
    """Those of the header, as they were written."""
    header: list[str]
    header_line: int


def read_records(path: FilePath, reading: Reading, wanted: Collection[str]) -> Records:
    """The header is the row that has most of the wanted names. That tells the separator, and what is a title."""
    first: list[tuple[int, list[str], str]] = []
    taken: list[tuple[int, str]] = []
    body, numbers, memory = io.BytesIO(), array("q"), memory_of(path)
    ordinary: re.Pattern[str] | None = None

    def other_lines() -> Iterator[tuple[int, str]]:
        """Runs of ordinary rows go straight to the body, which is several times quicker than checking each row."""
        for span, block in text_blocks(path, reading, lambda: bool(taken or not first)):
            start, line = 0, span.start
            while start < len(block):
                if ordinary and numbers and not taken and (run := ordinary.match(block, start)):
                    n_lines, end = run[0].count("\n"), run.end()
                    body.write(run[0].encode(errors="replace"))
                    numbers.extend(range(line, line + n_lines))
                else:
                    n_lines, end = 1, block.index("\n", start) + 1
                    yield line, block[start : end - 1]
                start, line = end, line + n_lines

    lines = other_lines()
    if is_new := "outline" not in memory:
        memory["outline"], lines = _read_header(path, reading, lines, wanted)
    dialect, cells, header, header_line = memory["outline"]
    rows = (row for row in _rows(path, lines, dialect, taken) if any(map(str.strip, row[1])))
    first.extend(islice(rows, 2))
    if is_new and first and all(_has_row_name(header, row, text, n) for n, (_, row, text) in enumerate(first, 1)):
        header.insert(0, "")
    width, separator, ordinary = len(header), dialect["delimiter"], _ordinary_rows(dialect, cells, len(header))
    # pandas takes a separator of one byte.
    plain = dialect if separator.isascii() else {"delimiter": ","}
    for line, row, text in chain(first, rows):
        if row == cells:
            continue
        if len(row) < width or any(map(str.strip, row[width:])):
            cause = f"expected {width} cells, as in the header on line {header_line}, but found {len(row)}."
            raise error_at(path, line, cause)
        if plain is not dialect:
            text = ",".join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n"
        body.write(text.encode(errors="replace"))
        numbers.append(line)
    if not numbers:
        raise no_rows(path, header_line, " below the header")
    return Records(separator, plain, header, header_line, body, np.array(numbers))


def _ordinary_rows(dialect: dict[str, Any], header_cells: list[str], width: int) -> re.Pattern[str] | None:
    """Matches whole lines that each have `width` cells, and are surely neither empty nor a repeat of the header."""
    if not dialect["delimiter"].isascii() or dialect["delimiter"] == " ":
        return None
    separator = re.escape(dialect["delimiter"])
    cell = rf"[^{separator}\n]*+" if dialect["quoting"] == csv.QUOTE_NONE else rf'(?:"[^"\n]*+"|[^{separator}"\n]*+)'
    empty_row = rf'[\s"{separator}]*?\n'
    header = separator.join(rf' *+"?{re.escape(name)}"?' for name in header_cells[:2])
    return re.compile(rf"(?:(?!{empty_row}|{header}){cell}(?:{separator}{cell}){{{width - 1}}}\n){{1,{RUN_LINES}}}")


def _read_header(
    path: FilePath, reading: Reading, lines: Iterator[tuple[int, str]], wanted: Collection[str]
) -> tuple[_Outline, Iterator[tuple[int, str]]]:
    """The header and the lines after it. From a pipe, no more is awaited once a row has half of the wanted names."""
    head = []
    for number, text in islice(lines, HEADER_LINES):
        head.append((number, text))
        is_drained = isinstance(path, Feed) and number == path.last_line
        if is_drained and any(
            2 * found[0][0] >= len(set(wanted)) for found in _possible_headers(reading, head, wanted)
        ):
            break
    if not (possible := _possible_headers(reading, head, wanted)):
        raise no_rows(path)
    (n_matches, _), dialect, cells, n_lines = max(possible, key=lambda entry: entry[0])
    if not n_matches:
        raise error_at(
            path,
            None,
            f"no header has a column {quoted(next(iter(wanted)))}. The first row has {listed(cells)}."
            + (" Name the column of labels with --label." if reading.label is None and "label" in wanted else ""),
        )
    header, header_line = [cell.strip() for cell in cells], head[n_lines - 1][0]
    while not header[-1]:
        header.pop()
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise error_at(path, header_line, f"two columns are named {quoted(repeated[0])}.")
    return _Outline(dialect, cells, header, header_line), chain(head[n_lines:], lines)


def _has_row_name(header: list[str], row: list[str], text: str, number: int) -> bool:
    """R's write.table starts each row with its name, in quotes or as its number, and gives that column no header."""
    is_longer = len(row) == len(header) + 1 and bool(row[-1].strip())
    return is_longer and (row[0] == str(number) or text.startswith('"'))


def _possible_headers(reading: Reading, head: list[tuple[int, str]], wanted: Collection[str]) -> list[Any]:
    """For each row under each separator: its merit, the dialect, its cells, and the number of lines down to its end."""
    keys, found = set(map(folded, wanted)), []
    quoting = csv.QUOTE_NONE if reading.no_quotes else csv.QUOTE_MINIMAL
    for separator in (reading.separator or ("\t" if reading.format == "tsv" else ",")) + SEPARATORS:
        dialect: dict[str, Any] = {"delimiter": separator, "quoting": quoting, "skipinitialspace": True}
        reader = csv.reader((text + "\n" for _, text in head), **dialect)
        with suppress(csv.Error):
            for cells in reader:
                # Spaces part the cells only in a row that has no other separator.
                is_prose = separator == " " != reading.separator and set(SEPARATORS[:-1]) & set("".join(cells))
                if (names := set(map(folded, cells)) - {""}) and not is_prose:
                    found.append(((len(names & keys), len(names) > 1), dialect, cells, reader.line_num))
    return found


def listed(names: list[str]) -> str:
    return first_few(names, COLUMNS_SHOWN, quoted)


def _rows(
    path: FilePath, lines: Iterator[tuple[int, str]], dialect: dict[str, Any], taken: list[tuple[int, str]]
) -> Iterator[tuple[int, list[str], str]]:
    """Each row's first line, cells and text. pandas tells neither a row's line nor that it is too short.

    `taken` holds the lines of the row that is being read.
    """
    cure = "If quotes are plain characters here, use --no-quotes."

    def texts() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line[1] + "\n"

    try:
        for cells in csv.reader(texts(), strict=True, **dialect):
            if len(taken) > 1 and dialect["delimiter"] == "\t" and any("\t" in cell for cell in cells):
                raise error_at(path, taken[0][0], f"a quote opens here and takes in the next row. {cure}")
            yield taken[0][0], cells, "".join([text + "\n" for _, text in taken])
            taken.clear()
    except csv.Error as error:
        raise error_at(path, taken[0][0], f"a cell is badly quoted or too long ({error}). {cure}") from None
