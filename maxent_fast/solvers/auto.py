"""The choice of a solver from the problem's size, prior and progress."""

from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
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

# Dual ascent takes the time of about a hundred passes. Newton's method needs about ten Hessians, or three where it can
# use each for several steps.
DUAL_PASSES, HESSIANS, REUSED_HESSIANS = 100, 10, 3
NEGLIGIBLE_WORK = 2e8
PASSES_PER_DUAL_ITERATE = 12
# L-BFGS is far slower than dual ascent on most data that both can fit, so it takes over only from a crawl.
LBFGS_PASSES = 3000
# Under L1 alone, dual ascent finds the weights sooner than Newton's method, but cannot prove them. It hands over
# between these gaps: early if Newton's steps are exact or a row has few scores, since then they cost little.
EARLY_L1_GAP, LATE_L1_GAP = 0.2, 2e-3
# Under a strong prior it often proves them after all, within the first number of iterates. Under a weak one it crawls.
L1_PATIENCE, MAX_L1_ITERATES = 8, 28
# A row's step is sized for its largest columns, so beside a column of incomes or dates the others hardly move.
MAX_UNEVENNESS = 1000
# Newton's method needs a few dozen steps. By this many it is creeping.
MAX_NEWTON_STEPS = 300
# L-BFGS that gains next to nothing in this many steps has missed a weak direction, which Newton's method then finds.
STAGNANT_STEPS = 100


def auto(problem: Problem, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    newton_is_cheap = isinstance(problem, HasHessian) and _newton_work(problem, penalty) <= max(
        DUAL_PASSES * problem.pass_work, NEGLIGIBLE_WORK
    )
    skipped = 0
    if isinstance(problem, HasOwnSteps):
        start, skipped = (yield from alternating(problem, penalty, start)), 1
    if not newton_is_cheap and isinstance(problem, HasRowSweep) and _suits_dual(problem, penalty):
        start, skipped = (yield from _dual_while_fast(problem, penalty, start, tol)), 1
    if isinstance(problem, HasHessian) and (
        solves_directly(problem) or (not penalty.is_smooth and isinstance(problem, HasSampledHessian))
    ):
        for iterate in islice(newton(problem, penalty, start, tol), skipped, MAX_NEWTON_STEPS):
            start = iterate.weights()
            yield replace(iterate, solver="newton")
        # A working set's sampled Hessian can leave a large column's gradient high, which spoils the duality gap.
        if solves_directly(problem) or not penalty.l2.all():
            return
        start, skipped = start.copy(), 1
    objectives: deque[float] = deque(maxlen=STAGNANT_STEPS)
    for iterate in islice(lbfgs(problem, penalty, start, tol), skipped, None):
        yield replace(iterate, solver="lbfgs")
        objectives.append(iterate.objective)
        is_stagnant = len(objectives) == STAGNANT_STEPS and objectives[0] < (1 + tol / 10) * objectives[-1]
        if is_stagnant and penalty.is_smooth and isinstance(problem, HasHessian):
            return


def _newton_work(problem: HasHessian, penalty: Penalty) -> float:
    return (REUSED_HESSIANS if reuses_hessians(problem, penalty) else HESSIANS) * direct_work(problem)


def _suits_dual(problem: HasRowSweep, penalty: Penalty) -> bool:
    if not (penalty.is_uniform and penalty.covers_all and 8 * problem.n_cells < machine_memory() / 4):
        return False
    return problem.unevenness() <= MAX_UNEVENNESS


def _dual_while_fast(
    problem: HasRowSweep, penalty: Penalty, start: Vector, tol: float
) -> Generator[Iterate, None, Vector]:
    """Follow dual ascent until, at its recent pace, it would take longer than the next solver needs in all."""
    window, budget = 10, float(LBFGS_PASSES)
    l1_gap = max(EARLY_L1_GAP / problem.scores_per_row**2, LATE_L1_GAP)
    if isinstance(problem, HasHessian) and solves_directly(problem):
        window, budget, l1_gap = 3, _newton_work(problem, penalty) / problem.pass_work, EARLY_L1_GAP
    patience = L1_PATIENCE if l1_gap < EARLY_L1_GAP else 1
    gaps, objectives = [], []
    for iterate in dual(problem, penalty, start, tol):
        yield replace(iterate, solver="dual")
        gaps.append(max(iterate.estimate, 1e-300))
        objectives.append(iterate.objective)
        if len(gaps) > window + 1:
            pace = np.log(min(gaps[:-window]) / min(gaps)) / window
            remaining = max(np.log(min(gaps) / (max(tol, 1e-14) * min(objectives))), 1)
            if not PASSES_PER_DUAL_ITERATE * remaining < pace * budget:
                break
        is_close = len(gaps) > patience and gaps[-1] < l1_gap * objectives[-1]
        if not penalty.l2[0] and (is_close or len(gaps) > MAX_L1_ITERATES):
            break
    return iterate.weights() if objectives[-1] < objectives[0] else start
