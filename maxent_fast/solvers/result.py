"""The record of a fit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self


class Status(StrEnum):
    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"
    SEPARATED = "separated"
    STALLED = "stalled"
    INTERRUPTED = "interrupted"


class Record(NamedTuple):
    """One iteration. `bound` is proven on the last record; before that it may be the solver's estimate."""

    iteration: int
    objective: float
    bound: float
    seconds: float


@dataclass(frozen=True)
class FitResult:
    """How a fit ended. Every fitted model keeps one as `result_`.

    Attributes
    ----------
    status : str
        "converged", "iteration limit", "separated", "stalled" or "interrupted".
    solver : str
        The solvers that ran, joined by "+".
    n_iter : int
        The number of iterations.
    objective : float
        The value reached of what the fit minimises.
    bound : float
        The objective is at most `1 + bound` times its optimum.
    history : list
        A record for each iteration, with its `iteration`, `objective`, `bound` and `seconds`.
    is_estimate : bool
        True in the rare case that `bound` is an estimate and not a proof.
    """

    status: Status
    solver: str
    n_iter: int
    objective: float
    bound: float
    history: list[Record] = field(repr=False)
    is_estimate: bool = False

    @classmethod
    def at_once(cls, solver: str) -> Self:
        """For a problem that leaves nothing to solve."""
        return cls(Status.CONVERGED, solver, 0, 0.0, 0.0, [Record(0, 0.0, 0.0, 0.0)])

    @classmethod
    def of_parts(cls, parts: Sequence[Self]) -> Self:
        """For an objective that is the sum of independent ones. The history has only the end."""
        status = next((part.status for part in parts if not part.converged), Status.CONVERGED)
        objective, least = (
            sum(part.objective for part in parts),
            sum(part.objective / (1 + part.bound) for part in parts),
        )
        bound = max(objective / least - 1, 0) if least > 0 else max(part.bound for part in parts)
        last = Record(
            max(part.n_iter for part in parts), objective, bound, sum(part.history[-1].seconds for part in parts)
        )
        solver = "+".join(dict.fromkeys(name for part in parts for name in part.solver.split("+")))
        return cls(status, solver, last.iteration, objective, bound, [last], any(part.is_estimate for part in parts))

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    def has_objective(self, objective: float, C: float) -> bool:
        """Whether the fit ended at this loss + prior / C, which other data than its own would hardly give."""
        return math.isclose(objective * (C if math.isfinite(C) else 1), self.objective, rel_tol=1e-5, abs_tol=1e-9)

    def raise_if_interrupted(self) -> None:
        """Pass on the Ctrl-C that ended the fit, if one did."""
        if self.status is Status.INTERRUPTED:
            raise KeyboardInterrupt

    def scaled(self, factor: float, shift: float = 0.0) -> Self:
        """The same fit, for an objective that is `factor` times as large, plus `shift`."""
        history = [record._replace(objective=factor * record.objective + shift) for record in self.history]
        return replace(self, objective=factor * self.objective + shift, history=history)
