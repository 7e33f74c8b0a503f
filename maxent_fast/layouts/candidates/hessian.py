"""The Hessian over candidate sets: Σ total · (the covariance of the set's rows under p)."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.candidates.loss import CandidateLoss
from maxent_fast.layouts.diagonal import diagonal_preconditioner


class CandidateHessian:
    def __init__(self, problem: CandidateLoss, weights: Vector) -> None:
        self._problem, self._weights = problem, weights.copy()

    @cached_property
    def _probabilities(self) -> Vector:
        return self._problem.probabilities(self._weights)

    @cached_property
    def _masses(self) -> Vector:
        return self._probabilities * np.repeat(self._problem.set_totals, self._problem.sizes)

    def product(self, direction: Vector) -> Vector:
        problem = self._problem
        scores = problem.rows.multiply(direction)
        # Removing the mean twice keeps the digits of a candidate whose probability is near 1.
        for _ in range(2):
            scores -= np.repeat(problem.set_sums(self._probabilities * scores), problem.sizes)
        scores *= self._masses
        return problem.rows.multiply_transposed(scores)

    def matrix(self) -> Array:
        return self._problem.hessian_matrix(self._weights)

    def diagonal(self) -> Vector:
        return self._problem.hessian_diagonal(self._weights)

    def preconditioner(self, ridge: Vector) -> Callable[[Vector], Vector]:
        at_zero = self._problem.hessian_diagonal(np.zeros_like(ridge))
        return diagonal_preconditioner(self.diagonal(), ridge, at_zero)
