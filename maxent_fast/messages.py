"""Checks and phrases that errors in every layer share."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any


def check_count(name: str, value: Any, most: float = math.inf, *, least: int = 1) -> None:
    if not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
        limit = f"to {most:,}" if math.isfinite(most) else "up"
        raise ValueError(f"{name} must be a whole number from {least} {limit}; got {value!r}.")


def first_few(items: Sequence[Any], most: int, shown: Callable[[Any], str] = str) -> str:
    """Such as "a, b and 3 more"."""
    return ", ".join(map(shown, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")
