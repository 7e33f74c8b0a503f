"""The exponential tilt p ∝ prior · exp(x · w) that meets lower ≤ E[x] ≤ upper, or a proof that none does.

The weights minimise the dual, log Σ prior · exp((x − centre) · w) + half-width · |w|, whose gradient holds the
residuals. A range gives the L1 term, and a range open on one side gives the weight a sign.
"""

from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

import numpy as np
from scipy import linalg

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.candidates import Rows
from maxent_fast.layouts.candidates.one_set import (
    BASE_LOSS,
    NEGLIGIBLE_RANGE,
    BoundedSetProblem,
    OneSetProblem,
    greatest_mean,
)
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import FitResult, Status, minimise
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.newton.driver import newton
from maxent_fast.solvers.newton.step import step_of
from maxent_fast.solvers.point import Point

# A target is met once its residual is this fraction of its column's range.
RESIDUAL = 1e-10
# A solver goes on, if it can, to this fraction of the column's spread under p.
AIMED_RESIDUAL = 1e-11
# Towards a face every step lowers some log-probability by about 1, while near a finite optimum steps vanish.
SETTLED_RANGE = 0.1
# Below this fraction of its columns' variance, a direction is one that the probable states do not vary in.
FLAT = 1e-9
# Up to this many multiplications, one more step costs next to nothing and reaches machine precision.
CHEAP_WORK = 1e7
# A prime stride avoids most periods in the order of the states.
SAMPLE_STRIDE = 23
# A smaller sample's optimum is too far from that of all the states to save a step.
MIN_SAMPLED = 4000
SAMPLED_PER_WEIGHT = 200
# Scores past 700 underflow, so terms this large can only be cancelling each other.
MAX_UNCANCELLED_SCORE = 1e4
# A combination of columns that misses its target by this part of its spread moves a probability by about as much.
MAX_COMBINED_RESIDUAL = 1e-3


class Outcome(Enum):
    INTERIOR = "the targets are met, and the weights are finite"
    NEAR_BOUNDARY = "the targets are met, but the weights may be on their way to infinity"
    INFEASIBLE = "the weights prove that the targets cannot be met"
    STALLED = "none of these could be shown"


@dataclass(frozen=True, eq=False)
class Tilt:
    outcome: Outcome
    weights: Vector
    probabilities: Vector
    expectations: Vector
    result: FitResult


class Goal(NamedTuple):
    """lower ≤ E[x] ≤ upper. `bounds` holds each state's least and greatest probability."""

    rows: Rows
    lower: Vector
    upper: Vector
    prior: Vector | None
    bounds: Array | None = None


def find_tilt(goal: Goal, start: Vector | None = None) -> Tilt:
    """Where large weights cancel, it solves again for orthogonal combinations of the columns with exact targets."""
    rows, lower, upper = goal.rows, goal.lower, goal.upper
    tilt, (lowest, highest) = run_solver(goal, _sample_optimum(goal) if start is None else start), rows.column_ranges
    mixed = np.flatnonzero((lower == upper) & (highest > lowest))
    is_large = np.abs(tilt.weights) @ (highest - lowest) > MAX_UNCANCELLED_SCORE
    if tilt.outcome is Outcome.INFEASIBLE or not (is_large and len(mixed) > 1 and rows.is_dense):
        return tilt
    X, ranges = rows.matrix.to_scipy().astype(np.float64), (highest - lowest)[mixed]
    deviations = (X[:, mixed] - lower[mixed]) / ranges
    _, sizes, directions = linalg.svd(deviations, full_matrices=False)
    # A combination that is smaller than the targets' rounding constrains nothing.
    rounding = 1e-15 * np.sqrt(len(X)) * (np.abs(directions) @ (np.abs(lower[mixed]) / ranges))
    basis = np.zeros((len(mixed), len(mixed)))
    basis[:, : len(sizes)] = directions.T / np.where(sizes > np.maximum(1e-11 * sizes[0], rounding), sizes, np.inf)
    X[:, mixed], is_mixed = deviations @ basis, np.isin(np.arange(len(lower)), mixed)
    least, most = (np.where(is_mixed, 0, side) for side in (lower, upper))
    again = run_solver(goal._replace(rows=Rows(Matrix.viewing(X), rows.n_threads), lower=least, upper=most))
    expectations, weights = again.expectations.copy(), again.weights.copy()
    residuals = again.probabilities @ deviations
    if again.outcome in (Outcome.INFEASIBLE, Outcome.STALLED) or np.abs(residuals).max() > RESIDUAL:
        is_met = np.abs(tilt.probabilities @ X[:, mixed]).max() * np.sqrt(len(X)) < MAX_COMBINED_RESIDUAL
        return tilt if is_met else replace(tilt, outcome=Outcome.STALLED)
    expectations[mixed], weights[mixed] = lower[mixed] + ranges * residuals, basis @ weights[mixed] / ranges
    return replace(again, weights=weights, expectations=expectations)


