"""Warnings for input that a model would otherwise take for zeros."""

from collections import Counter

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.messages import first_few, warn
from maxent_fast.tables.cells import Cells, column_of
from maxent_fast.tables.schema import Schema

# In place of a feature, a key may be unknown, stand for an empty cell, or be a text with some known term.
UNKNOWN, EMPTY, TEXT = range(-1, -4, -1)
NAMES_SHOWN = 5


def warn_of_absent_columns(schema: Schema, cells: Cells, places: list[int]) -> None:
    """Sparse dicts may leave out any key. But one that every training row had has more likely been renamed."""
    if cells.matrix.shape[0] > 1:
        present = {column_of(key) for key, place in zip(cells.keys, places, strict=True) if place != EMPTY}
    else:
        # One empty cell is no reason to warn.
        present = {*cells.columns, *map(column_of, cells.keys)}
    absent = [column for column in schema.filled if column not in present]
    if absent and cells.matrix.shape[0]:
        is_dense = schema.columns or len(schema.filled) == len(schema.inputs)
        absent = [column for column in absent if not (schema.columns and column in schema.numbers)]
        if absent and (is_dense or (UNKNOWN in places and not present <= schema.inputs.keys())):
            listed = first_few(absent, NAMES_SHOWN, repr)
            warn(f"{cells.origin.place(None)}: no row has {listed}, which every training row had. It counts as zero.")


def warn_of_unknown(schema: Schema, cells: Cells, places: list[int]) -> None:
    """`places` has each key's feature. One unseen level gets a warning only if it differs just in case."""
    unknown = {j: key for j, key in enumerate(cells.keys) if places[j] == UNKNOWN and isinstance(key, tuple)}
    if schema.columns or cells.origin.is_file:
        for column, level in unknown.values():
            if known := schema.caseless.get(f"{column}={level}".casefold()):
                warn(f"{f'{column}={level}'!r} is ignored: the model knows only {known!r}.")
                break
    if cells.matrix.shape[0] == 1 and max(places) >= 0:
        return
    _warn_of_columns(schema, cells, places, unknown)
    _warn_of_rows(cells, np.array(places, np.int32))


def _warn_of_columns(schema: Schema, cells: Cells, places: list[int], unknown: dict[int, tuple[str, str]]) -> None:
    seen = {column_of(key) for key, place in zip(cells.keys, places, strict=True) if place >= 0} if unknown else ()
    n_values: Counter[str] = Counter()
    for j, (column, _) in unknown.items():
        if column in schema.categories and column not in seen:
            n_values[column] += int(cells.matrix.column_counts[j])
    for column in (column for column, count in n_values.items() if count > 1):
        known, place = first_few(schema.levels[column], NAMES_SHOWN, repr), cells.origin.place(None)
        warn(f"{place}: the model knows none of the values of {column!r}. It was trained on {known}.")


def _warn_of_rows(cells: Cells, places: Array) -> None:
    starts, columns, values = cells.entries()
    found = places[columns]
    is_unknown, is_known = (found == UNKNOWN) & ~np.isnan(values), (found >= 0) | (found == TEXT)
    has_unknown, has_known = (np.diff(run_starts(mask)[starts]) > 0 for mask in (is_unknown, is_known))
    if len(rows := np.flatnonzero(has_unknown & ~has_known)):
        first, others = starts[rows[0]], len(rows) - 1
        key = cells.keys[columns[first + is_unknown[first:].argmax()]]
        name = key if isinstance(key, str) else f"{key[0]}={key[1][:40]}"
        more = f" The same holds for {others:,} more row{'s' * (others > 1)}." if others else ""
        warn(f"{cells.origin.place(rows[0])}: the model knows none of the features here, such as {name!r}.{more}")
