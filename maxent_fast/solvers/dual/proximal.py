"""The proximal term κ/2 · ‖w − centre‖²: how strong it is, and how its centre moves."""

import numpy as np

from maxent_fast.problem import Dual, DualRows, HasRowSweep, Proximal
from maxent_fast.solvers.dual.options import OPTIONS

# A typical row is the median of about this many.
SAMPLED_ROWS = 2000


class ProximalTerm:
    def __init__(self, problem: HasRowSweep, rows: DualRows) -> None:
        self._l2 = rows.l2
        mean_weight = float(rows.row_weights.mean())
        sizes = (rows.row_weights * rows.squared_norms)[:: len(rows.row_weights) // SAMPLED_ROWS + 1]
        typical = float(np.median(sizes[sizes > 0])) if sizes.any() else mean_weight
        self._typical_squared_norm = typical / mean_weight
        self.kappa = _strength(problem, typical, self._l2)
        rate = 1 / (self._l2 + self.kappa)
        self.terms = Proximal(rate, OPTIONS.intercept_condition / mean_weight)
        root = np.sqrt(min(self._l2 * rate, 1))
        self._max_momentum = (1 - root) / (1 + root)
        self._rounds_since_restart = 0
        self.gap = 0.0
        """About what the proximal term's and the intercepts' gradients add to the gap of a round's own problem."""

    def move_centre(self, state: Dual, gain: float) -> None:
        """After a round whose last sweep had this gain. Momentum restarts once it has overshot."""
        is_lagging, age = not self.kappa and self.gap > 2 * gain, self._rounds_since_restart
        limit = OPTIONS.lagging_momentum if is_lagging else self._max_momentum
        moved = state.move_centre(min(limit, age / (age + 3)))
        self._rounds_since_restart = age + 1 if moved.agreement >= 0 else 0
        squared_gradient = moved.squared_gradient + 0.3 * self._typical_squared_norm * moved.squared_intercept_gradient
        if self._l2:
            self.gap = squared_gradient / (2 * self._l2)
        else:
            self.gap = OPTIONS.largest_to_typical_gradient * float(np.sqrt(squared_gradient * state.squared_norm()))

    def restart_momentum(self) -> None:
        self._rounds_since_restart = 0


def _strength(problem: HasRowSweep, typical: float, l2: float) -> float:
    """κ, given a typical row's s · ‖x‖²."""
    if typical <= OPTIONS.max_plain_condition * l2:
        return 0.0
    wideness = problem.n_weights / (problem.n_weights + problem.n_cells)
    excess = max(1.0, typical / l2 / OPTIONS.weak_prior_condition) if l2 else 1.0
    return float(typical / (OPTIONS.target_condition * excess ** (OPTIONS.weak_prior_exponent * wideness)) - l2)
