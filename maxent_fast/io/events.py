"""Event files, as Zhang Le's toolkit and OpenNLP write them: a label and some names on each line."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import quoted, text_blocks
from maxent_fast.io.tokens import NUMBER, proportion_of_entries, scan

LABEL_PLACES = ("first", "last", "none")


def read_events(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    place = reading.label or "first"
    if place not in LABEL_PLACES:
        raise ValueError(f"For an event file, --label must be first, last or none; got {place!r}.")
    blocks = ((np.arange(lines.start, lines.stop), text) for lines, text in text_blocks(path, reading))
    data = scan(path, replace(reading, label=place), blocks, place)
    if data.labels is not None:
        _check_labels(data, data.labels, place_is_given=reading.label is not None)
    if reading.values is None:
        _ask_about_values(data)
    elif reading.values == "equals":
        _refuse_broken_values(data)
    return data


def _check_labels(data: Dataset, labels: Array, *, place_is_given: bool) -> None:
    distinct = set(labels)
    if distinct and not place_is_given and all("=" in label[1:] for label in distinct):
        cause = f"each line starts like a feature, as {quoted(labels[0])} does. Choose with --label first or last."
        raise data.error_in_row(0, cause)
    # A line whose words are parted by no-break or full-width spaces would pass for one long label.
    if spaced := {label for label in distinct if label.split() != [label]}:
        row = next(row for row, label in enumerate(labels) if label in spaced)
        cause = f"the label {quoted(labels[row])} holds a no-break or wide space. Part words with plain spaces or tabs."
        raise data.error_in_row(row, cause)


def _ask_about_values(data: Dataset) -> None:
    """OpenNLP lets any one name have a value. Zhang Le's files give one to all, so a lone 12:30 is just a name."""
    text = "\n".join([*data.names, ""])
    for mark, style, threshold in (("=", "equals", 0), (":", "colon", 0.5)):
        columns = list(_names_ending_in(mark + NUMBER, text))
        if columns and proportion_of_entries(data, columns) > threshold:
            raise data.error_in_column(
                columns[0],
                f"{quoted(data.names[columns[0]])} can be a name with a value, or just a name. "
                f"Choose with --values {style} or --values none.",
            )


def _names_ending_in(pattern: str, text: str) -> Iterator[int]:
    """One search through all the names is many times quicker than one search for each."""
    column, place = 0, 0
    for match in re.finditer(pattern + "\n", text):
        column, place = column + text.count("\n", place, match.start()), match.start()
        yield column


def _refuse_broken_values(data: Dataset) -> None:
    """What follows "=" and is not a number makes a category, unless it was plainly meant as a value."""
    names = set(data.names)
    for column, name in enumerate(data.names):
        stem, _, value = name.rpartition("=")
        if stem and (stem in names or re.fullmatch(r"[-+]?\d+,\d+", value)):
            raise data.error_in_column(column, f"the value in {quoted(name)} is not a number.")
