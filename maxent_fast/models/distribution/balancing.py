"""Entropy balancing: weights that give columns of numbers their target means."""

from typing import Any

from maxent_fast.base.settings import POSITIVE
from maxent_fast.base.threads import thread_count
from maxent_fast.models.distribution.columns import named_columns
from maxent_fast.models.distribution.distribution import Effort, nearest, normalised, status_of, target_ranges
from maxent_fast.models.distribution.trimming import Trimming
from maxent_fast.models.distribution.weighting import (
    Weighted,
    Weighting,
    checked_base_weights,
    fit_within,
    report_of_means,
)
from maxent_fast.tables.frames import index_of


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
        With `weights`, `effective_sample_size`, `summary()` and `balance_table()`.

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
    POSITIVE.check("total", total)
    matrix, names, targets = named_columns(X, target_means, "X")
    ranges, prior = target_ranges(targets, names), normalised(checked_base_weights(X, base_weights, matrix.shape[0]))

    def fit(trimming: Trimming, effort: Effort) -> Weighted:
        solution = nearest(
            matrix, names, ranges, None if base_weights is None else prior, trimming.limits(prior, total), effort
        )
        return Weighted(trimming.clipped(total * solution.probabilities), solution)

    weights, solution, _ = fit_within(
        fit, Trimming.of(bounds, ratio_bounds), prior, Effort(solver, max_iter, n_threads)
    )
    report = report_of_means(matrix, names, targets, prior, solution.expectations, thread_count(n_threads))
    return Weighting(weights, status_of(solution), report, solution.result, prior, index_of(X))
