"""What every reader returns, and how several files come to share one set of columns."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, filterfalse, repeat
from typing import Any, Self

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.base.labels import numbered_by_appearance
from maxent_fast.files import FilePath
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import composed, display_name, error_at
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.tables.cells import Cells, Form, Origin
from maxent_fast.tables.encoding import encode
from maxent_fast.tables.learning import Census, learn_schema


@dataclass(frozen=True, eq=False)
class Dataset:
    """A row of X for each event or, if there are `groups`, for each candidate."""

    path: FilePath
    reading: Reading
    """With the choices that this file settled. Pass it on to read more files in the same way."""
    X: Any
    names: list[Any]
    """Of the columns of X. Until a table is `encoded`, these are the keys of its `Cells`."""
    lines: Array
    """The line of each row."""
    labels: Array | None = None
    """Strings; or, for candidates, how often each was chosen."""
    weights: Vector | None = None
    groups: Array | None = None
    """Each candidate's set, numbered from 0 in the order of the file."""
    set_names: list[Any] | None = None
    """Each set's name, if columns of one file give them."""
    offsets: Vector | None = None
    candidates: Array | None = None
    """The candidates' names, if the format has any."""
    probabilities: Vector | None = None
    """Of the label 1 against 0, where the file gives these. `labels` then has the likelier of the two."""
    table: Cells | None = None
    """For a table or a JSON file, its `Cells` without the matrix and the keys, which are `X` and `names`."""
    sources: tuple[tuple[int, FilePath], ...] = ()
    """If the rows come from several files, the first row of each and its path."""

    @classmethod
    def of_cells(cls, path: FilePath, reading: Reading, cells: Cells, lines: Array, **parts: Any) -> Self:
        outline = replace(cells, matrix=Matrix.viewing(np.empty((0, 0))), keys=())
        return cls(path, reading, cells.matrix.to_scipy(), list(cells.keys), lines, table=outline, **parts)

    def cells(self) -> Cells:
        """What a model takes as X. Its messages then name the file and the line."""
        matrix, origin = Matrix.viewing(self.X), file_origin(self.path, self.lines, self.sources)
        if self.table is None:
            return Cells(matrix, self.names, Form.NAMES, origin)
        return replace(self.table, matrix=matrix, keys=self.names, origin=origin, analysed={})

    def unavailable(self) -> Array | None:
        """The candidates that are not on offer, whose numbers may be missing."""
        return None if self.offsets is None else self.offsets == -np.inf

    def encoded(self) -> Self:
        """With a column of X for each feature, as a model that is fitted on these rows would have it."""
        if self.table is None:
            return self
        cells, excused = self.cells(), self.unavailable()
        census = Census.of(cells, None if excused is None else ~excused)
        schema = learn_schema(census, missing=self.reading.missing or "error", text=self.reading.text)
        X = encode(schema, cells, excused, is_training=True).to_scipy()
        return replace(self, X=X, names=list(schema.vocabulary), table=None)

    def label_names(self) -> set[str]:
        assert self.labels is not None
        return set(self.labels) if self.probabilities is None else {"0", "1"}

    def soft_labels(self) -> Array:
        """A column each for the labels 0 and 1."""
        if self.probabilities is None and (others := self.label_names() - {"0", "1"}):
            raise error_at(self.path, None, f"it has the label {min(others)!r}, but another file has probabilities.")
        ones = np.asarray(self.labels == "1" if self.probabilities is None else self.probabilities, float)
        return np.column_stack([1 - ones, ones])

    def error_in_row(self, row: Any, cause: str) -> ValueError:
        return file_origin(self.path, self.lines, self.sources).error(row, cause)

    def error_in_column(self, column: int, cause: str) -> ValueError:
        """An error at the first row of a sparse X that has this column."""
        return self.error_in_row(
            np.searchsorted(self.X.indptr, np.argmax(self.X.indices == column), "right") - 1, cause
        )

    def in_columns(self, vocabulary: Mapping[Any, int]) -> Any:
        """X with the vocabulary's columns. A name that the vocabulary lacks is ignored."""
        places = np.fromiter(map(vocabulary.get, self.names, repeat(-1)), np.int32, len(self.names))
        if len(places) == len(vocabulary) and (places == np.arange(len(places))).all():
            return self.X
        X = sparse.csr_array(self.X)
        values, columns, starts = X.data, places[X.indices], X.indptr
        if (places < 0).any():
            is_known = columns >= 0
            values, columns, starts = values[is_known], columns[is_known], run_starts(is_known)[starts]
        return csr(values, columns, starts, len(vocabulary))

    def with_composed_accents(self) -> Self:
        """Names and labels that differ only in how an accent is stored become one."""
        data = self
        if self.table is None and any(composed(name) != name for name in filterfalse(str.isascii, self.names)):
            data = replace(self, names=list(map(composed, self.names)))
            vocabulary = {name: column for column, name in enumerate(dict.fromkeys(data.names))}
            data = replace(data, X=data.in_columns(vocabulary), names=list(vocabulary))
        if self.labels is not None and self.groups is None and any(composed(y) != y for y in set(self.labels)):
            data = replace(data, labels=np.array(list(map(composed, self.labels)), object))
        return data

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of several files. A candidate set never spans two of them."""
        if len(parts) == 1:
            return parts[0]
        vocabulary = shared_vocabulary(part.names for part in parts)
        blocks = [part.in_columns(vocabulary) for part in parts]
        X = (
            sparse.vstack(list(map(sparse.csr_array, blocks)))
            if any(map(sparse.issparse, blocks))
            else np.vstack(blocks)
        )
        groups = weights = None
        if sets := [part.groups for part in parts if part.groups is not None]:
            firsts = run_starts(np.array([numbers.max() + 1 for numbers in sets]))
            groups = np.concatenate([numbers + first for numbers, first in zip(sets, firsts, strict=False)])
        if any(part.weights is not None for part in parts):
            weights = np.concatenate([np.ones(len(p.lines)) if p.weights is None else p.weights for p in parts])
        others: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in ("lines", "labels", "offsets", "candidates")
            if getattr(parts[0], name) is not None
        }
        if any(part.probabilities is not None for part in parts):
            others["probabilities"] = np.concatenate([part.soft_labels()[:, 1] for part in parts])
        firsts = run_starts(np.array([len(part.lines) for part in parts])).tolist()
        others["sources"] = tuple(
            (first + row, path)
            for first, part in zip(firsts, parts, strict=False)
            for row, path in part.sources or [(0, part.path)]
        )
        if (table := parts[0].table) is not None:
            refused = {column: error for part in parts if part.table for column, error in part.table.refused.items()}
            others["table"] = replace(table, refused=refused)
        return replace(parts[-1], X=X, names=list(vocabulary), groups=groups, set_names=None, weights=weights, **others)


def file_origin(path: FilePath, lines: Any, sources: Sequence[tuple[int, FilePath]] = ()) -> Origin:
    """`lines` has each row's line, or 0 for a row that is a whole file."""
    return Origin(functools.partial(_place, path, lines, sources), is_file=True)


