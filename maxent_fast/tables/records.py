"""Rows given as dicts or as lists of names."""

import datetime
import math
import numbers
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.layouts.matrix import LARGEST_VALUE, Matrix
from maxent_fast.tables.cells import IN_X, Cells, Form, Key, Origin, dates_refused

# The names of the types of None, and of pandas's missing values, which must not need pandas.
MISSING_TYPES = ("NoneType", "NAType", "NaTType")


class OrderedRow(dict[str, Any]):
    """A row whose keys become features in the order given."""


def as_named_rows(X: Any, *, if_empty: bool = False) -> Sequence[Any] | None:
    """X as a sequence of dicts or of collections of names, or None if it holds numbers."""
    if not isinstance(X, list | tuple):
        if isinstance(X, Mapping) and not sparse.issparse(X):
            raise ValueError("X is one dict. Give a list with a dict for each row, even for one row.")
        if not (getattr(getattr(X, "dtype", None), "kind", "") == "O" and X.ndim == 1):
            return None
        X = X.tolist()
    for row in X:
        if isinstance(row, Mapping):
            return X
        if isinstance(row, str):
            raise ValueError(
                "A row of X is a string. Give each row as a list of names, such as text.split(), or as a dict such as "
                "{'body': text} with the setting text='body'."
            )
        if not isinstance(row, Collection):
            return None
        for entry in row:
            return X if isinstance(entry, str) else None
    return X if if_empty else None


def read_names(rows: Iterable[Sequence[Any]]) -> Cells:
    places, starts = _numbering(), [0]
    columns: list[int] = []
    for row in rows:
        try:
            columns += map(places.__getitem__, row)
        except TypeError:
            _require_strings(row)
        starts.append(len(columns))
    _require_strings(places)
    matrix = Matrix((len(starts) - 1, len(places)), np.array(starts, np.int64), np.array(columns, np.int32), None)
    return Cells(matrix, list(places), Form.NAMES)


def read_records(rows: Iterable[Any], origin: Origin = IN_X) -> Cells:
    """In a dict a string is a level, a list of strings has several, a number is a value, and None is missing."""
    places, form = _numbering(), Form.RECORDS
    # By column and then by level, which is quicker to search than by pairs.
    levels: defaultdict[str, dict[str, int]] = defaultdict(dict)
    refused: dict[str, ValueError] = {}
    columns: list[int] = []
    amounts: list[float] = []
    starts = [0]
    for number, row in enumerate(rows):
        if type(row) is not dict and not isinstance(row, Mapping):
            columns += map(places.__getitem__, _names_of(row, number))
            amounts += [1.0] * len(row)
            row, form = {}, Form.NAMES
        for key, value in row.items():
            column, kind = key if type(key) is str else str(key), type(value)
            if kind is str:
                if (place := levels[column].get(value)) is None:
                    place = levels[column][value] = places[column, value]
                columns.append(place)
                amounts.append(1.0)
            elif kind is float or kind is bool or (kind is int and abs(value) < LARGEST_VALUE):
                columns.append(places[column])
                amounts.append(value)
            else:
                try:
                    for entry, amount in _entries(column, value, origin):
                        columns.append(places[entry])
                        amounts.append(amount)
                except ValueError as error:
                    refused[column] = refused.get(column) or origin.error(number, str(error))
        starts.append(len(columns))
    arrays = np.array(starts, np.int64), np.array(columns, np.int32), np.array(amounts, np.float64)
    return Cells(Matrix((len(starts) - 1, len(places)), *arrays), list(places), form, origin, refused=refused)


def _numbering() -> defaultdict[Any, int]:
    """It gives each new key the next number."""
    places: defaultdict[Any, int] = defaultdict()
    places.default_factory = places.__len__
    return places


def _names_of(row: Any, number: int) -> Collection[str]:
    if isinstance(row, str | bytes) or not isinstance(row, Collection):
        raise ValueError(f"Row {number} of X is a {type(row).__name__}; expected a dict or a list of names.")
    _require_strings(row)
    # A set's order changes between runs, and would change the last bits with it.
    return sorted(row) if isinstance(row, set | frozenset) else row


def _require_strings(names: Iterable[Any]) -> None:
    for name in names:
        if not isinstance(name, str):
            raise ValueError(f"A list of predicate names holds {name!r}, which is no string. Give values in a dict.")


def _entries(column: str, value: Any, origin: Origin) -> Iterator[tuple[Key, float]]:
    if isinstance(value, str):
        yield (column, str.__str__(value)), 1.0
    elif type(value).__name__ in MISSING_TYPES:
        yield column, math.nan
    elif isinstance(value, datetime.timedelta | np.timedelta64 | np.datetime64) or hasattr(value, "strftime"):
        raise ValueError(dates_refused(column, origin))
    elif isinstance(value, numbers.Real | np.bool_ | Decimal):
        yield column, math.inf if isinstance(value, int) and abs(value) > LARGEST_VALUE else float(value)
    elif isinstance(value, list | tuple | set | frozenset | np.ndarray):
        if not all(isinstance(item, str) for item in value):
            raise ValueError(f"the list in {column!r} must hold only strings. Give each number a key of its own.")
        yield from (((column, str(item)), 1.0) for item in sorted(value))
    else:
        raise ValueError(f"{column!r} has a {type(value).__name__}; expected text or a number.")
