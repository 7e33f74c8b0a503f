"""JSON Lines: an object on each line, whose keys give features as a dict does in Python."""

import json
import sys
from array import array
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset, csr
from maxent_fast.io.numerals import looks_numeric
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, filled_lines, quoted


def read_json_lines(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    label, group = reading.label or "label", reading.group
    roles = {"groups": group, "offsets": reading.offset}
    roles |= {"labels": label, "weights": reading.weight} if labelled else {}
    parts: dict[str, list[Any]] = {role: [] for role, key in roles.items() if key}
    features = _Features(reading, {label, group, reading.weight, reading.offset, *reading.ignore})
    lines = array("q")
    for line, text in filled_lines(path, reading):
        try:
            row = _object(text)
            for role, part in parts.items():
                is_text = role == "groups" or (role == "labels" and not group)
                part.append((_text if is_text else _number)(str(roles[role]), row.get(roles[role])))
            features.add(row)
        except ValueError as error:
            raise error_at(path, line, str(error)) from None
        lines.append(line)
    if lines and reading.number_columns is None:
        _check_keys(path, reading, features)
    if group:
        numbers: dict[str, int] = {}
        parts["groups"] = [numbers.setdefault(name, len(numbers)) for name in parts["groups"]]
    arrays: dict[str, Any] = {
        role: np.array(part, object if role == "labels" and not group else None) for role, part in parts.items()
    }
    settled = replace(reading, label=label, number_columns=features.keys_of(False), text_columns=features.keys_of(True))
    return Dataset(path, settled, features.matrix(), list(features.names), np.array(lines), **arrays)


class _Features:
    """A key holds numbers or text throughout, so that "3" among numbers does not quietly become a category."""

    def __init__(self, reading: Reading, left_out: set[str | None]) -> None:
        self._left_out, self._categorical = left_out, set(reading.categorical)
        self._is_text = dict.fromkeys(reading.number_columns or (), False)
        self._is_text |= dict.fromkeys(reading.text_columns or (), True)
        self._columns, self._values, self._starts = array("i"), array("d"), array("q", [0])
        self.names: dict[str, int] = {}
        self.keys: set[str] = set()
        self.has_only_numerals: dict[str, bool] = {}

    def add(self, row: dict[str, Any]) -> None:
        self.keys.update(row)
        for key, value in row.items():
            if value is not None and key not in self._left_out:
                for name, number in self._entries(key, value):
                    self._columns.append(self.names.setdefault(name, len(self.names)))
                    self._values.append(number)
        self._starts.append(len(self._columns))

    def _entries(self, key: str, value: Any) -> Iterator[tuple[str, float]]:
        is_text = isinstance(value, str | list) or key in self._categorical
        if self._is_text.setdefault(key, is_text) != is_text:
            here, before = ("text", "numbers") if is_text else ("a number", "text")
            raise ValueError(
                f"{quoted(key)} has {here} here and had {before} before. For categories, use --categorical."
            )
        if not is_text:
            yield key, _number(key, value)
        elif isinstance(value, list) and not all(isinstance(item, str) for item in value):
            raise ValueError(f"the list in {quoted(key)} must hold only strings. Give each number a key of its own.")
        else:
            if value != "" and self.has_only_numerals.get(key, True):
                self.has_only_numerals[key] = isinstance(value, str) and bool(looks_numeric(value))
            for item in value if isinstance(value, list) else [value]:
                yield f"{key}={item if isinstance(item, str) else _text(key, item)}", 1

    def keys_of(self, is_text: bool) -> tuple[str, ...]:
        return tuple(key for key, kind in self._is_text.items() if kind == is_text)

    def matrix(self) -> Any:
        return csr(np.array(self._values), np.array(self._columns), np.array(self._starts), len(self.names))


def _check_keys(path: FilePath, reading: Reading, features: _Features) -> None:
    if unseen := [key for key in (*reading.ignore, *reading.categorical) if key not in features.keys]:
        raise error_at(path, None, f"no line has the key {quoted(unseen[0])}.")
    for key, has_only_numerals in features.has_only_numerals.items():
        if has_only_numerals and key not in reading.categorical:
            cause = f"{quoted(key)} has only numbers in quotes. Drop the quotes, or for categories use --categorical."
            raise error_at(path, None, cause)


def _object(text: str) -> dict[Any, Any]:
    try:
        row = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"this is not a whole JSON object ({error.msg}, at character {error.colno}).") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply.") from None
    if not isinstance(row, dict):
        raise ValueError(f"expected one JSON object on each line, but found {quoted(text)}.")
    return row


def _text(key: str, value: Any) -> str:
    if value is None or value == "":
        raise ValueError(f"{quoted(key)} is missing. Name the keys with --label and, to rank, --group.")
    if isinstance(value, list | dict) or value != value:
        raise ValueError(f"{quoted(key)} must be a string or a number, but is {quoted(value)}.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)


def _number(key: str, value: Any) -> float:
    if not (isinstance(value, int | float) and abs(value) <= sys.float_info.max):
        raise ValueError(f"{quoted(key)} must be a finite number, but is {quoted(json.dumps(value))}.")
    return float(value)
