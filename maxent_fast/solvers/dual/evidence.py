"""The iterates of dual ascent, each with the lower bound and the local error that the rows' distributions give."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Dual, DualRows, HasHessian, HasRowSweep
from maxent_fast.solvers.dual.options import OPTIONS
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.local import (
    coordinate_error,
    error_from_gradient,
    has_even_rows,
    lightest_row,
    probability_tol,
)


@dataclass(frozen=True)
class Evidence:
    problem: HasRowSweep
    penalty: Penalty
    rows: DualRows
    state: Dual
    tol: float

    def iterate(self, objective: float, gap: float) -> Iterate:
        """The state as it is, with an objective in its own precision."""
        state = self.state
        return self._iterate(objective, gap, state.iterate, lambda: state.disagreements(state.iterate())[1])

    def mended_iterate(self, gap: float) -> Iterate:
        """First revisit any rows that fail the local condition. They are few, such as two copies of one text."""
        state, allowed = self.state, probability_tol(self.tol)
        loss, differences = state.disagreements(weights := state.iterate())
        is_suspect = np.zeros(len(differences), bool)
        for _ in range(OPTIONS.max_mending_sweeps):
            if differences.max() <= OPTIONS.row_margin * allowed:
                break
            is_suspect |= differences > allowed / 10
            state.ascend(np.tile(np.flatnonzero(is_suspect).astype(np.int64), OPTIONS.mending_visits))
            state.move_centre(0)
            loss, differences = state.disagreements(weights := state.iterate())
        objective = loss + self.penalty.value(weights)
        return replace(self._iterate(objective, gap, lambda: weights, lambda: differences), is_exact=True)

    def _iterate(
        self, objective: float, gap: float, weights: Callable[[], Vector], differences: Callable[[], Vector]
    ) -> Iterate:
        feasible = functools.cache(self.state.feasible_dual_point)

        def lower_bound() -> float:
            return -np.inf if (dual_point := feasible()) is None else self.penalty.lower_bound(*dual_point)

        def local_error() -> float:
            """The duality gap is a sum over rows and over weights. This is from the largest part of either kind."""
            if (dual_point := feasible()) is None:
                return np.inf
            return max(differences().max() / OPTIONS.row_margin, self._weight_error(weights(), dual_point.gradient))

        return Iterate(objective, gap, weights, lower_bound, local_error)

    def _weight_error(self, weights: Vector, gradient: Vector) -> float:
        problem, penalty = self.problem, self.penalty
        # A row that is lighter still is moved by no more than the weights are.
        lightest = max(lightest_row(problem), self.rows.l2 / max(float(self.rows.squared_norms.max()), 1))
        is_even = isinstance(problem, HasHessian) and has_even_rows(problem)
        if not is_even and self.rows.l2:
            # A light group may lie in the difference of thousands of columns. Their residuals r add up, to r / l2.
            lightest = min(lightest, self.rows.l2)
        error = error_from_gradient(penalty, weights, gradient, lightest)
        if is_even and error > probability_tol(self.tol):
            # That is far too much for a common predicate.
            pseudo_gradient = np.empty_like(weights)
            penalty.value_and_pseudo_gradient(weights, gradient, pseudo_gradient)
            error = coordinate_error(problem, penalty, weights, pseudo_gradient)
        return float(error)
