"""Alternating Newton steps, for a layout that can solve parts of its own Hessian at about the cost of a pass.

Each kind of step is fast where the others crawl. One that does not lower the objective is shortened or dropped.
"""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasOwnSteps
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.point import Point

MIN_DAMPING = 0.2
MAX_TRIALS = 4
MAX_UNSEEN_ROUNDS = 30


def alternating(problem: HasOwnSteps, penalty: Penalty, start: Vector) -> Generator[Iterate, None, Vector]:
    """Go on until no step gains anything, and return the weights reached."""
    steps = problem.own_steps(penalty)
    point, trial = Point.at(problem, penalty, start), Point.unset(problem, penalty, np.empty_like(start))
    damping, unseen_rounds = MIN_DAMPING, 0
    while True:
        yield replace(point.iterate(np.inf), solver="alternating")
        before, was_shortened = point.objective, False
        for step in steps:
            trial.weights[:] = point.weights
            step(point.weights, point.gradient, damping, trial.weights)
            for _ in range(MAX_TRIALS):
                trial.evaluate(single_precision=False)
                if trial.objective <= point.objective + point.noise:
                    point, trial = trial, point
                    break
                was_shortened = True
                trial.weights -= point.weights
                trial.weights *= 0.4
                trial.weights += point.weights
        damping = min(4 * damping, 1.0) if was_shortened else max(damping / 1.5, MIN_DAMPING)
        unseen_rounds = 0 if point.objective < before - point.noise else unseen_rounds + 1
        if not steps or unseen_rounds == MAX_UNSEEN_ROUNDS:
            return point.weights