def run_solver(goal: Goal, start: Vector | None = None, solver: str = "newton", max_iter: int | None = None) -> Tilt:
    rows, has_lower, has_upper = goal.rows, np.isfinite(goal.lower), np.isfinite(goal.upper)
    low = np.where(has_lower, goal.lower, np.where(has_upper, goal.upper, rows.column_ranges[0]))
    high = np.where(has_upper, goal.upper, low)
    centre, signs = (low + high) / 2, (np.where(has_upper, -np.inf, 0), np.where(has_lower, np.inf, 0))
    penalty, data = (
        Penalty(len(centre), l1=(high - low) / 2, lower=signs[0], upper=signs[1]),
        (rows, centre, goal.prior),
    )
    dual = OneSetProblem(*data) if goal.bounds is None else BoundedSetProblem(*data, goal.bounds)
    judge = _Judge(dual, penalty, goal.bounds)
    weights, result = minimise(dual, penalty, start, solver=solver, tol=0, max_iter=max_iter, verdict=judge.verdict)
    result.raise_if_interrupted()
    point = Point.at(dual, penalty, weights)
    outcome = judge.outcome or judge.last_outcome(point)
    status = Status.CONVERGED if outcome in (Outcome.INTERIOR, Outcome.NEAR_BOUNDARY) else result.status
    result = replace(result, status=status).scaled(1, -BASE_LOSS)
    return Tilt(outcome, weights, dual.probabilities(weights), centre + point.gradient, result)


def _sample_optimum(goal: Goal) -> Vector | None:
    """With very many states, the optimum on a sample of them is a start that saves about half of the steps."""
    rows, lower, upper, prior, _ = goal
    if rows.n_rows // SAMPLE_STRIDE < max(MIN_SAMPLED, SAMPLED_PER_WEIGHT * rows.n_columns):
        return None
    sample = Rows(Matrix.viewing(rows.matrix.to_scipy()[::SAMPLE_STRIDE]), rows.n_threads)
    (lowest, highest), (all_lowest, all_highest) = sample.column_ranges, rows.column_ranges
    if not ((lower < highest) & (upper > lowest)).all():
        return None
    sampled = Goal(sample, lower, upper, None if prior is None else prior[::SAMPLE_STRIDE])
    tilt = run_solver(sampled, _sample_optimum(sampled))
    # An outlier that the sample lacks would take all of the probability.
    overshoot = np.where(tilt.weights > 0, all_highest - highest, all_lowest - lowest) * tilt.weights
    return tilt.weights if tilt.outcome is Outcome.INTERIOR and overshoot.max() < 10 else None


