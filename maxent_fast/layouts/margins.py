"""States that have one level in each of some margins, whose totals are given: the dual of raking.

A state's mass is m = prior · exp(Σ its levels' weights), and its probability p is m within its bounds. The loss is
Σ p · (1 + log(m / p)) − targets · weights, so the gradient holds the residuals. The levels of a margin share no state,
which makes SCGIS iterative proportional fitting (Deming and Stephan 1940).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, weight_range
from maxent_fast.kernels import margins, matrices
from maxent_fast.penalty import Penalty

# While a state's weights add up to less than this in size, no product of their exponentials leaves the range of floats.
MAX_SAFE_SCORE = 300


@dataclass(frozen=True, eq=False)
class Table:
    """The levels of margin m are numbered from `starts[m]` up to `starts[m + 1]`.

    States come in runs of length `run`, such as the last axis of an array. `levels[m, r]` is the level of run r's first
    state, and `rises[m]` is 1 if the level goes up by one along a run, or 0 if it stays. `bounds` has a row of the
    states' least masses and a row of their greatest. A state whose prior is zero stays at zero.
    """

    levels: Array
    starts: Array
    targets: Vector
    prior: Vector
    bounds: Array | None
    run: int
    rises: Array
    n_threads: int

    def __post_init__(self) -> None:
        lowest, highest = self.levels.min(axis=1), self.levels.max(axis=1) + (self.run - 1) * self.rises.astype(int)
        if not ((lowest >= self.starts[:-1]) & (highest < self.starts[1:])).all():
            raise ValueError("A state's level lies outside its margin.")
        n_states = self.levels.shape[1] * self.run
        if len(self.prior) != n_states or (self.bounds is not None and self.bounds.shape != (2, n_states)):
            raise ValueError("The levels, the prior and the bounds disagree in size.")

    @classmethod
    def of_copies(cls, levels: Array, starts: Array, targets: Array, prior: Array, bounds: Any, n_threads: int) -> Self:
        """Tables with the same levels, side by side. `prior`, `targets` and each of `bounds` have a column for each."""
        n = prior.shape[1]
        if starts[-1] * n >= 2**31:
            raise ValueError(f"There are {starts[-1] * n:,} levels in all; the limit is {2**31 - 1:,}.")
        bounds = None if bounds is None else np.reshape(bounds, (2, -1))
        levels, rises = levels.astype(np.int32, copy=False), np.ones(len(levels), np.uint8)
        flat = targets.reshape(-1), np.ascontiguousarray(prior).reshape(-1)
        return cls(levels if n == 1 else levels * np.int32(n), starts * n, *flat, bounds, n, rises, n_threads)

    @cached_property
    def kernel(self) -> margins.Margins:
        return margins.Margins(self, self.n_threads)

    @property
    def all_margins(self) -> range:
        return range(len(self.levels))

    def levels_of(self, states: Array) -> Array:
        runs, steps = np.divmod(states, self.run)
        return self.levels.take(runs, axis=1) + self.rises[:, None] * steps.astype(np.int32)

    def among_states(self, states: Array) -> Self:
        """In runs of one."""
        bounds = None if self.bounds is None else self.bounds.take(states, axis=1)
        return replace(self, levels=self.levels_of(states), prior=self.prior[states], bounds=bounds, run=1)

    def with_prior(self, prior: Vector) -> Self:
        """The states that it rules out lose their bounds."""
        return replace(self, prior=prior, bounds=None if self.bounds is None else self.bounds * (prior > 0))

    def indicators(self) -> sparse.csr_array:
        """A row for each state and a column for each level."""
        n_margins, n_states = len(self.levels), len(self.prior)
        levels = self.levels if self.run == 1 else self.levels_of(np.arange(n_states))
        arrays = np.ones(levels.size), levels.T.reshape(-1), np.arange(n_states + 1) * n_margins
        return sparse.csr_array(arrays, shape=(n_states, len(self.targets)))

    def scores(self, weights: Vector) -> Vector:
        scores = np.zeros((self.levels.shape[1], self.run))
        for levels, rises in zip(self.levels, self.rises, strict=True):
            scores += weights[levels[:, None] + rises * np.arange(self.run)]
        return scores.reshape(-1)

    def sums(self, masses: Vector) -> Vector:
        """By level, within the bounds."""
        sums = np.empty((1, self.starts[-1]))
        self.kernel.scale_and_sum(masses.reshape(len(self.prior)), None, range(0), self.all_margins, None, sums)
        return sums[0]

    def scaled(self, factors: Vector) -> Vector:
        """The prior times each state's factors."""
        masses, factors = np.empty(len(self.prior)), factors.reshape(self.starts[-1])
        self.kernel.scale_and_sum(self.prior, factors, self.all_margins, range(0), masses, np.empty((1, 1)))
        return masses


