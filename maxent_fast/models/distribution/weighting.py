"""Survey raking and entropy balancing: the weights nearest to the base weights that meet totals or means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import checked_weights
from maxent_fast.base.labels import as_labels, factorise
from maxent_fast.base.threads import thread_count
from maxent_fast.display import Summary, aligned, table_cell
from maxent_fast.layouts.candidates import Rows
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.messages import first_few
from maxent_fast.models.distribution.columns import named_columns
from maxent_fast.models.distribution.constraints import InfeasibleError
from maxent_fast.models.distribution.distribution import Effort, nearest, normalised, status_of, target_ranges
from maxent_fast.solvers import FitResult
from maxent_fast.tables.frames import Frame, Kind, in_row_order, is_frame

# Margins whose totals differ by less than this fraction differ only by rounding.
SAME_TOTAL = 1e-9
MAX_LISTED = 10

Limits = tuple[Array, Array] | None


class Margin(NamedTuple):
    """A level's total, or a column's mean with None for the level. `target` is a number or a range."""

    column: Any
    level: Any
    target: Any
    before: float
    after: float


@dataclass(frozen=True, eq=False)
class Weighting:
    """`status` is "converged"; "boundary" if the targets force some weights to zero; or "stalled" or "iteration
    limit", which also warn. `result_` is the solver's record.
    """

    weights: Vector
    status: str
    margins: list[Margin] = field(repr=False)
    result_: FitResult = field(repr=False)

    @property
    def effective_sample_size(self) -> float:
        """Kish's (Σ w)² / Σ w²."""
        return float(1 / np.square(normalised(self.weights)).sum())

    @property
    def design_effect(self) -> float:
        return len(self.weights) / self.effective_sample_size

    def summary(self) -> Summary:
        """The weights' spread, and each margin before and after."""
        facts = [
            ["Rows", f"{len(self.weights):,}"],
            ["Effective sample size", f"{self.effective_sample_size:,.2f}"],
            ["Design effect", f"{self.design_effect:.3f}"],
            ["Weights", f"{self.weights.min():.4g} to {self.weights.max():.4g}"],
            ["Status", self.status],
        ]
        table = [["", "target", "before", "after"]]
        for column, level, target, before, after in self.margins:
            name = table_cell(column if level is None else f"{column}={level}")
            goal = " to ".join(f"{side:.8g}" for side in np.atleast_1d(target))
            table.append([name, goal, f"{before:.8g}", f"{after:.8g}"])
        return Summary(f"{aligned(facts)}\n\n{aligned(table)}")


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
        All reach the same answer. "auto" is Newton's method.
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
    base, total = _base_weights(frame, base_weights, len(margins[0].codes)), _common_total(margins)
    befores = [np.bincount(margin.codes, base, len(margin.levels)) for margin in margins]
    for margin, before in zip(margins, befores, strict=True):
        margin.require_rows(before)
    prior = normalised(base)
    limits = _probability_limits(bounds, ratio_bounds, prior, total)
    # Rows that agree on every column get the same factor, so the solver sees them as one state.
    cells = _cells(margins) if bounds is None else np.arange(len(base))
    cell_prior: Array = np.bincount(cells, prior)
    cell_limits: Limits = None if limits is None else (np.bincount(cells, limits[0]), np.bincount(cells, limits[1]))
    goals = np.concatenate([normalised(margin.totals) for margin in margins])
    names = [f"{margin.name}={level}" for margin in margins for level in margin.levels]
    indicators = _indicators(margins, cells, len(cell_prior))
    solution = nearest(indicators, names, (goals, goals), cell_prior, cell_limits, Effort(solver, max_iter, n_threads))
    weights = prior * (total * solution.probabilities / np.where(cell_prior > 0, cell_prior, 1))[cells]
    report = [
        Margin(margin.column, level, *numbers)
        for margin, before in zip(margins, befores, strict=True)
        for level, *numbers in zip(
            margin.levels, margin.totals.tolist(), before.tolist(), margin.sums(weights), strict=True
        )
    ]
    return Weighting(_within(weights, bounds), status_of(solution), report, solution.result)


