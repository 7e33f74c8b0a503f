"""The settings that several models share, and their one check."""

import numbers
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from maxent_fast.solvers import SOLVERS

SCALING = ("gis", "iis", "scgis")
MAX_THREADS = 1024


def _is_whole(value: Any, least: int, most: float = np.inf) -> bool:
    return isinstance(value, numbers.Integral) and least <= int(value) <= most


def _is_between(value: Any, least: float, most: float) -> bool:
    return isinstance(value, numbers.Real) and least <= float(value) <= most


def _one_of(*choices: Any) -> tuple[Callable[[Any], bool], str]:
    return lambda value: np.ndim(value) == 0 and value in choices, "one of " + ", ".join(map(repr, choices))


SETTINGS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "C": (lambda value: _is_between(value, 1e-100, np.inf), "a positive number, or np.inf for no prior"),
    "l1_ratio": (lambda value: _is_between(value, 0, 1), "a number from 0 to 1"),
    "tol": (lambda value: _is_between(value, 0, 1), "a number from 0 to 1"),
    "max_iter": (lambda value: value is None or _is_whole(value, 0), "None or a whole number from 0 up"),
    "min_count": (lambda value: _is_whole(value, 1), "a whole number from 1 up"),
    "n_threads": (
        lambda value: value is None or _is_whole(value, 1, MAX_THREADS),
        f"None for all cores, or a whole number from 1 to {MAX_THREADS}",
    ),
    "solver": _one_of(*SOLVERS),
    "backend": _one_of("compiled", "reference"),
    "pairs": _one_of("all", "observed"),
    "fit_intercept": _one_of(True, False),
    "warm_start": _one_of(True, False),
    "checkpoint": (lambda value: value is None or isinstance(value, str | os.PathLike), "None or the path of a file"),
    "checkpoint_seconds": (lambda value: _is_between(value, 0, np.inf), "a number from 0 up"),
}


def check_setting(name: str, value: Any) -> None:
    is_valid, expected = SETTINGS[name]
    if not is_valid(value):
        raise ValueError(f"{name} must be {expected}; got {value!r}.")


def check_settings(model: Any, *, except_for: str = "") -> None:
    """Check each of the common settings that this model has, but for one that means something else to it."""
    for name in SETTINGS:
        if hasattr(model, name) and name != except_for:
            check_setting(name, getattr(model, name))
