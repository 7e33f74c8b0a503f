"""Newton's method for the weights of p ∝ prior · exp(x · w) that meet lower ≤ E[x] ≤ upper.

It minimises the dual, log Σ prior · exp((x − centre) · w) + half-width · |w|, whose gradient holds the residuals.
A range gives the L1 term, and a range open on one side gives the weight a sign.
"""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
from scipy import linalg, optimize, sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.candidates import Order, Rows
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.solvers.newton.quadratic import QuadraticModel
from maxent_fast.solvers.point import Point, search_line

# Residuals must reach the first share of their column's range, and aim for the second of its spread under p.
RESIDUAL, AIMED_RESIDUAL = 1e-10, 1e-11
MAX_STEPS, MAX_IDLE_STEPS = 300, 6
# Towards a face every step lowers some log-probability by about 1, while near a finite optimum steps vanish.
SETTLED_REACH = 0.1
# Below this share of its columns' variance, a direction is one that the probable states do not vary in.
FLAT = 1e-9
# Up to this many multiplications, one more step costs next to nothing and reaches machine precision.
CHEAP_WORK = 1e7
SAMPLE_STRIDE, MIN_SAMPLED, SAMPLED_PER_WEIGHT = 23, 4000, 200
# A state keeps half of its curvature when its score is this far past its cap. The trace that is left further out keeps
# the Hessian invertible, and the gradual fall keeps the steps from zigzagging across the cap.
CAP_SOFTNESS = 1e-8
IMPROBABLE = 1e-8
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


class _Dual:
    """A `Problem`. Each evaluation leaves the Hessian and the scores behind."""

    description = "constraints on a distribution"

    def __init__(self, rows: Rows, centre: Vector, prior: Vector | None) -> None:
        self.rows, self.centre, self.n_weights = rows, centre, rows.n_columns
        self._offsets = None if prior is None else np.log(prior)
        # The loss counts from the greatest divergence that any distribution has, so it is negative only if none fits.
        self._zero = 0.0 if self._offsets is None else float(self._offsets.min())
        self._scores = np.empty(rows.n_rows)

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        assert gradient_out is not None
        moments = self.rows.moments(weights, self.centre, self._offsets, Order.MATRIX, scores_out=self._scores)
        self._log_normaliser, gradient_out[:], self.hessian = moments
        return 1 + moments.log_normaliser - self._zero

    def hessian_diagonal(self, weights: Vector) -> Vector:
        return np.maximum(self.hessian.diagonal(), 0)

    def probabilities(self) -> Vector:
        logs = self._scores - self._log_normaliser
        probabilities = np.exp(logs, out=logs)
        # With huge scores the logarithm of the normaliser has lost the digits that would make these add up to 1.
        return np.divide(probabilities, probabilities.sum(), out=probabilities)

    def greatest_mean(self, scores: Vector) -> float:
        """Of these scores, under any distribution."""
        return float(scores.max())


class _CappedDual(_Dual):
    """With caps, p = clip(prior · exp(x · w + level)) at the level where it sums to 1 (Deville and Särndal 1992)."""

    def __init__(self, rows: Rows, centre: Vector, prior: Vector | None, caps: tuple[Vector, Vector]) -> None:
        super().__init__(rows, centre, prior)
        self._least, self._most = caps[0], np.minimum(caps[1], 1)
        self._log_caps = np.log(np.maximum(self._least, 1e-300)), np.log(np.maximum(self._most, 1e-300))

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        assert gradient_out is not None
        rows, zeros = self.rows, np.zeros_like(weights)
        rows.moments(weights, self.centre, self._offsets, Order.LOSS, scores_out=self._scores)
        if not np.isfinite(self._scores).all():
            return np.inf
        wanted = self._scores + self._level(self._scores)
        logs = np.clip(wanted, *self._log_caps)
        self._probabilities = np.exp(logs)
        gradient_out[:] = rows.moments(zeros, self.centre, logs, Order.GRADIENT).mean
        free = rows.moments(zeros, self.centre, logs - np.log1p(np.abs(logs - wanted) / CAP_SOFTNESS), Order.MATRIX)
        self.hessian = np.exp(free.log_normaliser) * free.covariance
        shares = self._probabilities / self._probabilities.sum()
        return 1 + float(shares @ (self._scores - logs)) - self._zero

    def _level(self, scores: Vector) -> float:
        """Newton's method on the log of the total, within a bracket."""
        low, high = float((self._log_caps[0] - scores).min()), float((self._log_caps[1] - scores).max())
        level = -float(scores.max()) - np.log(np.exp(scores - scores.max()).sum())
        for _ in range(200):
            wanted = scores + level
            logs = np.clip(wanted, *self._log_caps)
            masses = np.exp(logs)
            total, free = masses.sum(), masses @ (logs == wanted)
            low, high = (low, level) if total > 1 else (level, high)
            if abs(total - 1) <= 1e-15 or high - low <= 1e-15 * (1 + abs(level)):
                break
            level += np.log1p((1 - total) / free) if free > max(total - 1, 1e-200) else np.inf
            level = level if low < level < high else (low + high) / 2
        return float(level)

    def probabilities(self) -> Vector:
        return np.clip(self._probabilities, self._least, self._most)

    def greatest_mean(self, scores: Vector) -> float:
        order = np.argsort(-scores)
        given = np.minimum(np.cumsum((self._most - self._least)[order]), 1 - self._least.sum())
        return float(self._least @ scores + np.diff(given, prepend=0) @ scores[order])


