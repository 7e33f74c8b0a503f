"""A classifier's rows, and their loss and expectations in either precision."""

from functools import cached_property

import numpy as np

from maxent_fast.arrays import Array, Vector, suits_single_precision
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.matrix import Matrix


class ClassLoss:
    """Rows of predicates, each with a label from 0 up and a positive weight."""

    description = "a classifier's rows"

    def __init__(
        self,
        matrix: Matrix,
        labels: Array,
        row_weights: Vector,
        features: ClassFeatures,
        n_threads: int = 1,
        sources: Array | None = None,
    ) -> None:
        """With soft labels, several of these rows are one of the user's. `sources` then says which."""
        n_rows, n_predicates = matrix.shape
        if not len(labels) == len(row_weights) == n_rows or n_predicates != features.n_predicates:
            raise ValueError("The matrix, labels, row weights and features disagree in size.")
        if n_rows and not 0 <= labels.min() <= labels.max() < features.n_labels:
            raise ValueError(f"Labels must lie in 0 … {features.n_labels - 1}.")
        if features.pair_starts is not None and matrix.starts is None:
            matrix = Matrix.of(matrix.to_csr())
        self.matrix, self.features, self.n_threads = matrix, features, n_threads
        self.labels = np.ascontiguousarray(labels, np.int32)
        self.row_weights = np.ascontiguousarray(row_weights, np.float64)
        self.n_weights, self._sources = features.n_weights, sources

    @cached_property
    def exact(self) -> Passes:
        return Passes(self.matrix, self.features, self.row_weights, self.n_threads, 64)

    @cached_property
    def fast_bits(self) -> int:
        """Single precision, unless squares of the values or sums of the weights would leave its range."""
        sizes = max(np.abs(self.matrix.value_range)), self.row_weights.min(initial=1), self.row_weights.sum()
        return 32 if suits_single_precision(*sizes) else 64

    @cached_property
    def fast(self) -> Passes:
        if self.fast_bits == 64:
            return self.exact
        return Passes(self.matrix, self.features, self.row_weights, self.n_threads, 32)

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        passes = self.fast if single_precision else self.exact
        return self.expectations(passes, weights, gradient_out, minus_observed=True)

    def expectations(
        self, passes: Passes, weights: Vector, out: Vector | None, *, minus_observed: bool, table: Array | None = None
    ) -> float:
        sums = None if out is None else passes.sums_for(out)
        loss = passes.kernel.expectations(
            passes.rows, self.labels, passes.row_weights, passes.pack(weights), sums, minus_observed, table
        )
        if out is not None and sums is not None:
            passes.unpack(sums, out)
        return loss

    @cached_property
    def observed(self) -> Vector:
        passes, totals = self.exact, np.empty(self.n_weights)
        sums = passes.sums_for(totals)
        passes.kernel.observed(passes.rows, self.labels, passes.row_weights, sums)
        return passes.unpack(sums, totals)
