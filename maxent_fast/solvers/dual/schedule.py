"""Which rows a sweep visits. One that is sure of its label waits for its turn, and a hard one has several.

Neighbouring rows share pages of memory, so they are visited at about the same time: in the same window of the order.
"""

import numpy as np

from maxent_fast.arrays import Array, run_starts
from maxent_fast.kernels import updates
from maxent_fast.problem import Dual
from maxent_fast.solvers.dual.options import OPTIONS


class Schedule:
    """Each sweep gives a row credit by its need, and the row spends one credit on each visit."""

    def __init__(self, state: Dual, conditions: Array, scores_per_row: int, n_threads: int) -> None:
        self._curvatures, self._conditions = state.curvatures, conditions.astype(state.curvatures.dtype, copy=False)
        self._run_length, self._n_threads = max(OPTIONS.run_scores // scores_per_row, 1), n_threads
        self._random = np.random.default_rng(0)
        self._credits = self._random.random(len(self._conditions), np.float32)
        self._urgency: Array | None = None
        self.n_sweeps = self.n_visits = 0

    def favour(self, gaps: Array, total: float) -> None:
        """Bring forward the rows that hold much of the duality gap."""
        self._urgency = gaps * (OPTIONS.gap_visits * len(gaps) / max(total, 1e-30))

    def next_rows(self) -> Array:
        n_rows, random, n_threads = len(self._credits), self._random, self._n_threads
        visits, counts = np.empty(n_rows, np.uint8), np.empty(-(-n_rows // self._run_length), np.int64)
        # In the first sweeps, no row is known to be sure.
        min_visits = min(max(OPTIONS.min_visits, (self.n_sweeps + 0.5) ** -1.5), 1)
        needs = self._curvatures, self._conditions, self._urgency, min_visits, OPTIONS.max_visits
        updates.spend_credits(*needs, self._run_length, self._credits, visits, counts, n_threads)
        hard = np.flatnonzero(visits > 1).astype(np.int64, copy=False)
        runs = random.permutation(len(counts)).astype(np.int64, copy=False)
        repeats = random.permutation(np.repeat(hard, visits[hard] - 1))
        n_windows = n_rows // OPTIONS.window_rows + 1
        run_cuts, repeat_cuts = (
            np.arange(n_windows + 1, dtype=np.int64) * len(items) // n_windows for items in (runs, repeats)
        )
        starts = run_starts(counts[runs])[run_cuts] + repeat_cuts
        order, windows = np.empty(starts[-1], np.int64), (runs, run_cuts, repeats, repeat_cuts, starts)
        updates.fill_windows(visits, self._run_length, *windows, int(random.integers(2**62)), order, n_threads)
        self._urgency, self.n_sweeps, self.n_visits = None, self.n_sweeps + 1, self.n_visits + len(order)
        return order
