"""Data as every reader gives them: a matrix with a column for each number column, and for each level of the others."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.layouts.matrix import Matrix

Key = str | tuple[str, str]
"""The name of a number column, or a column and one of its levels. A name in a list counts as a number column."""

# Spreadsheets respell true as TRUE, and pandas writes 2.0 for 2 in a column that has gaps.
_respelt = re.compile(r"(?i:true|false)|(-?[0-9]+)\.0+").fullmatch


class Form(StrEnum):
    TABLE = "table"
    """Every row has every column."""
    RECORDS = "records"
    """Dicts, which may leave keys out."""
    NAMES = "names"
    """Lists of the predicates that hold."""


class Origin(NamedTuple):
    """How a message points at the data. `place` takes a row's number, or None for the whole."""

    place: Callable[[Any], str]
    is_file: bool = False

    def error(self, row: Any, cause: str) -> ValueError:
        return ValueError(f"{self.place(row)}: {cause}")

    def cure(self, in_python: str, for_a_file: str) -> str:
        return for_a_file if self.is_file else in_python


def _in_X(row: Any) -> str:
    return "X" if row is None else f"X, row {row}"


IN_X = Origin(_in_X)


@dataclass(eq=False, slots=True)
class Cells:
    """Column j of the matrix stands for `keys[j]`. A level has the value 1, and NaN marks a missing cell."""

    matrix: Matrix
    keys: Sequence[Key]
    form: Form
    origin: Origin = IN_X
    columns: Sequence[str] = ()
    """Those of a table, in order."""
    categorical: Collection[str] = ()
    """The columns that the user has declared to be categories, whatever their levels look like."""
    is_ordered: bool = False
    """Whether the keys of dicts keep their order as features. Otherwise they are sorted."""
    refused: dict[str, ValueError] = field(default_factory=dict)
    """The columns that could not be read. That is an error only if a model needs them."""
    analysed: dict[str, tuple[Sequence[str], Any]] = field(default_factory=dict)
    """Learning leaves here each text column's distinct texts and their features, which spares encoding them again."""

    def entries(self) -> tuple[Array, Array, Array]:
        """The matrix as CSR's starts, columns and values, with a dense one's zeros."""
        matrix, (n_rows, width) = self.matrix, self.matrix.shape
        values = np.ones(len(matrix.columns), np.float32) if matrix.values is None else matrix.values
        if matrix.starts is None:
            return np.arange(n_rows + 1, dtype=np.int64) * width, np.tile(matrix.columns, n_rows), values
        return matrix.starts, matrix.columns, values

    def error_at_key(self, place: int, cause: str) -> ValueError:
        """An error at the first row that has a value for this key."""
        starts, columns, values = self.entries()
        first = np.argmax((columns == place) & ~np.isnan(values))
        return self.origin.error(starts.searchsorted(first, "right") - 1, cause)


def column_of(key: Key) -> str:
    return key if isinstance(key, str) else key[0]


def level_name(value: Any) -> str:
    """One spelling for a level, whether it came as text, a number or a truth value."""
    text = str(value)
    if not text.isascii():
        return unicodedata.normalize("NFC", text)
    return match[1] or text.lower() if (match := _respelt(text)) else text


def dates_refused(column: str, origin: Origin) -> str:
    cure = origin.cure("drop it, or make it a categorical", "give --ignore, or --categorical for a category each")
    return (
        f"the column {column!r} holds dates or times, which have no one meaning as a number. Put the numbers that "
        f"matter in its place, such as the month or the days since some date; or {cure}."
    )
