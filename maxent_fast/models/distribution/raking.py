"""Survey raking: from a sample's columns and their totals by level to a table of margins, and back to weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.base.inputs import checked_weights
from maxent_fast.base.labels import as_labels, factorise, number_labels
from maxent_fast.layouts.margins import Table
from maxent_fast.messages import first_few
from maxent_fast.models.distribution.constraints import InfeasibleError
from maxent_fast.models.distribution.distribution import Effort, normalised, status_of
from maxent_fast.models.distribution.sweeping import meet_margins
from maxent_fast.models.distribution.weighting import (
    Limits,
    Report,
    Weighting,
    checked_base_weights,
    column_of,
    has_column,
    probability_limits,
    within_bounds,
)
from maxent_fast.tables.frames import Frame, Kind

# Margins whose totals differ by less than this fraction differ only by rounding.
SAME_TOTAL = 1e-9
MAX_LISTED = 10


def rake(
    frame: Any,
    targets: Mapping[Any, Any],
    *,
    base_weights: Any = None,
    bounds: Any = None,
    ratio_bounds: Any = None,
    solver: str = "auto",
    max_iter: int | None = None,
    n_threads: int | None = None,
) -> Weighting:
    """Weights for the rows of a sample that give it known margins, and stay closest to the base weights.

    Parameters
    ----------
    frame : data frame or dict of columns
        The sample.
    targets : dict
        `{column: {level: total}}`. A tuple of columns stands for their cross-classification.
    base_weights : array, str or None, default=None
        A weight for each row, or the name of a column. None means equal weights.
    bounds : tuple or None, default=None
        (least, most) for each weight.
    ratio_bounds : tuple or None, default=None
        (least, most) for each weight as a factor on its base weight, after the base weights are scaled to the total.
    solver : {"auto", "newton", "lbfgs", "scgis", "iis", "gis"}, default="auto"
        All reach the same answer. "auto" is iterative proportional fitting, and Newton's method where that is slow.
    max_iter : int or None, default=None
        The most iterations to make, from weights of zero. None leaves it to the solver.
    n_threads : int or None, default=None
        None uses all cores.

    Returns
    -------
    Weighting
        Its `weights` sum to the margins' common total.

    Raises
    ------
    InfeasibleError
        If no weights meet the targets.

    References
    ----------
    Deming and Stephan (1940). On a least squares adjustment of a sampled frequency table when the expected marginal
    totals are known. Annals of Mathematical Statistics 11(4).

    Examples
    --------
    >>> from maxent_fast import rake
    >>> rake({"area": ["town", "town", "farm"]}, {"area": {"town": 60, "farm": 40}}).weights.round(6).tolist()
    [30.0, 30.0, 40.0]
    """
    if not isinstance(targets, Mapping) or not targets:
        raise ValueError("targets must be a dict of at least one margin: {column: {level: total}}.")
    margins = [_RakedColumn(frame, column, totals) for column, totals in targets.items()]
    if len({len(margin.codes) for margin in margins}) > 1:
        raise ValueError("The columns differ in length: " + ", ".join(f"{m.name} {len(m.codes):,}" for m in margins))
    base, total = checked_base_weights(frame, base_weights, len(margins[0].codes)), _common_total(margins)
    befores = [margin.sums(base) for margin in margins]
    for margin, before in zip(margins, befores, strict=True):
        margin.require_rows(before)
    prior = normalised(base)
    limits = probability_limits(bounds, ratio_bounds, prior, total)
    # Rows that agree on every column get the same factor, so the solver sees them as one state.
    cells = _cells(margins) if bounds is None else np.arange(len(base))
    table = _table(margins, cells, prior, limits)

    def names() -> list[str]:
        return [f"{margin.name}={level}" for margin in margins for level in margin.levels]

    solution = meet_margins(table, names, Effort(solver, max_iter, n_threads))
    weights = prior * (total * solution.probabilities / np.where(table.prior > 0, table.prior, 1))[cells]
    report = Report(
        [margin.column for margin in margins for _ in margin.levels],
        [level for margin in margins for level in margin.levels],
        np.concatenate([margin.totals for margin in margins]).tolist(),
        np.concatenate(befores).tolist(),
        np.concatenate([margin.sums(weights) for margin in margins]).tolist(),
    )
    return Weighting(within_bounds(weights, bounds), status_of(solution), report, solution.result)


class _RakedColumn:
    """`codes` holds each row's place among the levels of the targets."""

    def __init__(self, frame: Any, column: Any, totals: Any) -> None:
        is_crossed = isinstance(column, tuple) and not has_column(frame, column)
        self.column, self.name = column, ":".join(map(str, column)) if is_crossed else str(column)
        if not hasattr(totals, "items"):
            raise ValueError(f"The targets for {self.name} must be a dict from level to total; got {totals!r}.")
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


def _common_total(margins: Sequence[_RakedColumn]) -> float:
    first = float(margins[0].totals.sum())
    for margin in margins[1:]:
        if abs(margin.totals.sum() - first) > SAME_TOTAL * first:
            raise InfeasibleError(
                f"The margins disagree: the totals for {margins[0].name} add up to {first:.12g}, and those for "
                f"{margin.name} to {margin.totals.sum():.12g}. Scale them to one total.",
                [margins[0].name, margin.name],
            )
    return first


def _cells(margins: Sequence[_RakedColumn]) -> Array:
    """For each row, the number of its combination of levels. The largest margin is in order, which suits the cache."""
    cells, n_cells = np.zeros(len(margins[0].codes), np.int64), 1
    for margin in sorted(margins, key=lambda margin: -len(margin.levels)):
        if n_cells * len(margin.levels) >= 2**62:
            distinct, cells = number_labels(cells, "cells")
            n_cells = len(distinct)
        cells, n_cells = cells * len(margin.levels) + margin.codes, n_cells * len(margin.levels)
    return number_labels(cells, "cells")[1]


def _table(margins: Sequence[_RakedColumn], cells: Array, prior: Vector, limits: Limits) -> Table:
    cell_prior: Array = np.bincount(cells, prior)
    cell_limits: Limits = None if limits is None else (np.bincount(cells, limits[0]), np.bincount(cells, limits[1]))
    members, starts = np.empty(len(cell_prior), np.int64), run_starts(np.array([len(m.levels) for m in margins]))
    members[cells] = np.arange(len(cells))
    levels = np.array([m.codes[members] + start for m, start in zip(margins, starts, strict=False)], np.int32)
    targets = np.concatenate([normalised(margin.totals) for margin in margins])
    return Table(levels, starts, targets, cell_prior, cell_limits)
