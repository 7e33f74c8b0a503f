"""A loss that is the sum of its shards' losses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.diagonal import diagonal_preconditioner
from maxent_fast.problem import Scaler
from maxent_fast.sharded.scaling import ShardedScaler
from maxent_fast.sharded.shard import Shard
from maxent_fast.sharded.shards import Shards

# Storing, sending and adding one number of a partial sum takes as long as this many multiplications.
MERGE_WORK = 50


class ShardedProblem:
    """Every method is one pass: the weights go out, and one sum comes back."""

    description = "shards"

    def __init__(self, shards: Shards, n_weights: int) -> None:
        self.shards, self.n_weights = shards, n_weights
        self.pass_work, matrix_work, lightest, heaviest = shards.sum(_sizes, merge=_merged_sizes)
        self.row_weight_range = lightest, heaviest
        self.matrix_work = matrix_work + MERGE_WORK * (len(shards) - 1) * n_weights**2
        self._matrix_ahead: tuple[Vector, Array] | None = None

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        loss, gradient, _ = self.shards.sum(_evaluate, weights, gradient_out is not None, False, single_precision)
        if gradient_out is not None:
            gradient_out[:] = gradient
        return float(loss)

    def evaluate_with_hessian(self, weights: Vector, gradient_out: Vector) -> float:
        loss, gradient_out[:], matrix = self.shards.sum(_evaluate, weights, True, True, False)
        self._matrix_ahead = weights.copy(), matrix
        return float(loss)

    def hessian_matrix(self, weights: Vector) -> Array:
        if self._matrix_ahead is not None and np.array_equal(self._matrix_ahead[0], weights):
            return np.array(self._matrix_ahead[1])
        return np.array(self.shards.sum(_matrix, weights))

    def hessian_diagonal(self, weights: Vector) -> Vector:
        if not weights.any():
            return self.curvature_at_zero.copy()
        return np.array(self.shards.sum(_diagonal, weights, True))

    @cached_property
    def curvature_at_zero(self) -> Vector:
        return np.array(self.shards.sum(_diagonal, np.zeros(self.n_weights), True))

    def hessian(self, weights: Vector, *, single_precision: bool = False) -> "ShardedHessian":
        return ShardedHessian(self, weights.copy(), single_precision)

    def preconditioner(self, weights: Vector, ridge: Vector, single_precision: bool) -> Callable[[Vector], Vector]:
        return diagonal_preconditioner(self.hessian_diagonal(weights), ridge, self.curvature_at_zero)

    def score_range(self, direction: Vector) -> float:
        return float(self.shards.sum(_score_range, direction, merge=max))

    def column_units(self) -> Vector:
        return np.array(self.shards.sum(_column_units, merge=np.maximum.reduce))

    def evenly_weighted(self) -> "ShardedProblem":
        return ShardedProblem(self.shards.map(_evenly_weighted), self.n_weights)

    def simultaneous_scaler(self, *, own_totals: bool) -> Scaler:
        return ShardedScaler(self.shards, own_totals)


@dataclass(frozen=True)
class ShardedHessian:
    """A product recomputes the probabilities, since keeping them would take rows × labels on the workers."""

    problem: ShardedProblem
    weights: Vector
    single_precision: bool

    def product(self, direction: Vector) -> Vector:
        return np.array(self.problem.shards.sum(_product, self.weights, direction, self.single_precision))

    def matrix(self) -> Array:
        return self.problem.hessian_matrix(self.weights)

    def diagonal(self) -> Vector:
        return np.array(self.problem.shards.sum(_diagonal, self.weights, self.single_precision))

    def preconditioner(self, ridge: Vector) -> Callable[[Vector], Vector]:
        return self.problem.preconditioner(self.weights, ridge, self.single_precision)


def _sizes(shard: Shard) -> tuple[float, ...]:
    problem = shard.problem()
    return problem.pass_work, problem.matrix_work, *problem.row_weight_range


def _merged_sizes(parts: Sequence[tuple[float, ...]]) -> tuple[float, ...]:
    pass_works, matrix_works, lightest, heaviest = zip(*parts, strict=True)
    return sum(pass_works), sum(matrix_works), min(lightest), max(heaviest)


def _column_units(shard: Shard) -> Array:
    return shard.problem().column_units()


def _evenly_weighted(shard: Shard) -> Shard:
    return shard.evenly_weighted()


def _evaluate(
    shard: Shard, weights: Vector, with_gradient: bool, with_matrix: bool, single_precision: bool
) -> tuple[Any, ...]:
    problem, gradient = shard.problem(), np.empty_like(weights) if with_gradient else None
    # The matrix comes first, since a layout may keep the loss and the gradient from that pass.
    matrix = problem.hessian(weights).matrix() if with_matrix else None
    single_precision &= shard.gains_from_single_precision
    return problem.evaluate(weights, gradient, single_precision=single_precision), gradient, matrix


def hessian_of(shard: Shard, weights: Vector, single_precision: bool) -> Any:
    return shard.problem().hessian(weights, single_precision=single_precision and shard.gains_from_single_precision)


def _matrix(shard: Shard, weights: Vector) -> Array:
    return shard.problem().hessian(weights).matrix()


def _diagonal(shard: Shard, weights: Vector, single_precision: bool) -> Any:
    return hessian_of(shard, weights, single_precision).diagonal()


def _product(shard: Shard, weights: Vector, direction: Vector, single_precision: bool) -> Any:
    return hessian_of(shard, weights, single_precision).product(direction)


def _score_range(shard: Shard, direction: Vector) -> float:
    return shard.problem().score_range(direction)
