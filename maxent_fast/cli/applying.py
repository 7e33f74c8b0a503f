"""A saved model beside a data file that is read as its training file was."""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.priors import feature_names
from maxent_fast.cli.options import reading_from
from maxent_fast.io.dataset import Dataset
from maxent_fast.io.formats import in_format, read
from maxent_fast.io.reading import TABLE_FORMATS, Reading, format_by_name
from maxent_fast.io.source import composed, display_name, error_at, quoted
from maxent_fast.io.zhang_le import read_zhang_le_model
from maxent_fast.loading import load
from maxent_fast.models.classifier.linear import LinearClassifier
from maxent_fast.models.ranker.estimator import MaxEntRanker

# The probabilities of this many (row, label) pairs are held at a time.
BATCH_ANSWERS = 1 << 20


@dataclass(frozen=True)
class Task:
    model: Any
    data: Dataset
    X: Any
    """The data in the model's columns."""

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
        return self.model.predict_log_proba(self.X, groups=self.data.groups, offset=self.data.offsets)


def is_ranker(model: Any) -> bool:
    return isinstance(model, MaxEntRanker)


def open_model(options: argparse.Namespace) -> Any:
    if options.model_format == "zhang-le":
        return read_zhang_le_model(options.model, options.encoding or "utf-8")
    model = load(options.model)
    if not isinstance(model, LinearClassifier | MaxEntRanker):
        raise ValueError(
            f"{options.model} holds a {type(model).__name__}; this command takes a classifier or a ranker."
        )
    return model


def open_task(options: argparse.Namespace, *, labelled: bool) -> Task:
    model = open_model(options)
    data = read(options.data, _reading_for(model, options), labelled=labelled)
    if is_ranker(model) != (data.groups is not None):
        found = "has no candidate sets (see --group)" if is_ranker(model) else "has candidate sets"
        raise error_at(data.path, None, f"it {found}, but the model is a {type(model).__name__}.")
    vocabulary = _vocabulary_for(model, data, options.index_base)
    if data.reading.format == "idx" and len(data.names) != len(vocabulary):
        raise error_at(
            data.path, None, f"its images have {len(data.names):,} values; the model has {len(vocabulary):,}."
        )
    if data.reading.format == "events" and options.label is None and not is_ranker(model):
        _refuse_features_as_labels(data, set(map(str, model.classes_)), vocabulary)
    data = _respelt(data, vocabulary)
    if vocabulary.keys().isdisjoint(data.names):
        warnings.warn(f"The model knows none of the features in {display_name(data.path)}.", stacklevel=2)
    # The columns are matched by now, and a bare matrix would make scikit-learn warn of missing names.
    model.vocabulary_ = dict(zip(feature_names(model), range(model.n_features_in_), strict=True))
    vars(model).pop("feature_names_in_", None)
    return Task(model, data, data.in_columns(vocabulary))


def _reading_for(model: Any, options: argparse.Namespace) -> Reading:
    reading = Reading.remembered(model)
    format = options.format or format_by_name(options.data)
    if not options.format and reading.format == "megam-explicit" and format == "megam":
        format = None
    reading = reading_from(options, in_format(reading, format) if format else reading)
    if reading.format == "libsvm" and reading.zero_label is None and "0" in map(str, getattr(model, "classes_", ())):
        reading = replace(reading, zero_label="class")
    if reading.format in ("csv", "tsv") and reading.number_columns is None:
        reading = _with_model_columns(reading, model)
    return reading


def _with_model_columns(reading: Reading, model: Any) -> Reading:
    """For a model that was not trained on a table. Dict rows name their features `column` or `column=level`."""
    if hasattr(model, "feature_names_in_"):
        return replace(reading, number_columns=tuple(model.feature_names_in_), text_columns=())
    if model.vocabulary_ is None:
        raise ValueError("The model was fitted on columns without names, so a table's columns cannot be matched to it.")
    parts = [name.partition("=") for name in model.vocabulary_]
    numeric = tuple(column for column, mark, _ in parts if not mark and column not in reading.ignore)
    textual = tuple(dict.fromkeys(column for column, mark, _ in parts if mark and column not in reading.ignore))
    return replace(reading, number_columns=numeric, text_columns=textual)


def _vocabulary_for(model: Any, data: Dataset, index_base: int | None) -> dict[str, int]:
    if model.vocabulary_ is not None or hasattr(model, "feature_names_in_"):
        if index_base is not None:
            raise ValueError("--index-base does not apply: this model knows its features by name or by index.")
        return {name: column for column, name in enumerate(feature_names(model))}
    if data.reading.format not in ("libsvm", "tadm", "idx"):
        raise ValueError("The model was fitted on columns without names, so it takes only libsvm, tadm or idx files.")
    if data.reading.format == "libsvm" and index_base is None:
        raise ValueError("The model was fitted on a matrix. Give the index of its first column: --index-base 0 or 1.")
    if index_base == 1 and "0" in data.names:
        raise data.error_in_column(data.names.index("0"), "there is an index 0, but --index-base is 1.")
    return {str(column + (index_base or 0)): column for column in range(model.n_features_in_)}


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


def _respelt(data: Dataset, vocabulary: dict[str, int]) -> Dataset:
    """The model's own spelling of accents, and of TRUE and true in a table.

    Any other level of a table that differs only in case is unseen, which deserves a word.
    """
    if all(name in vocabulary for name in data.names):
        return data
    is_table = data.reading.format in TABLE_FORMATS
    exact = {composed(name): name for name in vocabulary if not name.isascii()}
    caseless = {composed(name).casefold(): name for name in vocabulary} if is_table else {}
    names, near = [], None
    for name in data.names:
        if name not in vocabulary and (name := exact.get(name, name)) not in vocabulary:
            spelling = caseless.get(name.casefold(), name)
            if name.lower().endswith(("=true", "=false")):
                name = spelling
            elif spelling != name:
                near = near or (name, spelling)
        names.append(name)
    if near:
        warnings.warn(f"{quoted(near[0])} is ignored: the model knows only {quoted(near[1])}.", stacklevel=2)
    return replace(data, names=names)
