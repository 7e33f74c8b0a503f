"""The loss over candidate sets, with the extras that a solver can ask for."""

from functools import cached_property

import numpy as np

from maxent_fast.arrays import Array, Vector, run_starts, weight_range
from maxent_fast.layouts.candidates import scaling
from maxent_fast.layouts.candidates.hessian import CandidateHessian
from maxent_fast.layouts.candidates.loss import CandidateLoss
from maxent_fast.layouts.candidates.sampled_hessian import sampled_hessian
from maxent_fast.problem import SampledHessian, Scaler

# A bound on a step's score range that is below this decides every question that the exact range would.
NEGLIGIBLE_RANGE = 1e-3


class CandidateProblem(CandidateLoss):
    """The loss, with every protocol that this layout offers."""

    def hessian(self, weights: Vector, *, single_precision: bool = False) -> CandidateHessian:
        return CandidateHessian(self, weights)

    @cached_property
    def pass_work(self) -> float:
        # In the class layout's units, where fetching an entry costs as much as a vector of eight products.
        return (8.0 if self.rows.is_dense else 18.0) * self.rows.matrix.n_entries + 90.0 * self.rows.n_rows

    @cached_property
    def matrix_work(self) -> float:
        n, row_starts = self.n_weights, self.rows.matrix.starts
        if row_starts is None:
            return self.pass_work + self.rows.n_rows * (n + 8) ** 2 / 2
        lengths = np.concatenate([np.diff(row_starts), np.minimum(np.diff(row_starts[self.starts]), n)])
        return self.pass_work + 4.0 * float(np.square(lengths + 4.0).sum()) + 8.0 * n**2

    def score_range(self, direction: Vector) -> float:
        """Exact unless it is negligible: then a bound that takes no pass stands in."""
        lowest, highest = self.matrix.value_range
        bound = (max(highest, 0) - min(lowest, 0)) * float(np.abs(direction).sum())
        if bound < NEGLIGIBLE_RANGE:
            return bound
        scores, firsts = self.rows.multiply(direction), self.starts[:-1]
        return float((np.maximum.reduceat(scores, firsts) - np.minimum.reduceat(scores, firsts)).max(initial=0))

    @cached_property
    def row_weight_range(self) -> tuple[float, float]:
        return weight_range(self.set_totals)

    def column_units(self) -> Vector:
        if not self.rows.is_dense:
            return self.rows.matrix.column_sizes()
        X, firsts = self.rows.matrix.to_scipy(), self.starts[:-1]
        return (np.maximum.reduceat(X, firsts) - np.minimum.reduceat(X, firsts)).max(axis=0, initial=0)

    def evenly_weighted(self) -> "CandidateProblem":
        is_kept = self.set_totals > 0
        rows = np.repeat(is_kept, self.sizes)
        matrix = self.matrix if is_kept.all() else self.matrix.take(rows)
        starts, counts = run_starts(self.sizes[is_kept]), np.sign(self.counts[rows])
        return CandidateProblem(matrix, starts, counts, None, self.rows.n_threads)

    def sampled_hessian(self, weights: Vector, features: Array, n_draws: Vector) -> SampledHessian:
        return sampled_hessian(self, weights, features, n_draws)

    def simultaneous_scaler(self, *, own_totals: bool) -> Scaler:
        return scaling.simultaneous_scaler(self, own_totals)

    def sequential_scaler(self) -> Scaler:
        return scaling.SequentialScaler(self, self.matrix, self.starts, self.set_totals, self.rows.n_threads)
