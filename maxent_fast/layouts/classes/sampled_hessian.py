"""A classifier's Hessian among a few of its weights, on the cells that carry its curvature."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector, run_starts
from maxent_fast.layouts.classes.loss import ClassLoss
from maxent_fast.layouts.classes.passes import Passes
from maxent_fast.layouts.classes.prediction import Output
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.layouts.sampled_hessian import MAX_ENTRIES, hessian_of_cells, inverse_curvatures
from maxent_fast.problem import SampledHessian

# With more of the entries than this in the columns that are used, a copy of them would save too little.
MAX_NARROWED_ENTRIES = 0.7


def sampled_hessian(problem: ClassLoss, weights: Vector, chosen: Array, n_draws: Vector) -> SampledHessian:
    problem, weights, places = _without_unused_columns(problem, weights, chosen)
    passes, features, random = problem.fast, problem.features, np.random.default_rng(0)
    probabilities, draws = _expected_draws(passes, weights, places, n_draws)
    chances = np.minimum(draws.max(axis=1), 1)
    rows = np.flatnonzero(random.random(len(chances)) < chances)
    X = passes.matrix.to_scipy()[rows].astype(passes.dtype, copy=False)
    X = features.with_ones(X) if sparse.issparse(X) else np.pad(X, ((0, 0), (0, 1)), constant_values=1)
    probabilities, chances, row_weights = (
        probabilities[rows].astype(np.float64),
        chances[rows],
        problem.row_weights[rows],
    )
    predicates, labels = features.pairs_at(places)
    rarities = -np.append(problem.matrix.column_counts, len(problem.labels))
    order = np.lexsort((rarities[predicates], labels))
    chosen, predicates, labels = chosen[order], predicates[order], labels[order]
    if features.width == 1:
        masses = row_weights * probabilities[:, 0] * probabilities[:, 1] / chances
        return hessian_of_cells(chosen, _by_columns(X, predicates), masses, None)

    # A row that is drawn keeps its likeliest cell and its strongest rival, and each of the others by chance.
    draws = np.minimum(draws[rows], 1)
    draws[np.arange(len(rows)), probabilities.argmax(axis=1)] = chances
    cell_labels, rows = np.nonzero((random.random(draws.shape) * chances[:, None] < draws).T)
    masses = row_weights[rows] * probabilities[rows, cell_labels] / draws[rows, cell_labels]
    cuts = np.arange(1, features.width)
    blocks = [
        _by_columns(X[label_rows], label_predicates)
        for label_rows, label_predicates in zip(
            np.split(rows, np.searchsorted(cell_labels, cuts)),
            np.split(predicates, np.searchsorted(labels, cuts)),
            strict=True,
        )
    ]
    return hessian_of_cells(chosen, _diagonal_of(blocks), masses, rows)


def _without_unused_columns(problem: ClassLoss, weights: Vector, chosen: Array) -> tuple[ClassLoss, Vector, Array]:
    """A working set has few of the columns. Return its places among the weights that are left."""
    features, matrix = problem.features, problem.matrix
    if features.pair_starts is not None:
        return problem, weights, chosen
    table = weights.reshape(-1, features.width)
    is_used = np.asarray(table.any(axis=1))
    is_used[chosen // features.width] = is_used[features.n_predicates :] = is_used[0] = True
    is_used_column = is_used[: features.n_predicates]
    if matrix.column_counts[is_used_column].sum() > MAX_NARROWED_ENTRIES * matrix.n_entries:
        return problem, weights, chosen
    X = matrix.to_scipy()
    X = X[:, np.flatnonzero(is_used_column)] if sparse.issparse(X) else X.compress(is_used_column, axis=1)
    features, kept = replace(features, n_predicates=X.shape[1]), np.flatnonzero(np.repeat(is_used, features.width))
    narrow = ClassLoss(
        replace(Matrix.viewing(X), known_range=matrix.value_range),
        problem.labels,
        problem.row_weights,
        features,
        problem.n_threads,
    )
    return narrow, weights[kept], kept.searchsorted(chosen)


def _expected_draws(passes: Passes, weights: Vector, chosen: Array, n_draws: Vector) -> tuple[Array, Array]:
    """Each cell's probability, and the draws that it deserves as a rival of its row's likeliest."""
    features, squares, n_rows = passes.features, passes.squares(), passes.matrix.shape[0]
    probabilities, draws = (np.empty((n_rows, n), passes.dtype) for n in (features.n_labels, features.width))
    passes.kernel.predict(passes.rows, passes.pack(weights), None, Output.PROBABILITIES, probabilities)
    counts = np.append(passes.matrix.column_counts, n_rows)[features.pairs_at(chosen)[0]]
    diagonal = passes.variance_sums(weights, squares)
    # In a row that is unsure, the mean has the entries of every cell that is drawn.
    rivals = 1 + (1 - float(probabilities.max(axis=1).mean())) * (features.width - 1)
    inverses = inverse_curvatures(diagonal, chosen, n_draws, counts.sum() / draws.size * np.sqrt(rivals))
    passes.kernel.predict(passes.rows_of(squares), passes.pack(inverses), None, Output.SCORES, draws)
    np.minimum(draws, 1e25, out=draws)
    if features.width == 1:
        draws[:, 0] *= probabilities[:, 0] * probabilities[:, 1] * passes.row_weights
        return probabilities, draws
    likeliest = np.arange(n_rows), probabilities.argmax(axis=1)
    # A cell without weights of its own still adds curvature to those of its rivals.
    draws += np.einsum("ik,ik->i", draws, probabilities)[:, None]
    draws *= probabilities
    draws *= passes.row_weights[:, None] / 2
    draws[likeliest] = 0
    return probabilities, draws


def _by_columns(X: Any, columns: Array) -> sparse.csc_array:
    if sparse.issparse(X):
        return X[:, columns].tocsc()
    # SciPy's conversion would spend its time looking for zeros.
    rows, starts = np.tile(np.arange(len(X), dtype=np.int32), len(columns)), len(X) * np.arange(len(columns) + 1)
    starts = starts.astype(np.int32) if starts[-1] <= MAX_ENTRIES else starts
    return sparse.csc_array((X.T[columns].reshape(-1), rows, starts), (len(X), len(columns)))


def _diagonal_of(blocks: list[sparse.csc_array]) -> sparse.csc_array:
    """As `sparse.block_diag`, without its detour through coordinates."""
    firsts = run_starts(np.array([block.shape[0] for block in blocks]))
    cells = np.concatenate([block.indices + int(first) for block, first in zip(blocks, firsts, strict=False)])
    starts = run_starts(np.concatenate([np.diff(block.indptr) for block in blocks]))
    values = np.concatenate([block.data for block in blocks])
    return sparse.csc_array((values, cells, starts), shape=(firsts[-1], len(starts) - 1))
