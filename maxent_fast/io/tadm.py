"""TADM's event files: the size of each candidate set, then a line for each candidate."""

import itertools
from array import array
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from maxent_fast.files import FilePath
from maxent_fast.io.dataset import Dataset, shared_vocabulary
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import error_at, filled_lines, memory_of, quoted
from maxent_fast.io.tokens import count_of, in_blocks, scan, whole_number

# The first candidates show whether a file has counted pairs or, like the Redwoods files, bare names.
PROBE_CANDIDATES = 100


def read_tadm(path: FilePath, reading: Reading, labelled: bool) -> Dataset:
    candidates, counts, groups = _candidates(path, reading), array("d"), array("q")
    first = list(islice(candidates, PROBE_CANDIDATES))
    if reading.values is None:
        has_pairs = any(rest and rest.split(None, 1)[0].isdecimal() for *_, rest in first)
        reading = replace(reading, values="pairs" if has_pairs else "none")

    def rows() -> Iterator[tuple[int, str]]:
        for line, group, count, rest in chain(first, candidates):
            counts.append(count)
            groups.append(group)
            if reading.values != "pairs":
                yield line, f"- {rest}"
            elif rest:
                # The scanner takes the stated number of pairs for a label.
                yield line, rest
            else:
                raise error_at(path, line, "the number of pairs is missing after the frequency.")

    data = scan(path, reading, in_blocks(rows()))
    if reading.values == "pairs":
        _check_pairs(data)
    vocabulary = shared_vocabulary([data.names])
    X = data.in_columns(vocabulary)
    return replace(data, X=X, names=list(vocabulary), labels=np.array(counts), groups=np.array(groups))


def _check_pairs(data: Dataset) -> None:
    assert data.labels is not None
    for row, (stated, found) in enumerate(zip(data.labels, np.diff(data.X.indptr).tolist(), strict=True)):
        if whole_number(stated) != found:
            cause = f"the line announces {quoted(stated)} pairs and has {found}. For bare names, use --values none."
            raise data.error_in_row(row, cause)


def _candidates(path: FilePath, reading: Reading) -> Iterator[tuple[int, int, float, str]]:
    """Each candidate's line, set, frequency and remaining text."""
    memory, is_within_record = memory_of(path), False
    lines, sets = filled_lines(path, reading, lambda: is_within_record), itertools.count()
    for line, text in lines:
        is_within_record = True
        if memory.setdefault("first line", line) == line and text.lower().startswith("&header"):
            if not any(text.endswith("/") for _, text in chain([(line, text)], lines)):
                raise error_at(path, line, "the header has no closing /.")
        elif not (size := whole_number(text)):
            raise error_at(path, line, f"expected the number of candidates, but found {quoted(text)}.")
        else:
            group = next(sets)
            for place in range(size):
                if (candidate := next(lines, None)) is None:
                    raise error_at(path, line, f"this set has {size:,} candidates, but the file ends after {place:,}.")
                frequency, *rest = candidate[1].split(None, 1)
                yield candidate[0], group, count_of(frequency, path, candidate[0], "the frequency"), "".join(rest)
        is_within_record = False
