"""The one encoder: cells as a matrix of a schema's features, with an error or a warning for whatever does not fit."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, run_starts
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.messages import first_few, warn
from maxent_fast.tables.cells import Cells, Form, Key, column_of, level_name
from maxent_fast.tables.schema import Schema, indicator_name

# In place of a feature, a key may be unknown, stand for an empty cell, or be a text with some known term.
UNKNOWN, EMPTY, TEXT = range(-1, -4, -1)
NAMES_SHOWN = 5


def encode(schema: Schema, cells: Cells, excused: Array | None = None, *, is_training: bool = False) -> Matrix:
    """`excused` marks rows whose missing numbers do not matter. Entries of the result may repeat."""
    for column, error in cells.refused.items():
        if column in schema.inputs:
            raise error
    if cells.form is Form.TABLE and (absent := schema.inputs.keys() - cells.columns):
        listed = first_few([name for name in schema.inputs if name in absent], NAMES_SHOWN, repr)
        raise cells.origin.error(None, f"it lacks {listed}, which the model was trained on.")
    places, extras = _look_up(schema, cells), []
    if has_unknown := UNKNOWN in places:
        cells = _with_numbers_as_levels(schema, cells, places, is_training)
        places = _resolve(schema, cells, _look_up(schema, cells))
        extras += [_text_features(schema, cells, places, column) for column in schema.texts]
    features = np.array(places, np.int32)
    matrix = _with_features(cells, features, len(schema.vocabulary))
    if cells.form is Form.RECORDS and schema.columns:
        matrix = _with_absent_numbers(schema, matrix)
    if matrix.values is not None and not math.isfinite(matrix.squared_norm()):
        matrix, indicators = _with_missing_filled(schema, cells, matrix, excused)
        extras.append(indicators)
    if not is_training:
        if cells.form is Form.RECORDS and schema.filled:
            _warn_of_absent_columns(schema, cells, has_unknown)
        if has_unknown and UNKNOWN in places:
            _warn_of_unknown(schema, cells, features)
    extras = [extra for extra in extras if extra.nnz]
    return Matrix.viewing(sum(extras, matrix.to_scipy())) if extras else matrix


def _look_up(schema: Schema, cells: Cells) -> list[int]:
    find = schema.vocabulary.get
    return [find(key if isinstance(key, str) else f"{key[0]}={key[1]}", UNKNOWN) for key in cells.keys]


def _with_numbers_as_levels(schema: Schema, cells: Cells, places: list[int], is_training: bool) -> Cells:
    """A column of codes, such as 10, 20 and 30, may come as numbers although it was trained as categories."""
    if cells.form is Form.NAMES:
        return cells
    coded = [j for j, key in enumerate(cells.keys) if places[j] == UNKNOWN and _is_worded(schema, key)]
    if not coded:
        return cells
    (starts, columns, values), keys = (array.copy() for array in cells.entries()), list(cells.keys)
    for j in coded:
        column, entries = str(keys[j]), np.flatnonzero((columns == j) & ~np.isnan(values))
        distinct, codes = np.unique(values[entries], return_inverse=True)
        if len(distinct) and (is_training or not (spell := _spelling_of_numbers(schema.levels.get(column)))):
            raise cells.error_at_key(j, _wrong_type(cells, column, "a number", "text"))
        columns[entries], values[entries] = len(keys) + codes, 1
        keys += [(column, spell(value)) for value in distinct.tolist()]
    return replace(cells, matrix=Matrix((len(starts) - 1, len(keys)), starts, columns, values), keys=keys)


def _is_worded(schema: Schema, key: Key) -> bool:
    return isinstance(key, str) and (key in schema.categories or key in schema.texts)


def _spelling_of_numbers(levels: list[str] | None) -> Any:
    """The function from a number to its level, or None if no level is a number or a truth value."""
    if levels and {*map(level_name, levels)} <= {"true", "false"}:
        return lambda value: {0: "false", 1: "true"}.get(value, level_name(value))
    return level_name if any(level.lstrip("-").replace(".", "", 1).isdecimal() for level in levels or ()) else None


def _wrong_type(cells: Cells, column: str, found: str, expected: str) -> str:
    cure = cells.origin.cure("Give it one type throughout.", "For categories, train with --categorical.")
    return f"{column!r} has {found} here, but {expected} in the training data. {cure}"


def _resolve(schema: Schema, cells: Cells, places: list[int]) -> list[int]:
    """Look again at the keys that are no feature as they are spelt."""
    for j, key in enumerate(cells.keys):
        if places[j] != UNKNOWN:
            continue
        if isinstance(key, str):
            if cells.form is not Form.NAMES and _is_worded(schema, key):
                places[j] = EMPTY
            elif not key.isascii() or cells.origin.is_file:
                places[j] = UNKNOWN if (place := schema.place_of_respelt(key)) is None else place
        elif key[0] in schema.categories:
            place = schema.place_of_respelt(f"{key[0]}={key[1]}")
            places[j] = place if place is not None else UNKNOWN if key[1] else EMPTY
        elif key[0] in schema.vocabulary:
            raise cells.error_at_key(j, _wrong_type(cells, key[0], f"the text {key[1][:40]!r}", "numbers"))
        elif not key[1]:
            places[j] = EMPTY
    return places


def _text_features(schema: Schema, cells: Cells, places: list[int], column: str) -> Any:
    """The column's part of the matrix. It marks in `places` the texts that have a known term."""
    encoder, width = schema.texts[column], len(schema.vocabulary)
    chosen = [j for j, key in enumerate(cells.keys) if isinstance(key, tuple) and key[0] == column]
    if not (chosen and any(encoder.terms.values())):
        return sparse.csr_array((cells.matrix.shape[0], width))
    rows = encoder.encode([cells.keys[j][1] for j in chosen])
    for place in np.flatnonzero(np.diff(rows.indptr)).tolist():
        places[chosen[place]] = TEXT
    first = schema.vocabulary[encoder.first_name(column)]
    rows = sparse.csr_array((rows.data, rows.indices + first, rows.indptr), shape=(len(chosen), width))
    return cells.matrix.to_csr()[:, chosen] @ rows


