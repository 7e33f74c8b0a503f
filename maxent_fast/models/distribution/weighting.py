"""What raking and entropy balancing share: base weights, the fit within bounds, and the result with its reports."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import checked_weights
from maxent_fast.base.settings import POSITIVE
from maxent_fast.display import Summary, aligned, table_cell
from maxent_fast.inference.summary import Estimate
from maxent_fast.layouts.candidates import Rows
from maxent_fast.layouts.candidates.rows import Order
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.distribution.columns import as_matrix, named_columns
from maxent_fast.models.distribution.constraints import InfeasibleError, Solution
from maxent_fast.models.distribution.distribution import Effort, normalised, target_ranges
from maxent_fast.models.distribution.trimming import Trimming, with_advice
from maxent_fast.solvers import FitResult
from maxent_fast.tables.frames import Frame, in_row_order, is_frame


class Margin(NamedTuple):
    """A level's total or, with None for the level, a column's total or mean. `target` is a number or a range."""

    column: Any
    level: Any
    target: Any
    before: float
    after: float


class Report(NamedTuple):
    """A list for each field of `Margin`, and what turns them into standardised differences."""

    columns: Sequence[Any]
    levels: Sequence[Any]
    targets: Sequence[Any]
    befores: Sequence[float]
    afters: Sequence[float]
    deviations: Vector
    """Each column's standard deviation under the base weights."""
    totals: tuple[float, float] = (1.0, 1.0)
    """What divides the figures into means, before and after."""

    @property
    def names(self) -> list[str]:
        return [str(c) if level is None else f"{c}={level}" for c, level in zip(self.columns, self.levels, strict=True)]