def balance(
    X: Any,
    target_means: Any,
    *,
    base_weights: Any = None,
    total: float = 1.0,
    bounds: Any = None,
    ratio_bounds: Any = None,
    solver: str = "auto",
    max_iter: int | None = None,
    n_threads: int | None = None,
) -> Weighting:
    """Weights that give the columns of X these means, and stay closest to the base weights: entropy balancing.

    Parameters
    ----------
    X : array, sparse matrix, data frame or dict of columns
        The sample.
    target_means : sequence, dict, series or data frame
        A number or a range for each column, in order or by name. A column of categories takes a dict by level. A data
        frame stands for its own means.
    base_weights : array or None, default=None
        The weights to stay close to, one for each row. None means equal weights.
    total : float, default=1.0
        The sum of the weights.
    bounds : tuple or None, default=None
        (least, most) for each weight.
    ratio_bounds : tuple or None, default=None
        (least, most) for each weight as a factor on its base weight, after the base weights are scaled to the total.
    solver : {"auto", "newton", "lbfgs", "scgis", "iis", "gis"}, default="auto"
        All reach the same answer. "auto" is Newton's method.
    max_iter : int or None, default=None
        The most iterations to make, from weights of zero. None leaves it to the solver.
    n_threads : int or None, default=None
        None uses all cores.

    Returns
    -------
    Weighting
        With `weights`, `effective_sample_size` and `summary()`.

    Raises
    ------
    InfeasibleError
        If no weights meet the targets.

    References
    ----------
    Hainmueller (2012). Entropy balancing for causal effects. Political Analysis 20(1).

    Examples
    --------
    >>> from maxent_fast import balance
    >>> balance({"age": [20, 60]}, {"age": 30}).weights.round(6).tolist()
    [0.75, 0.25]
    """
    if not (isinstance(total, Real) and 0 < total < np.inf):
        raise ValueError(f"total must be a positive number; got {total!r}.")
    matrix, names, targets = named_columns(X, target_means, "X")
    lower, upper = target_ranges(targets, names)
    prior = normalised(_base_weights(X, base_weights, matrix.shape[0]))
    limits = _probability_limits(bounds, ratio_bounds, prior, total)
    effort = Effort(solver, max_iter, n_threads)
    solution = nearest(matrix, names, (lower, upper), None if base_weights is None else prior, limits, effort)
    befores = Rows(Matrix.viewing(matrix), thread_count(n_threads)).multiply_transposed(prior)
    report = [
        Margin(name, None, low if low == high else (low, high), before, after)
        for name, low, high, before, after in zip(
            names, lower.tolist(), upper.tolist(), befores.tolist(), solution.expectations.tolist(), strict=True
        )
    ]
    return Weighting(_within(total * solution.probabilities, bounds), status_of(solution), report, solution.result)


class _RakedColumn:
    """`codes` holds each row's place among the levels of the targets."""

    def __init__(self, frame: Any, column: Any, totals: Any) -> None:
        is_crossed = isinstance(column, tuple) and not _has_column(frame, column)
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

    def sums(self, weights: Vector) -> list[float]:
        return np.bincount(self.codes, weights, len(self.levels)).tolist()


def _in_order_of(columns: tuple[Any, ...], totals: Any) -> Any:
    """A series whose index names these columns may list them in another order."""
    names = list(getattr(getattr(totals, "index", None), "names", ()))
    return totals.reorder_levels(list(columns)) if len(names) > 1 and set(names) == set(columns) else totals


def _has_column(frame: Any, column: Any) -> bool:
    if not (isinstance(frame, Mapping) or is_frame(frame)):
        raise ValueError(f"Columns by name need a data frame or a dict of columns; got a {type(frame).__name__}.")
    return column in (frame if isinstance(frame, Mapping) else Frame(frame).labels)


def _column(frame: Any, column: Any) -> Any:
    if not _has_column(frame, column):
        raise ValueError(f"The data have no column {column!r}.")
    return frame[column]


