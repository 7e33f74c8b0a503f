"""The environmental variables of a model, and the user's table as points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.base.inputs import require_unmasked
from maxent_fast.base.labels import number_labels
from maxent_fast.messages import first_few, warn
from maxent_fast.tables.cells import level_name
from maxent_fast.tables.frames import Frame, Kind, is_frame
from maxent_fast.tables.records import MISSING_TYPES

NO_DATA = -9999
# Just below the largest number in single precision, which many rasters use for a missing cell.
LARGEST_VALUE = 1e38
MAX_VARIABLES = 200
MAX_LEVELS = 2000
MAX_LISTED = 8


class Table:
    """A data frame, a dict of columns or a matrix, whose columns are named x0, x1, …"""

    def __init__(self, X: Any) -> None:
        self.has_names, self.declared = is_frame(X) or isinstance(X, Mapping), set()
        if is_frame(X):
            frame = Frame(X)
            self.columns = {name: frame.column(place) for place, name in enumerate(frame.names)}
            self.declared = {
                name for name, kind in zip(frame.names, frame.kinds, strict=True) if kind is Kind.CATEGORICAL
            }
        elif isinstance(X, Mapping):
            self.columns = {str(name): column for name, column in X.items()}
        else:
            require_unmasked(X, "X")
            if (matrix := np.asarray(X)).ndim != 2:
                raise ValueError(
                    f"X has shape {matrix.shape}; expected a data frame, or a dense matrix of rows × variables."
                )
            # A list of rows may hold numbers beside text.
            matrix = np.array(X, object) if matrix.dtype.kind == "U" else matrix
            self.columns = {f"x{place}": column for place, column in enumerate(matrix.T)}

    def column(self, name: str) -> Array:
        require_unmasked(self.columns[name], f"The column {name!r}")
        column = np.asarray(self.columns[name])
        if column.ndim != 1 or column.dtype.kind in "mMc":
            raise ValueError(f"The column {name!r} must hold a number or a level for each row.")
        return column


@dataclass(frozen=True)
class Variables:
    """`levels` has those of each category, which points hold by their places. `are_all_levels` is false for a model
    from a .lambdas file, which knows only the levels that have a weight, and not the order of the variables.
    """

    names: tuple[str, ...]
    levels: dict[str, tuple[str, ...]]
    are_all_levels: bool = True

    @classmethod
    def learn(cls, X: Any, categorical: Any) -> Self:
        table = Table(X)
        names, levels = list(table.columns), {}
        if not 0 < len(names) <= MAX_VARIABLES:
            raise ValueError(f"X has {len(names):,} variables; expected from 1 to {MAX_VARIABLES}.")
        wanted = _named(categorical, names)
        for name in names:
            column = table.column(name)
            types = set(map(type, column)) if column.dtype == object else set()
            is_text = column.dtype.kind in "US" or any(issubclass(own, str) for own in types)
            if is_text and types and name not in wanted | table.declared and any(map(_is_number, column)):
                raise ValueError(f"The column {name!r} mixes numbers and text. Convert it, or name it in categorical.")
            if is_text or name in wanted | table.declared:
                found = sorted(set(filter(None, _level_names(column, name)[0])), key=lambda level: (len(level), level))
                if len(found) > MAX_LEVELS or (
                    name not in wanted | table.declared and len(found) > max(20, len(column) / 2)
                ):
                    raise ValueError(
                        f"The column {name!r} has {len(found):,} levels. If it holds numbers as text, convert it. "
                        "If it identifies the rows, drop it."
                    )
                levels[name] = tuple(found)
        return cls(tuple(names), levels)

    @property
    def is_category(self) -> Array:
        return np.array([name in self.levels for name in self.names])

    def points(self, X: Any, *, warns: bool = True) -> Array:
        """With NaN for what is missing, and −1 for a level that the model lacks."""
        table = Table(X)
        if self.are_all_levels and not table.has_names and len(table.columns) == len(self.names):
            table.columns = dict(zip(self.names, table.columns.values(), strict=True))
        if absent := [name for name in self.names if name not in table.columns]:
            raise ValueError(f"X lacks {first_few(absent, MAX_LISTED, repr)}, which the model was trained on.")
        columns = [table.column(name) for name in self.names]
        if len(set(map(len, columns))) > 1:
            raise ValueError("The columns of X differ in length.")
        points = np.ones((len(self.names) + 1, len(columns[0])))
        for row, name, column in zip(points, self.names, columns, strict=False):
            row[:] = self._codes(name, column, warns) if name in self.levels else _numbers(name, column)
        return points

    def _codes(self, name: str, column: Array, warns: bool) -> Array:
        (found, codes), places = (
            _level_names(column, name),
            {level: place for place, level in enumerate(self.levels[name])},
        )
        if warns and self.are_all_levels and (unseen := [level for level in found if level and level not in places]):
            warn_of_unseen(name, unseen)
        return np.array([places.get(level, -1) if level else np.nan for level in found], float)[codes]


def _named(categorical: Any, names: list[str]) -> set[str]:
    """The columns that are given by name, by place or by a mask."""
    given = [] if categorical is None else [categorical] if isinstance(categorical, str | int) else list(categorical)
    if len(given) == len(names) and all(isinstance(key, bool | np.bool_) for key in given):
        return set(compress(names, given))
    by_key = {str(place): name for place, name in enumerate(names)} | {name: name for name in names}
    if unknown := [key for key in given if str(key) not in by_key]:
        raise ValueError(
            f"categorical names {unknown[0]!r}, but the variables are {first_few(names, MAX_LISTED, repr)}."
        )
    return {by_key[str(key)] for key in given}


def _is_number(cell: Any) -> bool:
    return isinstance(cell, int | float | np.number) and cell == cell and cell != NO_DATA


def warn_of_unseen(name: str, levels: Sequence[Any]) -> None:
    warn(f"{name!r} has levels that training lacked, which so have no weight: {first_few(levels, MAX_LISTED)}.")


def _level_names(column: Array, name: str) -> tuple[list[str], Array]:
    """The distinct ones, with "" for missing, and each row's place among them."""
    distinct, codes = number_labels(column, name)
    is_gap = [type(cell).__name__ in MISSING_TYPES or cell != cell for cell in distinct.tolist()]
    names = ["" if gap else level_name(str(cell).strip()) for cell, gap in zip(distinct.tolist(), is_gap, strict=True)]
    return ["" if level == str(NO_DATA) else level for level in names], codes


def _numbers(name: str, column: Array) -> Array:
    if column.dtype == object:
        column = np.array([np.nan if type(cell).__name__ in MISSING_TYPES else cell for cell in column], object)
    try:
        numbers = column.astype(np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"The column {name!r} must hold numbers, as it did in training.") from None
    numbers[numbers == NO_DATA] = np.nan
    if (is_huge := np.abs(numbers) > LARGEST_VALUE).any():
        raise ValueError(
            f"In row {is_huge.argmax()}, {name!r} is {numbers[is_huge][0]:g}. Mark a missing value as NaN."
        )
    return numbers
