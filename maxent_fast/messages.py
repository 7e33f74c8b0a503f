"""Checks and phrases that errors in every layer share."""

import contextlib
import math
import numbers
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

# A `with` block calls back into the package through contextlib.
_INSIDE = (os.path.dirname(__file__) + os.sep, contextlib.__file__)


def check_count(name: str, value: Any, most: float = math.inf, *, least: int = 1) -> None:
    if not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
        limit = f"to {most:,}" if math.isfinite(most) else "up"
        raise ValueError(f"{name} must be a whole number from {least} {limit}; got {value!r}.")


def first_few(items: Sequence[Any], most: int, shown: Callable[[Any], str] = str) -> str:
    """Such as "a, b and 3 more"."""
    return ", ".join(map(shown, items[:most])) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's that called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_INSIDE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
