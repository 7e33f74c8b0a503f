"""A classifier's loss, with every extra that a solver can ask for."""

from functools import cached_property

import numpy as np

from maxent_fast.arrays import Array, Vector, weight_range
from maxent_fast.layouts.classes import dual_points, prediction, scaling
from maxent_fast.layouts.classes.dual import ClassDualRows
from maxent_fast.layouts.classes.dual_columns import free_columns
from maxent_fast.layouts.classes.hessian import ClassHessian
from maxent_fast.layouts.classes.loss import ClassLoss
from maxent_fast.layouts.classes.sampled_hessian import sampled_hessian
from maxent_fast.layouts.classes.tilt import max_columns
from maxent_fast.penalty import Penalty
from maxent_fast.problem import DualPoint, SampledHessian, Scaler


class ClassProblem(ClassLoss):
    """The loss, with every protocol that this layout offers."""

    def hessian_diagonal(self, weights: Vector) -> Vector:
        return ClassHessian(self.fast, weights).diagonal()

    @cached_property
    def pass_work(self) -> float:
        features, matrix = self.features, self.matrix
        if features.pair_starts is None:
            products = matrix.n_entries * features.width
        else:
            products = int(matrix.column_counts @ np.diff(features.pair_starts))
        # Fetching an entry costs about as much as a vector of eight products, and an exponential as ten.
        return 2.0 * (products + 8 * matrix.n_entries) + 10.0 * matrix.shape[0] * (features.width + 8)

    @cached_property
    def matrix_work(self) -> float:
        return ClassHessian.matrix_work(self.matrix, self.features, self.pass_work)

    def hessian(self, weights: Vector, *, single_precision: bool = False) -> ClassHessian:
        return ClassHessian(self.fast if single_precision else self.exact, weights)

    def score_range(self, direction: Vector) -> float:
        return prediction.score_range(self.exact, direction)

    @cached_property
    def row_weight_range(self) -> tuple[float, float]:
        return weight_range(self.row_weights if self._sources is None else np.bincount(self._sources, self.row_weights))

    def column_units(self) -> Vector:
        sizes = np.append(self.matrix.column_sizes(), np.ones(int(self.features.has_intercept)))
        return np.repeat(sizes, np.diff(self.features.listed()[0]))

    def evenly_weighted(self) -> "ClassProblem":
        return ClassProblem(self.matrix, self.labels, np.ones(len(self.labels)), self.features, self.n_threads)

    def feasible_dual_point(self, weights: Vector) -> DualPoint | None:
        return dual_points.feasible_dual_point(self.exact, self.labels, weights=weights)

    def centre(self, weights: Vector, penalty: Penalty) -> None:
        self.features.centre(weights, penalty)

    def remove_rounding(self, gradient: Vector, curvatures: Vector) -> None:
        self.features.remove_rounding(gradient, curvatures)

    def simultaneous_scaler(self, *, own_totals: bool) -> Scaler:
        return scaling.simultaneous_scaler(self, own_totals)

    def sequential_scaler(self) -> Scaler:
        return scaling.SequentialScaler(self)

    def sampled_hessian(self, weights: Vector, features: Array, n_draws: Vector) -> SampledHessian:
        return sampled_hessian(self, weights, features, n_draws)

    @property
    def n_cells(self) -> int:
        return self.matrix.shape[0] * self.features.width

    @property
    def scores_per_row(self) -> int:
        return self.features.width

    def can_prove(self, penalty: Penalty) -> bool:
        return not penalty.is_absent and len(free_columns(self.features, penalty)) <= max_columns(self.features.width)

    def dual_rows(self, penalty: Penalty, *, single_precision: bool) -> ClassDualRows:
        return ClassDualRows(self, penalty, single_precision)
