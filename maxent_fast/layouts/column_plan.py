"""The order in which SCGIS visits the columns, and how threads share each stage of a sweep."""

from enum import IntEnum

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.kernels import matrices
from maxent_fast.layouts.matrix import Matrix

# Work is counted in updated probabilities. Solving one equation takes as long as this many, about 20 ns.
EQUATION_WORK = 16
# A stage of less work than this, five microseconds, is not worth a barrier between cores that share no cache.
MIN_STAGE_WORK = 4000
# After this much, a few milliseconds, the team is chosen anew and Ctrl-C is seen.
PAUSE_WORK = 5_000_000


class Stage(IntEnum):
    """In the order of the kernel's enumeration."""

    ON_ONE_THREAD = 0
    BY_COLUMNS = 1
    BY_ROWS = 2


class ColumnPlan:
    """Columns of one colour share no row, so their order among themselves changes nothing."""

    def __init__(self, columns: Matrix, width: int, n_threads: int, set_of_row: Array | None = None) -> None:
        """`columns` has a sorted sparse row for each column. Rows in one set count as one, and sets are runs."""
        assert columns.starts is not None
        self.columns, counts, n_rows = columns, np.diff(columns.starts), columns.shape[1]
        self.sizes = np.minimum(counts, 1.0)
        """Each column's largest absolute value."""
        if columns.values is not None and columns.n_entries:
            self.sizes[counts > 0] = np.maximum.reduceat(np.abs(columns.values), columns.starts[:-1][counts > 0])
        colours, longest_first = np.empty(len(counts), np.int64), np.argsort(-counts, kind="stable").astype(np.int64)
        units = columns.columns if set_of_row is None else set_of_row[columns.columns]
        matrices.colour_rows(columns.starts, units, n_rows, longest_first, colours)
        is_long = counts * width >= MIN_STAGE_WORK
        self.order = np.lexsort((is_long, colours)).astype(np.int64)
        work = run_starts((counts[self.order] + EQUATION_WORK) * width)
        self.stage_starts, self.stages = _stages(colours[self.order], is_long[self.order], work)
        self.pauses = np.append(_first_of_each(work[self.stage_starts[:-1]] // PAUSE_WORK), len(self.stages))
        n_parts = n_threads if self.stages.any() else 1
        first_entries = np.linspace(0, columns.n_entries, n_parts + 1)[:-1]
        cuts = run_starts(columns.column_counts)[:-1].searchsorted(first_entries).clip(max=n_rows - 1)
        self.row_starts = np.append(cuts if set_of_row is None else set_of_row.searchsorted(set_of_row[cuts]), n_rows)
        """Each part has whole sets, and about as many entries as the others."""


def _stages(colours: Array, is_long: Array, work: Array) -> tuple[Array, Array]:
    """Where each stage starts in the order of the columns, and its kind."""
    opens = is_long | (np.diff(colours, prepend=-1) != 0) | (np.diff(work[:-1] // PAUSE_WORK, prepend=-1) != 0)
    starts = np.flatnonzero(opens)
    is_shared = np.diff(work[np.append(starts, len(colours))]) >= MIN_STAGE_WORK
    stages = np.where(is_long[starts], Stage.BY_ROWS, np.where(is_shared, Stage.BY_COLUMNS, Stage.ON_ONE_THREAD))
    # Stages on one thread need no barrier between them.
    is_kept = (stages + np.roll(stages, 1) != Stage.ON_ONE_THREAD) | (
        np.diff(work[starts] // PAUSE_WORK, prepend=-1) > 0
    )
    return np.append(starts[is_kept], len(colours)).astype(np.int64), stages[is_kept].astype(np.int64)


def _first_of_each(rising: Array) -> Array:
    return np.flatnonzero(np.diff(rising, prepend=-1)).astype(np.int64)
