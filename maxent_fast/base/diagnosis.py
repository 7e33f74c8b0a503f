"""Finding the columns to blame when a fit is ill-posed in double precision."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from scipy import linalg

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import dense
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian, Problem
from maxent_fast.solvers import FitResult, Status

# The square of a smaller value, times a small probability, underflows.
MIN_COLUMN_SIZE = 1e-100
# Only the columns with the most entries are examined. This many take 10 ms to factorise.
MAX_COLUMNS = 100
# A dependence holds in any sample of the rows, and one that is much taller than wide shows no false ones.
ROWS_PER_COLUMN = 4
MIN_ROWS = 200
# Columns of unit length with a singular value up to this are exactly dependent, which harms nothing.
EXACT = 3e-15
# With a singular value up to this, the solvers treat the columns as exactly dependent.
TREATED_AS_EXACT = 1e-11
# With a singular value up to this, the columns can stall a fit.
TROUBLESOME = 1e-4
# A column with less than this part in a singular vector is not involved.
MIN_PART = 0.01
# Noise in the last digits of a column gains ½ χ²(1) times a row's weight. It exceeds this once in 100,000 times.
MAX_NOISE_GAIN = 10.0
# The changes in log-odds at which a weak direction is tried.
TRIAL_RANGES = (-1.0, -0.25, 0.25, 1.0)
MAX_TRIED = 3


def refuse_tiny_columns(result: FitResult, problem: Problem, penalty: Penalty, name_of: Callable[[int], str]) -> None:
    """Such a column always spoils the proof, so only a fit that failed needs the pass to look for one."""
    if result.status in (Status.CONVERGED, Status.INTERRUPTED) or not isinstance(problem, HasHessian):
        return
    is_free = penalty.per_weight(penalty.l2 + penalty.l1, problem.n_weights) < MIN_COLUMN_SIZE
    units = problem.column_units() if is_free.any() else np.zeros(problem.n_weights)
    if (is_tiny := is_free & (units > 0) & (units < MIN_COLUMN_SIZE)).any():
        raise ValueError(
            f"The column {name_of(int(is_tiny.argmax()))} varies by less than {MIN_COLUMN_SIZE:g}, which is too little "
            "to fit without a prior. Scale it up."
        )


def check_dependence(
    result: FitResult,
    problem: Problem,
    penalty: Penalty,
    weights: Vector,
    matrix: Matrix,
    baselines: Callable[[Array], Array] | None,
    as_weights: Callable[[Vector], Iterable[Vector]],
) -> tuple[FitResult, list[int]]:
    """The columns that nearly follow from each other, where that matters, and the result as it must then be reported.

    The solvers take columns that agree to 11 digits as dependent. That is right if their last digits are noise, and
    wrong if those predict the outcomes, as the difference between two timestamps may.

    Where only differences between rows matter, `baselines` gives the row to subtract from each. `as_weights` gives
    the directions of the flat weights that a combination of columns stands for.
    """
    if (
        not isinstance(problem, HasHessian)
        or matrix.values is None
        or not _may_matter(result, penalty, matrix, problem)
    ):
        return result, []
    combinations, named = _weak_combinations(matrix, baselines, TREATED_AS_EXACT if result.converged else TROUBLESOME)
    if not (result.converged and len(combinations)):
        return result, named

    def objective(weights: Vector) -> float:
        penalty.clip(weights)
        return problem.evaluate(weights) + penalty.value(weights)

    worthwhile = objective(weights.copy()) - MAX_NOISE_GAIN * problem.row_weight_range[1]
    for direction in (direction for found in combinations[:MAX_TRIED] for direction in as_weights(found)):
        size = problem.score_range(direction)
        if size and any(objective(weights + length / size * direction) < worthwhile for length in TRIAL_RANGES):
            return replace(result, status=Status.STALLED, bound=np.inf, is_estimate=False), named
    return replace(result, is_estimate=True), named


def _may_matter(result: FitResult, penalty: Penalty, matrix: Matrix, problem: HasHessian) -> bool:
    """A prior that outweighs all that the last digits could add leaves nothing to find."""
    if not result.converged:
        return result.status is Status.STALLED
    size = TREATED_AS_EXACT * max(np.abs(matrix.value_range))
    weight = problem.row_weight_range[1] * matrix.shape[0]
    return bool(((penalty.l2 <= 1e6 * size**2 * weight) & (penalty.l1 <= size * weight)).any())


def _weak_combinations(
    matrix: Matrix, baselines: Callable[[Array], Array] | None, limit: float
) -> tuple[Array, list[int]]:
    """A row for each combination of columns that is small, but not zero, in a sample of the rows; and its columns."""
    columns = np.sort(np.argsort(-matrix.column_counts, kind="stable")[:MAX_COLUMNS])
    n_rows = min(max(MIN_ROWS, ROWS_PER_COLUMN * len(columns)), matrix.shape[0])
    rows, X = np.linspace(0, matrix.shape[0] - 1, n_rows).astype(np.int64), matrix.to_scipy()
    values = dense(X[rows][:, columns]).astype(np.float64)
    sample = values if baselines is None else values - dense(X[baselines(rows)][:, columns])
    norms = np.linalg.norm(sample, axis=0)
    if not (varies := norms > 0).any():
        return np.empty((0, matrix.shape[1])), []
    # The default driver leaves values near 1e-14 in place of zeros.
    _, sizes, vectors = linalg.svd(sample[:, varies] / norms[varies], full_matrices=False, lapack_driver="gesvd")
    # Values far from zero have been rounded by that much more.
    rounding = 1e-16 * np.abs(vectors) @ (np.linalg.norm(values[:, varies], axis=0) / norms[varies])
    vectors = vectors[(sizes > np.maximum(EXACT * sizes[0], 3 * rounding)) & (sizes < limit)]
    combinations = np.zeros((len(vectors), matrix.shape[1]))
    combinations[:, columns[varies]] = vectors / norms[varies]
    return combinations, columns[varies][(np.abs(vectors) > MIN_PART).any(axis=0)].tolist()
