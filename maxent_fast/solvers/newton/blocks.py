"""The quadratic model of a working set that is too large for one matrix.

Common features that nearly cancel each other stall coordinate descent, as the levels of a category and the intercept
do. So they form blocks, which are solved exactly and in turn. Past a limit on memory, the rarest are swept one by one.
"""

import math
from functools import partial
from itertools import pairwise, starmap

import numpy as np

from maxent_fast.arrays import Vector, run_starts
from maxent_fast.kernels import updates
from maxent_fast.penalty import Penalty
from maxent_fast.problem import SampledHessian
from maxent_fast.solvers.newton.descent import descend
from maxent_fast.solvers.newton.elimination import DenseModel
from maxent_fast.solvers.newton.options import OPTIONS


class BlockModel:
    """Its state is the blocks' weights, the other weights, and the step's products with the Hessian's two factors."""

    def __init__(
        self, penalty: Penalty, weights: Vector, hessian: SampledHessian, damping: Vector, max_blocks: int
    ) -> None:
        by_count = np.argsort(-np.diff(hessian.added.indptr), kind="stable")
        common, rare = map(np.sort, np.split(by_count, [max_blocks * OPTIONS.block_weights]))
        runs = np.array_split(common, math.ceil(len(common) / OPTIONS.block_weights)) if max_blocks else []
        self._blocks = [DenseModel(penalty, weights, hessian.among(run), damping[run]) for run in runs]
        self._starts, curvatures = run_starts(np.array([len(run) for run in runs], int)), np.empty(len(rare))
        self._rare = updates.Coordinates(penalty, hessian.among(rare), damping[rare], curvatures)
        self._n_added, self._n_removed = hessian.added.shape[0], hessian.removed.shape[0]
        self.features = np.concatenate([*(block.features for block in self._blocks), hessian.features[rare]])
        self.curvatures = np.concatenate([*(block.curvatures for block in self._blocks), curvatures])

    def minimise(self, weights: Vector, loss_gradient: Vector, limits: tuple[float, int] | None = None) -> Vector:
        """All three are of the `features` alone."""
        start = np.concatenate([weights, np.zeros(self._n_added + self._n_removed)])
        sweep = partial(self._sweep, weights, loss_gradient)
        limits = limits or (OPTIONS.block_sweeps if self._blocks else OPTIONS.plain_sweeps)
        return descend(sweep, start, self.curvatures, *limits)

    def _sweep(self, weights: Vector, loss_gradient: Vector, state: Vector) -> float:
        (of_added, of_removed), gain = np.split(state[len(weights) :], [self._n_added]), 0.0
        for block, run in zip(self._blocks, starmap(slice, pairwise(self._starts)), strict=True):
            added, removed = block.hessian.added, block.hessian.removed
            gradient = loss_gradient[run] + of_added @ added - of_removed @ removed
            found = block.minimise(state[run], gradient + block.damping * (state[run] - weights[run]))
            change, state[run] = found - state[run], found
            of_added += added @ change
            of_removed += removed @ change
            gain += float((block.curvatures * change) @ change)
        first = self._starts[-1]
        if first == len(weights):
            return gain
        return gain + self._rare.descend(loss_gradient[first:], weights[first:], state[first:])