def _with_features(cells: Cells, features: Array, n_features: int) -> Matrix:
    """The cells' entries, moved to their features. Those that have none are dropped."""
    matrix, shape = cells.matrix, (cells.matrix.shape[0], n_features)
    is_kept_whole = matrix.starts is None or (cells.origin.is_file and cells.form is Form.NAMES)
    if is_kept_whole and np.array_equal(features, np.arange(n_features)):
        return matrix
    if matrix.starts is None and (cells.form is Form.TABLE or len(features) >= n_features / 2):
        X, is_known = np.zeros(shape, matrix.to_scipy().dtype), features >= 0
        X[:, features[is_known]] = matrix.to_scipy()[:, is_known]
        return Matrix.viewing(X)
    starts, columns, values = (matrix.starts, matrix.columns, matrix.values)
    if starts is None:
        starts, columns, values = cells.entries()
    columns = features[columns]
    if cells.form is Form.TABLE and values is not None:
        columns[values == 0] = UNKNOWN
    return Matrix(shape, starts, columns, values).without_negative_columns()


def _with_absent_numbers(schema: Schema, matrix: Matrix) -> Matrix:
    """A dict that lacks a number column of the training table has a missing number there, not a zero."""
    assert matrix.starts is not None
    (n_rows, _), n_numbers = matrix.shape, len(schema.numbers)
    # A table's numbers are its first features.
    is_number = matrix.columns < n_numbers
    if np.count_nonzero(is_number) == n_rows * n_numbers:
        return matrix
    gaps = np.full((n_rows, n_numbers), np.nan)
    gaps[np.repeat(np.arange(n_rows), np.diff(matrix.starts))[is_number], matrix.columns[is_number]] = 0
    absent = sparse.csr_array(gaps)
    absent.resize(matrix.shape)
    return Matrix.viewing(matrix.to_scipy() + absent)


