"""LIBSVM and SVMlight files, through scikit-learn's reader.

A feature is named by its index as written, so it does not matter whether a file counts from 0 or from 1.
"""

import io
import os
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

from maxent_fast.arrays import Array, run_starts
from maxent_fast.base.labels import numbered_by_appearance
from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset, csr
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, filled_lines, in_batches, no_rows, quoted
from maxent_fast.messages import warn

# Unused indices keep their columns, as in other tools' matrices, unless they far outnumber the entries.
MAX_COLUMNS_PER_ENTRY = 10
SPARE_COLUMNS = 1000


def read_libsvm(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    if reading.group_columns not in ((), ("qid",)):
        raise ValueError(f"For a LIBSVM file, --group can only be qid; got {reading.group_columns[-1]!r}.")
    rows = (row for row in filled_lines(path, reading) if not row[1].startswith("#"))
    batches, has_signs = [], False
    for batch in in_batches(rows):
        batches.append(_parsed(path, batch, reading))
        has_signs = has_signs or any(text[0] == "+" for _, text in batch)
    if not batches:
        raise no_rows(path)
    lines, lengths, indices, values, targets, queries = map(np.concatenate, zip(*batches, strict=True))
    if indices.max(initial=0) <= MAX_COLUMNS_PER_ENTRY * len(indices) + SPARE_COLUMNS:
        first = indices.min(initial=1)
        used, columns = np.arange(first, indices.max(initial=0) + 1), indices - first
    else:
        used, columns = np.unique(indices, return_inverse=True)
    X = csr(values, columns.astype(np.int32, copy=False), run_starts(lengths), len(used))
    names = list(map(str, used.tolist()))
    if reading.group_columns:
        groups, set_names = numbered_by_appearance(queries), list(dict.fromkeys(queries.tolist()))
        return Dataset(path, reading, X, names, lines, targets, groups=groups, set_names=set_names)
    if labelled and (is_fraction := targets != np.round(targets)).any():
        cause = f"the label {targets[is_fraction][0]:g} is not a whole number, so it names no class."
        raise error_at(path, lines[is_fraction][0], cause)
    if labelled and reading.zero_label is None and set(np.unique(targets)) == {-1, 0, 1}:
        cause = "to SVMlight, a 0 among +1 and -1 marks a row without a label."
        cure = "Choose with --zero-label unlabelled or --zero-label class."
        # SVMlight's own files write +1. Without the sign, -1, 0 and 1 are likelier three grades.
        if has_signs or ".svmlight" in os.path.basename(path).lower():
            raise error_at(path, lines[targets == 0][0], f"{cause} {cure}")
        warn(f"The label 0 is read as a class, though {cause} {cure}")
    if labelled and reading.zero_label == "unlabelled":
        X, lines, targets = X[targets != 0], lines[targets != 0], targets[targets != 0]
    distinct, places = np.unique(targets, return_inverse=True)
    return Dataset(path, reading, X, names, lines, np.array([str(int(label)) for label in distinct], object)[places])


def _parsed(path: FilePath, batch: list[tuple[int, str]], reading: Reading) -> tuple[Array, ...]:
    lines, texts = zip(*batch, strict=True)
    try:
        X, targets, queries = _checked(texts, reading)
    except ValueError as error:
        # scikit-learn does not say which line it refused.
        if len(batch) == 1:
            raise error_at(path, lines[0], str(error)) from None
        halves = [_parsed(path, half, reading) for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :])]
        return tuple(map(np.concatenate, zip(*halves, strict=True)))
    return np.array(lines), np.diff(X.indptr), X.indices.astype(np.int32), X.data, targets, queries


def _checked(texts: tuple[str, ...], reading: Reading) -> tuple[Any, Array, Array]:
    file = io.BytesIO("\n".join(texts).encode(errors="replace"))
    try:
        X, targets, queries = load_svmlight_file(file, zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        cause = f"expected a label and index:value pairs, but found {quoted(texts[0])} ({str(error)[:100]})."
        raise ValueError(cause) from None
    if not (np.isfinite(X.data).all() and np.isfinite(targets).all()):
        raise ValueError("a number is NaN or infinite.")
    if reading.group_columns and len(queries) != len(texts):
        raise ValueError("the qid is missing.")
    if len(queries) and not reading.group_columns and "qid" not in reading.ignore:
        raise ValueError("there is a qid. Rank within each with --group qid, or classify with --ignore qid.")
    return X, targets, queries