class _Judge:
    """Ends a fit once its residuals vanish or its weights prove that they cannot."""

    def __init__(self, dual: OneSetProblem | BoundedSetProblem, penalty: Penalty, bounds: Array | None) -> None:
        self._dual, self._penalty, self._bounds, self._ranges = dual, penalty, bounds, dual.column_units()
        self._rounding = 1e-15 * (np.abs(dual.observed) + (0 if dual.rows.is_dense else self._ranges))
        self._spare_steps = int(dual.rows.matrix.n_entries * dual.n_weights + dual.n_weights**3 <= CHEAP_WORK)
        self.outcome: Outcome | None = None

    def verdict(self, iterate: Iterate) -> Status | None:
        dual, ranges, step = self._dual, self._ranges, step_of(iterate)
        point = Point.at(dual, self._penalty, iterate.weights()) if step is None else step.model.point
        residuals = np.abs(point.pseudo_gradient)
        if (residuals <= RESIDUAL * ranges).all():
            spreads = np.sqrt(dual.hessian_diagonal(point.weights) + np.square(point.gradient))
            if step is None or (residuals <= AIMED_RESIDUAL * spreads + self._rounding).all():
                outcome = self._kind_of_optimum(point, None if step is None else step.direction)
                if outcome is Outcome.NEAR_BOUNDARY or step is None or not self._spare_steps:
                    self.outcome = outcome
                    return Status.CONVERGED
                self._spare_steps -= 1
        elif (point.objective < BASE_LOSS or np.abs(point.weights) @ ranges > 1e3) and self._is_infeasible(point):
            self.outcome = Outcome.INFEASIBLE
            return Status.SEPARATED
        return None

    def last_outcome(self, point: Point) -> Outcome:
        """For a solver that has ended without a verdict."""
        is_met = (np.abs(point.pseudo_gradient) <= RESIDUAL * self._ranges + self._rounding).all()
        return self._kind_of_optimum(point, None) if is_met else Outcome.STALLED

    def _is_infeasible(self, point: Point) -> bool:
        """Whether every distribution gives x · w a lower mean than the targets need, by more than the tolerance."""
        dual, weights = self._dual, point.weights
        needed = dual.observed @ weights - self._penalty.value(weights)
        shortfall = needed - greatest_mean(dual.rows.multiply(weights), self._bounds)
        return bool(shortfall > np.abs(weights) @ (AIMED_RESIDUAL * self._ranges + 1e-14 * np.abs(dual.observed)))

    def _kind_of_optimum(self, point: Point, step: Vector | None) -> Outcome:
        """It is finite if Newton's step is short, and no direction is flat unless it is for all states."""
        dual, ranges = self._dual, self._ranges
        if isinstance(dual, BoundedSetProblem):
            return Outcome.INTERIOR
        if step is None:
            newton_step = step_of(next(newton(dual, self._penalty, point.weights, 0)))
            assert newton_step is not None
            step = newton_step.direction
        if np.abs(step) @ ranges >= SETTLED_RANGE and dual.score_range(step) >= SETTLED_RANGE:
            return Outcome.NEAR_BOUNDARY
        hessian, varying = dual.hessian(point.weights), np.flatnonzero(ranges)
        scales = np.sqrt(hessian.diagonal())[varying]
        if not (scales > 1e-7 * ranges[varying]).all():
            return Outcome.NEAR_BOUNDARY
        # Inverse iteration from a fixed random vector leaves its part in the flat directions.
        correlations = hessian.values[np.ix_(varying, varying)] / scales / scales[:, None]
        correlations.flat[:: len(varying) + 1] += FLAT
        flat, factors = np.random.default_rng(0).standard_normal(len(varying)), linalg.lu_factor(correlations)
        for _ in range(3):
            flat = FLAT * linalg.lu_solve(factors, flat)
        direction = np.zeros_like(step)
        direction[varying] = flat / scales
        is_finite = dual.score_range(direction) < NEGLIGIBLE_RANGE
        return Outcome.INTERIOR if is_finite else Outcome.NEAR_BOUNDARY
