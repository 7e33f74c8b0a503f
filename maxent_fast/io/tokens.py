"""Lines of names through the compiled scanner: what the event, megam and TADM readers share."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset, csr
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, in_batches, quoted
from maxent_fast.kernels import scanner

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_EXPECTED = {"colon": "name:number", "equals": "name=number", "pairs": "a name and a number"}


def scan(path: FilePath, reading: Reading, blocks: Iterable[tuple[Array, str]], label_place: str = "first") -> Dataset:
    """Each block is some lines' numbers and their text."""
    style, seed = reading.values or "none", secrets.randbits(64)
    labels, names = scanner.Names(seed), scanner.Names(seed)
    # A bytearray grows in place, so the matrix is never held twice.
    rows, columns, values = bytearray(), bytearray(), bytearray()
    for lines, text in blocks:
        new_rows, room = np.empty((len(lines), 3), np.int64), len(text) // 2 + 1
        new_columns, new_values = np.empty(room, np.int32), np.empty(0 if style == "none" else room)
        encoded = text.encode(errors="replace")
        try:
            n_rows, n_entries = scanner.scan(
                encoded, label_place, style, labels, names, new_rows, new_columns, new_values
            )
        except ValueError as error:
            index, token = error.args
            cause = f"expected {_EXPECTED[style]} (--values {style}), but found {quoted(token)}."
            raise error_at(path, lines[index], cause) from None
        new_rows[:n_rows, 0] = lines[new_rows[:n_rows, 0]]
        rows += new_rows[:n_rows].tobytes()
        columns += new_columns[:n_entries].tobytes()
        values += new_values[:n_entries].tobytes()
    line_numbers, label_numbers, lengths = np.frombuffer(rows, np.int64).reshape(-1, 3).T
    indices, distinct = np.frombuffer(columns, np.int32), names.to_list()
    data = np.ones(len(indices), np.float32) if style == "none" else np.frombuffer(values)
    return Dataset(
        path,
        replace(reading, values=style),
        csr(data, indices, run_starts(lengths), len(distinct)),
        distinct,
        line_numbers.copy(),
        None if label_place == "none" else np.array(labels.to_list(), object)[label_numbers],
    )


def in_blocks(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[Array, str]]:
    for batch in in_batches(lines):
        numbers, texts = zip(*batch, strict=True)
        yield np.array(numbers), "\n".join(texts)


def count_of(text: str, path: FilePath, line: int, what: str) -> float:
    """A finite number that is not negative."""
    try:
        if 0 <= (count := float(text)) < np.inf:
            return count
    except ValueError:
        pass
    raise error_at(path, line, f"{what} must be a number from 0 up, but is {quoted(text)}.")


def whole_number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 19 else None


def proportion_of_entries(data: Dataset, columns: list[int]) -> float:
    is_counted = np.zeros(len(data.names), bool)
    is_counted[columns] = True
    return np.count_nonzero(is_counted[data.X.indices]) / max(1, data.X.nnz)