class _Point(Point):
    problem: _Dual

    @property
    def noise(self) -> float:
        """Nearly dependent columns, such as powers, get huge weights whose terms cancel in each score."""
        lowest, highest = self.problem.rows.column_ranges
        return super().noise + 2e-16 * float(np.abs(self.weights) @ (highest - lowest))


def find_tilt(
    rows: Rows,
    lower: Vector,
    upper: Vector,
    prior: Vector | None,
    caps: tuple[Vector, Vector] | None = None,
    start: Vector | None = None,
) -> Tilt:
    """Where large weights cancel, it solves again for orthogonal combinations of the columns with exact targets."""
    tilt, (lowest, highest) = _find_tilt(rows, lower, upper, prior, caps, start), rows.column_ranges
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
    again = _find_tilt(Rows(Matrix.viewing(X), rows.n_threads), least, most, prior, caps, np.zeros(len(lower)))
    expectations, weights = again.expectations.copy(), again.weights.copy()
    residuals = again.probabilities @ deviations
    if again.outcome in (Outcome.INFEASIBLE, Outcome.STALLED) or np.abs(residuals).max() > RESIDUAL:
        is_met = np.abs(tilt.probabilities @ X[:, mixed]).max() * np.sqrt(len(X)) < MAX_COMBINED_RESIDUAL
        return tilt if is_met else replace(tilt, outcome=Outcome.STALLED)
    expectations[mixed], weights[mixed] = lower[mixed] + ranges * residuals, basis @ weights[mixed] / ranges
    return Tilt(again.outcome, weights, again.probabilities, expectations)


def _find_tilt(
    rows: Rows,
    lower: Vector,
    upper: Vector,
    prior: Vector | None,
    caps: tuple[Vector, Vector] | None,
    start: Vector | None,
) -> Tilt:
    lowest, highest = rows.column_ranges
    has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
    low = np.where(has_lower, lower, np.where(has_upper, upper, lowest))
    high = np.where(has_upper, upper, low)
    centre, signs = (low + high) / 2, (np.where(has_upper, -np.inf, 0), np.where(has_lower, np.inf, 0))
    penalty = Penalty(len(centre), l1=(high - low) / 2, lower=signs[0], upper=signs[1])
    dual = _Dual(rows, centre, prior) if caps is None else _CappedDual(rows, centre, prior, caps)
    start = _sample_optimum(rows, lower, upper, prior) if start is None else start.copy()
    outcome, point = _descend(dual, _Point.at(dual, penalty, start), highest - lowest)
    return Tilt(outcome, point.weights, dual.probabilities(), centre + point.gradient)


def _sample_optimum(rows: Rows, lower: Vector, upper: Vector, prior: Vector | None) -> Vector:
    """With very many states, the optimum on a sample of them is a start that saves about half of the steps."""
    if rows.n_rows // SAMPLE_STRIDE >= max(MIN_SAMPLED, SAMPLED_PER_WEIGHT * rows.n_columns):
        sample = Rows(Matrix.viewing(rows.matrix.to_scipy()[::SAMPLE_STRIDE]), rows.n_threads)
        (lowest, highest), (all_lowest, all_highest) = sample.column_ranges, rows.column_ranges
        if ((lower < highest) & (upper > lowest)).all():
            tilt = _find_tilt(sample, lower, upper, None if prior is None else prior[::SAMPLE_STRIDE], None, None)
            # An outlier that the sample lacks would take all of the probability.
            overshoot = np.where(tilt.weights > 0, all_highest - highest, all_lowest - lowest) * tilt.weights
            if tilt.outcome is Outcome.INTERIOR and overshoot.max() < 10:
                return tilt.weights
    return np.zeros(rows.n_columns)


