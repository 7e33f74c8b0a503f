"""CSV and TSV files as features: a column of numbers is one feature, and a column of text has one for each level."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset, csr
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, quoted
from maxent_fast.io.table import Table


def read_delimited(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    label, group = reading.label or "label", reading.group
    settled = [*(reading.number_columns or ()), *(reading.text_columns or ())]
    as_text = [group or label, *reading.categorical, *(reading.text_columns or ())]
    table = Table(path, reading, [*settled, label], as_text)
    if reading.number_columns is None:
        reading = _with_columns(table, replace(reading, label=label))
    numeric = {table.place_of(name): name for name in reading.number_columns or ()}
    textual = {table.place_of(name): name for name in reading.text_columns or ()}
    roles = {"offsets": reading.offset}
    if labelled:
        roles |= {"weights": reading.weight, "labels": label if group else None}
    places = {role: table.place_of(name) for role, name in roles.items() if name}
    cure = "" if settled else "Or name the column in --categorical or --ignore."
    numbers = dict(zip(wanted := [*numeric, *places.values()], table.numbers(wanted, cure), strict=True))
    parts: dict[str, Any] = {role: numbers[place] for role, place in places.items()}
    if group:
        parts["groups"] = table.filled_levels(table.place_of(group))[1]
    elif labelled:
        parts["labels"] = table.texts(table.place_of(label))
    X, names = _features(table, numeric, textual, numbers)
    return Dataset(path, replace(reading, decimal=table.decimal), X, names, table.lines, **parts)


def _with_columns(table: Table, reading: Reading) -> Reading:
    """Every column without another role gives features. An unnamed first one holds row names, as R writes them."""
    roles = (reading.label, reading.group, reading.weight, reading.offset, *reading.ignore)
    taken = {table.place_of(name) for name in roles if name}
    categorical = set(map(table.place_of, reading.categorical))
    numeric: list[str] = []
    textual: list[str] = []
    for place, name in enumerate(table.header):
        if not name and place:
            levels, codes = table.levels(place)
            if any(levels):
                raise table.error_in(place, np.argmax(np.array(levels, bool)[codes]), "there is a value but no header.")
        elif name and place not in taken:
            (numeric if place not in categorical and table.is_numeric(place) else textual).append(name)
    return replace(reading, number_columns=tuple(numeric), text_columns=tuple(textual))


def _features(
    table: Table, numeric: dict[int, str], textual: dict[int, str], numbers: dict[int, Vector]
) -> tuple[Any, list[str]]:
    """Features are named as for dict rows in Python: `column`, or `column=level`. An empty cell has none."""
    values = np.empty((len(table.lines), len(numeric) + len(textual)))
    for column, place in enumerate(numeric):
        values[:, column] = numbers[place]
    names = list(numeric.values())
    if not textual:
        return values, names
    columns = np.empty(values.shape, np.int32)
    columns[:, : len(numeric)] = np.arange(len(numeric))
    for column, (place, name) in enumerate(textual.items(), len(numeric)):
        levels, codes = _sorted_levels(*table.levels(place))
        columns[:, column], values[:, column] = len(names) + codes, codes >= 0
        names += [f"{name}={level}" for level in levels]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise error_at(table.path, None, f"two columns both give the feature {quoted(repeated[0])}. Rename one.")
    is_set = values != 0
    return csr(values[is_set], columns[is_set], run_starts(is_set.sum(axis=1)), len(names)), names


def _sorted_levels(levels: list[str], codes: Array) -> tuple[list[str], Array]:
    """The empty level gets -1. A spreadsheet respells true as TRUE, so those two words lose their case."""
    levels = [level.lower() if level.lower() in ("true", "false") else level for level in levels]
    ranks = {level: rank for rank, level in enumerate(sorted(set(levels) - {""}))}
    return list(ranks), np.array([ranks.get(level, -1) for level in levels])[codes]
