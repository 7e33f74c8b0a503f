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


class ClassDual:
    def __init__(self, problem: ClassLoss, single_precision: bool) -> None:
        features, matrix = problem.features, problem.matrix
        bits = problem.fast_bits if single_precision else 64
        self._column_means = None
        if matrix.starts is None and features.has_intercept:
            # The intercepts can absorb the columns' means, which would otherwise make all rows point one way.
            X = matrix.to_scipy()
            self._column_means = X[:: max(1, len(X) // 2000)].mean(axis=0, dtype=np.float64)
            matrix = Matrix.viewing(np.subtract(X, self._column_means, out=np.empty(X.shape, f"float{bits}")))
        passes = Passes(matrix, features, problem.row_weights, problem.n_threads, bits, padded=True)
        self._problem, self._passes = problem, passes
        self.row_weights = passes.row_weights
        self.squared_norms, self.curvatures, self._gaps = np.zeros((3, matrix.shape[0]), passes.dtype)
        passes.kernel.squared_norms(passes.rows, self.squared_norms)
        self._weights, self._iterate, self._centre = (passes.new_weights() for _ in range(3))
        self._n_pairs = len(self._weights) - features.has_intercept * passes.pitch
        self._norms: tuple[float, float] | None = None
        self._logs = passes.new_table()
        self._table = self._logs.reshape(matrix.shape[0], -1)
        self._ascent = passes.kernel.Ascent(
            passes.rows, self.row_weights, self.squared_norms, self._weights, self._logs, self.curvatures
        )

    def begin(self, start: Vector, terms: Proximal) -> float:
        problem, self._terms = self._problem, terms
        self._table.fill(LOG_OF_NONE)
        # Rows that are sure of their own label give a dual point with zero gradient.
        if problem.features.width == 1:
            self._logs[problem.labels == 1] = -LOG_OF_NONE
        else:
            self._table[np.arange(len(problem.labels)), problem.labels] = 0
        if start.any():
            return self._resume(start.copy())
        return float(problem.row_weights.sum() * np.log(problem.features.n_labels))

    def _resume(self, start: Vector) -> float:
        """Centre on `start`, and take the model's distributions there if their dual objective beats a cold start's."""
        passes, terms, n = self._passes, self._terms, self._problem.features.n_pairs
        if self._column_means is not None:
            start[n:] += self._column_means @ start[:n].reshape(-1, len(start) - n)
        gradient = np.empty_like(start)
        loss = self._problem.expectations(passes, start, gradient, minus_observed=True)
        constant = loss - gradient[:n] @ start[:n]
        self._iterate[:] = self._centre[:] = passes.pack(start)
        cold = np.concatenate([terms.pull * start[:n], start[n:]])
        warm = cold - np.concatenate([terms.rate * gradient[:n], terms.intercept_rate * gradient[n:]])
        cold_cost, warm_cost = (np.square(np.maximum(abs(u[:n]) - terms.threshold, 0)).sum() for u in (cold, warm))
        is_warm = 2 * constant > (warm_cost - cold_cost) / terms.rate + terms.intercept_rate * (
            gradient[n:] @ gradient[n:]
        )
        if is_warm:
            output = Output.SCORES if passes.pitch == 1 else Output.LOG_PROBABILITIES
            passes.kernel.predict(passes.rows, self._centre, None, output, self._table)
        self._weights[:] = passes.pack(warm if is_warm else cold)
        return loss

    def ascend(self, order: Array, damping: float = 1.0) -> float:
        terms = self._terms
        gain: float = self._ascent.ascend(order, terms.rate, terms.intercept_rate, terms.threshold, damping)
        return gain

    def recompute(self) -> None:
        problem, terms, n = self._problem, self._terms, self._problem.features.n_pairs
        sums = dual_points.DualPointSums(problem.exact, problem.labels, 0, None, self._table)
        moves = sums.dual_point(np.zeros(problem.features.n_labels)).gradient
        if self._column_means is not None:
            moves[:n] -= np.outer(self._column_means, moves[n:]).reshape(-1)
        moves[:n] *= -terms.rate
        moves[n:] *= -terms.intercept_rate
        self._weights[:] = self._centre
        self._weights[: self._n_pairs] *= terms.pull
        self._weights += self._passes.pack(moves)

    def move_centre(self, momentum: float) -> Movement:
        vectors, n = (self._weights, self._iterate, self._centre), self._n_pairs
        *_, intercept_drift, agreement = self._passes.kernel.move_centre(*(v[n:] for v in vectors), 0, momentum, 1, 1)
        self._norms = None
        # Without a pull the centre has no effect, so the iterate is brought up to date only when it is read.
        drift, agreement = self._move_pairs(momentum) if self._terms.pull else (0.0, agreement)
        return Movement(drift, intercept_drift, agreement)

    def _move_pairs(self, momentum: float) -> tuple[float, float]:
        terms = self._terms
        # Without a pull the centre is the iterate, and its memory is never touched.
        vectors = self._weights, self._iterate, self._centre if terms.pull else self._iterate
        squares, sizes, drift, agreement = self._passes.kernel.move_centre(
            *(vector[: self._n_pairs] for vector in vectors),
            terms.threshold,
            momentum,
            terms.pull,
            self._passes.n_threads,
        )
        self._norms = squares, sizes
        return drift, agreement

    def norms(self) -> tuple[float, float]:
        if self._norms is None:
            self._move_pairs(0)
        assert self._norms is not None
        return self._norms

    def row_gaps(self) -> tuple[float, Array]:
        self.norms()
        passes, labels = self._passes, self._problem.labels
        loss = passes.kernel.row_gaps(passes.rows, labels, self.row_weights, self._iterate, self._logs, self._gaps)
        return loss, self._gaps

    def iterate(self) -> Vector:
        self.norms()
        weights, n = (
            self._passes.unpack(self._iterate, np.empty(self._problem.n_weights)),
            self._passes.features.n_pairs,
        )
        if self._column_means is not None:
            weights[n:] -= self._column_means @ weights[:n].reshape(-1, len(weights) - n)
        return weights

    def disagreements(self, weights: Vector) -> tuple[float, Vector]:
        exact, labels, differences = self._problem.exact, self._problem.labels, np.empty(len(self._table))
        packed = exact.pack(weights)
        return exact.kernel.disagreements(
            exact.rows, labels, exact.row_weights, packed, self._table, differences
        ), differences

    def feasible_dual_point(self) -> DualPoint | None:
        return dual_points.feasible_dual_point(self._problem.exact, self._problem.labels, logs=self._table)
