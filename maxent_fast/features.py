"""Which (predicate, label) pairs of a classifier have a weight, and where each lies in the flat vector."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.penalty import Penalty


@dataclass(frozen=True, eq=False)
class ClassFeatures:
    """Weights lie predicate by predicate, then label by label, and the intercepts come last.

    Either all pairs have a weight, or predicate j has the labels `pair_labels[pair_starts[j]:pair_starts[j + 1]]`.
    With all pairs of two labels, only the second label has weights and the first scores zero.
    """

    n_predicates: int
    n_labels: int
    has_intercept: bool
    pair_starts: Array | None = None
    pair_labels: Array | None = None

    @classmethod
    def observed(cls, X: Any, labels: Array, n_labels: int, has_intercept: bool) -> "ClassFeatures":
        """The pairs whose predicate is not zero in some row with that label."""
        one_hot = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), (n_labels, len(labels)))
        seen = (one_hot @ abs(sparse.csr_array(X))).tocsc()
        seen.eliminate_zeros()
        return cls(X.shape[1], n_labels, has_intercept, seen.indptr.astype(np.int64), seen.indices.astype(np.int32))

    @property
    def width(self) -> int:
        """How many labels have a score."""
        return 1 if self.n_labels == 2 and self.pair_labels is None else self.n_labels

    @property
    def n_pairs(self) -> int:
        return self.n_predicates * self.width if self.pair_labels is None else len(self.pair_labels)

    @property
    def n_weights(self) -> int:
        return self.n_pairs + self.has_intercept * self.width

    def listed(self) -> tuple[Array, Array]:
        """Where each predicate's weights start, and each weight's label. The intercept counts as a last predicate."""
        scored = np.arange(self.n_labels - self.width, self.n_labels, dtype=np.int32)
        if self.pair_starts is None or self.pair_labels is None:
            n_runs = self.n_predicates + self.has_intercept
            return np.arange(n_runs + 1, dtype=np.int64) * self.width, np.tile(scored, n_runs)
        if not self.has_intercept:
            return self.pair_starts, self.pair_labels
        return np.append(self.pair_starts, self.n_weights), np.concatenate([self.pair_labels, scored])

    def pairs_at(self, places: Array) -> tuple[Array, Array]:
        """The predicate and label of the weights at these places in the flat vector."""
        if self.pair_starts is None:
            return places // self.width, places % self.width + (self.n_labels - self.width)
        starts, labels = self.listed()
        return np.searchsorted(starts, places, side="right") - 1, labels[places]

    def with_ones(self, X: Any) -> Any:
        """X as a new CSR array, with a column of ones for the intercept."""
        ones = sparse.csr_array(np.ones((X.shape[0], int(self.has_intercept))))
        columns = sparse.hstack([sparse.csr_array(X), ones], format="csr", dtype=np.float64)
        columns.eliminate_zeros()
        return columns

    def expand(self, X: Any) -> Any:
        """f(x, y) as a CSR array with a row for every label of every row of X, and a column per weight."""
        starts, labels = self.listed()
        spread = sparse.csr_array((np.ones(self.n_weights), np.arange(self.n_weights), starts))
        entries = (self.with_ones(X) @ spread).tocoo()
        cells = entries.row.astype(np.int64) * self.n_labels + labels[entries.col]
        return sparse.csr_array((entries.data, (cells, entries.col)), (X.shape[0] * self.n_labels, self.n_weights))

    def centre(self, weights: Vector, penalty: Penalty) -> None:
        """Adding one number to a predicate's weight for every label changes no probability: add the least penalised."""
        if self.width == 1:
            return
        if self.has_intercept:
            weights[self.n_pairs :] -= weights[self.n_pairs :].mean()
        if not penalty.is_uniform:
            return
        if self.pair_starts is None:
            runs = weights[: self.n_pairs].reshape(-1, self.width)
            runs -= penalty.best_shifts(runs)[:, None]
        else:
            firsts = self.pair_starts[:-1][np.diff(self.pair_starts) == self.width]
            places = firsts[:, None] + np.arange(self.width)
            weights[places] -= penalty.best_shifts(weights[places])[:, None]

    def remove_rounding(self, gradient: Vector, curvatures: Vector) -> None:
        """Make each predicate's gradient sum to zero over all labels, as it does but for rounding.

        The excess is taken from the label with the most curvature, whose rounding error is the largest.
        """
        if self.width > 1:
            starts = self.listed()[0]
            places = starts[:-1][np.diff(starts) == self.width][:, None] + np.arange(self.width)
            gradient[places[:, 0] + curvatures[places].argmax(axis=1)] -= gradient[places].sum(axis=1)


@dataclass(frozen=True, eq=False)
class ChainFeatures:
    """A linear chain's weights: those of `states`, which are listed pairs, and then the transitions that have one.

    `transitions[j, k]` says whether label k after label j has a weight. One that has none scores zero.
    """

    states: ClassFeatures
    transitions: Array

    @property
    def n_weights(self) -> int:
        return self.states.n_pairs + int(np.count_nonzero(self.transitions))

    def split(self, weights: Vector) -> tuple[Vector, Array]:
        """The pairs' weights, and the table of transitions."""
        table = np.zeros(self.transitions.shape)
        table[self.transitions] = weights[self.states.n_pairs :]
        return weights[: self.states.n_pairs], table
