"""The state of dual ascent on the class-by-predicate layout."""

from functools import cached_property

import numpy as np

from maxent_fast.arrays import SINGLE_RANGE, Array, Vector
from maxent_fast.layouts.classes import dual_points
from maxent_fast.layouts.classes.dual_columns import centred, column_means, column_rates
from maxent_fast.layouts.classes.dual_sweeps import Sweeper
from maxent_fast.layouts.classes.dual_terms import KernelTerms, PairTerms, intercept_terms, shortest
from maxent_fast.layouts.classes.loss import ClassLoss
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.classes.prediction import Output
from maxent_fast.layouts.classes.tilt import Tilt
from maxent_fast.penalty import Penalty
from maxent_fast.problem import DualPoint, Movement, Proximal

# The logarithm of a probability that is zero in either precision, yet small enough to subtract without loss.
LOG_OF_NONE = -120.0

Sums = tuple[float, float, float, float]
"""What the kernel `move_centre` returns: ‖w‖², ‖w‖₁, the squared drift from the old centre, and the agreement."""


class ClassDualRows:
    def __init__(self, problem: ClassLoss, penalty: Penalty, single_precision: bool) -> None:
        self.problem, self.penalty, features = problem, penalty, problem.features
        matrix, self.column_means = problem.matrix, column_means(problem.matrix, features)
        self.column_rates, self._large, self._large_values = column_rates(matrix, self.column_means, features, penalty)
        self.relative_rates = np.ones(1)
        if self.column_rates is not None:
            self.relative_rates = np.repeat(self.column_rates, np.diff(features.listed()[0])[: matrix.shape[1]])
        self.l2 = float((shortest(penalty.l2) * self.relative_rates).max())
        # Single precision must also hold the prior's means and bounds, and the columns' scales.
        sizes = (
            abs(penalty.mean).max(),
            penalty.lower.max(),
            -penalty.upper.min(),
            self.relative_rates.min() ** -0.5,
            self.relative_rates.max() ** 0.5,
        )
        bits = problem.fast_bits if single_precision and max(sizes) < SINGLE_RANGE else 64
        matrix = centred(matrix, self.column_means, f"float{bits}", problem.n_threads)
        self.passes = passes = Passes(matrix, features, problem.row_weights, problem.n_threads, bits, padded=True)
        self.row_weights, self.squared_norms = passes.row_weights, np.empty(matrix.shape[0], passes.dtype)
        if self.column_rates is None:
            passes.kernel.squared_norms(passes.rows, self.squared_norms)
        else:
            self.squared_norms[:] = passes.matrix.squared().to_scipy() @ self.column_rates.astype(passes.dtype)

    @cached_property
    def tilt(self) -> Tilt | None:
        return None if self._large is None else Tilt(self.problem, self.penalty, self._large, self._large_values)

    def dual(self, start: Vector, terms: Proximal) -> "ClassDual":
        return ClassDual(self, start, terms)


