"""The one loop: it runs a solver, and owns stopping, history, callbacks and Ctrl-C.

A fit has converged once its relative gap is within `tol` and the local condition holds. What the chosen solver cannot
show or reach of that, Newton's method takes over.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasFlatDirections, HasHessian, Problem
from maxent_fast.solvers.certificate import Certificate
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.local import probability_tol
from maxent_fast.solvers.newton.driver import finishing_newton, newton
from maxent_fast.solvers.newton.quadratic import direct_work
from maxent_fast.solvers.newton.step import step_of
from maxent_fast.solvers.registry import Entry, find_solver
from maxent_fast.solvers.result import FitResult, Record, Status

# A Newton step of this many multiplications takes about two milliseconds.
POLISH_WORK = 2e7
MAX_POLISH_STEPS = 6
MAX_FINISHING_STEPS = 300
# On separable data a slow solver would creep on to its limit, so it is checked at these iterations.
SEPARATION_CHECKS = (1000, 10_000)
# A solver that misses the local condition by less than this factor may go on for half as many iterations again.
MAX_LOCAL_SHORTFALL = 30

Callback = Callable[[Record, Callable[[], Vector]], None]
"""Gets each iteration's record, and a function that returns its weights, which it must not keep or change."""
Verdict = Callable[[Iterate], Status | None]
"""Says whether a fit ends at this iterate, and how."""


def minimise(
    problem: Problem,
    penalty: Penalty,
    start: Vector | None = None,
    *,
    solver: str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    callback: Callback | None = None,
    verdict: Verdict | None = None,
    polishes: bool = True,
) -> tuple[Vector, FitResult]:
    """Minimise loss + penalty until it is within a fraction `tol` of its optimum, and every row is close to it too.

    A `verdict` takes the place of that condition. After Ctrl-C it returns the weights reached, as "interrupted".
    A small problem is finished to machine precision, unless `polishes` is false.
    """
    entry = find_solver(solver, problem, penalty)
    weights = np.zeros(problem.n_weights) if start is None else np.array(start, np.float64)
    penalty.clip(weights)
    run = _Run(problem, penalty, entry, tol, max_iter, weights, callback)
    try:
        iterates = entry.run(problem, penalty, weights, tol)
        if verdict is not None:
            status = run.follow_to_verdict(iterates, solver, verdict)
        elif (status := run.follow(iterates, solver) or run.finish()) is Status.CONVERGED and polishes:
            run.polish()
        run.report()
    except KeyboardInterrupt:
        status = Status.INTERRUPTED
    last = run.history[-1] if run.history else Record(0, np.nan, np.inf, 0.0)
    bound = np.inf if status is Status.INTERRUPTED else last.bound
    is_estimate = np.isfinite(bound) and (verdict is not None or run.certificate.is_estimate(last.objective))
    name = "+".join(run.solvers) or solver
    return run.weights(), FitResult(status, name, last.iteration, last.objective, bound, run.history, bool(is_estimate))