def _with_missing_filled(schema: Schema, cells: Cells, matrix: Matrix, excused: Array | None) -> tuple[Matrix, Any]:
    """The matrix with the training means in place of NaN, and the indicators that go with them."""
    assert matrix.values is not None
    values, names = matrix.values.astype(np.float64), list(schema.vocabulary)
    entries = np.flatnonzero(~np.isfinite(values))
    rows, features = matrix.places_of(entries)
    is_infinite, values[entries] = np.isinf(values[entries]), 0
    kept = slice(None) if excused is None else ~excused[rows]
    entries, rows, features, is_infinite = entries[kept], rows[kept], features[kept], is_infinite[kept]
    if is_infinite.any():
        row, feature = rows[is_infinite][0], features[is_infinite][0]
        raise cells.origin.error(row, f"in column {names[feature]!r}, a number is infinity or too large.")
    indicators = np.full(len(names), UNKNOWN)
    if len(entries):
        if schema.means is None:
            setting = cells.origin.cure('missing="indicator"', "--missing indicator")
            cure = f"Fill it in, drop the row, or train with {setting}."
            raise cells.origin.error(rows[0], f"in column {names[features[0]]!r}, a number is missing (NaN). {cure}")
        means = np.zeros(len(names))
        for feature in np.unique(features).tolist():
            means[feature] = schema.means.get(names[feature], 0.0)
            indicators[feature] = schema.vocabulary.get(indicator_name(names[feature]), UNKNOWN)
        values[entries] = means[features]
    is_marked = indicators[features] >= 0
    marks = np.ones(np.count_nonzero(is_marked)), (rows[is_marked], indicators[features][is_marked])
    return Matrix(matrix.shape, matrix.starts, matrix.columns, values), sparse.csr_array(marks, shape=matrix.shape)


def _warn_of_absent_columns(schema: Schema, cells: Cells, has_unknown: bool) -> None:
    """Sparse dicts may leave out any key. But one that every training row had has more likely been renamed."""
    present = set(map(column_of, cells.keys))
    absent = [column for column in schema.filled if column not in present]
    if absent and cells.matrix.shape[0]:
        is_dense = schema.columns or len(schema.filled) == len(schema.inputs)
        absent = [column for column in absent if not (schema.columns and column in schema.numbers)]
        if absent and (is_dense or (has_unknown and not present <= schema.inputs.keys())):
            listed = first_few(absent, NAMES_SHOWN, repr)
            warn(f"{cells.origin.place(None)}: no row has {listed}, which every training row had. It counts as zero.")


def _warn_of_unknown(schema: Schema, cells: Cells, features: Array) -> None:
    origin, keys, (starts, columns, values) = cells.origin, cells.keys, cells.entries()
    kinds = features[columns]
    is_unknown, is_known = (kinds == UNKNOWN) & (values == values), (kinds >= 0) | (kinds == TEXT)
    unknown = [(j, key) for j in np.flatnonzero(features == UNKNOWN).tolist() if isinstance(key := keys[j], tuple)]
    if schema.columns or origin.is_file:
        for _, (column, level) in unknown:
            if known := schema.caseless.get(f"{column}={level}".casefold()):
                warn(f"{f'{column}={level}'!r} is ignored: the model knows only {known!r}.")
                break
    if unknown and len(starts) > 2:
        counts = np.bincount(columns, minlength=len(keys)).tolist()
        n_values: Counter[str] = Counter()
        for j, (column, _) in unknown:
            n_values[column] += counts[j] * (column in schema.categories)
        seen = {column_of(keys[j]) for j in np.flatnonzero(features >= 0).tolist()}
        for column in sorted(column for column, count in n_values.items() if count > 1 and column not in seen):
            known = first_few(schema.levels[column], NAMES_SHOWN, repr)
            warn(f"{origin.place(None)}: the model knows none of the values of {column!r}. It was trained on {known}.")
    n_unknown, n_known = (run_starts(mask)[starts] for mask in (is_unknown, is_known))
    if len(rows := np.flatnonzero((n_unknown[1:] > n_unknown[:-1]) & (n_known[1:] == n_known[:-1]))):
        key, others = keys[columns[starts[rows[0]] + is_unknown[starts[rows[0]] :].argmax()]], len(rows) - 1
        name = key if isinstance(key, str) else f"{key[0]}={key[1][:40]}"
        more = f" The same holds for {others:,} more row{'s' * (others > 1)}." if others else ""
        warn(f"{origin.place(rows[0])}: the model knows none of the features here, such as {name!r}.{more}")
