"""The loss of a linear-chain conditional random field, Σ (log Z(x) − score(x, y)) over the sequences."""

from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, Vector, suits_single_precision
from maxent_fast.features import ChainFeatures
from maxent_fast.kernels import attributes
from maxent_fast.layouts.chains.counting import Sequences
from maxent_fast.layouts.chains.packing import Packing

# This much of the curvature at zero stays in the preconditioner. At 0.001, chunks and tags take 5% more iterations.
MIN_CURVATURE = 0.03
# L-BFGS remembers steps of this many numbers in all. On chunks and tags, 20 steps save 7% of the iterations of 8.
MEMORY_VALUES = 1_600_000
MIN_REMEMBERED_STEPS = 5
MAX_REMEMBERED_STEPS = 30


class Order(IntEnum):
    """How much a pass adds up, in the kernel's order."""

    LOSS = 0
    GRADIENT = 1
    DIAGONAL = 2


class ChainProblem:
    description = "a linear chain"

    def __init__(self, data: Sequences, features: ChainFeatures, n_threads: int = 1) -> None:
        if (features.states.n_predicates, features.states.n_labels) != (data.matrix.shape[1], data.n_labels):
            raise ValueError("The sequences and the features disagree in size.")
        self.features, self.n_weights = features, features.n_weights
        self._packing, self._observed = Packing.of(data, features.states), data.transition_counts()
        self._sequences = data.starts, data.labels, data.n_labels, n_threads
        self._allows_single = suits_single_precision(max(np.abs(data.matrix.value_range)))
        self._squared_units = _squared_units(data, features)
        self._kernel: tuple[int, Any] = 0, None

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        loss, counts = self._run(
            weights, Order.LOSS if gradient_out is None else Order.GRADIENT, gradient_out, single_precision
        )
        if gradient_out is not None:
            gradient_out[self.features.states.n_pairs :] = (counts - self._observed)[self.features.transitions]
        return loss

    def hessian_diagonal(self, weights: Vector) -> Vector:
        """An estimate, which takes the tokens to be independent."""
        return self._diagonal(weights) if weights.any() else self._diagonal_at_zero

    @property
    def n_remembered_steps(self) -> int:
        return min(max(MEMORY_VALUES // max(self.n_weights, 1), MIN_REMEMBERED_STEPS), MAX_REMEMBERED_STEPS)

    def preconditioner(self, weights: Vector, ridge: Vector) -> Callable[[Vector], Vector]:
        """The inverse of the diagonal's square root, with each attribute's units undone in full.

        A token's attributes overlap, as a word does with its suffixes. The whole diagonal would slow the directions in
        which they cancel as much as it speeds up the rare ones.
        """
        curvature = self.hessian_diagonal(weights) + ridge + MIN_CURVATURE * self._diagonal_at_zero
        curvature[curvature == 0] = 1
        counts = curvature / self._squared_units
        inverse = np.sqrt(counts / counts.max(initial=0)) / curvature
        return lambda gradient: inverse * gradient

    @cached_property
    def _diagonal_at_zero(self) -> Vector:
        return self._diagonal(np.zeros(self.n_weights))

    def _diagonal(self, weights: Vector) -> Vector:
        diagonal = np.empty(self.n_weights)
        variances = self._run(weights, Order.DIAGONAL, diagonal, self._kernel[0] == 32)[1]
        diagonal[self.features.states.n_pairs :] = variances[self.features.transitions]
        return np.maximum(diagonal, 0, out=diagonal)

    def _run(self, weights: Vector, order: Order, out: Vector | None, single_precision: bool) -> tuple[float, Array]:
        if weights.shape != (self.n_weights,) or (out is not None and out.shape != weights.shape):
            raise ValueError(f"Expected {self.n_weights} weights; got shape {weights.shape}.")
        states, transitions = self.features.split(weights)
        is_single = (
            single_precision and self._allows_single and np.ptp(transitions) <= kernels.chains(32).MAX_SCALED_RANGE
        )
        kernel = kernels.chains(bits := 32 if is_single else 64)
        if self._kernel[0] != bits:
            # Only one precision's arrays are held at a time.
            self._kernel = 0, None
            matrices = [matrix.astype(f"float{bits}") for matrix in (self._packing.by_row, self._packing.by_place)]
            self._kernel = bits, kernel.Chains(self._packing, matrices, *self._sequences)
        return self._kernel[1].run(states, kernel.Transitions(transitions), order, out)


def _squared_units(data: Sequences, features: ChainFeatures) -> Any:
    """For each weight, the mean square of its attribute's values where they are not zero, if that is above 1."""
    _, columns, values = data.entries
    if values is None:
        return 1.0
    squares = attributes.mean_squares(columns, values, data.matrix.shape[1])
    return np.append(
        np.repeat(np.maximum(squares, 1), np.diff(features.states.listed()[0])), np.ones(features.transitions.sum())
    )
