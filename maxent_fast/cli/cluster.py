"""Fitting a model to files on a Dask cluster. The workers read them, and only names and labels reach this process."""

import argparse
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.sizeof import sizeof
from dask.utils import parse_bytes
from distributed import Client, KilledWorker
from distributed.system import MEMORY_LIMIT

from maxent_fast.arrays import Array, run_starts
from maxent_fast.base.threads import thread_count
from maxent_fast.cli.fitting import check_class_labels, check_features, typed_labels
from maxent_fast.io.dataset import Dataset, file_origin, shared_vocabulary
from maxent_fast.io.formats import read_unencoded
from maxent_fast.io.reading import Reading
from maxent_fast.messages import check_count
from maxent_fast.sharded.blocks import once
from maxent_fast.sharded.cluster import MIN_BYTES, local_client
from maxent_fast.tables.cells import Form
from maxent_fast.tables.encoding import encode
from maxent_fast.tables.learning import Census
from maxent_fast.tables.schema import Schema

# Unless asked for more workers, the limit is not split into parts smaller than this.
AMPLE_BYTES = 1_000_000_000
BYTES_PER_NAME = 80


def fit(model: Any, paths: Sequence[str], reading: Reading, options: argparse.Namespace) -> None:
    """As `fitting.fit`, with a shard for each file."""
    if "-" in paths:
        raise ValueError("A cluster's workers cannot read standard input. Save it to a file first.")
    if options.scheduler is not None:
        # The workers have other working folders.
        paths = list(map(os.path.abspath, paths))
        if reading.format == "idx" and reading.label:
            reading = replace(reading, label=os.path.abspath(reading.label))
    try:
        with _client(options, paths) as client:
            _fit(model, paths[-1], *_read_all(client, paths, reading), options)
    except KilledWorker:
        raise MemoryError(
            "Workers keep dying, most likely for lack of memory. Each must hold one file and the model several times "
            "over: split the files, or give each worker more memory."
        ) from None


@contextmanager
def _client(options: argparse.Namespace, paths: Sequence[str]) -> Iterator[Any]:
    if options.scheduler is None:
        for path in paths:
            os.stat(path)
        # Dask would log each mistake in a file with its traceback, ahead of the one line that names it.
        with local_client(*_workers_and_memory(options, len(paths)), silence_logs=logging.CRITICAL) as client:
            yield client
        return
    if options.workers is not None or options.memory_limit is not None:
        raise ValueError(
            "--workers and --memory-limit describe a cluster to start, so they cannot go with --scheduler."
        )
    if not options.scheduler:
        raise ValueError("--scheduler is empty. It takes an address such as tcp://host:8786.")
    with Client(options.scheduler) as client:
        yield client


