"""Exponential tilting, which makes a dual point accurate along a few columns that are large or have no prior.

The duality gap grows as the square of a column's gradient, so in a column of incomes it needs more digits than dual
ascent has. Newton's method finds them: it tilts the rows' distributions, q ∝ q · exp(x · d), with d on those columns
and the intercepts alone. Any distributions give a true bound, so this affects only how tight it is.
Without a prior, a column's gradient must vanish for there to be any bound.
"""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.classes.dual_points import MAX_RESIDUAL, MAX_SCORE, feasible_dual_point
from maxent_fast.layouts.classes.loss import ClassLoss
from maxent_fast.penalty import Penalty
from maxent_fast.problem import DualPoint

# The system for this many weights costs about ten passes.
MAX_WEIGHTS = 600
MAX_STEPS = 8
# After a step that changes no score by more than this, too little is left to matter under a prior.
LAST_CHANGE = 1e-6
# Without one, what is left must be rounding.
LAST_FREE_CHANGE = 1e-10
# Scores that must change by more than this are too far off to prove anything.
MAX_CHANGE = 1.0
# Rows are taken so many numbers at a time, which stay in a core's own cache.
BLOCK_NUMBERS = 100_000


def max_columns(width: int) -> int:
    return max(1, MAX_WEIGHTS // width - 1)


class Tilt:
    def __init__(self, problem: ClassLoss, penalty: Penalty, columns: Array, values: Any) -> None:
        features, width = problem.features, problem.features.width
        self._problem, self._penalty = problem, penalty
        columns = columns[: max_columns(width)]
        values = values[:, : len(columns)]
        values = np.asarray(values.toarray() if sparse.issparse(values) else values, np.float64)
        self._X = np.vstack([values.T, np.ones((int(features.has_intercept), len(values)))])
        starts, labels = features.listed()
        predicates = np.append(columns, features.n_predicates)[: len(self._X)]
        runs = [np.arange(starts[j], starts[j + 1]) for j in predicates.tolist()]
        self._places = np.concatenate(runs)
        """The weights of those columns, in the flat vector."""
        self._cells = np.repeat(np.arange(len(runs)), [len(run) for run in runs]) * width
        """The same in a table of columns × scores."""
        self._cells += labels[self._places] - (features.n_labels - width)

    def dual_point(self, logs: Array, weights: Vector) -> DualPoint | None:
        """From a table of log-probabilities, tilted until the prior at these weights balances its gradient."""
        problem, penalty = self._problem, self._penalty
        tilted, has_settled = self._tilted(logs, weights, LAST_CHANGE if penalty.covers_all else LAST_FREE_CHANGE)
        found = feasible_dual_point(problem.exact, problem.labels, logs=tilted)
        if found is None or penalty.covers_all:
            return found
        is_free = (penalty.per_weight(penalty.l2 + penalty.l1, len(weights), 1) == 0) & ~penalty.is_fixed(weights)
        is_free, units = is_free[self._places], np.abs(self._X).max(axis=1)[self._cells // problem.features.width]
        places, residuals = self._places[is_free], np.abs(found.gradient[self._places[is_free]])
        residual = float((residuals / np.maximum(units[is_free], 1e-300)).sum())
        # Where a weight has no optimum, the steps do not shrink.
        if not has_settled or residual > MAX_RESIDUAL * problem.row_weights.sum():
            return None
        found.gradient[places] = 0
        return found._replace(constant=found.constant - MAX_SCORE * residual - float(residuals @ abs(weights[places])))

    def _tilted(self, logs: Array, weights: Vector, last_change: float) -> tuple[Array, bool]:
        """A copy of the table, and whether the last step was as short as that."""
        width, is_free = self._problem.features.width, ~self._penalty.is_fixed(weights)[self._places]
        places, cells = self._places[is_free], self._cells[is_free]
        prior_gradient = np.empty_like(weights)
        self._penalty.value_and_pseudo_gradient(weights, np.zeros_like(weights), prior_gradient)
        # Label by label, so that NumPy's loops run along the rows.
        scores, inverse = np.array(logs[:, :width].T, np.float64, order="C"), None
        observed, size = self._observed(), 0.0
        for _ in range(MAX_STEPS if len(cells) else 0):
            probabilities = _normalise(scores)
            if inverse is None:
                inverse = _pseudo_inverse(self._hessian(probabilities)[np.ix_(cells, cells)])
            gradient = (self._X * self._problem.row_weights) @ probabilities.T - observed
            step = np.zeros_like(gradient)
            step.flat[cells] = -inverse @ (gradient.flat[cells] + prior_gradient[places])
            changes = step.T @ self._X
            size = max(changes.max(), -changes.min())
            if not size < MAX_CHANGE:
                break
            scores += changes
            if size < last_change:
                break
        _normalise(scores)
        tilted = logs.astype(np.float64)
        tilted[:, :width] = scores.T
        return tilted, bool(size < last_change)

    def _observed(self) -> Array:
        problem, n_labels = self._problem, self._problem.features.n_labels
        totals = [np.bincount(problem.labels, column * problem.row_weights, n_labels) for column in self._X]
        return np.array(totals)[:, -problem.features.width :]

    def _hessian(self, probabilities: Array) -> Array:
        """Σ s · xxᵀ ⊗ (diag q − qqᵀ)"""
        (n_columns, n_rows), width = self._X.shape, len(probabilities)
        size, scored = n_columns * width, np.arange(width)
        products, sums = np.zeros((size, size)), np.zeros((size, n_columns))
        block = max(BLOCK_NUMBERS // size, size)
        for first in range(0, n_rows, block):
            X = self._X[:, first : first + block] * np.sqrt(self._problem.row_weights[first : first + block])
            spread = (X[:, None] * probabilities[:, first : first + block]).reshape(size, -1)
            products -= spread @ spread.T
            sums += spread @ X.T
        products.reshape(n_columns, width, n_columns, width)[:, scored, :, scored] += sums.reshape(
            n_columns, width, n_columns
        ).swapaxes(0, 1)
        return products


def _normalise(scores: Array) -> Array:
    """Make scores that are near log-probabilities exactly so, and return the probabilities. One score is log-odds."""
    if len(scores) == 1:
        return 1 / (1 + np.exp(np.minimum(-scores, 700)))
    probabilities = np.exp(scores)
    totals = probabilities.sum(axis=0)
    scores -= np.log(totals)
    probabilities /= totals
    return probabilities


def _pseudo_inverse(hessian: Array) -> Array:
    """Whatever the columns' units. It ignores the flat directions."""
    scales = 1 / np.sqrt(np.maximum(hessian.diagonal(), 1e-250))
    return linalg.pinvh(hessian * scales * scales[:, None], rtol=1e-11) * scales * scales[:, None]
