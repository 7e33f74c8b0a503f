"""Rows given as dicts or as lists of names, and the columns that those names stand for."""

import math
import numbers
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import run_starts

Vocabulary = dict[str, int]


def as_named_rows(X: Any, *, if_empty: bool = False) -> Sequence[Any] | None:
    """X as a sequence of dicts or of collections of names, or None if it holds numbers."""
    if getattr(X, "dtype", None) == np.dtype(object) and X.ndim == 1:
        X = X.tolist()
    if isinstance(X, Mapping) and not sparse.issparse(X):
        raise ValueError("X is one dict. Give a list with a dict for each row, even for one row.")
    if not isinstance(X, list | tuple):
        return None
    for row in X:
        if isinstance(row, Mapping):
            return X
        if isinstance(row, str):
            raise ValueError("A row of X is a string. Give each row as a list of names, such as text.split().")
        if not isinstance(row, Collection):
            return None
        for entry in row:
            return X if isinstance(entry, str) else None
    return X if if_empty else None


def learn_vocabulary(rows: Sequence[Any]) -> tuple[Any, Vocabulary]:
    """The rows as a CSR array, with a column for each name in sorted order."""
    seen: defaultdict[str, int] = defaultdict()
    seen.default_factory = seen.__len__
    names, values, starts = _entries(rows)
    columns = np.fromiter(map(seen.__getitem__, names), np.int32, len(names))
    _require_strings(seen)
    vocabulary = {name: column for column, name in enumerate(sorted(seen))}
    ranks = np.fromiter(map(vocabulary.__getitem__, seen), np.int32, len(seen))
    return sparse.csr_array((values, ranks[columns], starts), shape=(len(rows), len(seen))), vocabulary


def encode(rows: Sequence[Any], vocabulary: Mapping[str, int]) -> Any:
    """The rows as a CSR array. A name that the vocabulary lacks is ignored."""
    names, values, starts = _entries(rows)
    columns = np.fromiter(map(vocabulary.get, names, repeat(-1)), np.int32, len(names))
    is_known = columns >= 0
    if not is_known.all():
        _require_strings([names[i] for i in np.flatnonzero(~is_known)])
        values, columns, starts = values[is_known], columns[is_known], run_starts(is_known)[starts]
    return sparse.csr_array((values, columns, starts), shape=(len(rows), len(vocabulary)))


def _require_strings(names: Collection[Any]) -> None:
    for name in names:
        if not isinstance(name, str):
            raise ValueError(f"A list of predicate names holds {name!r}, which is no string. Give values in a dict.")


def _entries(rows: Sequence[Any]) -> tuple[list[str], Any, Any]:
    """Every name and value, and where each row starts."""
    if all(isinstance(row, list | tuple) for row in rows):
        names = list(chain.from_iterable(rows))
        return names, np.ones(len(names)), run_starts(np.fromiter(map(len, rows), np.int64, len(rows)))
    names, values, starts = [], array("d"), [0]
    for number, row in enumerate(rows):
        for name, value in _row_entries(row, number):
            names.append(name)
            values.append(value)
        starts.append(len(names))
    return names, np.array(values), np.array(starts)


def _row_entries(row: Any, number: int) -> Iterator[tuple[str, float]]:
    """In a dict, a string is a category, a number is a value, and None is absent."""
    if not isinstance(row, Mapping):
        if isinstance(row, str | bytes) or not isinstance(row, Collection):
            raise ValueError(f"Row {number} of X is a {type(row).__name__}; expected a dict or a list of names.")
        # A set's order changes between runs, and would change the last bits with it.
        yield from zip(sorted(row, key=str) if isinstance(row, set | frozenset) else row, repeat(1.0))
        return
    for key, value in row.items():
        if isinstance(value, str):
            yield f"{key}={value}", 1.0
        elif isinstance(value, numbers.Real | np.bool_):
            if not math.isfinite(value := float(value)):
                raise ValueError(f"Row {number} of X has {'NaN' if value != value else 'infinity'} for {key!r}.")
            yield str(key), value
        elif isinstance(value, list | tuple | set | frozenset) and all(isinstance(item, str) for item in value):
            yield from ((f"{key}={item}", 1.0) for item in sorted(value))
        elif value is not None:
            raise ValueError(f"Row {number} of X has a {type(value).__name__} for {key!r}; expected text or a number.")
