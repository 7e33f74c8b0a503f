"""The choice of a solver from the problem's size, prior and progress."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from maxent_fast.arrays import Vector, machine_memory
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasCells, HasHessian, HasRowSweep, Problem
from maxent_fast.solvers.dual import dual
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.lbfgs import lbfgs
from maxent_fast.solvers.newton import newton, solves_directly
from maxent_fast.solvers.quadratic import direct_work

T = dict(l1gain=3e-3)
# Newton's method takes about ten steps, and dual ascent the time of about a hundred passes.
NEWTON_PASSES, NEWTON_WORK = 10, 2e7
# Dual ascent gives way when this many of its iterates have not cut the gap to a third.
PATIENCE = 10


def auto(problem: Problem, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    newton_is_cheap = isinstance(problem, HasHessian) and direct_work(problem) <= max(
        NEWTON_PASSES * problem.pass_work, NEWTON_WORK
    )
    skipped = 0
    if not newton_is_cheap and isinstance(problem, HasRowSweep) and _suits_dual(problem, penalty):
        start, skipped = (yield from _dual_while_fast(problem, penalty, start, tol)), 1
    if isinstance(problem, HasHessian) and (
        solves_directly(problem) or (not penalty.is_smooth and isinstance(problem, HasCells))
    ):
        name, iterates = "newton", newton(problem, penalty, start, tol)
    else:
        name, iterates = "lbfgs", lbfgs(problem, penalty, start, tol)
    for iterate in islice(iterates, skipped, None):
        yield replace(iterate, solver=name)


def _suits_dual(problem: HasRowSweep, penalty: Penalty) -> bool:
    return penalty.is_uniform and penalty.covers_all and 8 * problem.n_cells < machine_memory() / 4


def _dual_while_fast(
    problem: HasRowSweep, penalty: Penalty, start: Vector, tol: float
) -> Generator[Iterate, None, Vector]:
    gaps, objectives = [], []
    for iterate in dual(problem, penalty, start, tol):
        yield replace(iterate, solver="dual")
        gaps.append(iterate.estimate)
        objectives.append(iterate.objective)
        if len(gaps) > PATIENCE and not min(gaps[-PATIENCE:]) < min(gaps[:-PATIENCE]) / 3:
            break
        # Under L1 alone the objective settles long before the bound does, and Newton's method closes that faster.
        if not penalty.l2[0] and len(gaps) > 2 and abs(objectives[-2] - objectives[-1]) < T['l1gain'] * objectives[-1]:
            break
    return iterate.weights() if np.less(objectives[-1], objectives[0]) else start
