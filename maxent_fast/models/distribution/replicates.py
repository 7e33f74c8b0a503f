"""Replicate weights: the same raking from many columns of base weights, as one table with an axis more."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector, require_memory
from maxent_fast.base.inputs import LARGEST_WEIGHT
from maxent_fast.kernels import matrices
from maxent_fast.layouts.margins import Table
from maxent_fast.models.distribution.columns import as_matrix
from maxent_fast.models.distribution.constraints import InfeasibleError
from maxent_fast.models.distribution.sweeping import MIN_SWEEPS, sweep_margins
from maxent_fast.models.distribution.trimming import Trimming
from maxent_fast.models.distribution.weighting import column_of
from maxent_fast.tables.frames import in_row_order

# Replicates are swept together in groups of about this many numbers, which stay in the cache from pass to pass.
GROUP_NUMBERS = 1 << 19
# A group has at least as many replicates as fill a cache line.
MIN_GROUP = 8


def checked_replicates(frame: Any, replicates: Any, n_rows: int, n_threads: int) -> Array:
    """From a matrix, a frame, or a list of the names of columns."""
    if isinstance(replicates, list | tuple) and replicates and all(isinstance(name, str) for name in replicates):
        replicates = np.column_stack([column_of(frame, name) for name in replicates])
    bases = as_matrix(in_row_order(replicates, frame, "replicate_weights"), "replicate_weights")
    if not isinstance(bases, np.ndarray) or len(bases) != n_rows or bases.shape[1] < 2:
        raise ValueError(
            f"replicate_weights has shape {bases.shape}; expected {n_rows:,} dense rows with two replicates or more."
        )
    require_memory(3 * bases.nbytes, "This many replicate weights", "Rake them a few columns at a time.")
    bases = np.require(bases, requirements=("C", "A"))
    lowest, highest = matrices.value_range(bases.reshape(-1), n_threads)
    if not 0 <= lowest <= highest <= LARGEST_WEIGHT:
        row, column = np.argwhere(~((bases >= 0) & (bases <= LARGEST_WEIGHT)))[0]
        raise ValueError(
            f"replicate_weights is {bases[row, column]} in row {row}, column {column}; expected a weight from 0 up."
        )
    return bases


def rake_replicates(
    bases: Array, cells: Array, table: Table, trimming: Trimming, total: float, alone: Callable[[int, Vector], Vector]
) -> Array:
    """`table` is the full sample's, and `cells` has each row's state in it.

    `alone` rakes one replicate from its number and base weights. It takes those that sweeps do not settle.
    """
    n_cells, n = len(table.prior), bases.shape[1]
    by_cell = Table.of_copies(cells[None], np.array([0, n_cells]), np.empty(0), bases, None, table.n_threads)
    sums, factors = by_cell.sums(bases).reshape(n_cells, n), np.zeros((n_cells, n))
    hard: list[int] = []
    step = max(MIN_GROUP, GROUP_NUMBERS // n_cells)
    for group in (slice(start, start + step) for start in range(0, n, step)):
        if (proportions := _swept_together(sums[:, group], table, trimming, total)) is None:
            hard += range(n)[group]
        else:
            np.divide(total * proportions, sums[:, group], out=factors[:, group], where=proportions > 0)
    weights = trimming.clipped(by_cell.scaled(factors).reshape(bases.shape))
    for number in hard:
        weights[:, number] = alone(number, bases[:, number])
    return weights


def _swept_together(sums: Array, table: Table, trimming: Trimming, total: float) -> Array | None:
    """Each cell's proportion of each replicate's total. All replicates get the same total probability."""
    n, totals = sums.shape[1], sums.sum(axis=0)
    if not totals.all():
        return None
    prior = sums / totals
    try:
        limits, targets = trimming.limits(prior, total), np.repeat(table.targets / n, n)
        bounds = None if limits is None else limits / n
        copies = Table.of_copies(table.levels, table.starts, targets, prior / n, bounds, table.n_threads)
        solution = sweep_margins(copies, lambda: [""] * len(targets), MIN_SWEEPS, explains=False)
    except InfeasibleError:
        return None
    return n * solution.probabilities.reshape(sums.shape) if solution.result.converged else None
