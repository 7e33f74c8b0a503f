"""Applying a saved model to a data file, which is read as the training file was."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.cli.options import reading_from
from maxent_fast.io.dataset import Dataset
from maxent_fast.io.formats import in_format, read_unencoded
from maxent_fast.io.pieces import read_pieces
from maxent_fast.io.reading import TABLE_FORMATS, Reading, format_by_name
from maxent_fast.io.source import error_at, quoted
from maxent_fast.io.zhang_le import read_zhang_le_model
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.loading import load
from maxent_fast.models.classifier.linear import LinearClassifier
from maxent_fast.models.ranker.estimator import MaxEntRanker
from maxent_fast.tables.encoding import encode
from maxent_fast.tables.schema import Schema

# The probabilities of this many (row, label) pairs are held at a time.
BATCH_ANSWERS = 1 << 20


@dataclass(frozen=True)
class Task:
    model: Any
    data: Dataset
    X: Any
    """The data in the model's features, as a SciPy or NumPy array."""

    def rows(self, chosen: Any = None) -> Matrix:
        """As the model takes rows that are already encoded."""
        return Matrix.viewing(self.X if chosen is None else self.X[chosen])

    def batches(self) -> Iterator[slice]:
        step = max(1, BATCH_ANSWERS // len(self.model.classes_))
        return (slice(start, start + step) for start in range(0, self.X.shape[0], step))

    def candidate_sets(self) -> list[Array]:
        """The rows of each set."""
        assert self.data.groups is not None
        return np.split(np.argsort(self.data.groups, kind="stable"), np.cumsum(np.bincount(self.data.groups))[:-1])

    def candidate_name(self, rows: Array, place: int) -> Any:
        return place if self.data.candidates is None else self.data.candidates[rows[place]]

    def candidate_log_probabilities(self) -> Vector:
        return self.model.predict_log_proba(self.rows(), groups=self.data.groups, offset=self.data.offsets)


def is_ranker(model: Any) -> bool:
    return isinstance(model, MaxEntRanker)


def open_model(options: argparse.Namespace, *others: type) -> Any:
    if options.model_format == "zhang-le":
        return read_zhang_le_model(options.model, options.encoding or "utf-8")
    model = load(options.model)
    if not isinstance(model, (LinearClassifier, MaxEntRanker, *others)):
        raise ValueError(
            f"{options.model} holds a {type(model).__name__}; this command takes a classifier or a ranker."
        )
    return model


def open_task(model: Any, options: argparse.Namespace, *, labelled: bool) -> Task:
    return _task(model, read_unencoded(options.data, _reading_for(model, options), labelled=labelled), options)


def tasks_in_pieces(model: Any, options: argparse.Namespace) -> Iterator[Task]:
    return (_task(model, data, options) for data in read_pieces(options.data, _reading_for(model, options)))


def _task(model: Any, data: Dataset, options: argparse.Namespace) -> Task:
    if is_ranker(model) != (data.groups is not None):
        found = "has no candidate sets (see --group)" if is_ranker(model) else "has candidate sets"
        raise error_at(data.path, None, f"it {found}, but the model is a {type(model).__name__}.")
    schema = _schema_for(model, data, options.index_base)
    vocabulary = schema.vocabulary
    if data.reading.format == "idx" and len(data.names) != len(vocabulary):
        raise error_at(
            data.path, None, f"its images have {len(data.names):,} values; the model has {len(vocabulary):,}."
        )
    if data.reading.format == "events" and options.label is None and not is_ranker(model):
        _refuse_features_as_labels(data, set(map(str, model.classes_)), vocabulary)
    return Task(model, data, encode(schema, data.cells(), data.unavailable()).to_scipy())


def _reading_for(model: Any, options: argparse.Namespace) -> Reading:
    reading = Reading.remembered(model)
    format = options.format or format_by_name(options.data)
    if not options.format and reading.format == "megam-explicit" and format == "megam":
        format = None
    reading = reading_from(options, in_format(reading, format) if format else reading)
    if reading.format == "libsvm" and reading.zero_label is None and "0" in map(str, getattr(model, "classes_", ())):
        reading = replace(reading, zero_label="class")
    if reading.format in TABLE_FORMATS and reading.text_columns is None:
        if model.schema_ is None:
            raise ValueError("The model was fitted on columns without names, so a table cannot be matched to it.")
        numeric = tuple(model.schema_.numbers)
        textual = tuple(name for name in model.schema_.inputs if name not in model.schema_.numbers)
        reading = replace(reading, number_columns=numeric, text_columns=textual)
    return reading


def _schema_for(model: Any, data: Dataset, index_base: int | None) -> Schema:
    if model.schema_ is not None:
        if index_base is not None:
            raise ValueError("--index-base does not apply: this model knows its features by name or by index.")
        return model.schema_
    if data.reading.format not in ("libsvm", "tadm", "idx"):
        raise ValueError("The model was fitted on columns without names, so it takes only libsvm, tadm or idx files.")
    if data.reading.format == "libsvm" and index_base is None:
        raise ValueError("The model was fitted on a matrix. Give the index of its first column: --index-base 0 or 1.")
    if index_base == 1 and "0" in data.names:
        raise data.error_in_column(data.names.index("0"), "there is an index 0, but --index-base is 1.")
    return _schema_of_indices(model.n_features_in_, index_base or 0)


@lru_cache(maxsize=1)
def _schema_of_indices(n_columns: int, first: int) -> Schema:
    return Schema({str(column + first): column for column in range(n_columns)})


def _refuse_features_as_labels(data: Dataset, classes: set[str], vocabulary: dict[str, int]) -> None:
    """In a file without labels, each line would quietly lose a feature."""
    labels = [] if data.labels is None else data.labels.tolist()
    suspects = {
        label
        for label in set(labels) - classes
        if not vocabulary.keys().isdisjoint([label, label.rpartition(":")[0], label.rpartition("=")[0]])
    }
    if suspects:
        row = next(row for row, label in enumerate(labels) if label in suspects)
        cause = f"{quoted(labels[row])} is one of the model's features, but stands where the label belongs."
        raise data.error_in_row(row, f"{cause} Say where that is: --label first, last or none.")