@dataclass(frozen=True, eq=False)
class Weighting:
    """The weights that `rake` or `balance` finds.

    Attributes
    ----------
    weights : ndarray
        One for each row.
    replicate_weights : ndarray or None
        A column of raked weights for each replicate.
    status : str
        "converged"; "boundary" if the targets force some weights to 0; or "stalled" or "iteration limit", which warn.
    result_ : FitResult
        The solver's record.
    """

    weights: Vector
    status: str
    _report: Report = field(repr=False)
    result_: FitResult = field(repr=False)
    _prior: Vector = field(repr=False)
    _rows: Any = field(repr=False)
    """The index of a pandas sample, as a frame without columns."""
    replicate_weights: Array | None = field(default=None, repr=False)

    @cached_property
    def margins(self) -> list[Margin]:
        """For each level or column, its `column`, `level`, `target`, and its value `before` and `after` weighting."""
        return list(map(Margin, *self._report[: len(Margin._fields)]))

    @property
    def effective_sample_size(self) -> float:
        """Kish's (Σ w)² / Σ w²."""
        return float(1 / np.square(normalised(self.weights)).sum())

    @property
    def design_effect(self) -> float:
        """The number of rows divided by the effective sample size."""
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
        for name, margin in zip(self._report.names, self.margins, strict=True):
            goal = " to ".join(f"{side:.8g}" for side in np.atleast_1d(margin.target))
            table.append([table_cell(name), goal, f"{margin.before:.8g}", f"{margin.after:.8g}"])
        summary = Summary(f"{aligned(facts)}\n\n{aligned(table)}")
        summary.columns = dict(zip(Margin._fields, self._report, strict=False))
        return summary

    def balance_table(self, X: Any = None, target_means: Any = None) -> Summary:
        """Each mean's distance from its target before and after, in standard deviations under the base weights.

        By default it covers what was weighted on. `X` and `target_means`, as for `balance`, check other columns.
        """
        if (X is None) != (target_means is None):
            raise ValueError("To check other columns, give both X and target_means.")
        report = self._report
        if X is not None:
            matrix, names, targets = named_columns(in_row_order(X, self._rows, "X"), target_means, "X")
            if matrix.shape[0] != len(self.weights):
                raise ValueError(f"X has {matrix.shape[0]:,} rows, and there are {len(self.weights):,} weights.")
            Matrix.of(matrix)
            report = report_of_means(matrix, names, targets, self._prior, normalised(self.weights) @ matrix, 1)
        names, (base_total, total) = report.names, report.totals
        lower, upper = np.divide(target_ranges(report.targets, names), total)
        means = {"before": np.divide(report.befores, base_total), "after": np.divide(report.afters, total)}
        columns = {"feature": names, "target": np.clip(means["after"], lower, upper)} | means
        for name, values in means.items():
            gaps = values - np.clip(values, lower, upper)
            with np.errstate(all="ignore"):
                columns[f"smd_{name}"] = np.where(np.abs(gaps) > 1e-12 * np.abs(values), gaps / report.deviations, 0)
        table = [["", "target", "mean before", "mean after", "std. difference before", "after"]]
        for name, *numbers, first, last in zip(*columns.values(), strict=True):
            table.append([table_cell(name), *map("{:.6g}".format, numbers), f"{first:z.3f}", f"{last:z.3f}"])
        summary = Summary(aligned(table))
        summary.columns = columns
        return summary

    def mean(self, values: Any, *, scale: float, confidence: float = 0.95) -> Estimate:
        """The weighted mean of a value for each row, with the error √(scale · Σ (a replicate's mean − the mean)²).

        For R replicates, `scale` is (R − 1) / R for the delete-one jackknife, 1 / R for balanced repeated replication,
        4 / R for successive differences, and 1 / (R − 1) for the bootstrap.
        """
        POSITIVE.check("scale", scale)
        if self.replicate_weights is None:
            raise ValueError(
                "A standard error needs replicates, which only rake takes: give it replicate_weights. "
                "For the mean alone, use np.average(values, weights=result.weights)."
            )
        values = as_matrix(in_row_order(values, self._rows, "values"), "values")
        if values.shape != (len(self.weights), 1) or not np.isfinite(values).all():
            raise ValueError(f"values must hold a finite number for each of the {len(self.weights):,} rows.")
        mean = float(normalised(self.weights) @ values[:, 0])
        shifts = (values[:, 0] - mean) @ self.replicate_weights / self.weights.sum()
        return Estimate.of(mean, float(np.sqrt(scale * shifts @ shifts)), confidence)


def report_of_means(X: Any, names: list[str], targets: Any, prior: Vector, afters: Vector, n_threads: int) -> Report:
    rows, (lower, upper) = Rows(Matrix.viewing(X), n_threads), target_ranges(targets, names)
    goals = [low if low == high else (low, high) for low, high in zip(lower.tolist(), upper.tolist(), strict=True)]
    with np.errstate(divide="ignore"):
        moments = rows.moments(np.zeros(len(names)), afters, np.log(prior), Order.DIAGONAL)
    deviations = np.sqrt(np.maximum(moments.covariance, 0))
    return Report(names, [None] * len(names), goals, (afters + moments.mean).tolist(), afters.tolist(), deviations)


class Weighted(NamedTuple):
    weights: Vector
    solution: Solution
    replicates: Array | None = None


def fit_within(
    fit: Callable[[Trimming, Effort], Weighted], trimming: Trimming, prior: Vector, effort: Effort
) -> Weighted:
    """If the bounds are too tight, the error says which would work."""

    def attempt(other: Trimming) -> Vector | None:
        try:
            found = fit(other, Effort("auto", None, effort.n_threads, explains=False))
        except InfeasibleError:
            return None
        return found.weights if found.solution.result.converged else None

    try:
        return fit(trimming, effort)
    except InfeasibleError as error:
        raise with_advice(error, trimming, prior, attempt) from None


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
    if np.ndim(values) == 2:
        raise ValueError("base_weights must be one column. rake takes a matrix of them as replicate_weights.")
    return checked_weights(in_row_order(values, frame, "base_weights"), n_rows, "base_weights")
