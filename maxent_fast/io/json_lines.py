"""JSON Lines: an object on each line, whose keys give features as a dict does in Python."""

import json
import sys
from array import array
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset, file_origin
from maxent_fast.io.numerals import NA_CURE, NOT_AVAILABLE
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import composed, error_at, filled_lines, quoted
from maxent_fast.tables.cells import level_name
from maxent_fast.tables.records import read_records


def read_json_lines(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    label, groups = reading.label or "label", reading.group_columns
    roles = {"offsets": reading.offset} | ({"labels": label, "weights": reading.weight} if labelled else {})
    parts: dict[str, list[Any]] = {role: [] for role, key in roles.items() if key}
    left_out = {label, *groups, reading.weight, reading.offset, *reading.ignore}
    unseen, lines, sets = {*reading.ignore, *reading.categorical}, array("q"), []

    def rows() -> Iterator[dict[str, Any]]:
        for line, text in filled_lines(path, reading):
            try:
                row = _object(text)
                sets.append(tuple(_text(key, row.get(key), reading) for key in groups))
                for role, part in parts.items():
                    key, is_text = str(roles[role]), role == "labels" and not groups
                    part.append(_text(key, row.get(key), reading) if is_text else _number(key, row.get(key), role))
            except ValueError as error:
                raise error_at(path, line, str(error)) from None
            lines.append(line)
            unseen.difference_update(row if unseen else ())
            yield {key: _cell(value, key in reading.categorical) for key, value in row.items() if key not in left_out}

    cells = read_records(rows(), file_origin(path, lines))
    cells.categorical = reading.categorical
    if unseen and lines and reading.number_columns is None:
        raise error_at(path, None, f"no line has the key {quoted(min(unseen))}.")
    numbers: dict[tuple[str, ...], int] = {}
    if groups:
        parts["groups"] = [numbers.setdefault(names, len(numbers)) for names in sets]
    arrays = {role: np.array(part, object if role == "labels" and not groups else None) for role, part in parts.items()}
    numeric = tuple(key for key in cells.keys if isinstance(key, str))
    reading = replace(reading, label=label, number_columns=numeric)
    return Dataset.of_cells(path, reading, cells, np.array(lines), set_names=list(numbers) or None, **arrays)


def _cell(value: Any, is_categorical: bool) -> Any:
    """As in a CSV file, the blanks around a text do not count."""
    if isinstance(value, str):
        return value.strip()
    return level_name(value) if is_categorical and isinstance(value, int | float) and value == value else value


def _object(text: str) -> dict[Any, Any]:
    if text.startswith("["):
        raise ValueError(
            "this starts a JSON array, but JSON Lines has one object on each line, with no [ ] around them."
        )
    try:
        row = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"this is not a whole JSON object ({error.msg}, at character {error.colno}).") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply.") from None
    if not isinstance(row, dict):
        raise ValueError(f"expected one JSON object on each line, but found {quoted(text)}.")
    return row if "".join(row).isascii() else {composed(key): value for key, value in row.items()}


def _text(key: str, value: Any, reading: Reading) -> str:
    value = value.strip() if isinstance(value, str) else value
    if value is None or value == "":
        raise ValueError(f"{quoted(key)} is missing. Name the keys with --label and, to rank, --group.")
    if isinstance(value, list | dict) or value != value:
        raise ValueError(f"{quoted(key)} must be a string or a number, but is {quoted(value)}.")
    if value in NOT_AVAILABLE and not reading.na_is_text:
        raise ValueError(f"in {quoted(key)}, {quoted(value)} marks a missing value. {NA_CURE}")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)


def _number(key: str, value: Any, role: str) -> float:
    if role == "offsets" and value in ("-inf", -np.inf):
        return -np.inf
    if not (isinstance(value, int | float) and abs(value) <= sys.float_info.max):
        raise ValueError(f"{quoted(key)} must be a finite number, but is {quoted(json.dumps(value))}.")
    return float(value)
