"""OTSoft tableaux: two rows of constraint names, then an input, a candidate, its frequency and its violations."""

import csv
from array import array
from collections import Counter

import numpy as np

from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset, csr
from maxent_fast.io.numerals import parse_numbers
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, numbered_lines, quoted

FIRST_CONSTRAINT = 3


def read_otsoft(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    """A feature is minus the violations, so that a weight is a penalty, as phonologists write it."""
    separator = reading.separator or "\t"
    rows = [(line, cells) for line, text in numbered_lines(path, reading) if any(cells := _cells(text, separator))]
    names = _constraints(path, rows[:2])
    rows = rows[2:]
    inputs: dict[str, int] = {}
    groups, starts, columns, texts, lines = array("q"), [0], array("i"), [], []
    for line, cells in rows:
        if len(cells) < 2 or not cells[1] or not (cells[0] or groups):
            raise error_at(path, line, f"the {'candidate' if cells[0] or groups else 'input'} is missing.")
        if len(cells) > FIRST_CONSTRAINT + len(names):
            raise error_at(path, line, f"there are more violations than the {len(names)} constraints.")
        groups.append(inputs.setdefault(cells[0], len(inputs)) if cells[0] else groups[-1])
        # The frequency goes through as column 0.
        for column, cell in enumerate(cells[FIRST_CONSTRAINT - 1 :]):
            if cell:
                columns.append(column)
                texts.append(cell)
                lines.append(line)
        starts.append(len(texts))
    values = parse_numbers(texts, reading.decimal, ".", lambda place, cause: error_at(path, lines[place], cause))[0]
    table = csr(values, np.array(columns), np.array(starts), 1 + len(names))
    return Dataset(
        path,
        reading,
        -table[:, 1:],
        names,
        np.array([line for line, _ in rows]),
        table[:, [0]].toarray()[:, 0],
        groups=np.array(groups),
        candidates=np.array([cells[1] for _, cells in rows], object),
    )


def _cells(text: str, separator: str) -> list[str]:
    """A spreadsheet quotes a cell that has a comma, but a lone quote is a stress mark."""
    try:
        cells = next(csv.reader([text], delimiter=separator, strict=True), [])
    except csv.Error:
        cells = text.split(separator)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _constraints(path: FilePath, headers: list[tuple[int, list[str]]]) -> list[str]:
    if len(headers) < 2:
        raise error_at(path, None, "expected two rows of constraint names.")
    for line, cells in headers:
        if any(cells[:FIRST_CONSTRAINT]):
            cause = "expected a row of constraint names after three empty cells. Pass over a title with --skip-lines."
            raise error_at(path, line, cause)
    line, names = headers[0][0], headers[0][1][FIRST_CONSTRAINT:]
    if not all(names):
        raise error_at(path, line, f"constraint {names.index('') + 1} has no name.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise error_at(path, line, f"two constraints are named {quoted(repeated[0])}.")
    return names
