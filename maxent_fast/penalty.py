"""The prior on the weights."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels import updates


class Penalty:
    """Σ l2/2 · (w − mean)² + l1 · |w − mean|, with lower ≤ w ≤ upper.

    It covers the first `n_penalised` weights and leaves the rest, the intercepts, free. Each setting is one number
    or one per penalised weight. Solvers minimise loss + penalty, so the strengths are already divided by C.
    With `kinds`, a byte for each penalised weight, a setting has one number for each kind instead, which saves memory.
    """

    def __init__(
        self,
        n_penalised: int,
        l2: ArrayLike = 0.0,
        l1: ArrayLike = 0.0,
        mean: ArrayLike = 0.0,
        lower: ArrayLike = -np.inf,
        upper: ArrayLike = np.inf,
        n_threads: int = 1,
        kinds: Array | None = None,
    ) -> None:
        self.n_penalised = n_penalised
        self.n_threads, self.kinds = n_threads, kinds
        # The kernels read each row as one struct.
        self.table = np.column_stack(np.broadcast_arrays(l2, l1, mean, lower, upper)).astype(np.float64, copy=False)
        l2, l1, mean = self.table.T[:3]
        self.is_bounded, self.has_mean = bool(np.isfinite(self.table[:, 3:]).any()), bool(mean.any())
        self.is_smooth = not (self.is_bounded or l1.any())
        self.is_absent = not self.table[:, :2].any()
        self.covers_all = bool((l2 + l1 > 0).all())
        self.has_bare_l1 = bool(((l1 > 0) & (l2 == 0)).any())
        self.is_uniform = len(self.table) == 1 and not self.is_bounded and not self.has_mean

    def _setting(self, column: int) -> Vector:
        return self.table[:, column] if self.kinds is None else self.table[self.kinds, column]

    @cached_property
    def l2(self) -> Vector:
        return self._setting(0)

    @cached_property
    def l1(self) -> Vector:
        return self._setting(1)

    @cached_property
    def mean(self) -> Vector:
        return self._setting(2)

    @cached_property
    def lower(self) -> Vector:
        return self._setting(3)

    @cached_property
    def upper(self) -> Vector:
        return self._setting(4)

    def value(self, weights: Vector) -> float:
        return updates.penalty_value(self, weights)

    def value_and_pseudo_gradient(self, weights: Vector, gradient: Vector, pseudo_gradient_out: Vector) -> float:
        """Return the penalty, and store the smallest subgradient of loss + penalty, which is zero at the optimum."""
        return updates.penalty_value(self, weights, gradient, pseudo_gradient_out)

    def largest_pseudo_gradient(self, weights: Vector, gradient: Vector) -> float:
        """The size of that subgradient's largest entry."""
        return updates.largest_pseudo_gradient(self, weights, gradient)

    def lower_bound(self, constant: float, gradient: Vector) -> float:
        """The dual objective: the least of constant + gradient · w + penalty(w), for a feasible dual point.

        The loss is never negative, so the dual point stays under it when scaled down to fit within an L1 term.
        """
        scale = 1.0 if self.table[:, 0].all() else updates.safe_scale(self, gradient)
        return scale * constant + updates.lowest_sum(self, gradient, scale)

    def step(
        self, weights: Vector, pseudo_gradient: Vector, direction: Vector, length: float, weights_out: Vector
    ) -> None:
        """Move along the direction, stopping each weight at its bounds and at the kink of its L1 term.

        A weight that starts on its kink may leave only against its pseudo-gradient, as OWL-QN requires.
        """
        updates.step_within_orthant(self, weights, pseudo_gradient, direction, length, weights_out)

    def per_weight(self, setting: Vector, n_weights: int, for_intercepts: float = 0.0) -> Vector:
        """One of the settings, such as `self.l2`, spelled out for every weight."""
        values = np.full(n_weights, for_intercepts, np.float64)
        values[: self.n_penalised] = setting
        return values

    def ridge(self, n_weights: int) -> Vector:
        """What the L2 term adds to the Hessian's diagonal."""
        return self.per_weight(self.l2, n_weights)

    def among(self, places: Array) -> "Penalty":
        """The same prior for some of the weights, with the intercepts among them as weights without a prior."""
        is_penalised, table = places < self.n_penalised, np.tile([0, 0, 0, -np.inf, np.inf], (len(places), 1))
        rows = places[is_penalised] if self.kinds is None else self.kinds[places[is_penalised]]
        table[is_penalised] = self.table[rows] if len(self.table) > 1 else self.table
        l2, l1, mean, lower, upper = table.T
        return Penalty(len(places), l2, l1, mean, lower, upper, self.n_threads)

    def within_orthant(self, weights: Vector, target: Vector) -> Vector:
        """The target, with each weight stopped at the first bound or kink on its way. One on its kink may leave."""
        stopped, n = target.copy(), self.n_penalised
        crosses = (self.l1 > 0) & ((weights[:n] - self.mean) * (target[:n] - self.mean) < 0)
        np.copyto(stopped[:n], self.mean, where=crosses)
        self.clip(stopped)
        return stopped

    def is_fixed(self, weights: Vector) -> Array:
        """Which weights sit on a bound or on the kink of an L1 term."""
        fixed, penalised = np.zeros(len(weights), bool), weights[: self.n_penalised]
        fixed[: self.n_penalised] = (penalised == self.mean) & (self.l1 > 0)
        if self.is_bounded:
            fixed[: self.n_penalised] |= (penalised == self.lower) | (penalised == self.upper)
        return fixed

    def breakpoints(self, weights: Vector, direction: Vector) -> Vector:
        """The lengths of step, between 0 and 1, at which weights meet a bound or a kink."""
        penalised, moves = weights[: self.n_penalised], direction[: self.n_penalised]
        obstacles = np.array([self.lower, self.upper, np.where(self.l1 > 0, self.mean, np.inf)])
        with np.errstate(all="ignore"):
            lengths = (obstacles - penalised) / moves
        return lengths[(lengths > 0) & (lengths < 1)]

    def clip(self, weights: Vector) -> None:
        if self.is_bounded:
            penalised = weights[: self.n_penalised]
            np.clip(penalised, self.lower, self.upper, out=penalised)

    def best_shifts(self, runs: Array) -> Vector:
        """For a uniform penalty: the number to take from every weight of each row that makes the row cheapest."""
        width = runs.shape[1]
        means = runs @ np.full(width, 1 / width)
        if not self.l1[0]:
            return means
        if not self.l2[0]:
            # One of the weights, so that it becomes exactly zero; of two medians, the smaller in size.
            middle = np.sort(runs, axis=1)[:, [(width - 1) // 2, width // 2]]
            return np.where(np.abs(middle[:, 0]) <= np.abs(middle[:, 1]), middle[:, 0], middle[:, 1])
        # The median formula of Li and Osher (2009).
        steps = self.l1[0] / (self.l2[0] * width) * np.arange(-width, width + 1, 2)
        return np.median(np.hstack([runs, means[:, None] + steps]), axis=1)
