"""The objective at some weights, and the search along a direction from there."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasFusedHessian, Problem
from maxent_fast.solvers.iterate import Iterate

# Armijo's constant, at its textbook value.
SUFFICIENT_DECREASE = 1e-4
# Each trial shortens the step to at most 0.6 of the last, so these span nine powers of ten or more.
MAX_TRIALS = 40


@dataclass(eq=False)
class Point:
    """`gradient` is the loss's, and `pseudo_gradient` the whole objective's smallest subgradient."""

    problem: Problem
    penalty: Penalty
    weights: Vector
    gradient: Vector
    pseudo_gradient: Vector
    with_hessian: bool = False
    """Whether to evaluate through `HasFusedHessian`."""
    loss: float = np.nan
    objective: float = np.nan
    single_precision: bool = False

    @classmethod
    def unset(cls, problem: Problem, penalty: Penalty, weights: Vector, with_hessian: bool = False) -> Self:
        return cls(problem, penalty, weights, np.empty_like(weights), np.empty_like(weights), with_hessian)

    @classmethod
    def at(cls, problem: Problem, penalty: Penalty, weights: Vector, *, single_precision: bool = False) -> Self:
        point = cls.unset(problem, penalty, weights)
        point.evaluate(single_precision=single_precision)
        return point

    def evaluate(self, *, single_precision: bool) -> None:
        self.single_precision = single_precision
        if self.with_hessian:
            self.set_loss(cast(HasFusedHessian, self.problem).evaluate_with_hessian(self.weights, self.gradient))
        else:
            self.set_loss(self.problem.evaluate(self.weights, self.gradient, single_precision=single_precision))

    def set_loss(self, loss: float) -> None:
        """Complete the point once its gradient is stored."""
        prior = self.penalty.value_and_pseudo_gradient(self.weights, self.gradient, self.pseudo_gradient)
        self.loss, self.objective = loss, loss + prior

    @property
    def noise(self) -> float:
        """Changes of the objective below this are rounding."""
        return (2e-7 if self.single_precision else 1e-14) * abs(self.objective)

    def tangent_gap(self) -> float:
        """The duality gap that the tangent would give if the intercepts were at their best."""
        n = self.penalty.n_penalised
        constant = self.loss - float(self.gradient[:n] @ self.weights[:n])
        return self.objective - self.penalty.lower_bound(constant, self.gradient)

    def iterate(self, decrement: float) -> Iterate:
        """`decrement` is the solver's idea of gᵀH⁻¹g, for when the penalty gives no duality gap."""
        estimate = self.tangent_gap() if self.penalty.covers_all else decrement
        return Iterate(self.objective, max(estimate, 0.0), lambda: self.weights, is_exact=not self.single_precision)


def search_line(start: Point, direction: Vector, trial: Point, *, target: Vector | None = None) -> float:
    """Leave `trial` at a better point along the direction and return the step's length, or 0 if there is none.

    Weights stop at their L1 kinks, unless the direction was chosen knowing them. Its end is then given as `target`,
    since adding it to the start would miss a kink by rounding.
    """
    penalty, length = start.penalty, 1.0
    for _ in range(MAX_TRIALS):
        if target is not None and length == 1:
            trial.weights[:] = target
        elif penalty.is_smooth or target is not None:
            np.multiply(direction, length, out=trial.weights)
            trial.weights += start.weights
        else:
            penalty.step(start.weights, start.pseudo_gradient, direction, length, trial.weights)
        penalty.clip(trial.weights)
        trial.evaluate(single_precision=start.single_precision)
        step, scale = (direction, length) if penalty.is_smooth else (trial.weights - start.weights, 1.0)
        expected, change = scale * float(start.pseudo_gradient @ step), trial.objective - start.objective
        if expected < 0 and change < min(SUFFICIENT_DECREASE * expected, -start.noise):
            return length
        # Where rounding hides the change, the derivatives at both ends still show it.
        if expected < 0 and change <= start.noise and scale * float(trial.pseudo_gradient @ step) < -0.8 * expected:
            return length
        parabola = -expected / (2 * (change - expected)) if change > expected and np.isfinite(change) else 0.0
        length *= min(max(parabola, 0.1), 0.6)
    return 0.0
