"""States that have one level in each of some margins, whose totals are given: the dual of raking.

A state's mass is m = prior · exp(Σ its levels' weights), and its probability p is m within its caps. The loss is
Σ p · (1 + log(m / p)) − targets · weights, so the gradient holds the residuals. The levels of a margin share no state,
which makes SCGIS iterative proportional fitting (Deming and Stephan 1940).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels import margins
from maxent_fast.penalty import Penalty


@dataclass(frozen=True, eq=False)
class Table:
    """`levels[m, s]` is the level of state s in margin m, from `starts[m]` up to `starts[m + 1]`."""

    levels: Array
    starts: Array
    targets: Vector
    prior: Vector
    bounds: tuple[Vector, Vector] | None

    def among_states(self, is_kept: Array) -> Self:
        bounds = None if self.bounds is None else (self.bounds[0][is_kept], self.bounds[1][is_kept])
        return replace(self, levels=self.levels.compress(is_kept, axis=1), prior=self.prior[is_kept], bounds=bounds)

    def indicators(self) -> sparse.csr_array:
        """A row for each state and a column for each level."""
        n_margins, n_states = self.levels.shape
        arrays = np.ones(self.levels.size), self.levels.T.reshape(-1), np.arange(n_states + 1) * n_margins
        return sparse.csr_array(arrays, shape=(n_states, len(self.targets)))

    def scores(self, weights: Vector) -> Vector:
        return weights[self.levels].sum(axis=0)


class MarginProblem:
    """It is its own `Scaler`. The prior is positive, and there is no penalty."""

    description = "margins"

    def __init__(self, table: Table) -> None:
        starts, levels = table.starts, table.levels
        if not ((levels.min(axis=1) >= starts[:-1]) & (levels.max(axis=1) < starts[1:])).all():
            raise ValueError("A state's level lies outside its margin.")
        self.table, self.n_weights = table, int(starts[-1])
        bounds = None if table.bounds is None else np.array(table.bounds)
        self._kernel = margins.Margins(levels, starts, table.targets, table.prior, bounds)
        self._masses, self._sums = np.empty(len(table.prior)), np.empty(self.n_weights)
        self._scratch = np.empty((self.n_weights, 3))
        # No distribution is further from the prior than this, so the loss stays above 1 wherever one fits.
        self._offset = -float(np.log(table.prior.min()))
        self._latest: tuple[Vector, float] | None = None

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        if self._latest is None or not np.array_equal(self._latest[0], weights):
            total = self._kernel.evaluate(weights, self._masses, self._sums)
            self._latest = weights.copy(), total - float(self.table.targets @ weights) + self._offset
        if gradient_out is not None:
            np.subtract(self._sums, self.table.targets, out=gradient_out)
        return self._latest[1]

    def hessian_diagonal(self, weights: Vector) -> Vector:
        """At the optimum, but for the caps."""
        return self.table.targets

    def probabilities(self, weights: Vector) -> Vector:
        self.evaluate(weights)
        return self._masses.copy() if self.table.bounds is None else np.clip(self._masses, *self.table.bounds)

    def sequential_scaler(self) -> Self:
        return self

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        self.evaluate(weights)
        updated, self._latest = weights.copy(), None
        self._kernel.sweep(self._masses, self._scratch, updated)
        return updated
