"""The state of dual ascent on the class-by-predicate layout."""

from typing import TYPE_CHECKING

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.classes import planes
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.classes.prediction import Output
from maxent_fast.problem import Plane

if TYPE_CHECKING:
    from maxent_fast.layouts.classes.problem import ClassProblem

# The logarithm of a probability that is zero in either precision, yet small enough to subtract without loss.
LOG_OF_NONE = -120.0


class ClassDual:
    def __init__(self, problem: "ClassProblem", start: Vector, rate: float, rough: bool) -> None:
        passes = problem.rough if rough else problem.exact
        if passes.dtype == np.float64:
            passes = Passes(passes.matrix, problem.features, problem.row_weights, problem.n_threads, 64, padded=True)
        self._problem, self._passes = problem, passes
        n_rows, features = problem.matrix.shape[0], problem.features
        self.row_weights = passes.row_weights
        self.squared_norms = np.empty(n_rows, passes.dtype)
        passes.kernel.squared_norms(passes.rows, self.squared_norms)
        self.weights = passes.new_weights()
        self.first_intercept = len(self.weights) - features.has_intercept * passes.pitch
        self._gaps = np.empty(n_rows, passes.dtype)
        self._logs = passes.new_table()
        self._table = self._logs.reshape(n_rows, -1)
        self._table.fill(LOG_OF_NONE)
        self.curvatures = np.empty(n_rows, passes.dtype)
        self._ascent = passes.kernel.Ascent(
            passes.rows, self.row_weights, self.squared_norms, self.weights, self._logs, self.curvatures
        )
        self.ascend = self._ascent.ascend
        if start.any() and self._resume(start, rate):
            return
        # Zero weights belong to rows that are sure of their own label.
        if features.width == 1:
            self._logs[problem.labels == 1] = -LOG_OF_NONE
        else:
            self._table[np.arange(n_rows), problem.labels] = 0

    def _resume(self, start: Vector, rate: float) -> bool:
        """Take the model's distributions at `start`, if their dual objective beats the zero of a cold start."""
        passes, features = self._passes, self._problem.features
        weights = np.empty_like(start)
        height = self._problem.evaluate(start, weights) - weights @ start
        slope = weights[: features.n_pairs]
        if not height > rate / 2 * (slope @ slope):
            return False
        output = Output.SCORES if features.width == 1 else Output.LOG_PROBABILITIES
        passes.kernel.predict(passes.rows, passes.pack(start), None, output, self._table)
        slope *= -rate
        weights[features.n_pairs :] = start[features.n_pairs :]
        self.weights[:] = passes.pack(weights)
        return True

    def row_gaps(self, weights) -> tuple[float, Array]:
        passes, labels = self._passes, self._problem.labels
        loss = passes.kernel.row_gaps(passes.rows, labels, self.row_weights, weights, self._logs, self._gaps)
        return loss, self._gaps

    def flat_weights(self, weights) -> Vector:
        return self._passes.unpack(weights, np.empty(self._problem.n_weights))

    def level_plane(self) -> Plane | None:
        return planes.level_plane(self._problem.exact, self._problem.labels, logs=self._table)
