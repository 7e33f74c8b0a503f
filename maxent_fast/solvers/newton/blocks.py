"""A working set's quadratic model, minimised over blocks of weights in turn.

Features that nearly cancel each other stall coordinate descent, as the levels of a category and the intercept do, or a
word and its suffix. So the common features form blocks that are solved exactly. Some that cancel lie in different
blocks. They are the ones that go on moving after a few sweeps, and so those form a block of their own.
"""

import math
from functools import partial

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels import updates
from maxent_fast.problem import SampledHessian
from maxent_fast.solvers.newton.descent import descend
from maxent_fast.solvers.newton.elimination import DenseBlock, Quadratic
from maxent_fast.solvers.newton.options import OPTIONS


def blocks_of(hessian: SampledHessian) -> list[Array]:
    """All the weights as one block if they fit. Otherwise runs of the commonest, up to a limit on memory."""
    if len(hessian.features) <= OPTIONS.max_dense_weights:
        return [np.arange(len(hessian.features))]
    by_count = np.argsort(-np.diff(hessian.added.indptr), kind="stable")
    common = np.sort(by_count[: OPTIONS.max_blocks * OPTIONS.block_weights])
    return np.array_split(common, math.ceil(len(common) / OPTIONS.block_weights))


class BlockModel:
    """Weights in no block are swept one by one. A state is the weights, then the step's products with both factors."""

    def __init__(self, quadratic: Quadratic, weights: Vector, blocks: list[Array]) -> None:
        (prior, hessian, damping), self._quadratic = quadratic, quadratic
        self.curvatures = np.empty(len(weights))
        self._coordinates = updates.Coordinates(prior, hessian, damping, self.curvatures)
        self._blocks = [DenseBlock(quadratic, weights, places) for places in blocks]
        self._singles = np.delete(np.arange(len(weights)), np.concatenate([np.zeros(0, int), *blocks]))
        self._n_products = hessian.added.shape[0] + hessian.removed.shape[0]
        self._is_one_block = len(blocks) == 1 and not len(self._singles)

    def minimise(self, weights: Vector, loss_gradient: Vector, limits: tuple[float, int] | None = None) -> Vector:
        """`limits` are the accuracy and the most sweeps, for a model without blocks."""
        if self._is_one_block:
            found, places = np.empty_like(weights), self._blocks[0].places
            found[places] = self._blocks[0].minimise(weights[places], loss_gradient[places])
            return found
        n, state = len(weights), np.append(weights, np.zeros(self._n_products))
        sweeps = partial(descend, partial(self._sweep, weights, loss_gradient), self.curvatures)
        if not self._blocks:
            return sweeps(state, *(limits or OPTIONS.plain_sweeps))[:n]
        early = sweeps(state, *OPTIONS.block_sweeps)
        state = sweeps(early.copy(), *OPTIONS.block_sweeps)
        late_moves = np.square(state[:n] - early[:n])
        if self.curvatures @ late_moves > OPTIONS.min_late_moves * (self.curvatures @ np.square(state[:n] - weights)):
            # A flat direction moves rare and common weights alike, but only the common ones cost much to leave out.
            movers = np.sort(np.argsort(-np.sqrt(self.curvatures) * late_moves)[: OPTIONS.mover_weights])
            self._solve(DenseBlock(self._quadratic, state[:n], movers), weights, loss_gradient, state)
            state = sweeps(state, OPTIONS.block_sweeps[0], OPTIONS.last_sweeps)
        return state[:n]

    def _sweep(self, weights: Vector, loss_gradient: Vector, state: Vector) -> float:
        gain = sum(self._solve(block, weights, loss_gradient, state) for block in self._blocks)
        return gain + self._coordinates.descend(self._singles, loss_gradient, weights, state)

    def _solve(self, block: DenseBlock, weights: Vector, loss_gradient: Vector, state: Vector) -> float:
        gradient = np.empty(len(block.places))
        self._coordinates.derivatives(block.places, loss_gradient, weights, state, gradient)
        return self._coordinates.move(block.places, block.minimise(state[block.places], gradient), state)
