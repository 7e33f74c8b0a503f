"""Numbers as spreadsheets write them: with a decimal point or a decimal comma, and perhaps in groups of three."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.io.source import quoted

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n", "none", "?", "-", "."])
NOT_AVAILABLE = frozenset(["NA", "<NA>", "\\N", "NaN", "nan", "#N/A"])
"""What R, pandas, databases and spreadsheets write for a missing cell of any type."""
NA_CURE = "Fill it in or delete the row. If it is a real name, give --na-is-text."
_SPACES = " \u00a0\u202f'’"


def _pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+|\d+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    decimal: str.maketrans({decimal: ".", "−": "-"} | dict.fromkeys(group + _SPACES)) for decimal, group in (".,", ",.")
}
looks_numeric = re.compile(rf"[-+−($€£¥ ]*[.,]?\d[\d.,{_SPACES}]*(?:[eE][-+]?\d+)?[-%)$€£¥]?").fullmatch
"""Also amounts and percentages: they are refused as numbers, but must not pass for categories."""


def parse_numbers(
    texts: Sequence[str], decimal: str | None, usual: str | None, error_at: Callable[[int, str], ValueError]
) -> tuple[Vector, str | None]:
    """The values, and the decimal mark if these texts prove one or `decimal` gives one.

    `decimal` decides where both marks fit, as in 1,234. Failing that, `usual` is taken if the other mark never occurs.
    """
    misfits = {
        mark: next((place for place, text in enumerate(texts) if not pattern.fullmatch(text)), None)
        for mark, pattern in _PATTERNS.items()
    }
    fitting = [mark for mark, place in misfits.items() if place is None]
    if not fitting:
        place = max(place or 0 for place in misfits.values())
        is_number = any(pattern.fullmatch(texts[place]) for pattern in _PATTERNS.values())
        fault = "has another decimal mark than the numbers before it" if is_number else "is not a number"
        raise error_at(place, f"{quoted(texts[place])} {fault}.")
    if len(fitting) == 1:
        decimal = fitting[0]
    elif decimal is None:
        for place, text in enumerate(texts):
            if any(mark in text for mark in _PATTERNS if mark != usual):
                cause = f"{quoted(text)} can have decimals or thousands. Choose with --decimal . or --decimal ,"
                raise error_at(place, cause)
    plain = _PLAIN[decimal or usual or "."]
    values = np.array([float(text.translate(plain)) for text in texts])
    if not (is_finite := np.isfinite(values)).all():
        raise error_at(int(np.argmin(is_finite)), "a number is too large.")
    return values, decimal
