"""Data frames of pandas, polars and Arrow. Text goes from the library's own codes, with no Python object per cell."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse
from sklearn.utils.validation import check_array

from maxent_fast.arrays import Array, run_starts
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.tables.cells import IN_X, Cells, Form, Key, dates_refused, level_name
from maxent_fast.tables.records import read_records

# The columns of this many rows are put side by side at a time, so that the block stays in the cache.
BLOCK_ROWS = 8192


class Kind(Enum):
    NUMBER = "numbers or truth values"
    STRING = "text"
    CATEGORICAL = "categories"
    DATE = "dates or times"
    OTHER = "objects"


class Levels(NamedTuple):
    """A column's distinct values, and each row's place among them, which is −1 for a missing cell."""

    values: list[Any]
    codes: Array


def is_frame(X: Any) -> bool:
    if not hasattr(type(X), "columns"):
        return False
    if dependencies.is_polars_lazyframe(X):
        raise ValueError("This polars frame is lazy. Call collect() on it first.")
    return dependencies.is_pandas_dataframe(X) or dependencies.is_into_dataframe(X)


class Frame:
    """The little that is needed of any library's frame.

    narwhals serves all but pandas, where it has no way to the codes and is slow to list thousands of columns.
    """

    def __init__(self, frame: Any) -> None:
        self._is_pandas = dependencies.is_pandas_dataframe(frame)
        self._frame: Any = frame if self._is_pandas else nw.from_native(frame, eager_only=True)
        self.labels = list(self._frame.columns)
        self.names, self.n_rows = list(map(str, self.labels)), len(self._frame)
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"Two columns are named {Counter(self.names).most_common(1)[0][0]!r}. Rename one.")
        dtypes = self._frame.dtypes.tolist() if self._is_pandas else self._frame.schema.dtypes()
        self.kinds = list(map(_pandas_kind if self._is_pandas else _narwhals_kind, dtypes))

    def column(self, place: int) -> Any:
        return self._frame[self.labels[place]]

    def numbers(self, places: Sequence[int]) -> Any:
        """An array or a sparse matrix, with NaN for missing cells."""
        frame, is_whole = self._frame, list(places) == list(range(len(self.names)))
        if not self._is_pandas:
            chosen = frame if is_whole else frame[:, list(places)]
            is_single = all(dtype == nw.Float32 for dtype in chosen.schema.dtypes())
            return (chosen if is_single else chosen.select(nw.all().cast(nw.Float64))).to_numpy()
        chosen = frame if is_whole else frame.iloc[:, places]
        if (dtypes := set(chosen.dtypes)) and all(isinstance(dtype, np.dtype) for dtype in dtypes):
            return chosen.to_numpy(np.result_type(*dtypes))
        return check_array(chosen, accept_sparse="csr", dtype=float, ensure_all_finite=False, ensure_min_samples=0)

    def levels(self, place: int) -> Levels:
        """Raises TypeError for cells that cannot be levels, such as lists."""
        column = self.column(place)
        if self._is_pandas:
            return _pandas_levels(column)
        if self.kinds[place] is Kind.OTHER:
            raise TypeError
        column = column.cast(nw.String) if self.kinds[place] is Kind.CATEGORICAL else column
        values = column.drop_nulls().unique(maintain_order=True).to_list()
        if not values:
            return Levels([], np.full(self.n_rows, -1, np.int32))
        codes = column.replace_strict(values, list(range(len(values))), return_dtype=nw.Int32)
        return Levels(values, codes.fill_null(-1).to_numpy())

    def require_numbers(self, cure: str) -> None:
        """For where columns are taken as they are. Categories and dates would otherwise pass for numbers."""
        for name, kind in zip(self.names, self.kinds, strict=True):
            if kind not in (Kind.NUMBER, Kind.OTHER):
                raise ValueError(f"The column {name!r} holds {kind.value}, {cure}")


def _pandas_levels(column: Any) -> Levels:
    if column.dtype.name != "category":
        codes, distinct = column.factorize()
        return Levels(distinct.tolist(), codes.astype(np.int32))
    # The last place stands for the code −1, which marks a missing cell.
    codes, categories = column.array.codes, column.array.categories
    is_used = np.zeros(len(categories) + 1, bool)
    is_used[codes], is_used[-1] = True, False
    places = np.where(is_used, np.cumsum(is_used, dtype=np.int32) - 1, -1)
    return Levels(categories[is_used[:-1]].tolist(), places[codes])


def _pandas_kind(dtype: Any) -> Kind:
    if dtype.kind in "biuf":
        return Kind.NUMBER
    if dtype.kind in "mM":
        return Kind.DATE
    if dtype.name.startswith(("category", "dictionary")):
        return Kind.CATEGORICAL
    return Kind.STRING if "str" in dtype.name.partition("<")[0].removeprefix("struct") else Kind.OTHER


def _narwhals_kind(dtype: Any) -> Kind:
    if dtype.is_numeric() or dtype == nw.Boolean:
        return Kind.NUMBER
    if dtype.is_temporal():
        return Kind.DATE
    if dtype in (nw.Categorical, nw.Enum):
        return Kind.CATEGORICAL
    return Kind.STRING if dtype == nw.String else Kind.OTHER


def read_frame(frame: Frame, wanted: Collection[str] | None = None) -> Cells:
    """The wanted columns that the frame has, or all."""
    places = [place for place, name in enumerate(frame.names) if wanted is None or name in wanted]
    numeric = [place for place in places if frame.kinds[place] is Kind.NUMBER]
    coded, others, categorical = {}, [], set()
    for place in places:
        name, kind = frame.names[place], frame.kinds[place]
        if kind is Kind.DATE:
            raise IN_X.error(None, dates_refused(name, IN_X))
        if kind is Kind.CATEGORICAL:
            values, codes = frame.levels(place)
            coded[name] = Levels(list(map(level_name, values)), codes)
            categorical.add(name)
        elif kind is not Kind.NUMBER:
            if (levels := _strings(frame, place)) is not None:
                coded[name] = levels
            else:
                others.append(read_records({name: value} for value in frame.column(place).to_list()))
    numbers = frame.numbers(numeric) if numeric else np.empty((frame.n_rows, 0), np.float32)
    if sparse.issparse(numbers) and coded:
        others.append(Cells(Matrix.viewing(numbers), [frame.names[place] for place in numeric], Form.TABLE))
        numbers, numeric = np.empty((frame.n_rows, 0)), []
    cells = table_cells([frame.names[place] for place in numeric], numbers, coded)
    if others:
        cells = _side_by_side([cells, *others])
    cells.columns, cells.categorical = [frame.names[place] for place in places], categorical
    return cells


def read_columns(columns: dict[str, Any]) -> Cells:
    """A dict of columns, each an array, a series or a list."""
    parts = []
    for name, values in columns.items():
        if np.ndim(values) != 1 or np.ma.is_masked(values):
            raise ValueError(f"The column {name!r} must have one value for each row, and none masked.")
        if hasattr(values, "to_frame"):
            parts.append(read_frame(Frame(values.to_frame(name))))
        elif (array := np.asarray(values)).dtype.kind in "biuf":
            parts.append(table_cells([name], array[:, None], {}))
        else:
            parts.append(read_records({name: value} for value in values))
    if len({part.matrix.shape[0] for part in parts}) > 1:
        raise ValueError("The columns must all be of one length.")
    if all(part.matrix.starts is None for part in parts):
        numbers = np.hstack([part.matrix.to_scipy() for part in parts]) if parts else np.empty((0, 0))
        return table_cells(list(columns), numbers, {})
    categorical = {name for part in parts for name in part.categorical}
    return replace(_side_by_side(parts), columns=list(columns), categorical=categorical)


def _strings(frame: Frame, place: int) -> Levels | None:
    try:
        levels = frame.levels(place)
    except TypeError:
        return None
    return levels if all(type(value) is str for value in levels.values) and levels.values else None


def table_cells(names: list[str], numbers: Any, coded: dict[str, Levels]) -> Cells:
    """From the number columns with their names, and the columns of levels."""
    keys: list[Key] = list(names)
    if not coded:
        return Cells(Matrix.viewing(numbers), keys, Form.TABLE, columns=names)
    firsts = len(names) + run_starts(np.array([len(levels.values) for levels in coded.values()]))[:-1]
    keys += [(name, level) for name, levels in coded.items() for level in levels.values]
    n_rows, n, width = len(numbers), len(names), len(names) + len(coded)
    columns = np.empty((n_rows, width), np.int32)
    columns[:, :n] = np.arange(n)
    for start in range(0, n_rows, BLOCK_ROWS):
        codes = np.array([levels.codes[start : start + BLOCK_ROWS] for levels in coded.values()], np.int32)
        columns[start : start + BLOCK_ROWS, n:] = np.where(codes < 0, -1, codes + firsts.astype(np.int32)[:, None]).T
    values = np.hstack([numbers, np.ones((n_rows, len(coded)), np.float32)]).reshape(-1) if n else None
    matrix = Matrix((n_rows, len(keys)), np.arange(n_rows + 1, dtype=np.int64) * width, columns.reshape(-1), values)
    return Cells(matrix.without_negative_columns(), keys, Form.TABLE, columns=[*names, *coded])


def _side_by_side(parts: list[Cells]) -> Cells:
    blocks = [sparse.csr_array(part.entries()[::-1], shape=part.matrix.shape) for part in parts]
    matrix = Matrix.viewing(sparse.hstack(blocks, format="csr", dtype=np.float64))
    refused = {column: error for part in parts for column, error in part.refused.items()}
    return Cells(matrix, [key for part in parts for key in part.keys], Form.TABLE, refused=refused)


def index_of(frame: Any) -> Any:
    """As much of the frame as `in_row_order` needs."""
    return frame.iloc[:, :0] if dependencies.is_pandas_dataframe(frame) else None


def in_row_order(values: Any, frame: Any, name: str) -> Any:
    """A pandas series or frame, ordered as the rows of a pandas frame. Anything else is paired by position."""
    is_indexed = dependencies.is_pandas_series(values) or dependencies.is_pandas_dataframe(values)
    if not (is_indexed and dependencies.is_pandas_dataframe(frame)):
        return values
    index, rows = values.index, frame.index
    if index.equals(rows) or len(index) != len(rows):
        return values
    if index.is_unique and rows.is_unique and rows.isin(index).all():
        return values.loc[rows]
    if not np.array_equal(index, np.arange(len(index))):
        raise ValueError(f"{name} has another index than the data. To pair them by position, give {name}.to_numpy().")
    return values
