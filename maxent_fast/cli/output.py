"""Results on standard output."""

import json
import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from maxent_fast.display import table_cell


def print_json(result: Any) -> None:
    """On one line. JSON has no infinity, so that becomes null."""
    print(json.dumps(_plain(result)))


def print_table(rows: Iterable[Sequence[Any]], n_left: int = 1) -> None:
    """The first `n_left` columns are flush left, and the others flush right."""
    table = [list(map(table_cell, row)) for row in rows]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    for row in table:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [cell + gaps[place] if place < n_left else gaps[place] + cell for place, cell in enumerate(row)]
        print("  ".join(cells).rstrip())


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
