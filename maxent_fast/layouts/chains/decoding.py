"""A chain's answers for sequences whose attributes are known: the best label sequences, and the marginals."""

import numpy as np

from maxent_fast import kernels
from maxent_fast.arrays import Array, Vector, require_memory
from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.matrix import Matrix


class Decoder:
    """A matrix may have one column more than `states` has attributes, for those that it lacks.

    Sequence i has the tokens `starts[i]` to `starts[i + 1]`. The indices of both are trusted.
    """

    def __init__(self, states: ClassFeatures, weights: Vector, transitions: Array) -> None:
        kernel, (starts, labels), self._n_labels = kernels.chains(), states.listed(), states.n_labels
        self._kernel = kernel.Decoder(np.append(starts, starts[-1]), labels, weights, kernel.Transitions(transitions))

    def best(self, matrix: Matrix, starts: Array, n_threads: int) -> Array:
        """A label for each token."""
        paths = np.empty((1, starts[-1]), np.int32)
        self._decode(matrix, starts, n_threads, paths, np.empty((len(starts) - 1, 1)), None, None)
        return paths[0]

    def n_best(self, matrix: Matrix, starts: Array, n: int, n_threads: int) -> tuple[Array, Array]:
        """A row of labels for each rank, and each sequence's log-probabilities by rank, which end in −∞."""
        require_memory(16 * n * starts[-1], f"Finding {n:,} sequences of labels", "Ask for fewer.")
        paths, scores = np.zeros((n, starts[-1]), np.int32), np.full((len(starts) - 1, n), -np.inf)
        # An empty sequence has one labelling.
        scores[:, 0], log_normalisers = 0, np.zeros(len(starts) - 1)
        self._decode(matrix, starts, n_threads, paths, scores, log_normalisers, None)
        return paths, np.minimum(scores - log_normalisers[:, None], 0)

    def marginals(self, matrix: Matrix, starts: Array, n_threads: int) -> Array:
        """Tokens × labels."""
        marginals = np.empty((starts[-1], self._n_labels))
        self._decode(matrix, starts, n_threads, None, None, np.empty(len(starts) - 1), marginals)
        return np.minimum(marginals, 1, out=marginals)

    def _decode(self, matrix: Matrix, starts: Array, n_threads: int, *outputs: Array | None) -> None:
        if not self._kernel.decode(matrix, starts, n_threads, *outputs):
            raise ValueError("A score is not finite: the model's weights are too large for this input.")
