"""Scores, probabilities and best labels, with no array beside the answer."""

from contextlib import AbstractContextManager, nullcontext
from enum import IntEnum
from typing import Any

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, Vector, aligned_zeros
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.matrix import Matrix

# Padding the weights to whole vectors pays once each is read this often.
PADDING_ROWS = 64


class Output(IntEnum):
    """In the order of the kernel's enumeration."""

    SCORES = 0
    PROBABILITIES = 1
    LOG_PROBABILITIES = 2
    BEST_LABELS = 3
    BEST_SCORES = 4
    SCORE_RANGES = 5


def predict(
    matrix: Matrix,
    coef: Any,
    intercepts: Vector,
    n_labels: int,
    output: Output,
    n_threads: int,
    blas_limit: AbstractContextManager[None] | None = None,
) -> Array:
    """A row of answers for each row. `coef` is dense or sparse, with a row per label or one row for two labels.

    Outside a fit, `blas_limit` must hold BLAS to one thread. It is slow to enter, so only products enter it.
    """
    kernel, (width, n_predicates) = kernels.classes(), coef.shape
    if n_predicates != matrix.shape[1] or len(intercepts) != width or max(width, 2) != n_labels:
        raise ValueError("The model's coef_, intercept_ and classes_ disagree in size with each other or with X.")
    pitch, padding, pair_starts, pair_labels = width, -width % kernel.N_LANES, None, None
    if not isinstance(coef, np.ndarray) and width == 1:
        coef = coef.toarray()
    if isinstance(coef, np.ndarray):
        table = coef.T
        if padding and width > 1 and matrix.n_entries > PADDING_ROWS * n_predicates:
            pitch = width + padding
            table = aligned_zeros(n_predicates * pitch, np.float64).reshape(-1, pitch)
            table[:, :width] = coef.T
        weights: Array | None = np.ascontiguousarray(table, np.float64).reshape(-1)
    else:
        pairs = Matrix.viewing(coef.tocsc().T).astype(np.float64)
        pair_starts, pair_labels, weights = pairs.starts, pairs.columns, pairs.values
        # A NaN in a column without pairs would never reach a score.
        matrix = Matrix.of(matrix.to_csr())
    rows = kernel.ClassRows(
        matrix, width, pitch=pitch, n_threads=n_threads, pair_starts=pair_starts, pair_labels=pair_labels
    )
    n_answers = width if output is Output.SCORES else 1 if output is Output.BEST_LABELS else n_labels
    answers = np.empty((matrix.shape[0], n_answers))
    with blas_limit if blas_limit and rows.uses_blas else nullcontext():
        is_finite = kernel.predict(rows, weights, np.ascontiguousarray(intercepts, np.float64), output, answers)
    if not is_finite:
        Matrix.of(matrix.to_scipy())
        raise ValueError("A score is not finite: the model's weights contain NaN or are too large for this input.")
    return answers


def score_range(passes: Passes, direction: Vector) -> float:
    ranges = np.empty((passes.matrix.shape[0], 1))
    finite = passes.kernel.predict(passes.rows, passes.pack(direction), None, Output.SCORE_RANGES, ranges)
    return float(ranges.max(initial=0)) if finite else np.inf
