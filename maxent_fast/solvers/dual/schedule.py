"""Which rows a sweep visits. One that is sure of its label waits for its turn, and a hard one has several."""

import numpy as np

from maxent_fast.arrays import Array
from maxent_fast.problem import Dual
from maxent_fast.solvers.dual.options import OPTIONS


class Schedule:
    """Each sweep gives a row credit by its need, and the row spends one credit on each visit."""

    def __init__(self, state: Dual, conditions: Array) -> None:
        self._curvatures, self._conditions = state.curvatures, conditions
        self._random = np.random.default_rng(0)
        self._credits = self._random.random(len(self._conditions), np.float32)
        self._urgency: Array | None = None
        self.n_sweeps = self.n_visits = 0

    def favour(self, gaps: Array, total: float) -> None:
        """Bring forward the rows that hold much of the duality gap."""
        self._urgency = gaps * (OPTIONS.gap_visits * len(gaps) / max(total, 1e-30))

    def next_rows(self) -> Array:
        need = np.sqrt(np.abs(self._curvatures * self._conditions))
        if self._urgency is not None:
            need, self._urgency = np.maximum(need, self._urgency), None
        # In the first sweeps, no row is known to be sure.
        fewest = min(max(OPTIONS.min_visits, (self.n_sweeps + 0.5) ** -1.5), 1)
        self._credits += np.fmax(np.clip(need, fewest, 1), np.fmin(need / 2, OPTIONS.max_visits))
        self.n_sweeps += 1
        rows = np.flatnonzero(self._credits >= 1)
        visits = self._credits[rows].astype(np.int32)
        self._credits[rows] -= visits
        order = np.repeat(rows, visits).astype(np.int64, copy=False)
        self._random.shuffle(order)
        self.n_visits += len(order)
        return order
