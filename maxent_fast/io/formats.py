"""Reading a data file of any format."""

import importlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset
from maxent_fast.io.reading import FORMATS, SECTIONS, TABLE_FORMATS, VALUE_STYLES, ZERO_LABELS, Reading, format_by_name
from maxent_fast.io.source import error_at, no_rows
from maxent_fast.messages import check_count

_COLUMN_OPTIONS = ("label", "group", "weight", "offset", "ignore", "categorical", "text", "missing", "na_is_text")
_DELIMITED = ("delimited.read_delimited", ("separator", "decimal", "no_quotes", *_COLUMN_OPTIONS))
# Each reader is imported when needed, since some bring in pandas or scikit-learn. With it go the options that it uses.
_READERS = {
    "events": ("events.read_events", ("label", "values")),
    "csv": _DELIMITED,
    "tsv": _DELIMITED,
    "jsonl": ("json_lines.read_json_lines", _COLUMN_OPTIONS),
    "libsvm": ("libsvm.read_libsvm", ("group", "ignore", "zero_label")),
    "megam": ("megam.read_megam", ("values", "section")),
    "megam-explicit": ("megam.read_megam_explicit", ("values", "section")),
    "tadm": ("tadm.read_tadm", ("values",)),
    "otsoft": ("otsoft.read_otsoft", ("separator", "decimal")),
    "idx": ("idx.read_idx", ("label",)),
    "folders": ("folders.read_folders", ("text",)),
}
_CHOICES = {
    "format": FORMATS,
    "values": VALUE_STYLES,
    "section": SECTIONS,
    "zero_label": ZERO_LABELS,
    "missing": ("error", "indicator"),
    "decimal": (".", ","),
}
_OPTIONS = sorted({option for _, options in _READERS.values() for option in options})


def read(path: FilePath, reading: Reading | None = None, *, labelled: bool = True) -> Dataset:
    """Read a data file as a matrix of features.

    Parameters
    ----------
    path : path
        The file, or "-" for standard input.
    reading : Reading or None, default=None
        The format and its options. By default the file's name gives the format.
    labelled : bool, default=True
        Whether a table must have its labels and weights.

    Returns
    -------
    Dataset
        With `X`, the `names` of its columns, `labels`, and the `reading` that the file has settled.

    Examples
    --------
    >>> from pathlib import Path
    >>> from maxent_fast.io.formats import read
    >>> _ = Path("days.events").write_text("stay rain wind\\ngo sun\\n")
    >>> read("days.events").names
    ['rain', 'wind', 'sun']
    """
    return read_unencoded(path, reading, labelled=labelled).encoded()


def read_unencoded(path: FilePath, reading: Reading | None = None, *, labelled: bool = True) -> Dataset:
    """For a model to encode, with its own schema."""
    reading = with_format(path, reading or Reading())
    module, function = _READERS[str(reading.format)][0].split(".")
    data: Dataset = getattr(importlib.import_module(f"maxent_fast.io.{module}"), function)(path, reading, labelled)
    if not len(data.lines):
        raise no_rows(path)
    if labelled and data.labels is None:
        raise error_at(path, None, "this needs labels, so --label cannot be none.")
    counts = data.labels if labelled and data.groups is not None else None
    for what, amounts in (("weight", data.weights), ("candidate's count", counts)):
        if amounts is not None and (amounts < 0).any():
            raise data.error_in_row(np.argmax(amounts < 0), f"the {what} is negative.")
    return data.with_composed_accents()


def read_all(paths: Sequence[FilePath], reading: Reading) -> Dataset:
    """Several labelled files with one set of columns, not yet encoded. The first settles how to read."""
    parts = []
    for path in paths:
        parts.append(read_unencoded(path, reading))
        reading = parts[-1].reading
    return Dataset.joined(parts)


def with_format(path: FilePath, reading: Reading) -> Reading:
    """Settle the format, and check that the other choices apply to it."""
    reading = replace(reading, format=reading.format or format_by_name(path))
    if reading.format is None:
        raise error_at(path, None, f"its name does not tell its format. Give --format, one of {', '.join(FORMATS)}.")
    for option, choices in _CHOICES.items():
        if getattr(reading, option) not in (None, *choices):
            raise ValueError(f"--{option} must be one of {', '.join(choices)}; got {getattr(reading, option)!r}.")
    if reading.separator is not None and (len(reading.separator) != 1 or reading.separator in '"\r\n'):
        raise ValueError(f"--separator must be one character other than a quote; got {reading.separator!r}.")
    check_count("--skip-lines", reading.skip_lines, least=0)
    for option in _OPTIONS:
        if getattr(reading, option) and option not in _READERS[reading.format][1]:
            raise ValueError(f"--{option.replace('_', '-')} does not apply to the {reading.format} format.")
    if reading.offset and not reading.group_columns:
        raise ValueError("--offset applies only to candidates, whose sets --group names.")
    return reading


def in_format(reading: Reading, format: str) -> Reading:
    """The same choices for a file of another format, without those that do not carry over."""
    if format == reading.format:
        return reading
    if format in TABLE_FORMATS and reading.format in TABLE_FORMATS:
        return replace(reading, format=format, separator=None, decimal=None, no_quotes=False)
    return Reading(format, reading.encoding)
