"""The one loop: it runs a solver, and owns stopping, history, callbacks and Ctrl-C."""

import time
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasFlatDirections, HasHessian, Problem
from maxent_fast.solvers.bound import Bound, Effort
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.newton import newton
from maxent_fast.solvers.quadratic import direct_work
from maxent_fast.solvers.registry import find_solver
from maxent_fast.solvers.result import FitResult, Record, Status

# A Newton step of this many multiplications takes about two milliseconds.
POLISH_WORK = 2e7
MOST_POLISH_STEPS = 6
SEPARATION_CHECKS = (1000, 10_000)

Callback = Callable[[Record, Callable[[], Vector]], None]
"""Gets each iteration's record, and a function that returns its weights, which it must not keep or change."""


def minimise(
    problem: Problem,
    penalty: Penalty,
    start: Vector | None = None,
    *,
    solver: str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    callback: Callback | None = None,
) -> tuple[Vector, FitResult]:
    """Minimise loss + penalty until it is proven to be within a share `tol` of its optimum.

    After Ctrl-C it returns the weights reached, with the status "interrupted".
    """
    entry = find_solver(solver, problem, penalty)
    weights = np.zeros(problem.n_weights) if start is None else np.array(start, np.float64)
    penalty.clip(weights)
    run = _Run(problem, penalty, tol, weights, callback)
    try:
        status = run.follow(entry.run(problem, penalty, weights, tol), max_iter, entry.max_iter)
        if status is Status.CONVERGED:
            run.polish()
    except KeyboardInterrupt:
        status = Status.INTERRUPTED
    last = run.history[-1] if run.history else Record(0, np.nan, np.inf, 0.0)
    bound = np.inf if status is Status.INTERRUPTED else last.bound
    name = "+".join(run.solvers) or solver
    return run.weights(), FitResult(status, name, last.iteration, last.objective, bound, run.history)


class _Run:
    def __init__(
        self, problem: Problem, penalty: Penalty, tol: float, start: Vector, callback: Callback | None
    ) -> None:
        self._problem, self._penalty, self._tol, self._callback = problem, penalty, tol, callback
        self._began = time.perf_counter()
        self.bound = Bound(problem, penalty, tol)
        self.history: list[Record] = []
        self.solvers: list[str] = []
        self.weights: Callable[[], Vector] = lambda: start

    def follow(self, iterates: Iterator[Iterate], max_iter: int | None, default_max_iter: int) -> Status:
        # After a failed check, the next waits until the estimate has fallen by the shortfall, or for some iterations.
        goal, retry_at = self._tol, 0
        for count, iterate in enumerate(iterates):
            self.weights = iterate.weights
            if iterate.solver and iterate.solver not in self.solvers:
                self.solvers.append(iterate.solver)
                goal = self._tol
            estimate = iterate.estimate / iterate.objective if iterate.objective > 0 else 0.0
            self.history.append(Record(count, float(iterate.objective), float(estimate), self._seconds()))
            is_promising = estimate <= self._tol or self.bound.is_negligible(iterate.objective)
            is_due = is_promising and (estimate < goal or count >= retry_at)
            is_proven = self.bound.relative_gap(iterate.objective) <= self._tol
            # On separable data a slow solver would creep on to its limit.
            is_due |= max_iter is None and count in SEPARATION_CHECKS and not self._penalty.covers_all
            status = None
            if max_iter is None and count >= default_max_iter:
                status = self._judge(iterate, Effort.UTMOST) or Status.ITERATION_LIMIT
            elif count == max_iter:
                is_close = self._judge(iterate, Effort.USUAL if is_promising else Effort.LEAST) is Status.CONVERGED
                status = Status.CONVERGED if is_close else Status.ITERATION_LIMIT
            elif self._tol > 0 and (is_due or (is_proven and count >= retry_at)):
                status = self._judge(iterate, Effort.USUAL)
                goal = estimate * min(max(self._tol / self.history[-1].bound, 0.1), 0.9) if not status else 0
                retry_at = count + 2 + count // 4
            if self._callback is not None:
                self._callback(self.history[-1], self.weights)
            if status is not None:
                return status
        return self._judge(iterate, Effort.UTMOST) or Status.STALLED

    def _seconds(self) -> float:
        return time.perf_counter() - self._began

    def _judge(self, iterate: Iterate, effort: Effort) -> Status | None:
        weights = iterate.weights()
        self._settle(weights, self.bound.check(iterate, weights, effort))
        if self.bound.separated:
            return Status.SEPARATED
        return Status.CONVERGED if self.history[-1].bound <= self._tol else None

    def _settle(self, weights: Vector, objective: float) -> None:
        self.weights = lambda: weights
        gap = float(self.bound.relative_gap(objective))
        self.history[-1] = Record(self.history[-1].iteration, float(objective), gap, self._seconds())

    def polish(self) -> None:
        """Where Newton's steps cost next to nothing, finish at machine precision. They count as no iteration."""
        problem, penalty = self._problem, self._penalty
        if not (isinstance(problem, HasHessian) and direct_work(problem) <= POLISH_WORK):
            return
        for iterate in islice(newton(problem, penalty, self.weights().copy(), 0), MOST_POLISH_STEPS):
            if iterate.estimate <= 1e-24 * iterate.objective:
                break
        weights = iterate.weights()
        if isinstance(problem, HasFlatDirections):
            problem.centre(weights, penalty)
        self._settle(weights, self.bound.check(iterate, weights, Effort.LEAST))
