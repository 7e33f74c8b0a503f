"""Trimming: bounds on survey weights, and the tightest that would work where those given do not."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.models.distribution.constraints import InfeasibleError

# A suggested bound has this many significant digits.
DIGITS = 4
SETTINGS = ("bounds", "ratio_bounds")
MAX_BOUND = 1e100
OPEN = (0.0, np.inf)


class Trimming(NamedTuple):
    """(least, most) for each weight, and for each weight over its base weight once those are scaled to the total."""

    bounds: tuple[float, float]
    ratio_bounds: tuple[float, float]

    @classmethod
    def of(cls, bounds: Any, ratio_bounds: Any) -> Self:
        return cls(_sides(bounds, "bounds"), _sides(ratio_bounds, "ratio_bounds"))

    @property
    def are_absolute(self) -> bool:
        return self.bounds != OPEN

    def limits(self, prior: Array, total: float) -> Array | None:
        """The least and the greatest proportions of the total, for a prior whose columns each sum to 1.

        A row without base weight gets no weight, whatever the bounds say.
        """
        if self == (OPEN, OPEN):
            return None
        (low, high), (low_ratio, high_ratio) = self
        least = np.maximum(low / total, low_ratio * prior) * (prior > 0)
        most = np.minimum(min(high / total, 1), min(high_ratio, 1e300) * prior)
        if (is_crossed := least > most * (1 + 1e-14)).any():
            row = np.argwhere(is_crossed)[0, 0]
            raise InfeasibleError(f"bounds and ratio_bounds leave row {row} no weight.", ["bounds"])
        smallest, largest = least.sum(axis=0).max(), most.sum(axis=0).min()
        if not smallest - 1e-12 <= 1 <= largest + 1e-12:
            raise InfeasibleError(
                f"Within their bounds the weights add up to between {total * smallest:.8g} and "
                f"{total * largest:.8g}, but their total must be {total:.8g}.",
                ["bounds"],
            )
        return np.array([np.minimum(least, most), most])

    def clipped(self, weights: Array) -> Array:
        """Undo the rounding that may have carried a weight past its bound."""
        return np.clip(weights, *self.bounds) * (weights > 0) if self.are_absolute else weights

    def with_side(self, setting: str, side: int, value: float) -> Self:
        least, most = getattr(self, setting)
        return self._replace(**{setting: (least, value) if side else (value, most)})


Attempt = Callable[[Trimming], Array | None]
"""The weights within these bounds, or None if there are none."""


def with_advice(error: InfeasibleError, trimming: Trimming, prior: Array, attempt: Attempt) -> InfeasibleError:
    """If the bounds are the cause, name the tightest that would work. Upper ones are loosened first."""
    sides = [(name, side) for side in (1, 0) for name in SETTINGS if getattr(trimming, name)[side] != OPEN[side]]
    loosest = Trimming(OPEN, OPEN)
    if not sides or attempt(loosest) is None:
        return error
    for loosened in [*([side] for side in sides), *([sides] if len(sides) > 1 else [])]:
        found = trimming
        for setting, side in loosened:
            found = found.with_side(setting, side, OPEN[side])
        if (weights := attempt(found)) is None:
            continue
        for setting, side in reversed(loosened):
            found, weights = _tightened(found, weights, setting, side, getattr(trimming, setting)[side], prior, attempt)
        changed = {name: new for name, new, old in zip(SETTINGS, found, trimming, strict=True) if new != old}
        advice = " and ".join(f"{name}=({least:.10g}, {most:.10g})" for name, (least, most) in changed.items())
        error = InfeasibleError(
            f"{error} The tightest that would work: {advice.replace('inf', 'None')}.", error.constraints
        )
        error.tightest = changed
        break
    return error


def _tightened(
    trimming: Trimming, weights: Array, setting: str, side: int, wanted: float, prior: Array, attempt: Attempt
) -> tuple[Trimming, Array]:
    """By bisection between the wanted value of one open side, and the value that these weights happen to have."""
    if (better := attempt(closest := trimming.with_side(setting, side, wanted))) is not None:
        return closest, better
    is_used = prior > 0
    sizes = weights[is_used] if setting == "bounds" else weights[is_used] / (prior[is_used] * weights.sum())
    working, failing = _rounded(sizes.max() if side else sizes.min(), side), wanted
    # Replicates may need more room than these weights.
    while working and attempt(trimming.with_side(setting, side, working)) is None:
        working, failing = _rounded(working * 2 if side else working / 2, side), working
        if working > MAX_BOUND:
            return trimming, weights
    while (middle := _rounded(math.sqrt(working * failing), side)) not in (working, failing):
        if (better := attempt(trimming.with_side(setting, side, middle))) is None:
            failing = middle
        else:
            working, weights = middle, better
    return trimming.with_side(setting, side, working), weights


def _rounded(value: float, side: int) -> float:
    """An upper bound is rounded up and a lower one down, so that it still works."""
    if not value > 1 / MAX_BOUND:
        return 0.0
    exponent = math.floor(math.log10(value)) + 1 - DIGITS
    units = value / 10.0**exponent
    return float(f"{math.ceil(units - 1e-9) if side else math.floor(units + 1e-9)}e{exponent}")


def _sides(bounds: Any, name: str) -> tuple[float, float]:
    try:
        least, most = (None, None) if bounds is None else bounds
        least, most = 0.0 if least is None else float(least), np.inf if most is None else float(most)
    except (TypeError, ValueError):
        least = most = np.nan
    if not (0 <= least <= most and least < np.inf and most > 0):
        raise ValueError(f"{name} must be a pair (least, most) from 0 up, with None for an open side; got {bounds!r}.")
    return least, most
