"""Fitting a model to files that fit in memory."""

import argparse
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.files import FilePath
from maxent_fast.io.formats import read_all
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, quoted
from maxent_fast.messages import warn
from maxent_fast.tables.cells import Key, level_name

# With this many labels and fewer than two rows for each, the column is likelier a measure or an identifier.
SUSPECT_LABELS = 20
_is_whole_number = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?").fullmatch


def fit(model: Any, paths: Sequence[str], reading: Reading, options: argparse.Namespace) -> None:
    """Fit the model, and have it remember how the files were read. Every way of fitting has this form."""
    data = read_all(paths, reading)
    assert data.labels is not None
    check_features(data.path, data.reading, data.names)
    model.set_params(text=data.reading.text)
    if data.groups is None:
        check_class_labels(data.path, data.label_names(), len(data.labels), options)
        y = typed_labels(data.labels) if data.probabilities is None else data.soft_labels()
        model.fit(data.cells(), y, sample_weight=data.weights)
    else:
        model.fit(data.cells(), data.labels, groups=data.groups, offset=data.offsets, sample_weight=data.weights)
    data.reading.remember_in(model)


def typed_labels(labels: Array) -> Array:
    """Integers if every label is a whole number, so that 10 sorts after 9 and 1.0 is 1; otherwise the strings."""
    if not all(map(_is_whole_number, distinct := set(labels))):
        return labels
    numbers = {label: int(label.partition(".")[0]) for label in distinct}
    return np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))


def warn_of_letter_case(names: Iterable[str], what: str) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        # In a tag or a level, a final point may be meant.
        plain = unicodedata.normalize("NFKC", name).casefold().removesuffix("." if what == "labels" else "")
        if (first := spellings.setdefault(plain, name)) != name:
            how = "case" if first.casefold() == name.casefold() else "width or punctuation"
            warn(f"{quoted(first)} and {quoted(name)} differ only in {how}, and are two {what}.")
            return


def check_features(path: FilePath, reading: Reading, keys: Sequence[Key]) -> None:
    if not keys:
        raise error_at(path, None, f"read as {reading.format}, its rows have labels but no features.")
    levels = (key for key in keys if isinstance(key, tuple) and key[0] not in reading.text)
    warn_of_letter_case((f"{column}={level_name(level)}" for column, level in levels), "features")


def check_class_labels(path: FilePath, labels: set[str], n_rows: int, options: argparse.Namespace) -> None:
    distinct = sorted(labels)
    if len(distinct) < 2:
        raise error_at(path, None, f"every row has the label {quoted(distinct[0])}; a classifier needs two.")
    if len(distinct) > max(SUSPECT_LABELS, n_rows / 2) and not options.rare_labels:
        cause = f"{n_rows:,} rows have {len(distinct):,} different labels, as a column of identifiers would."
        raise error_at(path, None, f"{cause} Check --label; if they are meant, give --rare-labels.")
    warn_of_letter_case(distinct, "labels")
