"""Entropy balancing, and what it shares with raking: base weights, caps and the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import checked_weights
from maxent_fast.base.threads import thread_count
from maxent_fast.display import Summary, aligned, table_cell
from maxent_fast.layouts.candidates import Rows
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.distribution.columns import named_columns
from maxent_fast.models.distribution.constraints import InfeasibleError
from maxent_fast.models.distribution.distribution import Effort, nearest, normalised, status_of, target_ranges
from maxent_fast.solvers import FitResult
from maxent_fast.tables.frames import Frame, in_row_order, is_frame

Limits = tuple[Array, Array] | None


class Margin(NamedTuple):
    """A level's total, or a column's mean with None for the level. `target` is a number or a range."""

    column: Any
    level: Any
    target: Any
    before: float
    after: float


class Report(NamedTuple):
    """A list for each field of `Margin`."""

    columns: Sequence[Any]
    levels: Sequence[Any]
    targets: Sequence[Any]
    befores: Sequence[float]
    afters: Sequence[float]


@dataclass(frozen=True, eq=False)
class Weighting:
    """`status` is "converged"; "boundary" if the targets force some weights to zero; or "stalled" or "iteration
    limit", which also warn. `result_` is the solver's record.
    """

    weights: Vector
    status: str
    _report: Report = field(repr=False)
    result_: FitResult = field(repr=False)

    @cached_property
    def margins(self) -> list[Margin]:
        return list(map(Margin, *self._report))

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
    prior = normalised(checked_base_weights(X, base_weights, matrix.shape[0]))
    limits = probability_limits(bounds, ratio_bounds, prior, total)
    effort = Effort(solver, max_iter, n_threads)
    solution = nearest(matrix, names, (lower, upper), None if base_weights is None else prior, limits, effort)
    befores = Rows(Matrix.viewing(matrix), thread_count(n_threads)).multiply_transposed(prior)
    goals = [low if low == high else (low, high) for low, high in zip(lower.tolist(), upper.tolist(), strict=True)]
    report = Report(names, [None] * len(names), goals, befores.tolist(), solution.expectations.tolist())
    return Weighting(
        within_bounds(total * solution.probabilities, bounds), status_of(solution), report, solution.result
    )


def has_column(frame: Any, column: Any) -> bool:
    if not (isinstance(frame, Mapping) or is_frame(frame)):
        raise ValueError(f"Columns by name need a data frame or a dict of columns; got a {type(frame).__name__}.")
    return column in (frame if isinstance(frame, Mapping) else Frame(frame).labels)


def column_of(frame: Any, column: Any) -> Any:
    if not has_column(frame, column):
        raise ValueError(f"The data have no column {column!r}.")
    return frame[column]


def checked_base_weights(frame: Any, base_weights: Any, n_rows: int) -> Vector:
    if not n_rows:
        raise ValueError("The data have no rows.")
    values = column_of(frame, base_weights) if isinstance(base_weights, str) else base_weights
    return checked_weights(in_row_order(values, frame, "base_weights"), n_rows, "base_weights")


def _sides(bounds: Any, name: str) -> tuple[float, float]:
    try:
        least, most = (None, None) if bounds is None else bounds
        least, most = 0.0 if least is None else float(least), np.inf if most is None else float(most)
    except (TypeError, ValueError):
        least = most = np.nan
    if not (0 <= least <= most and least < np.inf and most > 0):
        raise ValueError(f"{name} must be a pair (least, most) from 0 up, with None for an open side; got {bounds!r}.")
    return least, most


def probability_limits(bounds: Any, ratio_bounds: Any, prior: Vector, total: float) -> Limits:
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


def within_bounds(weights: Vector, bounds: Any) -> Vector:
    """Undo the rounding that may have carried a weight past its bound."""
    return weights if bounds is None else np.clip(weights, *_sides(bounds, "bounds")) * (weights > 0)
