"""A classifier's loss on shards."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.classes import ClassProblem
from maxent_fast.layouts.classes.hessian import centred_preconditioner
from maxent_fast.layouts.classes.planes import PlaneSums, choose_anchor, levelled
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Plane
from maxent_fast.sharded.problem import ShardedProblem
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
    def gains_from_rough(self) -> bool:
        return self.matrix.values is None or self.matrix.values.dtype == np.float32


class ShardedClassProblem(ShardedProblem):
    """The shards are `ClassShard`s with these features. `label_totals` has each label's weight in them all."""

    def __init__(self, shards: Shards, features: ClassFeatures, label_totals: Vector) -> None:
        super().__init__(shards, features.n_weights)
        self.features, self._label_totals = features, label_totals

    def preconditioner(self, weights: Vector, ridge: Vector, rough: bool) -> Callable[[Vector], Vector]:
        diagonal, sums = self.shards.sum(_moments, weights, rough)
        if not weights.any():
            self.curvature_at_zero = np.array(diagonal)
        return centred_preconditioner(self.features, np.array(diagonal), sums, self.curvature_at_zero, ridge)

    def level_plane(self, weights: Vector) -> Plane | None:
        anchor = choose_anchor(self._label_totals)

        def plane(tilt: Vector) -> Plane:
            height, slope = self.shards.sum(_plane, weights, anchor, tilt)
            return Plane(height, np.array(slope))

        def trade_system() -> Array:
            return np.array(self.shards.sum(_trade_system, weights, anchor))

        return levelled(self.features, anchor, self._label_totals.sum(), trade_system, plane)

    def centre(self, weights: Vector, penalty: Penalty) -> None:
        self.features.centre(weights, penalty)

    def remove_rounding(self, gradient: Vector, curvatures: Vector) -> None:
        self.features.remove_rounding(gradient, curvatures)


def _moments(shard: ClassShard, weights: Vector, rough: bool) -> tuple[Any, ...]:
    return shard.problem().hessian(weights, rough=rough and shard.gains_from_rough).moments


def _trade_system(shard: ClassShard, weights: Vector, anchor: int) -> Array:
    return PlaneSums(shard.problem().exact, shard.labels, anchor, weights).trade_system()


def _plane(shard: ClassShard, weights: Vector, anchor: int, tilt: Vector) -> Plane:
    return PlaneSums(shard.problem().exact, shard.labels, anchor, weights).plane(tilt)
