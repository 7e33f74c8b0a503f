"""Labelled sequences, and the features that occur in them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, require_memory, run_starts
from maxent_fast.features import ChainFeatures, ClassFeatures
from maxent_fast.kernels import attributes
from maxent_fast.layouts.matrix import Matrix

# A solver holds this much for each weight.
BYTES_PER_PAIR = 150


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequence i has the tokens `starts[i]` to `starts[i + 1]`, each with a row of `matrix` and a label.

    The matrix is sparse, with values in double precision. Entries may repeat, and ~column marks a value of zero.
    """

    matrix: Matrix
    starts: Array
    labels: Array
    n_labels: int

    def __post_init__(self) -> None:
        (n_tokens, n), columns, starts = self.matrix.shape, self.matrix.columns, self.starts
        if starts[0] or starts[-1] != n_tokens or len(self.labels) != n_tokens or (np.diff(starts) < 0).any():
            raise ValueError("The sequences must cover the tokens in order, and each token must have a label.")
        if n_tokens and not 0 <= self.labels.min() <= self.labels.max() < self.n_labels:
            raise ValueError(f"Labels must lie in 0 … {self.n_labels - 1}.")
        if len(columns) and not -n <= columns.min() <= columns.max() < n:
            raise ValueError("An attribute's index is out of range.")

    @property
    def entries(self) -> tuple[Array, Array, Array | None]:
        assert self.matrix.starts is not None
        return self.matrix.starts, self.matrix.columns, self.matrix.values

    def transition_counts(self) -> Array:
        n, follows = self.n_labels, np.ones(len(self.labels) + 1, bool)
        follows[self.starts] = False
        pairs = self.labels[:-1].astype(np.int64) * n + self.labels[1:]
        return np.bincount(pairs[follows[1:-1]], minlength=n * n).reshape(n, n)


def observed_features(data: Sequences, min_sum: float, all_states: bool, all_transitions: bool) -> ChainFeatures:
    """The pairs and transitions that occur, or all of them, but for those whose values sum to under `min_sum`."""
    n_attributes, order = data.matrix.shape[1], np.argsort(data.labels, kind="stable").astype(np.int64)
    if all_states and min_sum <= 0:
        purpose = f"A weight for each of {n_attributes:,} attributes and {data.n_labels:,} labels"
        require_memory(BYTES_PER_PAIR * n_attributes * data.n_labels, purpose, "Leave out all_possible_states.")
    places, found, sums = np.full(n_attributes, -1, np.int64), np.empty(n_attributes, np.int32), np.empty(n_attributes)
    kept = []
    for tokens in np.split(order, np.cumsum(np.bincount(data.labels, minlength=data.n_labels))[:-1]):
        n = attributes.count_pairs(*data.entries, tokens, places, found, sums)
        if all_states and min_sum <= 0:
            kept.append(np.delete(np.arange(n_attributes, dtype=np.int32), found[:n][sums[:n] < min_sum]))
        else:
            kept.append(found[:n][sums[:n] >= min_sum])
    columns, starts = np.concatenate(kept), run_starts(np.array(list(map(len, kept))))
    pairs = sparse.csr_array((np.ones(len(columns), bool), columns, starts), (data.n_labels, n_attributes)).tocsc()
    states = ClassFeatures(
        n_attributes, data.n_labels, False, pairs.indptr.astype(np.int64), pairs.indices.astype(np.int32)
    )
    counts = data.transition_counts()
    return ChainFeatures(states, (counts >= min_sum) & ((counts > 0) | all_transitions))
