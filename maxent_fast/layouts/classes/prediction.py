"""Scores, probabilities and best labels, with no array beside the answer."""

from enum import IntEnum

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, Vector
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.matrix import Matrix


class Output(IntEnum):
    """In the order of the kernel's enumeration."""

    SCORES = 0
    PROBABILITIES = 1
    LOG_PROBABILITIES = 2
    BEST_LABELS = 3
    BEST_SCORES = 4
    SCORE_RANGES = 5


def predict(
    matrix: Matrix, features: ClassFeatures, weights: Vector, intercepts: Vector, output: Output, n_threads: int
) -> Array:
    """A row of answers for each row. `weights` holds the pairs' weights alone. Listed pairs need a sparse matrix."""
    kernel = kernels.family("classes")
    matrix, width = matrix.astype(np.float64), features.width
    pitch, padding = width, -width % kernel.N_LANES
    if padding and width > 1 and features.pair_starts is None and matrix.n_entries > 16 * features.n_predicates:
        pitch, weights = width + padding, np.pad(weights.reshape(-1, width), ((0, 0), (0, padding))).reshape(-1)
    rows = kernel.Rows(
        matrix.starts,
        matrix.columns,
        matrix.values,
        *matrix.shape,
        width,
        pitch,
        False,
        features.pair_starts,
        features.pair_labels,
        None,
        n_threads,
    )
    n_answers = width if output is Output.SCORES else 1 if output is Output.BEST_LABELS else features.n_labels
    answers = np.empty((matrix.shape[0], n_answers))
    if not kernel.predict(rows, weights, intercepts, output, answers):
        Matrix.of(matrix.to_scipy())
        raise ValueError("A score is not finite: the model's weights contain NaN or are too large for this input.")
    return answers


def score_range(passes: Passes, direction: Vector) -> float:
    ranges = np.empty((passes.matrix.shape[0], 1))
    finite = passes.kernel.predict(passes.rows, passes.pack(direction), None, Output.SCORE_RANGES, ranges)
    return float(ranges.max(initial=0)) if finite else np.inf
