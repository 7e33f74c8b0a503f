"""The outline of a CSV or TSV file: its separator, its header and which lines are rows."""

import csv
import io
from array import array
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.files import LONGEST_LINE, FilePath
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import composed, error_at, numbered_lines, quoted
from maxent_fast.messages import first_few

HEADER_LINES = 50
COLUMNS_SHOWN = 12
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


def read_records(path: FilePath, reading: Reading, wanted: Collection[str]) -> Records:
    """The header is the row that has most of the wanted names. That tells the separator, and what is a title."""
    lines = numbered_lines(path, reading)
    head = list(islice(lines, HEADER_LINES))
    dialect, cells, n_lines = _find_header(path, reading, [text for _, text in head], wanted)
    header, header_line = [cell.strip() for cell in cells], head[n_lines - 1][0]
    while not header[-1]:
        header.pop()
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise error_at(path, header_line, f"two columns are named {quoted(repeated[0])}.")
    rows = (row for row in _rows(path, chain(head[n_lines:], lines), dialect) if any(map(str.strip, row[1])))
    first = list(islice(rows, 2))
    if first and all(_has_row_name(header, row, text, number) for number, (_, row, text) in enumerate(first, 1)):
        header.insert(0, "")
    body, numbers, width, separator = io.BytesIO(), array("q"), len(header), dialect["delimiter"]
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
        raise error_at(path, header_line, "there are no rows below the header.")
    return Records(separator, plain, header, header_line, body, np.array(numbers))


def _has_row_name(header: list[str], row: list[str], text: str, number: int) -> bool:
    """R's write.table starts each row with its name, in quotes or as its number, and gives that column no header."""
    is_longer = len(row) == len(header) + 1 and bool(row[-1].strip())
    return is_longer and (row[0] == str(number) or text.startswith('"'))


def _find_header(
    path: FilePath, reading: Reading, head: list[str], wanted: Collection[str]
) -> tuple[dict[str, Any], list[str], int]:
    """The dialect, the header's cells, and the number of lines down to its end."""
    keys, found = set(map(folded, wanted)), []
    quoting = csv.QUOTE_NONE if reading.no_quotes else csv.QUOTE_MINIMAL
    for separator in (reading.separator or ("\t" if reading.format == "tsv" else ",")) + SEPARATORS:
        dialect: dict[str, Any] = {"delimiter": separator, "quoting": quoting, "skipinitialspace": True}
        reader = csv.reader((text + "\n" for text in head), **dialect)
        with suppress(csv.Error):
            for cells in reader:
                # Spaces part the cells only in a row that has no other separator.
                is_prose = separator == " " != reading.separator and set(SEPARATORS[:-1]) & set("".join(cells))
                if (names := set(map(folded, cells)) - {""}) and not is_prose:
                    found.append(((len(names & keys), len(names) > 1), dialect, cells, reader.line_num))
    if not found:
        raise error_at(path, None, "there are no rows.")
    (n_matches, _), dialect, cells, n_lines = max(found, key=lambda entry: entry[0])
    if not n_matches:
        raise error_at(
            path,
            None,
            f"no header has a column {quoted(next(iter(wanted)))}. The first row has {listed(cells)}."
            + (" Name the column of labels with --label." if reading.label is None and "label" in wanted else ""),
        )
    return dialect, cells, n_lines


def listed(names: list[str]) -> str:
    return first_few(names, COLUMNS_SHOWN, quoted)


def _rows(
    path: FilePath, lines: Iterator[tuple[int, str]], dialect: dict[str, Any]
) -> Iterator[tuple[int, list[str], str]]:
    """Each row's first line, cells and text. pandas tells neither a row's line nor that it is too short."""
    taken: list[tuple[int, str]] = []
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
