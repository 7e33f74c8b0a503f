"""The state of dual ascent on the class-by-predicate layout."""

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.classes import dual_points
from maxent_fast.layouts.classes.loss import ClassLoss
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.classes.prediction import Output
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.problem import DualPoint, Movement, Proximal

# The logarithm of a probability that is zero in either precision, yet small enough to subtract without loss.
LOG_OF_NONE = -120.0

Sums = tuple[float, float, float, float]
"""What the kernel `move_centre` returns."""


class ClassDualRows:
    def __init__(self, problem: ClassLoss, single_precision: bool) -> None:
        features, matrix = problem.features, problem.matrix
        bits = problem.fast_bits if single_precision else 64
        self.problem, self.column_means = problem, None
        if matrix.starts is None and features.has_intercept:
            # The intercepts can absorb the columns' means, which would otherwise make all rows point one way.
            X = matrix.to_scipy()
            self.column_means = X[:: max(1, len(X) // 2000)].mean(axis=0, dtype=np.float64)
            matrix = Matrix.viewing(np.subtract(X, self.column_means, out=np.empty(X.shape, f"float{bits}")))
        self.passes = passes = Passes(matrix, features, problem.row_weights, problem.n_threads, bits, padded=True)
        self.row_weights, self.squared_norms = passes.row_weights, np.empty(matrix.shape[0], passes.dtype)
        passes.kernel.squared_norms(passes.rows, self.squared_norms)

    def dual(self, start: Vector, terms: Proximal) -> "ClassDual":
        return ClassDual(self, start, terms)


class ClassDual:
    def __init__(self, rows: ClassDualRows, start: Vector, terms: Proximal) -> None:
        problem, passes = rows.problem, rows.passes
        self._problem, self._passes, self._column_means, self._terms = problem, passes, rows.column_means, terms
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
        self.loss_at_start = self._resume(start.copy()) if start.any() else loss_at_zero
        self._ascent = passes.kernel.Ascent(
            passes.rows, rows.row_weights, rows.squared_norms, self._weights, self._logs, self.curvatures
        )

    def _resume(self, start: Vector) -> float:
        """Centre on `start`, and take the model's distributions there if their dual objective beats a cold start's."""
        passes, terms, n = self._passes, self._terms, self._problem.features.n_pairs
        if self._column_means is not None:
            start[n:] += self._column_means @ start[:n].reshape(-1, len(start) - n)
        gradient = np.empty_like(start)
        loss = self._problem.expectations(passes, start, gradient, minus_observed=True)
        constant = loss - gradient[:n] @ start[:n]
        self._iterate[:] = self._centre[:] = passes.pack(start)
        cold = np.concatenate([terms.follow * start[:n], start[n:]])
        warm = cold - np.concatenate([terms.rate * gradient[:n], terms.intercept_rate * gradient[n:]])
        cold_cost, warm_cost = (np.square(np.maximum(abs(u[:n]) - terms.threshold, 0)).sum() for u in (cold, warm))
        intercept_cost = terms.intercept_rate * (gradient[n:] @ gradient[n:])
        is_warm = 2 * constant > (warm_cost - cold_cost) / terms.rate + intercept_cost
        if is_warm:
            output = Output.SCORES if passes.pitch == 1 else Output.LOG_PROBABILITIES
            passes.kernel.predict(passes.rows, self._centre, None, output, self._table)
        self._weights[:] = passes.pack(warm if is_warm else cold)
        return loss

    def ascend(self, order: Array, damping: float = 1.0) -> float:
        rate, _, threshold, intercept_rate = self._terms
        return self._ascent.ascend(
            order, rate=rate, intercept_rate=intercept_rate, threshold=threshold, damping=damping
        )

    def recompute(self) -> None:
        problem, terms, n = self._problem, self._terms, self._problem.features.n_pairs
        sums = dual_points.DualPointSums(problem.exact, problem.labels, 0, None, self._table)
        moves = sums.dual_point(np.zeros(problem.features.n_labels)).gradient
        if self._column_means is not None:
            moves[:n] -= np.outer(self._column_means, moves[n:]).reshape(-1)
        moves[:n] *= -terms.rate
        moves[n:] *= -terms.intercept_rate
        self._weights[:] = self._centre
        self._weights[: self._n_pairs] *= terms.follow
        self._weights += self._passes.pack(moves)

    def move_centre(self, momentum: float) -> Movement:
        n, for_intercepts = self._n_pairs, self._terms._replace(follow=1, threshold=0)
        moved = self._move(self._weights[n:], self._iterate[n:], self._centre[n:], momentum, for_intercepts)
        intercept_drift, agreement = moved[2:]
        self._norms, drift = None, 0.0
        # Without κ the centre has no effect, so the pairs' iterate is left until it is read.
        if self._terms.follow:
            squares, sizes, drift, agreement = self._move_pairs(momentum)
            self._norms = squares, sizes
        return Movement(drift, intercept_drift, agreement)

    def _move(self, weights: Array, iterate: Array, centre: Array, momentum: float, terms: Proximal) -> Sums:
        return self._passes.kernel.move_centre(
            weights, iterate, centre, terms.threshold, momentum, terms.follow, self._passes.n_threads
        )

    def _move_pairs(self, momentum: float) -> Sums:
        # Without κ the centre is the iterate, and its memory is never touched.
        n, centre = self._n_pairs, self._centre if self._terms.follow else self._iterate
        return self._move(self._weights[:n], self._iterate[:n], centre[:n], momentum, self._terms)

    def _current(self) -> tuple[Array, tuple[float, float]]:
        """The iterate as the kernels read it, and its norms."""
        if self._norms is None:
            self._norms = self._move_pairs(0)[:2]
        return self._iterate, self._norms

    def norms(self) -> tuple[float, float]:
        return self._current()[1]

    def row_gaps(self) -> tuple[float, Array]:
        passes, labels, iterate = self._passes, self._problem.labels, self._current()[0]
        loss = passes.kernel.row_gaps(passes.rows, labels, passes.row_weights, iterate, self._logs, self._gaps)
        return loss, self._gaps

    def iterate(self) -> Vector:
        weights = self._passes.unpack(self._current()[0], np.empty(self._problem.n_weights))
        if self._column_means is not None:
            n = self._problem.features.n_pairs
            weights[n:] -= self._column_means @ weights[:n].reshape(-1, len(weights) - n)
        return weights

    def disagreements(self, weights: Vector) -> tuple[float, Vector]:
        exact, labels, differences = self._problem.exact, self._problem.labels, np.empty(len(self._table))
        rows, packed = exact.rows, exact.pack(weights)
        loss = exact.kernel.disagreements(rows, labels, exact.row_weights, packed, self._table, differences)
        return loss, differences

    def feasible_dual_point(self) -> DualPoint | None:
        return dual_points.feasible_dual_point(self._problem.exact, self._problem.labels, logs=self._table)
