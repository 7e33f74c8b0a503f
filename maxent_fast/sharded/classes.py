"""A classifier's loss on shards."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.classes import ClassProblem
from maxent_fast.layouts.classes.dual_points import DualPointSums, balanced_dual_point, choose_anchor
from maxent_fast.layouts.classes.hessian import centred_preconditioner
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.problem import DualPoint
from maxent_fast.sharded.problem import ShardedProblem, hessian_of
from maxent_fast.sharded.shard import Shard
from maxent_fast.sharded.shards import Shards


@dataclass(eq=False)
class ClassShard(Shard):
    matrix: Matrix
    labels: Array
    row_weights: Vector
    features: ClassFeatures
    n_threads: int = field(compare=False)

    def __post_init__(self) -> None:
        # The problem converts what it must, here and never again.
        problem = self.problem()
        self.matrix, self.labels, self.row_weights = problem.matrix, problem.labels, problem.row_weights

    def problem(self) -> ClassProblem:
        return ClassProblem(self.matrix, self.labels, self.row_weights, self.features, self.n_threads)

    def evenly_weighted(self) -> "ClassShard":
        return replace(self, row_weights=np.ones(len(self.labels)))

    @property
    def gains_from_single_precision(self) -> bool:
        return self.matrix.values is None or self.matrix.values.dtype == np.float32


class ShardedClassProblem(ShardedProblem):
    """The shards are `ClassShard`s with these features. `label_totals` has each label's weight in them all."""

    def __init__(self, shards: Shards, features: ClassFeatures, label_totals: Vector) -> None:
        super().__init__(shards, features.n_weights)
        self.features, self._label_totals = features, label_totals

    def preconditioner(self, weights: Vector, ridge: Vector, single_precision: bool) -> Callable[[Vector], Vector]:
        diagonal, sums = self.shards.sum(_moments, weights, single_precision)
        if not weights.any():
            self.curvature_at_zero = np.array(diagonal)
        return centred_preconditioner(self.features, np.array(diagonal), sums, self.curvature_at_zero, ridge)

    def feasible_dual_point(self, weights: Vector) -> DualPoint | None:
        anchor = choose_anchor(self._label_totals)

        def dual_point(shifts: Vector) -> DualPoint:
            constant, gradient = self.shards.sum(_dual_point, weights, anchor, shifts)
            return DualPoint(constant, np.array(gradient))

        def trade_system() -> Array:
            return np.array(self.shards.sum(_trade_system, weights, anchor))

        return balanced_dual_point(self.features, anchor, self._label_totals.sum(), trade_system, dual_point)

    def centre(self, weights: Vector, penalty: Penalty) -> None:
        self.features.centre(weights, penalty)

    def remove_rounding(self, gradient: Vector, curvatures: Vector) -> None:
        self.features.remove_rounding(gradient, curvatures)


def _moments(shard: ClassShard, weights: Vector, single_precision: bool) -> tuple[Any, ...]:
    return hessian_of(shard, weights, single_precision).moments


def _trade_system(shard: ClassShard, weights: Vector, anchor: int) -> Array:
    return DualPointSums(shard.problem().exact, shard.labels, anchor, weights).trade_system()


def _dual_point(shard: ClassShard, weights: Vector, anchor: int, shifts: Vector) -> DualPoint:
    return DualPointSums(shard.problem().exact, shard.labels, anchor, weights).dual_point(shifts)
