"""The stopping rule for a fit whose distance from the optimum cannot be proven."""

from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.result import Status

# CRFsuite judges its progress over this many iterations.
WINDOW = 10


class LevellingOff:
    """A `Verdict`: the fit has converged once the objective has all but stopped falling.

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