def _place(path: FilePath, lines: Any, sources: Sequence[tuple[int, FilePath]], row: Any) -> str:
    if row is None:
        return display_name(path)
    path = next((source for first, source in reversed(sources) if first <= row), path)
    return display_name(path) + (f", line {lines[row]}" if lines[row] else "")


def shared_vocabulary(names_of_files: Iterable[Iterable[Any]]) -> dict[Any, int]:
    """Columns in the order of first appearance, or in numerical order if every name is an index."""
    names = list(dict.fromkeys(chain.from_iterable(names_of_files)))
    if all(isinstance(name, str) and name.isdecimal() for name in names):
        names.sort(key=lambda name: (len(name), name))
    return {name: column for column, name in enumerate(names)}


def csr(values: Array, columns: Array, starts: Array, n_columns: int) -> Any:
    """With 64-bit starts, SciPy would make a 64-bit copy of the columns."""
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    return sparse.csr_array((values, columns, starts), shape=(len(starts) - 1, n_columns))


def numbered_sets(codes: Sequence[Array]) -> Array:
    """The sets that several columns name together, numbered from 0 in the order of their first rows."""
    sets = codes[0]
    for more in codes[1:]:
        sets = numbered_by_appearance(sets.astype(np.int64) * (more.max(initial=0) + 1) + more)
    return sets
