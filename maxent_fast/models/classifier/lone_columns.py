"""One column in place of all those that occur in just one row. In text, they are about half of the vocabulary.

Under a Gaussian prior, the best weights of a row's lone columns are in proportion to their values. So a column that
holds the norm of those values gives the same scores, the same prior and the same optimum.
"""

from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.kernels import matrices
from maxent_fast.layouts.matrix import Matrix

# Merging copies the matrix, which pays once it concerns this many weights in all.
MIN_WEIGHTS = 500_000
# It must also concern this many for each entry that is copied. 20 Newsgroups gains from it.
MIN_WEIGHTS_PER_ENTRY = 0.3


def merge_lone_columns(matrix: Matrix, width: int) -> tuple[Matrix, Any]:
    """The narrower matrix X · B, and the orthonormal columns B. Where too little is gained, the same one and None."""
    # A matrix of ones would have to store its values, which costs more than merging saves.
    if matrix.starts is None or matrix.values is None:
        return matrix, None
    counts = matrix.column_counts
    is_shared = counts > 1
    n_shared, n_rows = int(np.count_nonzero(is_shared)), matrix.shape[0]
    n_lone_weights = (len(counts) - n_shared) * width
    if not n_shared or n_lone_weights < max(MIN_WEIGHTS, MIN_WEIGHTS_PER_ENTRY * matrix.n_entries):
        return matrix, None
    places = np.cumsum(is_shared, dtype=np.int32) * is_shared - 1
    basis = is_shared.astype(np.float64)
    starts, columns, values = np.zeros(n_rows + 1, np.int64), np.empty_like(matrix.columns), np.empty(matrix.n_entries)
    source = matrix.astype(np.float64)
    n_columns = matrices.merge_lone(
        source.starts, source.columns, source.values, n_shared, places, basis, starts, columns, values
    )
    merged_counts = np.concatenate([counts[is_shared], np.ones(n_columns - n_shared, np.int64)])
    merged = Matrix((n_rows, n_columns), starts, columns[: starts[-1]], values[: starts[-1]], merged_counts)
    return merged, sparse.csr_array((basis, places.clip(0), np.arange(len(counts) + 1)), (len(counts), n_columns))
