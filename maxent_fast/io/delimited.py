"""CSV and TSV files: which columns hold numbers, which hold text, and which have another role."""

from dataclasses import replace
from typing import Any

import numpy as np

from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset, numbered_sets
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import composed
from maxent_fast.io.table import Table
from maxent_fast.tables.frames import Levels, table_cells


def read_delimited(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    label, groups = reading.label or "label", reading.group_columns
    settled = [*(reading.number_columns or ()), *(reading.text_columns or ())]
    as_text = [*(groups or [label]), *reading.categorical, *reading.text, *(reading.text_columns or ())]
    table = Table(path, reading, [*settled, label], as_text)
    if reading.number_columns is None:
        reading = _with_columns(table, replace(reading, label=label))
    numeric = {table.place_of(name): name for name in reading.number_columns or ()}
    roles = {"offsets": reading.offset}
    if labelled:
        roles |= {"weights": reading.weight, "labels": label if groups else None}
    places = {role: table.place_of(name) for role, name in roles.items() if name}
    cure = "" if settled else "Or name the column in --categorical or --ignore."
    found = table.numbers([*numeric, *places.values()], cure, may_be_missing=numeric, offsets=places.get("offsets"))
    parts: dict[str, Any] = dict(zip(places, found[len(numeric) :], strict=True))
    if groups:
        keys = [table.filled_levels(table.place_of(name)) for name in groups]
        parts["groups"] = numbered_sets([codes for _, codes in keys])
        firsts = np.unique(parts["groups"], return_index=True)[1]
        parts["set_names"] = list(
            zip(*(np.array(levels, object)[codes[firsts]] for levels, codes in keys), strict=True)
        )
    elif labelled:
        parts["labels"] = table.texts(table.place_of(label))
    numbers = np.column_stack([np.empty((len(table.lines), 0)), *found[: len(numeric)]])
    coded = {name: Levels(*table.levels(table.place_of(name))) for name in reading.text_columns or ()}
    cells = table_cells(list(numeric.values()), numbers, coded)
    declared = set(map(table.place_of, filter(table.has, reading.categorical)))
    cells.categorical = {name for name in coded if settled or table.place_of(name) in declared}
    return Dataset.of_cells(path, replace(reading, decimal=table.decimal), cells, table.lines, **parts)


def _with_columns(table: Table, reading: Reading) -> Reading:
    """Every column without another role gives features. An unnamed first one holds row names, as R writes them."""
    roles = (reading.label, *reading.group_columns, reading.weight, reading.offset, *reading.ignore)
    taken = {table.place_of(name) for name in roles if name}
    worded = set(map(table.place_of, [*reading.categorical, *reading.text]))
    numeric: list[str] = []
    textual: list[str] = []
    for place, name in enumerate(table.header):
        if not name and place:
            levels, codes = table.levels(place)
            if any(levels):
                raise table.error_in(place, np.argmax(np.array(levels, bool)[codes]), "there is a value but no header.")
        elif name and place not in taken:
            (numeric if place not in worded and table.is_numeric(place) else textual).append(composed(name))
    text = tuple(composed(table.header[table.place_of(name)]) for name in reading.text)
    return replace(reading, number_columns=tuple(numeric), text_columns=tuple(textual), text=text)
