"""Finding the columns to blame when a fit is ill-posed in double precision."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import linalg, sparse

from maxent_fast.arrays import Array
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian, Problem
from maxent_fast.solvers import FitResult, Status

# The square of a smaller value, times a small probability, underflows.
MIN_COLUMN_SIZE = 1e-100
# A dependence holds in any sample of the rows. That of this many of the fullest columns takes 10 ms to factorise.
MAX_COLUMNS, ROWS_PER_COLUMN, MIN_ROWS = 100, 4, 200
# Singular values of columns of unit length. Up to the first, they are exactly dependent, which harms nothing. Up to
# the second the solvers treat them as if they were. Up to the third they can stall a fit.
EXACT, TREATED_AS_EXACT, TROUBLESOME = 1e-14, 1e-11, 1e-6
# A column with less than this part in a singular vector is not involved.
MIN_PART = 0.01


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


def dependent_columns(result: FitResult, matrix: Matrix, baselines: Callable[[Array], Array | None]) -> Sequence[int]:
    """The columns that follow from each other nearly, but not exactly: as nearly as matters after this result.

    `baselines` gives, for some rows, the rows that only their differences from count; or None for zero.
    """
    if matrix.values is None:
        return []
    columns = np.sort(np.argsort(-matrix.column_counts, kind="stable")[:MAX_COLUMNS])
    n_rows = min(max(MIN_ROWS, ROWS_PER_COLUMN * len(columns)), matrix.shape[0])
    rows, X = np.linspace(0, matrix.shape[0] - 1, n_rows).astype(np.int64), matrix.to_scipy()
    sample = _dense(X[rows][:, columns])
    norms = np.linalg.norm(sample, axis=0)
    if (others := baselines(rows)) is not None:
        sample -= _dense(X[others][:, columns])
    varies = sample.any(axis=0)
    columns, sample = (
        columns[varies],
        sample[:, varies] / np.maximum(norms[varies], np.abs(sample[:, varies]).max(axis=0)),
    )
    # The default driver leaves values near 1e-14 in place of zeros.
    _, values, vectors = linalg.svd(sample, full_matrices=False, lapack_driver="gesvd")
    is_weak = (values > EXACT) & (values < (TREATED_AS_EXACT if result.converged else TROUBLESOME))
    return columns[(np.abs(vectors[is_weak]) > MIN_PART).any(axis=0)].tolist()


def _dense(X: Any) -> Array:
    return (X.toarray() if sparse.issparse(X) else X).astype(np.float64)
