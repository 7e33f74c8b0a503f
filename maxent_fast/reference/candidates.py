"""The general model: p(c) ∝ exp(offset_c + F_c · w) among the candidates c of one set."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, run_starts, weight_range
from maxent_fast.problem import DualPoint
from maxent_fast.reference.scaling import Scaler


class CandidateProblem:
    """Set i has the rows `starts[i]` to `starts[i + 1]` of F. The loss is −Σ counts · log p.

    The last `n_intercepts` columns are unpenalised.
    """

    description = "the reference backend"

    def __init__(
        self, F: Any, starts: Array, counts: Vector, offsets: Vector | None = None, n_intercepts: int = 0
    ) -> None:
        self.F = sparse.csr_array(F, dtype=np.float64)
        self.n_weights, self.n_intercepts = self.F.shape[1], n_intercepts
        self.counts, self.offsets = counts, np.zeros(len(counts)) if offsets is None else offsets
        self.firsts, self.sets = starts[:-1], np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        self.set_totals = self.per_set(np.add, counts)
        self.observed = self.F.T @ counts
        self.pass_work = 16.0 * (self.F.nnz + 10 * len(counts))
        self.matrix_work = self.pass_work * (1 + self.F.nnz / max(len(self.firsts), 1))

    def per_set(self, reduction: np.ufunc, values: Vector) -> Vector:
        """Reduce over each set, and give the result to all of its candidates."""
        return reduction.reduceat(values, self.firsts)[self.sets]

    def log_probabilities(self, weights: Vector) -> Vector:
        scores = self.offsets + self.F @ weights
        scores -= self.per_set(np.maximum, scores)
        return scores - np.log(self.per_set(np.add, np.exp(scores)))

    def masses(self, weights: Vector) -> Vector:
        """The count that the model expects of each candidate."""
        return self.set_totals * np.exp(self.log_probabilities(weights))

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        logs = self.log_probabilities(weights)
        if gradient_out is not None:
            gradient_out[:] = self.F.T @ (self.set_totals * np.exp(logs) - self.counts)
        return float(-self.counts @ logs)

    def hessian(self, weights: Vector, *, single_precision: bool = False) -> "Hessian":
        return Hessian(self, np.exp(self.log_probabilities(weights)))

    def hessian_diagonal(self, weights: Vector) -> Vector:
        return self.hessian(weights).diagonal()

    def score_range(self, direction: Vector) -> float:
        scores = self.F @ direction
        return float((self.per_set(np.maximum, scores) - scores).max(initial=0))

    @property
    def row_weight_range(self) -> tuple[float, float]:
        return weight_range(self.set_totals)

    def column_units(self) -> Vector:
        return abs(self.F - self.F[self.firsts[self.sets]]).max(axis=0).toarray().reshape(-1)

    def evenly_weighted(self) -> "CandidateProblem":
        rows = self.set_totals > 0
        starts = run_starts(np.unique(self.sets[rows], return_counts=True)[1])
        return CandidateProblem(self.F[rows], starts, np.sign(self.counts[rows]), None, self.n_intercepts)

    def feasible_dual_point(self, weights: Vector) -> DualPoint | None:
        """From the probabilities that a Newton step in the intercepts alone predicts, to first order."""
        gradient, step, hessian = np.empty_like(weights), np.zeros_like(weights), self.hessian(weights)
        loss, first = self.evaluate(weights, gradient), self.n_weights - self.n_intercepts
        step[first:] = np.linalg.lstsq(hessian.among(slice(first, None)), -gradient[first:], rcond=1e-12)[0]
        predicted = gradient + hessian.product(step)
        if self.score_range(step) >= 1 or np.abs(predicted[first:]).sum() > 1e-12 * self.counts.sum():
            return None
        return DualPoint(float(loss - step @ (predicted - gradient) - predicted @ weights), predicted)

    def simultaneous_scaler(self, *, own_totals: bool) -> Scaler:
        return Scaler(self, [np.arange(self.n_weights)], own_totals)

    def sequential_scaler(self, order: Array | None = None) -> Scaler:
        return Scaler(self, list((np.arange(self.n_weights) if order is None else order)[:, None]))


class Hessian:
    """Σ over sets of total · (the covariance of F under p)."""

    def __init__(self, problem: CandidateProblem, probabilities: Vector) -> None:
        self._problem, self._probabilities = problem, probabilities
        self._masses = problem.set_totals * probabilities
        averaging = sparse.csr_array((probabilities, (problem.sets, np.arange(len(probabilities)))))
        self._means, self._totals = averaging @ problem.F, problem.set_totals[problem.firsts]

    def product(self, direction: Vector) -> Vector:
        scores = self._problem.F @ direction
        deviations = scores - self._problem.per_set(np.add, self._probabilities * scores)
        return self._problem.F.T @ (self._masses * deviations)

    def among(self, columns: slice) -> Array:
        deviations = self._problem.F[:, columns] - self._means[:, columns][self._problem.sets]
        return (deviations.T @ (deviations * self._masses[:, None])).toarray()

    def matrix(self) -> Array:
        return self.among(slice(None))

    def diagonal(self) -> Vector:
        return np.maximum(self._masses @ self._problem.F.power(2) - self._totals @ self._means.power(2), 0)

    def preconditioner(self, ridge: Vector) -> Callable[[Vector], Vector]:
        curvature = self.diagonal() + ridge + 1e-9 * (self._problem.set_totals @ self._problem.F.power(2))
        return lambda residual: residual / np.where(curvature > 0, curvature, 1)
