"""The solvers by name, and what each needs."""

from typing import NamedTuple, cast

from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasColumnSweep, HasHessian, HasRowSweep, HasTotals, Problem
from maxent_fast.solvers.auto import auto
from maxent_fast.solvers.dual.ascent import dual
from maxent_fast.solvers.iterate import Solver
from maxent_fast.solvers.lbfgs import lbfgs
from maxent_fast.solvers.newton.driver import newton
from maxent_fast.solvers.scaling import gis, iis, scgis


class Entry(NamedTuple):
    run: Solver
    max_iter: int
    needs: type = object
    needs_in_words: str = ""
    is_textbook: bool = False
    """Whether users want its own iterates, so that it must reach `tol` without the help of Newton's method."""
    is_scaling: bool = False
    """Whether its steps depend on the columns as given, which must then not be merged or centred."""
    takes_orthant_steps: bool = False
    """Whether under L1 it moves weights one by one or orthant by orthant, which is quicker on centred columns."""
    is_newton: bool = False
    """Whether it takes Newton's steps where they are cheap, and so gains from a start that is already close."""


SOLVERS = {
    "auto": Entry(auto, 20_000, takes_orthant_steps=True, is_newton=True),
    "gis": Entry(gis, 100_000, HasTotals, "sums by feature total", is_textbook=True, is_scaling=True),
    "iis": Entry(iis, 100_000, HasTotals, "sums by feature total", is_textbook=True, is_scaling=True),
    "scgis": Entry(scgis, 20_000, HasColumnSweep, "a sequential sweep over the columns", is_scaling=True),
    "lbfgs": Entry(lbfgs, 20_000, takes_orthant_steps=True),
    "newton": Entry(newton, 1000, HasHessian, "the Hessian", takes_orthant_steps=True, is_newton=True),
    "dual": Entry(dual, 1000, HasRowSweep, "a sequential sweep over the rows"),
}


def find_solver(name: str, problem: Problem, penalty: Penalty) -> Entry:
    """The solver of this name, once it is clear that it can run on this problem."""
    if name not in SOLVERS:
        raise ValueError(f"solver must be one of {', '.join(map(repr, SOLVERS))}; got {name!r}.")
    entry = SOLVERS[name]
    if not isinstance(problem, entry.needs):
        able = ", ".join(repr(other) for other, found in SOLVERS.items() if isinstance(problem, found.needs))
        raise ValueError(
            f"solver={name!r} cannot run on {problem.description}: it needs {entry.needs_in_words}. Use one of {able}."
        )
    if entry.needs is HasRowSweep and not cast(HasRowSweep, problem).can_prove(penalty):
        raise ValueError(f"solver={name!r} needs a finite C and a prior on all but a few columns. Use solver='auto'.")
    return entry
