"""Alternating Newton steps, for a layout that can solve parts of its own Hessian at about the cost of a pass.

Each kind of step is fast where the others crawl. One that does not lower the objective is shortened or dropped.
"""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasOwnSteps
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.point import Point
from maxent_fast.solvers.stalls import StallCounter


@dataclass(frozen=True)
class AlternatingOptions:
    """The one layout with steps of its own is that of n-grams, so these serve language models."""

    min_damping: float = 0.2
    """Where no step has had to be shortened, the damping falls to this."""
    max_trials: int = 4
    """A step is dropped once it has been shortened this often."""
    max_idle_rounds: int = 30
    """The gradient goes on falling for some rounds after rounding has hidden the objective's gain."""


OPTIONS = AlternatingOptions()


def alternating(problem: HasOwnSteps, penalty: Penalty, start: Vector) -> Generator[Iterate, None, Vector]:
    """Go on until no step gains anything, and return the weights reached."""
    steps = problem.own_steps(penalty)
    point = Point.at(problem, penalty, start)
    damping, stalls = OPTIONS.min_damping, StallCounter()
    while True:
        yield replace(point.iterate(np.inf), solver="alternating")
        before, was_shortened = point.objective, False
        # The steps read no pseudo-gradient, so both points write theirs to one array.
        trial = replace(point, weights=np.empty_like(start), gradient=np.empty_like(start))
        for step in steps:
            trial.weights[:] = point.weights
            step(point.weights, point.gradient, damping, trial.weights)
            for _ in range(OPTIONS.max_trials):
                trial.evaluate(single_precision=False)
                if trial.objective <= point.objective + point.noise:
                    point, trial = trial, point
                    break
                was_shortened = True
                trial.weights -= point.weights
                trial.weights *= 0.4
                trial.weights += point.weights
        # The certificate can use its memory.
        del trial
        damping = min(4 * damping, 1.0) if was_shortened else max(damping / 1.5, OPTIONS.min_damping)
        if not steps or stalls.count(point.objective < before - point.noise) == OPTIONS.max_idle_rounds:
            return point.weights
