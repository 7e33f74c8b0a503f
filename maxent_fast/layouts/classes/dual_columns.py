"""The columns as dual ascent sees them: centred, and each with a rate of its own.

A row's step is sized for its largest columns, so beside a column of incomes the others would hardly move. A weak prior
has the same effect as large values. Such a column gets the rate that a column of typical size would have.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.features import ClassFeatures
from maxent_fast.kernels import matrices
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty

# The mean of about this many rows is within a fortieth of a standard deviation of the column's.
CENTRING_ROWS = 2000
# This many rows show every column that is common enough to slow most of them.
SIZING_ROWS = 300
# A large column's squares are this many times a typical column's. With less there is little to gain.
LARGE_SQUARE = 4.0
# It also makes up this fraction of a typical row's squared norm.
LARGE_PART = 0.25
# Such columns are slowed only if they outweigh all others by this factor. Slowing the commonest words of `news-counts`,
# which come to half of it, makes that fit ten times longer.
DOMINANCE = 4.0
# Once slowed, they may add this fraction to a row's squared norm. Beside thousands of columns, less makes them lag.
SLOWED_PART = 0.5
# An outlier's row learns slowly, so no value counts as more than this many typical squares. Without it, `survey`: 3.
MAX_OUTLIER = 10.0
# Outliers or not, a column moves its weight as fast as an indicator in this many rows.
MIN_ROWS = 1000
# No rate is higher, since the sample may lack a column whose prior is next to none.
MAX_RELATIVE_RATE = 30.0


class ColumnRates(NamedTuple):
    rates: Vector | None = None
    """For each column, relative to a typical one. None means all ones."""
    large: Array | None = None
    """The columns that lack a prior, and then those whose rate was lowered, the largest first."""
    large_values: Any = None
    """Those columns as they were given, dense or sparse."""


def column_means(matrix: Matrix, features: ClassFeatures) -> Vector | None:
    """The mean of each column that is in every row, which the intercepts can absorb, and 0 for the others."""
    if matrix.values is None or not features.has_intercept or features.pair_starts is not None:
        return None
    is_full = matrix.column_counts == matrix.shape[0]
    return is_full * _sample(matrix, CENTRING_ROWS).astype(np.float64).mean(axis=0) if is_full.any() else None


def centred(matrix: Matrix, means: Vector | None, dtype: DTypeLike, n_threads: int = 1) -> Matrix:
    if means is None or matrix.values is None:
        return matrix.astype(dtype)
    values = np.empty(matrix.n_entries, dtype)
    matrices.subtract_means(matrix.starts, matrix.columns, matrix.values, means, values, n_threads)
    return matrix.with_values(values)


def column_rates(matrix: Matrix, means: Vector | None, features: ClassFeatures, penalty: Penalty) -> ColumnRates:
    """For the matrix as it will be without these means."""
    priors, free = _rates_of_priors(features, penalty), free_columns(features, penalty)
    if priors is None and matrix.values is None and not len(free):
        return ColumnRates()
    columns, squares, frequencies = _sampled_sizes(matrix, means)
    squares = squares if priors is None else squares * priors[columns]
    typical, parts = float(np.median(squares)) if len(columns) else 1.0, squares * frequencies
    is_large = (squares > LARGE_SQUARE * typical) & (parts > LARGE_PART * typical * frequencies.sum())
    is_large &= parts[is_large].sum() > DOMINANCE * parts[~is_large].sum()
    large = columns[is_large][np.argsort(-squares[is_large])]
    if not len(large := np.append(free, large[~np.isin(large, free)])):
        return ColumnRates(None if priors is None else priors.clip(max=MAX_RELATIVE_RATE))
    rates, values = np.ones(matrix.shape[1]) if priors is None else priors, matrix.to_scipy()[:, large]
    allowed = max(typical, SLOWED_PART * parts[~np.isin(columns, large)].sum() / len(large))
    sizes = _sizes(values, None if means is None else means[large])
    rates[large] = allowed / np.where(sizes > 0, sizes, allowed)
    # A free column's units are arbitrary, so its rate has no limit.
    rates = rates.clip(max=np.where(np.isin(np.arange(len(rates)), free), np.inf, MAX_RELATIVE_RATE))
    return ColumnRates(rates, large, values)


def _sizes(values: Any, means: Vector | None) -> Vector:
    """The square of the value for which each column's rate is set."""
    squares = sparse.csc_array(centred(Matrix.viewing(values), means, np.float64).squared().to_scipy())
    sums, outliers = squares.sum(axis=0), squares.max(axis=0).toarray().ravel()
    typical = sums / np.maximum(np.diff(squares.indptr), 1)
    return np.maximum(typical, np.minimum(outliers / MAX_OUTLIER, sums / MIN_ROWS))


def free_columns(features: ClassFeatures, penalty: Penalty) -> Array:
    """Those with a weight that has no prior."""
    if penalty.covers_all:
        return np.zeros(0, int)
    is_free = np.broadcast_to(penalty.l2 + penalty.l1 == 0, features.n_pairs)
    return np.unique(features.pairs_at(np.flatnonzero(is_free))[0])


def _rates_of_priors(features: ClassFeatures, penalty: Penalty) -> Vector | None:
    """The inverse of each column's strongest L2 term, relative to the median."""
    if len(penalty.l2) == 1 or penalty.has_bare_l1:
        return None
    starts = features.listed()[0][: features.n_predicates + 1]
    is_used, rates = np.diff(starts) > 0, np.ones(features.n_predicates)
    strengths = np.maximum.reduceat(penalty.l2, starts[:-1][is_used])
    typical = np.median(strengths[strengths > 0])
    rates[is_used] = typical / np.where(strengths > 0, strengths, typical)
    return rates if (rates != 1).any() else None


def _sample(matrix: Matrix, n_rows: int) -> Any:
    return matrix.to_scipy()[:: max(1, matrix.shape[0] // n_rows)]


def _sampled_sizes(matrix: Matrix, means: Vector | None) -> tuple[Array, Vector, Vector]:
    """The columns in some rows, the mean square of each one's non-zeros, and the fraction of the rows that have one."""
    sample = centred(Matrix.viewing(_sample(matrix, SIZING_ROWS)), means, np.float64).to_scipy()
    if sparse.issparse(sample):
        counts = np.bincount(sample.indices, sample.data != 0)
        sums = np.bincount(sample.indices, np.square(sample.data, dtype=np.float64))
    else:
        counts, sums = np.count_nonzero(sample, axis=0), np.einsum("ij,ij->j", sample, sample, dtype=np.float64)
    columns = np.flatnonzero(sums > 0)
    return columns, sums[columns] / counts[columns], counts[columns] / sample.shape[0]
