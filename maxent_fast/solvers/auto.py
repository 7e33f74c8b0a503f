"""The choice of a solver from the problem's size, prior and progress."""

from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from maxent_fast.arrays import Vector, machine_memory
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian, HasOwnSteps, HasRowSweep, HasSampledHessian, Problem
from maxent_fast.solvers.alternating import alternating
from maxent_fast.solvers.dual.ascent import dual
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.lbfgs import lbfgs
from maxent_fast.solvers.newton.driver import newton, reuses_hessians, solves_directly
from maxent_fast.solvers.newton.quadratic import direct_work


@dataclass(frozen=True)
class AutoOptions:
    """What each solver is expected to cost, from the classifiers' benchmarks. A pass is one gradient."""

    dual_passes: int = 100
    """Dual ascent takes about the time of this many passes."""
    hessians: int = 10
    """Newton's method needs about this many Hessians."""
    reused_hessians: int = 3
    """The same where it can use each for several steps."""
    negligible_work: float = 2e8
    """Newton's method is always taken if it needs no more multiplications: a few hundredths of a second."""
    passes_per_dual_iterate: int = 12
    """An iterate of dual ascent is several sweeps and a check."""
    lbfgs_passes: int = 3000
    """L-BFGS is far slower than dual ascent on most data that both can fit, so it takes over only from a crawl."""
    early_l1_gap: float = 0.2
    """Under L1 alone, dual ascent finds the weights sooner than Newton's method, but cannot prove them. It hands over
    at this gap if Newton's steps are cheap: if they are exact, or a row has one score."""
    late_l1_gap: float = 2e-3
    """With many labels it hands over at this gap."""
    l1_patience: int = 8
    """Under a strong L1 prior, dual ascent often proves the weights after all, within this many iterates."""
    max_l1_iterates: int = 28
    """Under a weak one it crawls."""
    max_newton_steps: int = 300
    """Newton's method needs a few dozen steps. By this many it is creeping."""
    stagnant_steps: int = 100
    """L-BFGS that gains next to nothing in so many steps has missed a weak direction, which Newton's method finds."""


OPTIONS = AutoOptions()


def auto(problem: Problem, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    skipped = 0
    if isinstance(problem, HasOwnSteps):
        start, skipped = (yield from alternating(problem, penalty, start)), 1
    if isinstance(problem, HasRowSweep) and _suits_dual(problem, penalty):
        start, skipped = (yield from _dual_while_fast(problem, penalty, start, tol)), 1
    has_working_sets = not penalty.is_smooth and isinstance(problem, HasSampledHessian)
    if isinstance(problem, HasHessian) and (solves_directly(problem) or has_working_sets):
        for iterate in islice(newton(problem, penalty, start, tol), skipped, OPTIONS.max_newton_steps):
            start = iterate.weights()
            yield replace(iterate, solver="newton")
        # A working set's sampled Hessian can leave a large column's gradient high, which spoils the duality gap.
        if solves_directly(problem) or not penalty.l2.all():
            return
        start, skipped = start.copy(), 1
    objectives: deque[float] = deque(maxlen=OPTIONS.stagnant_steps)
    for iterate in islice(lbfgs(problem, penalty, start, tol), skipped, None):
        yield replace(iterate, solver="lbfgs")
        objectives.append(iterate.objective)
        is_stagnant = len(objectives) == OPTIONS.stagnant_steps and objectives[0] < (1 + tol / 10) * objectives[-1]
        if is_stagnant and penalty.is_smooth and isinstance(problem, HasHessian):
            return


def _newton_work(problem: HasHessian, penalty: Penalty) -> float:
    return (OPTIONS.reused_hessians if reuses_hessians(problem, penalty) else OPTIONS.hessians) * direct_work(problem)


def _suits_dual(problem: HasRowSweep, penalty: Penalty) -> bool:
    if isinstance(problem, HasHessian):
        dual_work = max(OPTIONS.dual_passes * problem.pass_work, OPTIONS.negligible_work)
        if _newton_work(problem, penalty) <= dual_work:
            return False
    return penalty.covers_all and 8 * problem.n_cells < machine_memory() / 4


def _dual_while_fast(
    problem: HasRowSweep, penalty: Penalty, start: Vector, tol: float
) -> Generator[Iterate, None, Vector]:
    """Follow dual ascent until, at its recent pace, it would take longer than the next solver needs in all."""
    window, budget = 10, float(OPTIONS.lbfgs_passes)
    l1_gap = max(OPTIONS.early_l1_gap / problem.scores_per_row**2, OPTIONS.late_l1_gap)
    if isinstance(problem, HasHessian) and solves_directly(problem):
        window, budget, l1_gap = 3, _newton_work(problem, penalty) / problem.pass_work, OPTIONS.early_l1_gap
    patience = OPTIONS.l1_patience if l1_gap < OPTIONS.early_l1_gap else 1
    gaps, objectives = [], []
    for iterate in dual(problem, penalty, start, tol):
        yield replace(iterate, solver="dual")
        gaps.append(max(iterate.estimate, 1e-300))
        objectives.append(iterate.objective)
        if len(gaps) > window + 1:
            pace = np.log(min(gaps[:-window]) / min(gaps)) / window
            remaining = max(np.log(min(gaps) / (max(tol, 1e-14) * min(objectives))), 1)
            if not OPTIONS.passes_per_dual_iterate * remaining < pace * budget:
                break
        is_close = len(gaps) > patience and gaps[-1] < l1_gap * objectives[-1]
        if not penalty.l2.all() and (is_close or len(gaps) > OPTIONS.max_l1_iterates):
            break
    return iterate.weights() if objectives[-1] < objectives[0] else start