def _descend(dual: _Dual, point: _Point, ranges: Vector) -> tuple[Outcome, Point]:
    """It leaves the dual evaluated at the point that it returns."""
    trial = _Point.unset(dual, point.penalty, point.weights.copy())
    rounding = 1e-15 * (np.abs(dual.centre) + (0 if dual.rows.is_dense else ranges))
    spare_steps = int(dual.rows.matrix.n_entries * dual.n_weights + dual.n_weights**3 <= CHEAP_WORK)
    n_idle, least_residual = 0, np.inf
    for _ in range(MAX_STEPS):
        spreads = np.sqrt(dual.hessian_diagonal(point.weights) + np.square(point.gradient))
        residuals = np.abs(point.pseudo_gradient)
        step = QuadraticModel(point, dual.hessian.copy()).step().direction
        if (residuals <= np.minimum(AIMED_RESIDUAL * spreads + rounding, RESIDUAL * ranges)).all():
            if not _is_settled(dual, step, ranges):
                return Outcome.NEAR_BOUNDARY, point
            if not spare_steps:
                return Outcome.INTERIOR, point
            spare_steps -= 1
        size = float(np.abs(point.weights) @ ranges)
        # Where the Hessian has all but vanished, a full step would be lost in overflow.
        step *= min(1, (100 + 10 * size) / max(float(np.abs(step) @ ranges), 1e-300))
        if not search_line(point, step, trial, target=point.weights + step):
            point.evaluate(single_precision=False)
            break
        residual = float((np.abs(trial.pseudo_gradient) / np.where(ranges > 0, ranges, 1)).max())
        has_gained = trial.objective < point.objective - point.noise or residual < least_residual / 2
        n_idle, least_residual = 0 if has_gained else n_idle + 1, min(residual, least_residual)
        point, trial = trial, point
        if (point.objective < 1 or size > 1e3) and _proves_infeasible(dual, point, ranges):
            return Outcome.INFEASIBLE, point
        if n_idle >= MAX_IDLE_STEPS:
            break
    if not (np.abs(point.pseudo_gradient) <= RESIDUAL * ranges + rounding).all():
        return Outcome.STALLED, point
    step = QuadraticModel(point, dual.hessian.copy()).step().direction
    return Outcome.INTERIOR if _is_settled(dual, step, ranges) else Outcome.NEAR_BOUNDARY, point


def _proves_infeasible(dual: _Dual, point: Point, ranges: Vector) -> bool:
    """Whether every distribution gives x · w a lower mean than the targets need, by more than the tolerance."""
    weights = point.weights
    shortfall = dual.centre @ weights - point.penalty.value(weights) - dual.greatest_mean(dual.rows.multiply(weights))
    return bool(shortfall > np.abs(weights) @ (AIMED_RESIDUAL * ranges + 1e-14 * np.abs(dual.centre)))


def _is_settled(dual: _Dual, step: Vector, ranges: Vector) -> bool:
    """Whether the optimum is finite: the step is short, and no direction is flat unless it is for all states."""
    if isinstance(dual, _CappedDual):
        return True
    if np.abs(step) @ ranges >= SETTLED_REACH and np.ptp(dual.rows.multiply(step)) >= SETTLED_REACH:
        return False
    varying = np.flatnonzero(ranges)
    scales = np.sqrt(dual.hessian_diagonal(step))[varying]
    if not (scales > 1e-7 * ranges[varying]).all():
        return False
    # Inverse iteration from a fixed random vector leaves its part in the flat directions.
    correlations = dual.hessian[np.ix_(varying, varying)] / scales / scales[:, None]
    correlations.flat[:: len(varying) + 1] += FLAT
    flat, factors = np.random.default_rng(0).standard_normal(len(varying)), linalg.lu_factor(correlations)
    for _ in range(3):
        flat = FLAT * linalg.lu_solve(factors, flat)
    direction = np.zeros_like(step)
    direction[varying] = flat / scales
    return bool(np.abs(direction) @ ranges < 1e-5 or np.ptp(dual.rows.multiply(direction)) < 1e-5)


def states_off_face(rows: Rows, lower: Vector, upper: Vector, probabilities: Vector) -> Array | None:
    """The states that the targets force to zero, if there are any.

    If no state has x · d above what the targets need, all those below it are impossible. A linear programme seeks the d
    that puts the improbable states lowest. It starts from a few states, and adds the ones that its answer violates.
    """
    is_suspect = probabilities < IMPROBABLE
    if not is_suspect.any():
        return None
    lowest, highest = rows.column_ranges
    X, n, ranges = rows.matrix.to_scipy(), rows.n_columns, np.where(highest > lowest, highest - lowest, 1)
    # d is the difference of a rising part, for the lower targets, and a falling part, for the upper ones.
    is_allowed, targets = np.isfinite([*lower, *upper]), np.nan_to_num([*lower, *-upper], posinf=0, neginf=0)
    units = np.tile(ranges, 2)

    def excesses(states: Any) -> Array:
        values = states.toarray() if sparse.issparse(states) else states
        return (np.hstack([values, -values]) - targets) / units * is_allowed

    n_suspects = np.count_nonzero(is_suspect)
    costs = n_suspects * excesses(rows.multiply_transposed(is_suspect / n_suspects)[None])[0]
    batch = 4 * n + 20
    chosen = np.unique(np.linspace(0, rows.n_rows - 1, batch).astype(np.int64))
    for _ in range(100):
        answer = optimize.linprog(
            costs,
            A_ub=excesses(X[chosen]),
            b_ub=np.zeros(len(chosen)),
            bounds=np.column_stack([np.zeros(2 * n), is_allowed]),
            options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
        )
        if not answer.success or answer.fun > -1e-8:
            return None
        parts = answer.x / units
        scores = rows.multiply(parts[:n] - parts[n:]) - targets @ parts
        violated = np.setdiff1d(np.flatnonzero(scores > 1e-9), chosen)
        if not len(violated):
            is_off = is_suspect & (scores < -1e-7)
            return is_off if is_off.any() else None
        chosen = np.concatenate([chosen, violated[np.argsort(-scores[violated])[:batch]]])
    return None
