"""A linear chain, by forward-backward on logarithms, one token at a time."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from maxent_fast.arrays import Array, Vector
from maxent_fast.features import ChainFeatures


def forward_backward(scores: Array, transitions: Array) -> tuple[float, Array, Array]:
    """log Z of one sequence, the marginals of its tokens' labels, and those of its pairs of neighbours."""
    before, after = scores.copy(), np.zeros_like(scores)
    for t in range(1, len(scores)):
        before[t] += logsumexp(before[t - 1][:, None] + transitions, axis=0)
        after[-1 - t] = logsumexp(transitions + scores[-t] + after[-t], axis=1)
    log_normaliser = float(logsumexp(before[-1])) if len(scores) else 0.0
    pairs = before[:-1, :, None] + transitions + (scores + after)[1:, None, :]
    return log_normaliser, np.exp(before + after - log_normaliser), np.exp(pairs - log_normaliser)


class ChainProblem:
    """Sequence i has the rows `starts[i]` to `starts[i + 1]` of X."""

    description = "the reference backend"

    def __init__(self, X: Any, starts: Array, labels: Array, features: ChainFeatures) -> None:
        self.features, self.n_weights, self._starts = features, features.n_weights, starts
        self._F, self._right = features.states.expand(sparse.csr_array(X)), np.eye(features.states.n_labels)[labels]

    def evaluate(self, weights: Vector, gradient_out: Vector | None = None, *, single_precision: bool = False) -> float:
        states, transitions = self.features.split(weights)
        scores, right = (self._F @ states).reshape(self._right.shape), self._right
        loss, marginals, pairs = -float(np.vdot(scores, right)), np.empty_like(scores), np.zeros_like(transitions)
        for span in map(slice, self._starts, self._starts[1:]):
            log_normaliser, marginals[span], own_pairs = forward_backward(scores[span], transitions)
            observed = right[span][:-1].T @ right[span][1:]
            loss += log_normaliser - float(np.vdot(observed, transitions))
            pairs += own_pairs.sum(axis=0) - observed
        if gradient_out is not None:
            gradient_out[:] = np.append((marginals - right).reshape(-1) @ self._F, pairs[self.features.transitions])
        return loss

    def hessian_diagonal(self, weights: Vector) -> Vector:
        """An estimate: the curvature at zero, if the tokens were independent."""
        n_labels = self.features.states.n_labels
        transitions = np.full(np.count_nonzero(self.features.transitions), len(self._right) / n_labels**2)
        return np.append(self._F.power(2).sum(axis=0) / n_labels, transitions)
