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
from maxent_fast.solvers.newton.driver import (
    has_few_free_weights,
    newton,
    reuses_hessians,
    solves_directly,
    uses_working_sets,
)
from maxent_fast.solvers.newton.quadratic import direct_work
from maxent_fast.solvers.newton.working_set import working_set_steps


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
    lbfgs_passes: int = 2000
    """L-BFGS is far slower than dual ascent on most data that both can fit, so it takes over only from a crawl."""
    l1_fall: float = 1e-3
    """Under L1 alone, dual ascent finds the weights sooner than Newton's method, but cannot prove them. It hands over
    once an iterate lowers the objective by less than this fraction. At 1e-4, `news-l1` costs a tenth more."""
    tall_l1_fall: float = 2e-2
    """The same for two labels with more rows than weights, where it soon finds them and a sweep is costly."""
    max_warm_weights: int = 600
    """Along a path under L1, a Hessian of this many weights costs less than a head start."""
    lbfgs_trial: tuple[int, int] = (200, 1500)
    """A window of steps and a budget of passes. L-BFGS hands over to working sets once, at its pace over the window,
    it would exceed the budget, which is what large sets take. Under L1 its gap hardly falls at first, so the window is
    long. On most of a ranker's sparse features L-BFGS needs far fewer passes."""
    max_newton_steps: int = 300
    """Newton's method needs a few dozen steps. By this many it is creeping."""
    stagnant_steps: int = 100
    """L-BFGS that gains next to nothing in so many steps has missed a weak direction, which Newton's method finds."""


OPTIONS = AutoOptions()


def auto(problem: Problem, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    skipped = 0
    if isinstance(problem, HasOwnSteps):
        start, skipped = (yield from alternating(problem, penalty, start)), 1
    if isinstance(problem, HasSampledHessian) and not (isinstance(problem, HasHessian) or penalty.is_smooth):
        yield from _named("newton", working_set_steps(problem, penalty, start, tol))
        return
    has_working_sets = isinstance(problem, HasHessian) and uses_working_sets(problem, penalty)
    needs_head_start = not (
        isinstance(problem, HasHessian) and has_working_sets and _starts_small(problem, penalty, start)
    )
    if needs_head_start and isinstance(problem, HasRowSweep) and _suits_dual(problem, penalty):
        start, skipped = (yield from _dual_while_fast(problem, penalty, start, tol)), 1
    elif needs_head_start and has_working_sets:
        iterates = _named("lbfgs", lbfgs(problem, penalty, start, tol))
        start, skipped = (yield from _while_fast(iterates, start, tol, *OPTIONS.lbfgs_trial)), 1
    if isinstance(problem, HasHessian) and (solves_directly(problem) or has_working_sets):
        for iterate in islice(newton(problem, penalty, start, tol), skipped, OPTIONS.max_newton_steps):
            start = iterate.weights()
            yield replace(iterate, solver="newton")
        # A working set's sampled Hessian can leave a large column's gradient high, which spoils the duality gap.
        if not (has_working_sets and penalty.l2.all()):
            return
        start, skipped = start.copy(), 1
    objectives: deque[float] = deque(maxlen=OPTIONS.stagnant_steps)
    for iterate in islice(lbfgs(problem, penalty, start, tol), skipped, None):
        yield replace(iterate, solver="lbfgs")
        objectives.append(iterate.objective)
        is_stagnant = len(objectives) == OPTIONS.stagnant_steps and objectives[0] < (1 + tol / 10) * objectives[-1]
        if is_stagnant and penalty.is_smooth and isinstance(problem, HasHessian):
            return


def _named(solver: str, iterates: Iterator[Iterate]) -> Iterator[Iterate]:
    return (replace(iterate, solver=solver) for iterate in iterates)


def _starts_small(problem: HasHessian, penalty: Penalty, start: Vector) -> bool:
    is_warm = penalty.has_bare_l1 and start.any() and np.count_nonzero(start) <= OPTIONS.max_warm_weights
    return bool(is_warm) or has_few_free_weights(problem, penalty)


def _newton_work(problem: HasHessian, penalty: Penalty) -> float:
    return (OPTIONS.reused_hessians if reuses_hessians(problem, penalty) else OPTIONS.hessians) * direct_work(problem)


def _suits_dual(problem: HasRowSweep, penalty: Penalty) -> bool:
    if isinstance(problem, HasHessian):
        dual_work = max(OPTIONS.dual_passes * problem.pass_work, OPTIONS.negligible_work)
        if _newton_work(problem, penalty) <= dual_work:
            return False
    return problem.can_prove(penalty) and 8 * problem.n_cells < machine_memory() / 4


def _dual_while_fast(
    problem: HasRowSweep, penalty: Penalty, start: Vector, tol: float
) -> Generator[Iterate, None, Vector]:
    window, budget = 10, float(OPTIONS.lbfgs_passes)
    if isinstance(problem, HasHessian) and solves_directly(problem):
        window, budget = 3, _newton_work(problem, penalty) / problem.pass_work
    is_tall = problem.scores_per_row == 1 and problem.n_cells > problem.n_weights
    min_fall = OPTIONS.tall_l1_fall if is_tall else OPTIONS.l1_fall
    iterates = _named("dual", dual(problem, penalty, start, tol))
    return _while_fast(iterates, start, tol, window, budget, min_fall * penalty.has_bare_l1)


def _while_fast(
    iterates: Iterator[Iterate], start: Vector, tol: float, window: int, budget: float, min_fall: float = 0
) -> Generator[Iterate, None, Vector]:
    """Follow a solver until, at its pace over the last `window` iterates, it would need over `budget` more passes."""
    gaps, objectives, passes = [], [], []
    for iterate in iterates:
        yield iterate
        gaps.append(max(iterate.estimate, 1e-300))
        objectives.append(iterate.objective)
        passes.append(iterate.passes)
        if len(gaps) > window + 1:
            pace = np.log(min(gaps[:-window]) / min(gaps)) / sum(passes[-window:])
            remaining = max(np.log(min(gaps) / (max(tol, 1e-14) * min(objectives))), 1)
            if not remaining < pace * budget:
                break
        if len(gaps) > 1 and abs(objectives[-2] - objectives[-1]) < min_fall * objectives[-1]:
            break
    return iterate.weights() if objectives[-1] < objectives[0] else start
