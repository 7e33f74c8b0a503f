"""CRFsuite's text format: on each line a label and attributes, parted by tabs; an empty line ends a sequence."""

import math
import re
from collections.abc import Iterator
from typing import Any

from maxent_fast.files import FilePath
from maxent_fast.io.reading import Reading
from maxent_fast.io.source import composed, error_at, numbered_lines, quoted

# A name runs to the first colon that no backslash escapes.
_split_field = re.compile(r"((?:\\[\\:]|[^:])*+)(?::(.*))?", re.DOTALL).fullmatch
_ESCAPE = re.compile(r"\\([\\:])")


def read_sequences(path: FilePath, reading: Reading, *, labelled: bool) -> Iterator[tuple[list[Any], list[str]]]:
    """Each sequence's tokens and labels."""
    tokens: list[Any] = []
    labels: list[str] = []
    for line, text in numbered_lines(path, reading, lambda: bool(tokens)):
        if not text.strip():
            if tokens:
                yield tokens.copy(), labels.copy()
            del tokens[:], labels[:]
            continue
        label, *fields = composed(text).rstrip().split("\t")
        if not fields and len(label.split()) > 1:
            raise error_at(path, line, f"the label and the attributes must be parted by tabs; got {quoted(text)}.")
        if labelled and not label.strip():
            raise error_at(path, line, "the label is missing.")
        labels.append(label.strip())
        tokens.append(_valued(fields, path, line) if ":" in text or "\\" in text else list(filter(None, fields)))
    if tokens:
        yield tokens, labels


def _valued(fields: list[str], path: FilePath, line: int) -> dict[str, float]:
    token: dict[str, float] = {}
    for field in filter(None, fields):
        name, number = field, 1.0
        if ":" in field or "\\" in field:
            match = _split_field(field)
            assert match is not None
            name, number = _ESCAPE.sub(r"\1", match[1]), 1.0 if match[2] is None else _number(match[2])
            if not math.isfinite(number):
                cause = (
                    f"in {quoted(field)}, what follows the colon is no finite number. Write a colon in a name as \\:"
                )
                raise error_at(path, line, cause)
        token[name] = token.get(name, 0) + number
    return token


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