def _workers_and_memory(options: argparse.Namespace, n_files: int) -> tuple[int, int]:
    """The number of workers, and the bytes of each."""
    if options.workers is not None:
        check_count("--workers", options.workers)
    try:
        limit = MEMORY_LIMIT if options.memory_limit is None else min(parse_bytes(options.memory_limit), MEMORY_LIMIT)
    except (ValueError, OverflowError):
        raise ValueError(f"--memory-limit must be a size such as 8GB; got {options.memory_limit!r}.") from None
    n_workers = min(options.workers or max(1, min(thread_count(None), limit // AMPLE_BYTES)), n_files)
    if limit < n_workers * MIN_BYTES:
        raise ValueError(
            f"Each worker needs at least {MIN_BYTES / 1e6:.0f}MB, and {n_workers} would share {limit:,} bytes. "
            "Raise --memory-limit, which takes a unit as in 8GB, or lower --workers."
        )
    return n_workers, limit // n_workers


@dataclass(frozen=True)
class _File:
    data: Dataset

    def __sizeof__(self) -> int:
        """Dask spills by this size."""
        # A row has a line, and at most a label, a weight, a group and an offset.
        return int(sizeof(self.data.X)) + 5 * self.data.lines.nbytes + BYTES_PER_NAME * len(self.data.names)


class _Outline(NamedTuple):
    reading: Reading
    n_rows: int
    labels: set[str] | None
    """None for candidates."""
    has_weights: bool
    has_offsets: bool
    has_probabilities: bool


def _read_all(client: Any, paths: Sequence[str], reading: Reading) -> tuple[list[Any], list[_Outline]]:
    """A future and an outline of each file. As in `read_all`, what one file settles applies to the next."""

    def start(path: str, reading: Reading) -> tuple[Any, Any]:
        file = client.submit(_read, path, reading, pure=False)
        return file, client.submit(_outline, file)

    started = [start(paths[0], reading)]
    reading = first = started[0][1].result().reading
    started += [start(path, first) for path in paths[1:]]
    files, outlines = [], []
    for path, (file, outline) in zip(paths, started, strict=True):
        if reading != first and (outline.exception() or outline.result().reading != reading):
            file, outline = start(path, reading)
        files.append(file)
        outlines.append(outline.result())
        reading = outlines[-1].reading
    return files, outlines


def _fit(model: Any, last_path: str, files: list[Any], outlines: list[_Outline], options: argparse.Namespace) -> None:
    last, lengths = outlines[-1], [outline.n_rows for outline in outlines]
    census = Census.merged(file.client.submit(_census, file).result() for file in files)
    if census.form is Form.NAMES and len(files) > 1:
        census = replace(census, keys=list(shared_vocabulary([census.keys])))
    check_features(last_path, last.reading, census.keys)
    schema = model.set_params(text=last.reading.text)._learn_schema(census)

    def stacked(part: Any, each: Sequence[Any], *width: int) -> Any:
        blocks = zip(map(dask.delayed(part), files, each), lengths, strict=True)
        return da.concatenate([da.from_delayed(block, (n_rows, *width), float) for block, n_rows in blocks])

    def column(name: str) -> Any:
        return stacked(_column, [name] * len(files))

    X = stacked(_encoded, [once(schema)] * len(files), len(schema.vocabulary))
    weights = column("weights") if any(outline.has_weights for outline in outlines) else None
    if last.labels is None:
        # A file has no more sets than rows, so these numbers keep the files' sets apart.
        groups = stacked(_groups, run_starts(np.array(lengths))[:-1].tolist())
        offset = column("offsets") if last.has_offsets else None
        model.fit(X, column("labels"), groups=groups, offset=offset, sample_weight=weights)
    else:
        labels: set[str] = set().union(*(outline.labels or () for outline in outlines))
        check_class_labels(last_path, labels, sum(lengths), options)
        if any(outline.has_probabilities for outline in outlines):
            y = stacked(_soft_labels, [None] * len(files), 2)
        else:
            y = stacked(_class_labels, [typed_labels(np.array(list(labels), object)).dtype.str] * len(files))
        model.fit(X, y, sample_weight=weights)
    model._adopt_schema(schema)
    last.reading.remember_in(model)


def _read(path: str, reading: Reading) -> _File:
    return _File(read_unencoded(path, reading))


def _outline(file: _File) -> _Outline:
    data = file.data
    labels = data.label_names() if data.groups is None else None
    extras = (part is not None for part in (data.weights, data.offsets, data.probabilities))
    return _Outline(data.reading, len(data.lines), labels, *extras)


def _census(file: _File) -> Census:
    cells, excused = file.data.cells(), file.data.unavailable()
    # Only the file's name travels with it, and not its rows' lines.
    origin = file_origin(file.data.path, ())
    return replace(Census.of(cells, None if excused is None else ~excused), origin=origin)


def _encoded(file: _File, schema: Schema) -> Any:
    return encode(schema, file.data.cells(), file.data.unavailable(), is_training=True).to_scipy()


def _column(file: _File, name: str) -> Array:
    """Ones for a file without weights."""
    values = getattr(file.data, name)
    return np.ones(len(file.data.lines)) if values is None else values


def _groups(file: _File, first: int) -> Array:
    return _column(file, "groups").astype(np.int64) + first


def _class_labels(file: _File, dtype: str) -> Array:
    labels = _column(file, "labels")
    return labels if np.dtype(dtype).hasobject else typed_labels(labels)


def _soft_labels(file: _File, _: None) -> Array:
    return file.data.soft_labels()
