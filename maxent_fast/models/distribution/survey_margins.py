"""A sample's columns with their totals by level, checked and numbered."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import checked_weights
from maxent_fast.base.labels import as_labels, factorise, number_labels
from maxent_fast.messages import first_few
from maxent_fast.models.distribution.constraints import InfeasibleError
from maxent_fast.models.distribution.weighting import column_of, has_column
from maxent_fast.tables.frames import Frame, Kind

MAX_LISTED = 10


class RakedColumn:
    """`codes` holds each row's place among the levels of the targets."""

    def __init__(self, frame: Any, column: Any, totals: Any) -> None:
        is_crossed = isinstance(column, tuple) and not has_column(frame, column)
        self.column, self.name = column, ":".join(map(str, column)) if is_crossed else str(column)
        if not hasattr(totals, "items"):
            raise ValueError(
                f"The targets for {self.name} must be a dict from level to total, or one number; got {totals!r}."
            )
        totals = dict((_in_order_of(column, totals) if is_crossed else totals).items())
        self.levels = list(totals)
        try:
            self.totals = checked_weights(list(totals.values()), len(totals), "totals")
        except (TypeError, ValueError):
            raise ValueError(f"The totals for {self.name} must be finite numbers from 0 up, and not all 0.") from None
        found, codes = _crossed_levels(frame, column) if is_crossed else _levels(frame, column)
        places = {level: place for place, level in enumerate(self.levels)}
        if unknown := [level for level in found if level not in places]:
            raise ValueError(
                f"{self.name} has levels in the data that have no target: {_listed(unknown)}. "
                f"Its targets are for {_listed(self.levels)}."
            )
        self.codes = np.array([places[level] for level in found], np.int64)[codes]

    def require_rows(self, base_totals: Array) -> None:
        if empty := [self.levels[j] for j in np.flatnonzero((base_totals == 0) & (self.totals > 0))]:
            raise InfeasibleError(
                f"{self.name} has targets for levels that no row with a positive base weight has: {_listed(empty)}. "
                "Merge each with another level.",
                [f"{self.name}={level}" for level in empty],
            )

    def sums(self, weights: Vector) -> Array:
        return np.bincount(self.codes, weights, len(self.levels))


def _in_order_of(columns: tuple[Any, ...], totals: Any) -> Any:
    """A series whose index names these columns may list them in another order."""
    names = list(getattr(getattr(totals, "index", None), "names", ()))
    return totals.reorder_levels(list(columns)) if len(names) > 1 and set(names) == set(columns) else totals


def _levels(frame: Any, column: Any) -> tuple[list[Any], Array]:
    values = column_of(frame, column)
    if not isinstance(frame, Mapping):
        table = Frame(frame)
        if table.kinds[place := table.labels.index(column)] in (Kind.STRING, Kind.CATEGORICAL):
            levels, codes = table.levels(place)
            if codes.min(initial=0) >= 0:
                return levels, codes
    return factorise(as_labels(values, str(column)), str(column))


def _crossed_levels(frame: Any, columns: tuple[Any, ...]) -> tuple[list[Any], Array]:
    crossed: list[tuple[Any, ...]] = [()]
    codes: Any = 0
    for column in columns:
        levels, own = _levels(frame, column)
        if len(own) != np.size(codes) and np.ndim(codes):
            raise ValueError(f"The columns {_listed(columns)} differ in length.")
        pairs, codes = factorise(np.multiply(codes, len(levels), dtype=np.int64) + own, str(columns))
        crossed = [(*crossed[pair // len(levels)], levels[pair % len(levels)]) for pair in pairs]
    return crossed, codes


def _listed(levels: Sequence[Any]) -> str:
    return first_few(levels, MAX_LISTED, repr)


def cells_of(margins: Sequence[RakedColumn]) -> Array:
    """For each row, the number of its combination of levels. The largest margin is in order, which suits the cache."""
    cells, n_cells = np.zeros(len(margins[0].codes), np.int64), 1
    for margin in sorted(margins, key=lambda margin: -len(margin.levels)):
        if n_cells * len(margin.levels) >= 2**62:
            distinct, cells = number_labels(cells, "cells")
            n_cells = len(distinct)
        cells, n_cells = cells * len(margin.levels) + margin.codes, n_cells * len(margin.levels)
    return number_labels(cells, "cells")[1]
