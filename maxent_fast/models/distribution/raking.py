"""Survey raking: from a sample's columns and their totals by level to a table of margins, and back to weights."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.base.threads import thread_count
from maxent_fast.layouts.margins import Table
from maxent_fast.models.distribution.columns import as_matrix
from maxent_fast.models.distribution.constraints import InfeasibleError, Solution
from maxent_fast.models.distribution.distribution import Effort, nearest, normalised, status_of
from maxent_fast.models.distribution.replicates import checked_replicates, rake_replicates
from maxent_fast.models.distribution.survey_margins import RakedColumn, cells_of
from maxent_fast.models.distribution.sweeping import common_total, meet_margins
from maxent_fast.models.distribution.trimming import Trimming
from maxent_fast.models.distribution.weighting import (
    Report,
    Weighted,
    Weighting,
    checked_base_weights,
    column_of,
    fit_within,
)
from maxent_fast.tables.frames import index_of


def rake(
    frame: Any,
    targets: Mapping[Any, Any],
    *,
    total: float | None = None,
    base_weights: Any = None,
    replicate_weights: Any = None,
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
        `{column: {level: total}}`. A tuple of columns stands for their cross-classification. A column of numbers may
        have one number, its weighted total.
    total : float or None, default=None
        Scale each margin to this sum, as rounded counts and percentages need. With None they must agree.
    base_weights : array, str or None, default=None
        A weight for each row, or the name of a column. None means equal weights.
    replicate_weights : matrix, data frame, list of str or None, default=None
        A column of base weights for each replicate, or the names of such columns. Each is raked in the same way.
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
        Its `weights` sum to the margins' common total, and so does each column of its `replicate_weights`.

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
    trimming, effort = Trimming.of(bounds, ratio_bounds), Effort(solver, max_iter, n_threads)
    effort.check()
    sample = _Sample(frame, targets, total, trimming, thread_count(n_threads))
    base = checked_base_weights(frame, base_weights, len(sample.cells))
    bases = (
        None if replicate_weights is None else checked_replicates(frame, replicate_weights, len(base), sample.n_threads)
    )

    def fit(trimming: Trimming, effort: Effort) -> Weighted:
        weights, solution = sample.raked(base, trimming, effort)
        return Weighted(weights, solution, None if bases is None else sample.replicates(bases, trimming, effort))

    weights, solution, replicates = fit_within(fit, trimming, normalised(base), effort)
    report = sample.report(base, weights)
    return Weighting(
        weights, status_of(solution), report, solution.result, normalised(base), index_of(frame), replicates
    )


class _Sample:
    """Rows that agree on every column get the same factor, so the solver sees them as one cell."""

    def __init__(self, frame: Any, targets: Mapping[Any, Any], total: Any, trimming: Trimming, n_threads: int) -> None:
        self.amounts = {column: amount for column, amount in targets.items() if isinstance(amount, Real)}
        self.margins = [RakedColumn(frame, key, totals) for key, totals in targets.items() if key not in self.amounts]
        numbers = [_numbers(frame, column, amount) for column, amount in self.amounts.items()]
        lengths = {margin.name: len(margin.codes) for margin in self.margins}
        lengths |= {str(column): len(values) for column, values in zip(self.amounts, numbers, strict=True)}
        if len(set(lengths.values())) > 1:
            raise ValueError("The columns differ in length: " + ", ".join(f"{k} {n:,}" for k, n in lengths.items()))
        if not (n_rows := min(lengths.values())):
            raise ValueError("The data have no rows.")
        if total is None and not self.margins:
            raise ValueError("With no margin by level, the weights need their sum: give total=.")
        sums = [float(margin.totals.sum()) for margin in self.margins]
        self.total, self.n_threads = common_total([margin.name for margin in self.margins], sums, total), n_threads
        if total is not None:
            for margin in self.margins:
                margin.totals = normalised(margin.totals) * total
        self.numbers = np.hstack([np.empty((n_rows, 0)), *numbers])
        self.cells = np.arange(n_rows) if trimming.are_absolute or numbers else cells_of(self.margins)
        members = np.empty(self.cells.max() + 1, np.int64)
        members[self.cells] = np.arange(n_rows)
        self.starts = run_starts(np.array([len(margin.levels) for margin in self.margins], int))
        self.levels = np.array(
            [m.codes[members] + at for m, at in zip(self.margins, self.starts, strict=False)], np.int32
        )
        self.proportions = np.concatenate([[], *(normalised(margin.totals) for margin in self.margins)])

    def raked(self, base: Vector, trimming: Trimming, effort: Effort) -> tuple[Array, Solution]:
        prior = normalised(base)
        cell_prior = np.bincount(self.cells, prior).astype(np.float64)
        for margin, levels, start in zip(self.margins, self.levels, self.starts, strict=False):
            margin.require_rows(np.bincount(levels - start, cell_prior, len(margin.levels)))
        solution = self._solve(cell_prior, trimming.limits(cell_prior, self.total), effort)
        factors = self.total * solution.probabilities / np.where(cell_prior > 0, cell_prior, 1)
        return trimming.clipped(prior * factors[self.cells]), solution

    def replicates(self, bases: Array, trimming: Trimming, effort: Effort) -> Array:
        def alone(number: int, base: Vector) -> Vector:
            try:
                if not base.any():
                    raise InfeasibleError("Its base weights are all zero.")
                weights, solution = self.raked(base, trimming, effort)
            except InfeasibleError as error:
                error.args = (f"In column {number} of replicate_weights: {error}",)
                raise
            if not (effort.explains or solution.result.converged):
                raise InfeasibleError("Bounds under which a replicate does not converge are not worth advising.")
            status_of(solution)
            return weights

        if self.amounts or effort.solver != "auto" or effort.max_iter is not None:
            return np.column_stack([alone(number, base) for number, base in enumerate(bases.T)])
        return rake_replicates(
            bases, self.cells, self._table(np.ones(self.levels.shape[1]), None), trimming, self.total, alone
        )

    def report(self, base: Vector, weights: Vector) -> Report:
        margins, base_total = self.margins, float(base.sum())
        befores, afters = (np.concatenate([*(m.sums(w) for m in margins), w @ self.numbers]) for w in (base, weights))
        proportions, means = np.split(befores / base_total, [len(self.proportions)])
        variances = np.concatenate(
            [proportions * (1 - proportions), base @ np.square(self.numbers - means) / base_total]
        )
        return Report(
            [*(margin.column for margin in margins for _ in margin.levels), *self.amounts],
            [*(level for margin in margins for level in margin.levels), *[None] * len(self.amounts)],
            np.concatenate([*(margin.totals for margin in margins), list(map(float, self.amounts.values()))]).tolist(),
            befores.tolist(),
            afters.tolist(),
            np.sqrt(np.maximum(variances, 0)),
            (base_total, self.total),
        )

    def _names(self) -> list[str]:
        levels = [f"{margin.name}={level}" for margin in self.margins for level in margin.levels]
        return levels + [f"the mean of {column}" for column in self.amounts]

    def _table(self, prior: Vector, limits: Array | None) -> Table:
        return Table.of_copies(self.levels, self.starts, self.proportions, prior[:, None], limits, self.n_threads)

    def _solve(self, prior: Vector, limits: Array | None, effort: Effort) -> Solution:
        if not self.amounts:
            return meet_margins(self._table(prior, limits), self._names, effort)
        means = np.array(list(map(float, self.amounts.values()))) / self.total
        lowest, highest = self.numbers.min(axis=0), self.numbers.max(axis=0)
        for column, mean, low, high in zip(self.amounts, means, lowest, highest, strict=True):
            if not low - 1e-12 * abs(low) <= mean <= high + 1e-12 * abs(high):
                raise InfeasibleError(
                    f"The total for {column} needs a mean of {mean:.12g}, but its values range only from {low:.12g} to "
                    f"{high:.12g}.",
                    [str(column)],
                )
        # The solver cannot centre sparse rows, where a column far from zero would lose its digits.
        X = self.numbers - np.clip(means, lowest, highest)
        X = sparse.hstack([self._table(prior, None).indicators(), X], "csr") if self.margins else X
        targets = np.pad(self.proportions, (0, len(means)))
        return nearest(X, self._names(), (targets, targets), prior, limits, effort)


def _numbers(frame: Any, column: Any, amount: Any) -> Array:
    if not np.isfinite(float(amount)):
        raise ValueError(f"The total for {column} must be finite; got {amount}.")
    values = np.asarray(column_of(frame, column))
    is_text = values.dtype.kind in "US" or (
        values.dtype == object and any(isinstance(cell, str) for cell in values.flat)
    )
    if is_text or values.ndim != 1:
        raise ValueError(f"{column} is no column of numbers, so its targets must be a dict from level to total.")
    numbers = as_matrix(column_of(frame, column), f"The column {column}")
    if not (is_finite := np.isfinite(numbers[:, 0])).all():
        raise ValueError(f"{column} is missing or infinite in row {np.argmin(is_finite)}. Fill it in or drop it.")
    return numbers
