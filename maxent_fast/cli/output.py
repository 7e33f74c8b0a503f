"""Results on standard output."""

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from maxent_fast.display import aligned, table_cell


def print_json(result: Any) -> None:
    """On one line. JSON has no infinity, so that becomes null."""
    print(json.dumps(_plain(result)))


def print_table(rows: Iterable[Sequence[Any]], n_left: int = 1) -> None:
    print(aligned([list(map(table_cell, row)) for row in rows], n_left))


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