class ClassDual:
    def __init__(self, rows: ClassDualRows, start: Vector, terms: Proximal) -> None:
        problem, passes = rows.problem, rows.passes
        self._rows, self._problem, self._passes, self._column_means = rows, problem, passes, rows.column_means
        self._pairs = PairTerms(rows.penalty, terms, rows.relative_rates)
        self._terms, self._intercept_terms = self._pairs.for_kernels(passes, rows.column_rates), intercept_terms(passes)
        self._has_centre = bool(self._pairs.follow.any())
        self.curvatures, self._gaps = np.zeros((2, len(problem.labels)), passes.dtype)
        self._weights, self._iterate, self._centre = (passes.new_weights() for _ in range(3))
        self._n_pairs = len(self._weights) - problem.features.has_intercept * passes.pitch
        self._norms: tuple[float, float] | None = None
        self._logs = passes.new_table()
        self._table = self._logs.reshape(len(problem.labels), -1)
        self._table.fill(LOG_OF_NONE)
        # Rows that are sure of their own label give a dual point with zero gradient.
        if problem.features.width == 1:
            self._logs[problem.labels == 1] = -LOG_OF_NONE
        else:
            self._table[np.arange(len(problem.labels)), problem.labels] = 0
        loss_at_zero = float(problem.row_weights.sum() * np.log(problem.features.n_labels))
        self.loss_at_start = self._resume(start.copy()) if start.any() or self._pairs.mean.any() else loss_at_zero
        self._sweeper = Sweeper(passes, rows.squared_norms, self._weights, self._logs, self.curvatures, self._terms)

    def _resume(self, start: Vector) -> float:
        """Centre on `start`, and take the model's distributions there if their dual objective beats a cold start's."""
        passes, pairs, n = self._passes, self._pairs, self._problem.features.n_pairs
        intercept_rate = self._terms.intercept_rate
        if self._column_means is not None:
            start[n:] += self._column_means @ start[:n].reshape(-1, len(start) - n)
        gradient = np.empty_like(start)
        loss = self._problem.expectations(passes, start, gradient, minus_observed=True)
        constant = loss - gradient[:n] @ start[:n]
        self._iterate[:] = self._centre[:] = passes.pack(start)
        cold = np.concatenate([pairs.sums_at(start[:n]), start[n:]])
        warm = cold - np.concatenate([pairs.rates * gradient[:n], intercept_rate * gradient[n:]])
        intercept_cost = intercept_rate * (gradient[n:] @ gradient[n:])
        is_warm = 2 * constant > pairs.cost(warm[:n]) - pairs.cost(cold[:n]) + intercept_cost
        if is_warm:
            output = Output.SCORES if passes.pitch == 1 else Output.LOG_PROBABILITIES
            passes.kernel.predict(passes.rows, self._centre, None, output, self._table)
        self._weights[:] = passes.pack(warm if is_warm else cold)
        return loss

    def ascend(self, order: Array, damping: float = 1.0) -> float:
        return self._sweeper.ascend(order, damping)

    def recompute(self) -> None:
        problem, pairs, n = self._problem, self._pairs, self._problem.features.n_pairs
        sums = dual_points.DualPointSums(problem.exact, problem.labels, 0, None, self._table)
        moves = sums.dual_point(np.zeros(problem.features.n_labels)).gradient
        if self._column_means is not None:
            moves[:n] -= np.outer(self._column_means, moves[n:]).reshape(-1)
        centre = self._passes.unpack(self._centre, np.empty_like(moves))
        moves[:n] = pairs.sums_at(centre[:n]) - pairs.rates * moves[:n]
        moves[n:] = centre[n:] - self._terms.intercept_rate * moves[n:]
        self._weights[:] = self._passes.pack(moves)

    def move_centre(self, momentum: float) -> Movement:
        n, terms = self._n_pairs, self._terms
        moved = self._move(self._weights[n:], self._iterate[n:], self._centre[n:], self._intercept_terms, momentum)
        intercept_drift, agreement = moved[2:]
        self._norms, drift = None, 0.0
        # Without κ the centre has no effect, so the pairs' iterate is left until it is read.
        if self._has_centre:
            squares, sizes, drift, agreement = self._move_pairs(momentum)
            self._norms = squares, sizes
        return Movement(drift / terms.rate / terms.rate, intercept_drift / terms.intercept_rate**2, agreement)

    def _move(self, weights: Array, iterate: Array, centre: Array, terms: KernelTerms, momentum: float) -> Sums:
        return self._passes.kernel.move_centre(weights, iterate, centre, terms, momentum, self._passes.n_threads)

    def _move_pairs(self, momentum: float) -> Sums:
        # Without κ the centre is the iterate, and its memory is never touched.
        n, centre = self._n_pairs, self._centre if self._has_centre else self._iterate
        return self._move(self._weights[:n], self._iterate[:n], centre[:n], self._terms, momentum)

    def _current(self) -> tuple[Array, tuple[float, float]]:
        """The iterate as the kernels read it, and its norms."""
        if self._norms is None:
            self._norms = self._move_pairs(0)[:2]
        return self._iterate, self._norms

    def squared_norm(self) -> float:
        return self._current()[1][0]

    def penalty_value(self) -> float:
        penalty = self._rows.penalty
        if not penalty.is_uniform or self._rows.column_rates is not None:
            return penalty.value(self.iterate())
        return float(np.dot((penalty.l2[0] / 2, penalty.l1[0]), self._current()[1]))

    def row_gaps(self) -> tuple[float, Array]:
        passes, labels, iterate = self._passes, self._problem.labels, self._current()[0]
        loss = passes.kernel.row_gaps(passes.rows, labels, passes.row_weights, iterate, self._logs, self._gaps)
        return loss, self._gaps

    def iterate(self) -> Vector:
        weights = self._passes.unpack(self._current()[0], np.empty(self._problem.n_weights))
        n = self._problem.features.n_pairs
        if self._passes.dtype == np.float32 and not self._rows.penalty.is_smooth:
            self._pairs.restore_digits(weights[:n])
        if self._column_means is not None:
            weights[n:] -= self._column_means @ weights[:n].reshape(-1, len(weights) - n)
        return weights

    def disagreements(self, weights: Vector) -> tuple[float, Vector]:
        exact, labels, differences = self._problem.exact, self._problem.labels, np.empty(len(self._table))
        rows, packed = exact.rows, exact.pack(weights)
        loss = exact.kernel.disagreements(rows, labels, exact.row_weights, packed, self._table, differences)
        return loss, differences

    def feasible_dual_point(self) -> DualPoint | None:
        if self._rows.tilt is not None:
            return self._rows.tilt.dual_point(self._table, self.iterate())
        return dual_points.feasible_dual_point(self._problem.exact, self._problem.labels, logs=self._table)
