"""What each setting may be, and the one check of them."""

import numbers
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.base.backends import BACKENDS
from maxent_fast.solvers import SOLVERS

MAX_THREADS = 1024
# Counts reach the kernels as 32-bit integers.
MAX_COUNT = 2**31 - 1


class Rule(NamedTuple):
    is_valid: Callable[[Any], bool]
    expected: str
    """What follows "must be" in a message."""

    def check(self, name: str, value: Any) -> None:
        if not self.is_valid(value):
            raise ValueError(f"{name} must be {self.expected}; got {value!r}.")

    def or_none(self) -> "Rule":
        return Rule(lambda value: value is None or self.is_valid(value), f"None or {self.expected}")


def whole(least: int = 1, most: float = np.inf) -> Rule:
    expected = f"a whole number from {least} " + (f"to {most:,}" if most < np.inf else "up")
    return Rule(lambda value: isinstance(value, numbers.Integral) and least <= int(value) <= most, expected)


def between(least: float, most: float, expected: str = "") -> Rule:
    expected = expected or f"a number from {least:g} to {most:g}"
    return Rule(lambda value: isinstance(value, numbers.Real) and least <= float(value) <= most, expected)


def finite_C(reason: str) -> Rule:
    return between(1e-100, sys.float_info.max, f"finite and positive, since {reason}")


def one_of(*choices: Any) -> Rule:
    return Rule(lambda value: np.ndim(value) == 0 and value in choices, "one of " + ", ".join(map(repr, choices)))


FINITE = between(0, sys.float_info.max, "a finite number from 0 up")
POSITIVE = between(1e-300, 1e300, "a positive number")
PATH = Rule(lambda value: isinstance(value, str | os.PathLike), "the path of a file")
RULES = {
    "C": between(1e-100, np.inf, "a positive number, or np.inf for no prior"),
    "l1_ratio": between(0, 1),
    "tol": between(0, 1),
    "max_iter": whole(0).or_none(),
    "min_count": whole(),
    "n_threads": whole(1, MAX_THREADS).or_none(),
    "solver": one_of(*SOLVERS),
    "backend": one_of(*BACKENDS),
    "pairs": one_of("all", "observed"),
    "missing": one_of("error", "indicator"),
    "text": Rule(
        lambda value: isinstance(value, str | list | tuple) and all(isinstance(name, str) for name in value),
        "the name of a column, or a list of names",
    ),
    "fit_intercept": one_of(True, False),
    "warm_start": one_of(True, False),
    "callback": Rule(callable, "a function of one argument").or_none(),
    "checkpoint": PATH.or_none(),
    "checkpoint_seconds": between(0, np.inf, "a number from 0 up"),
}


def check_values(**settings: Any) -> None:
    for name, value in settings.items():
        RULES[name].check(name, value)


def check_settings(model: Any) -> None:
    """Check each setting that has a rule. A model's `_rules` add to the common ones, or take their place."""
    for name, rule in (RULES | getattr(model, "_rules", {})).items():
        if hasattr(model, name):
            rule.check(name, getattr(model, name))
