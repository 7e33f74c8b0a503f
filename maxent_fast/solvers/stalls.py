"""The one count of steps that have made no progress."""

import numpy as np

from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.result import Status

# CRFsuite judges its progress over this many iterations.
WINDOW = 10


class StallCounter:
    """A step makes progress if it lowers the objective, or brings some measure of error below `factor` of its least."""

    def __init__(self, factor: float = 0.7) -> None:
        self._factor, self._least_error = factor, np.inf
        self.idle_steps = 0

    def count(self, has_gained: bool, error: float = np.inf) -> int:
        """Take in a step, and return how many in a row have now been idle."""
        is_progress = has_gained or error < self._factor * self._least_error
        self.idle_steps = 0 if is_progress else self.idle_steps + 1
        # Small gains may add up to progress, so the mark moves only once they have.
        self._least_error = min(self._least_error, error) if is_progress else self._least_error
        return self.idle_steps


class LevellingOff:
    """A verdict for a fit that can have no proof: the objective has all but stopped falling.

    With `may_vanish` there is no prior, and an objective that has all but vanished shows that the data are separable.
    """

    def __init__(self, tol: float, *, may_vanish: bool) -> None:
        self._tol, self._may_vanish = tol, may_vanish
        self._objectives: list[float] = []

    def __call__(self, iterate: Iterate) -> Status | None:
        objectives = self._objectives
        objectives.append(iterate.objective)
        if self._may_vanish and iterate.objective < self._tol * objectives[0]:
            return Status.SEPARATED
        is_level = len(objectives) > WINDOW and objectives[-1 - WINDOW] <= (1 + self._tol) * iterate.objective
        return Status.CONVERGED if is_level or iterate.estimate <= self._tol * iterate.objective / WINDOW else None
