"""The local condition of convergence: every training row's probabilities are close to the optimum's.

A relative gap cannot ensure that alone. A millionth of a large objective may be all the loss of a small group.
"""

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian, Problem

# Beyond this ratio of the heaviest row to the lightest, only a Newton step is trusted to find a group that is wrong.
MAX_EVEN_RATIO = 100


def probability_tol(tol: float) -> float:
    """0.01 at a `tol` of 1e-6. The objective is quadratic in the probabilities' errors, hence the root."""
    return 10 * float(np.sqrt(tol))


def lightest_row(problem: Problem) -> float:
    return problem.row_weight_range[0] if isinstance(problem, HasHessian) else 1.0


def has_even_rows(problem: HasHessian) -> bool:
    lightest, heaviest = problem.row_weight_range
    return heaviest <= MAX_EVEN_RATIO * lightest


def error_from_gap(gap: float, row_weight: float) -> float:
    """The most that a row's probabilities can be off, if this gap is all its own.

    The objective exceeds the optimum by at least Σ s · KL(p* ‖ p), and KL ≥ 2 · |p* − p|² (Pinsker's inequality).
    """
    return float(np.sqrt(max(gap, 0) / (2 * row_weight)))


def error_from_gradient(penalty: Penalty, weights: Vector, gradient: Vector, row_weight: float) -> float:
    """The most that one weight's residual r could shift a row: r · h / (h + λ), which peaks at a curvature h = λ.

    It asks nothing of the loss's curvature, and so also covers a group that lies in the difference of two columns.
    """
    # A weight that overcomes its L1 term has at least about that term's square as curvature.
    curvature = float((penalty.l2 * row_weight + penalty.l1**2).min())
    return penalty.largest_pseudo_gradient(weights, gradient) / (4 * np.sqrt(curvature)) if curvature else np.inf


def intercept_error(problem: Problem, penalty: Penalty, weights: Vector, gradient: Vector) -> float:
    """Twice the most that an intercept's own Newton step could change a probability. No prior limits that step."""
    n = penalty.n_penalised
    if n == len(weights):
        return 0.0
    return float((np.abs(gradient[n:]) / np.maximum(problem.hessian_diagonal(weights)[n:], 1e-300)).max()) / 2


def coordinate_error(problem: Problem, penalty: Penalty, weights: Vector, pseudo_gradient: Vector) -> float:
    """An estimate from the most that any one weight could gain by itself, with a margin for those that share a row."""
    curvatures = np.array(problem.hessian_diagonal(weights))
    curvatures[: penalty.n_penalised] += penalty.l2
    if not isinstance(problem, HasHessian):
        # Its features are taken to be indicators. A probability moves by at most a quarter of a change in log-odds.
        steps = np.divide(pseudo_gradient, np.maximum(curvatures, 1, out=curvatures), out=curvatures)
        return float(np.abs(steps, out=steps).max(initial=0)) / 4
    gains = np.square(pseudo_gradient) / np.maximum(2 * curvatures, 1e-100)
    return 2 * error_from_gap(float(gains.max(initial=0)), lightest_row(problem))