def _levels(frame: Any, column: Any) -> tuple[list[Any], Array]:
    values = _column(frame, column)
    if not isinstance(frame, Mapping):
        table = Frame(frame)
        if table.kinds[place := table.labels.index(column)] in (Kind.STRING, Kind.CATEGORICAL):
            levels, codes = table.levels(place)
            if codes.min(initial=0) >= 0:
                return levels, codes
    return factorise(as_labels(values, str(column)), str(column))


def _crossed_levels(frame: Any, columns: tuple[Any, ...]) -> tuple[list[Any], Array]:
    labels = [np.fromiter(levels, object)[codes] for levels, codes in (_levels(frame, column) for column in columns)]
    return factorise(np.fromiter(zip(*labels, strict=True), object), str(columns))


def _listed(levels: Sequence[Any]) -> str:
    return first_few(levels, MAX_LISTED, repr)


def _base_weights(frame: Any, base_weights: Any, n_rows: int) -> Vector:
    if not n_rows:
        raise ValueError("The data have no rows.")
    values = _column(frame, base_weights) if isinstance(base_weights, str) else base_weights
    return checked_weights(in_row_order(values, frame, "base_weights"), n_rows, "base_weights")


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
    """For each row, the number of its combination of levels."""
    cells, n_cells = np.zeros(len(margins[0].codes), np.int64), 1
    for margin in margins:
        if n_cells * len(margin.levels) >= 2**62:
            distinct, cells = factorise(cells, "cells")
            n_cells = len(distinct)
        cells, n_cells = cells * len(margin.levels) + margin.codes, n_cells * len(margin.levels)
    return factorise(cells, "cells")[1]


def _indicators(margins: Sequence[_RakedColumn], cells: Array, n_cells: int) -> Any:
    """A row for each cell and a column for each level."""
    members, columns, n_levels = np.empty(n_cells, np.int64), np.empty((n_cells, len(margins)), np.int32), 0
    members[cells] = np.arange(len(cells))
    for place, margin in enumerate(margins):
        columns[:, place] = margin.codes[members] + n_levels
        n_levels += len(margin.levels)
    starts = np.arange(n_cells + 1) * len(margins)
    return sparse.csr_array((np.ones(columns.size), columns.reshape(-1), starts), shape=(n_cells, n_levels))


def _sides(bounds: Any, name: str) -> tuple[float, float]:
    try:
        least, most = (None, None) if bounds is None else bounds
        least, most = 0.0 if least is None else float(least), np.inf if most is None else float(most)
    except (TypeError, ValueError):
        least = most = np.nan
    if not (0 <= least <= most and least < np.inf and most > 0):
        raise ValueError(f"{name} must be a pair (least, most) from 0 up, with None for an open side; got {bounds!r}.")
    return least, most


def _probability_limits(bounds: Any, ratio_bounds: Any, prior: Vector, total: float) -> Limits:
    """The bounds as proportions of the total. A row without base weight gets no weight, whatever they say."""
    if bounds is None and ratio_bounds is None:
        return None
    (low, high), (low_ratio, high_ratio) = _sides(bounds, "bounds"), _sides(ratio_bounds, "ratio_bounds")
    least = np.maximum(low / total, low_ratio * prior) * (prior > 0)
    most = np.minimum(min(high / total, 1), min(high_ratio, 1e300) * prior)
    if (is_crossed := least > most * (1 + 1e-14)).any():
        raise InfeasibleError(f"bounds and ratio_bounds leave row {np.argmax(is_crossed)} no weight.", ["bounds"])
    if not least.sum() - 1e-12 <= 1 <= most.sum() + 1e-12:
        raise InfeasibleError(
            f"Within their bounds the weights add up to between {total * least.sum():.8g} and "
            f"{total * most.sum():.8g}, but their total must be {total:.8g}.",
            ["bounds"],
        )
    return np.minimum(least, most), most


def _within(weights: Vector, bounds: Any) -> Vector:
    """Undo the rounding that may have carried a weight past its bound."""
    return weights if bounds is None else np.clip(weights, *_sides(bounds, "bounds")) * (weights > 0)