class MarginProblem:
    """It is its own `Scaler`. There is no penalty."""

    description = "margins"

    def __init__(self, table: Table) -> None:
        self.table, self.n_weights = table, int(table.starts[-1])
        self._masses, self._sums = np.empty(len(table.prior)), np.empty((1, self.n_weights))
        self._factors = np.empty(self.n_weights)
        self._split_sums = self._sums if table.bounds is None else np.empty((3, self.n_weights))
        # No distribution is further from the prior than this, so the loss stays above 1 wherever one fits.
        least = matrices.value_range(table.prior, table.n_threads)[0] or weight_range(table.prior)[0]
        self._offset = -float(np.log(least))
        self._weights, self._was_safe = np.full(self.n_weights, np.nan), False
        self._loss: float | None = None
        """At `_weights`. It is None after a sweep, when the masses still lack the last margin's factors."""

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        is_same = self._weights[0] == weights[0] and np.array_equal(self._weights, weights)
        if not is_same or self._loss is None:
            if not is_same:
                self._weights[:] = weights
            self._loss = self._find_masses(weights, is_same) - float(self.table.targets @ weights) + self._offset
        if gradient_out is not None:
            np.subtract(self._sums[0], self.table.targets, out=gradient_out)
        return self._loss

    def relative_error(self) -> float:
        """The furthest that any level is from its target, at the weights last evaluated."""
        return margins.relative_error(self.table.targets, self._sums[0])

    @np.errstate(all="ignore")
    def _find_masses(self, weights: Vector, follows_sweep: bool) -> float:
        """Store the masses unclipped, and the sums of the clipped ones. Return Σ p · (1 + log(m / p))."""
        table, masses, logs, summed = self.table, self._masses, None, self.table.all_margins
        if max(weights.max(), -weights.min()) * len(table.levels) >= MAX_SAFE_SCORE:
            logs = np.log(table.prior) + table.scores(weights)
            source, scaled = np.exp(logs, out=masses), range(0)
        elif follows_sweep and self._was_safe:
            source, scaled = masses, table.all_margins[-1:]
            if table.bounds is None:
                summed, last = summed[:-1], slice(table.starts[-2], None)
                self._sums[0, last] *= self._factors[last]
        else:
            source, scaled = table.prior, table.all_margins
            np.exp(weights, out=self._factors)
        self._was_safe = logs is None
        table.kernel.scale_and_sum(source, self._factors, scaled, summed, masses, self._sums)
        total = float(self._sums[0, : table.starts[1]].sum())
        if table.bounds is None:
            return total
        probabilities = np.clip(masses, *table.bounds)
        clipped = np.flatnonzero((probabilities != masses) & (probabilities > 0))
        logs, probabilities = np.log(masses[clipped]) if logs is None else logs[clipped], probabilities[clipped]
        return total + float(probabilities @ (logs - np.log(probabilities)))

    def hessian_diagonal(self, weights: Vector) -> Vector:
        """At the optimum, but for the bounds."""
        return self.table.targets

    def probabilities(self, weights: Vector) -> Vector:
        """Without bounds it is the problem's own array, which holds until the weights change."""
        self.evaluate(weights)
        return self._masses if self.table.bounds is None else np.clip(self._masses, *self.table.bounds)

    def sequential_scaler(self) -> Self:
        return self

    def update(self, weights: Vector, penalty: Penalty) -> Vector:
        """From the weights that were last evaluated."""
        table, masses, factors, sums = self.table, self._masses, self._factors, self._split_sums
        self._loss = None
        for m in table.all_margins:
            if m or table.bounds is not None:
                table.kernel.scale_and_sum(masses, factors, range(max(m - 1, 0), m), range(m, m + 1), masses, sums)
            span = slice(*table.starts[m : m + 2])
            margins.find_factors(
                table.targets[span], sums[:, span], factors[span], self._weights[span], table.n_threads
            )
        return self._weights.copy()
