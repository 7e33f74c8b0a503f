"""The one encoder: cells as a matrix of a schema's features, with an error or a warning for whatever does not fit."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.messages import first_few
from maxent_fast.tables.cells import Cells, Form, Key, level_name
from maxent_fast.tables.schema import Schema, indicator_name
from maxent_fast.tables.unknown import EMPTY, NAMES_SHOWN, TEXT, UNKNOWN, warn_of_absent_columns, warn_of_unknown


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
        if (recoded := _with_numbers_as_levels(schema, cells, places, is_training)) is not cells:
            cells, places = recoded, _look_up(schema, recoded)
        places = _resolve(schema, cells, places)
        extras += [_text_features(schema, cells, places, column) for column in schema.texts]
    features = np.array(places, np.int32)
    matrix = _with_features(cells, features, len(schema.vocabulary))
    if cells.form is Form.RECORDS and schema.columns:
        matrix = _with_absent_numbers(schema, matrix)
    if not matrix.is_finite():
        matrix, indicators = _with_missing_filled(schema, cells, matrix, excused)
        extras.append(indicators)
    if not is_training:
        if cells.form is not Form.NAMES and schema.filled:
            warn_of_absent_columns(schema, cells, places)
        if has_unknown and UNKNOWN in places:
            warn_of_unknown(schema, cells, places)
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
    """Look again at the keys that match no feature as they are spelt."""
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
    chosen = [j for j, key in enumerate(cells.keys) if isinstance(key, tuple) and key[0] == column and key[1]]
    if not (chosen and any(encoder.terms.values())):
        return sparse.csr_array((cells.matrix.shape[0], width))
    texts, (learnt, rows) = (
        [cells.keys[j][1] for j in chosen],
        cells.analysed.pop(column, ((), sparse.csr_array((0, 0)))),
    )
    rows = rows if texts == learnt else encoder.encode(texts)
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
            cause = f"a number is missing (NaN, or not given). Fill it in, drop the row, or train with {setting}."
            raise cells.origin.error(rows[0], f"in column {names[features[0]]!r}, {cause}")
        means = np.zeros(len(names))
        for feature in np.unique(features).tolist():
            means[feature] = schema.means.get(names[feature], 0.0)
            indicators[feature] = schema.vocabulary.get(indicator_name(names[feature]), UNKNOWN)
        values[entries] = means[features]
    is_marked = indicators[features] >= 0
    marks = np.ones(np.count_nonzero(is_marked)), (rows[is_marked], indicators[features][is_marked])
    return Matrix(matrix.shape, matrix.starts, matrix.columns, values), sparse.csr_array(marks, shape=matrix.shape)