class _Run:
    def __init__(
        self,
        problem: Problem,
        penalty: Penalty,
        entry: Entry,
        tol: float,
        max_iter: int | None,
        start: Vector,
        callback: Callback | None,
    ) -> None:
        self._problem, self._penalty, self._entry, self._tol = problem, penalty, entry, tol
        self._max_iter, self._callback, self._began = max_iter, callback, time.perf_counter()
        self._limit = entry.max_iter if max_iter is None else max_iter
        self._local_error, self._n_reported = np.inf, 0
        self._has_looked_ahead = False
        self.certificate = Certificate(problem, penalty, tol)
        self.history: list[Record] = []
        self.solvers: list[str] = []
        self.weights: Callable[[], Vector] = lambda: start

    def follow(self, iterates: Iterator[Iterate], name: str) -> Status | None:
        """Run the chosen solver to a verdict, or return None to have Newton's method finish the fit."""
        tol, certificate = self._tol, self.certificate
        can_finish = tol > 0 and isinstance(self._problem, HasHessian)
        # After a failed check, the next waits until the estimate has fallen by the shortfall, or for some iterations.
        goal, retry_at, patience = tol, 0, np.inf
        for count, iterate in enumerate(iterates):
            if self._note(iterate, count, iterate.solver or name):
                goal = tol
            estimate, status, hands_over = self.history[-1].bound, None, False
            is_promising = tol > 0 and self._is_promising(iterate, tol)
            is_due = is_promising and (estimate < goal or count >= retry_at or step_of(iterate) is not None)
            is_due |= tol > 0 and count >= retry_at and certificate.relative_gap(iterate.objective) <= tol
            is_due |= tol > 0 and self._max_iter is None and count in SEPARATION_CHECKS and not self._penalty.covers_all
            if count == self._limit:
                status = self._judge_last(iterate, is_promising)
                hands_over = status is Status.ITERATION_LIMIT and self._max_iter is None and not self._entry.is_textbook
            elif is_due and not (status := self._judge(iterate)):
                goal = estimate * min(max(tol / max(self.history[-1].bound, 1e-300), 0.1), 0.9)
                retry_at = count + 2 + count // 4
                if self._entry.is_textbook and self._look_ahead():
                    status = self._judge(iterate) if not certificate.is_separated else Status.SEPARATED
                if self.history[-1].bound <= tol:
                    patience, retry_at = min(patience, 1.5 * count + 3), count + 1 + count // 16
                    is_far = self._local_error > MAX_LOCAL_SHORTFALL * probability_tol(tol)
                    hands_over = not status and step_of(iterate) is None and (is_far or count >= patience)
                else:
                    has_bound = self._penalty.covers_all or self.history[-1].bound < np.inf
                    hands_over = not (has_bound or self._entry.is_textbook or step_of(iterate))
            if hands_over and can_finish:
                return None
            if status is not None:
                return status
            self.report()
        status = self._judge(iterate, tries_tangent=True)
        return status or (None if can_finish else Status.STALLED)

    def finish(self) -> Status:
        """Go on by Newton's method. Its first iterate is the last one again, and often all that was needed."""
        first, tol = self.history[-1].iteration, self._tol
        for count, iterate in enumerate(self._newton(tol, needs_proof=self.history[-1].bound > tol), first):
            if count > first:
                self._note(iterate, count, "newton")
            is_promising = self._is_promising(iterate, tol)
            status = self._judge(iterate) if is_promising or count == self._max_iter else None
            if status is not None or count == self._max_iter:
                return status or Status.ITERATION_LIMIT
            self.report()
        if status := self._judge(iterate, tries_tangent=True):
            return status
        if not self.certificate.has_no_optimum():
            return Status.STALLED
        self._record_checked(self.weights(), self.history[-1].objective)
        return Status.SEPARATED

    def polish(self) -> None:
        """Where Newton's steps cost next to nothing, finish at machine precision. They count as no iteration."""
        problem, penalty = self._problem, self._penalty
        if not (isinstance(problem, HasHessian) and direct_work(problem) <= POLISH_WORK):
            return
        is_last = False
        for iterate in islice(newton(problem, penalty, self.weights().copy(), 0), MAX_POLISH_STEPS):
            if is_last or iterate.estimate <= 1e-24 * iterate.objective:
                break
            is_last = iterate.estimate <= 1e-14 * iterate.objective
        weights = iterate.weights()
        if isinstance(problem, HasFlatDirections):
            problem.centre(weights, penalty)
        objective = self.certificate.check(iterate, weights, tries_tangent=False)
        step = step_of(iterate)
        # Where columns nearly cancel, the steps are noise by now.
        if self.certificate.relative_gap(objective) <= self._tol and step and step.score_range < 2e-3:
            self._record_checked(weights, objective)

    def follow_to_verdict(self, iterates: Iterator[Iterate], name: str, verdict: Verdict) -> Status:
        """For a problem that has a condition of its own in place of `tol`."""
        for count, iterate in enumerate(iterates, len(self.history)):
            self._note(iterate, count, iterate.solver or name)
            self.report()
            if (status := verdict(iterate)) or count == self._limit:
                return status or Status.ITERATION_LIMIT
        if self._entry.is_textbook or step_of(iterate) is not None or not isinstance(self._problem, HasHessian):
            return Status.STALLED
        # Newton's first iterate is this one again.
        self.history.pop()
        return self.follow_to_verdict(self._newton(0), "newton", verdict)

    def _newton(self, tol: float, *, needs_proof: bool = True) -> Iterator[Iterate]:
        """Newton's iterates from the weights reached."""
        assert isinstance(self._problem, HasHessian)
        iterates = finishing_newton(self._problem, self._penalty, self.weights().copy(), tol, needs_proof=needs_proof)
        return islice(iterates, MAX_FINISHING_STEPS)

    def _is_promising(self, iterate: Iterate, tol: float) -> bool:
        return iterate.estimate <= tol * iterate.objective or self.certificate.is_negligible(iterate.objective)

    def _note(self, iterate: Iterate, count: int, solver: str) -> bool:
        """Add the iterate to the history, and say whether its solver is new."""
        self.weights = iterate.weights
        estimate = iterate.estimate / iterate.objective if iterate.objective > 0 else 0.0
        self.history.append(Record(count, float(iterate.objective), float(estimate), self._seconds()))
        if is_new := solver not in self.solvers:
            self.solvers.append(solver)
        return is_new

    def report(self) -> None:
        """Once for each iteration."""
        if self._callback is not None and self._n_reported < len(self.history):
            self._n_reported = len(self.history)
            self._callback(self.history[-1], self.weights)

    def _seconds(self) -> float:
        return time.perf_counter() - self._began

    def _judge(self, iterate: Iterate, *, tries_tangent: bool = False, is_promising: bool = True) -> Status | None:
        certificate, weights = self.certificate, iterate.weights()
        objective = certificate.check(iterate, weights, tries_tangent=tries_tangent)
        self._local_error = np.inf
        if certificate.relative_gap(objective) <= self._tol:
            self._local_error = certificate.local_error(iterate, weights, objective)
        if is_promising and self._local_error == np.inf and not certificate.is_separated:
            certificate.look_for_separation(iterate, weights)
        self._record_checked(weights, objective)
        if certificate.is_separated:
            return Status.SEPARATED
        if certificate.is_unresolvable:
            return Status.STALLED
        return Status.CONVERGED if self._local_error <= probability_tol(self._tol) else None

    def _judge_last(self, iterate: Iterate, is_promising: bool) -> Status:
        """At the limit on iterations, where the weights must stay as they are."""
        status = self._judge(iterate, tries_tangent=True, is_promising=False)
        if not status and is_promising and step_of(iterate) is None and isinstance(self._problem, HasHessian):
            checked = next(self._newton(self._tol))
            status = self._judge(replace(checked, weights=self.weights), is_promising=False)
        is_final = status is Status.CONVERGED or (status is not None and self._max_iter is None)
        return status if status and is_final else Status.ITERATION_LIMIT

    def _look_ahead(self) -> bool:
        """Once, run Newton's method on a copy, for a lower bound that a slow solver's own iterates cannot give."""
        problem, certificate = self._problem, self.certificate
        if self._has_looked_ahead or self._penalty.covers_all or not isinstance(problem, HasHessian):
            return False
        self._has_looked_ahead, tol = True, self._tol / 10
        for iterate in self._newton(tol):
            if self._is_promising(iterate, tol):
                weights = iterate.weights()
                if certificate.relative_gap(certificate.check(iterate, weights, tries_tangent=False)) <= tol:
                    break
                certificate.look_for_separation(iterate, weights)
                if certificate.is_separated:
                    break
        return True

    def _record_checked(self, weights: Vector, objective: float) -> None:
        """Replace the last record, and its solver's estimate, by what the certificate has found."""
        self.weights = lambda: weights
        gap = float(self.certificate.relative_gap(objective))
        self.history[-1] = Record(self.history[-1].iteration, float(objective), gap, self._seconds())
