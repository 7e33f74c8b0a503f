"""One objective on one data set, and the one function that scores every model of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

N_THREADS = 2

Model = tuple[np.ndarray, np.ndarray]
"""Weights with a row per label, or one row for the second of two labels; and the intercepts."""
Peer = Callable[[int], Model]
"""A whole fit of so many iterations."""


@dataclass(frozen=True)
class Task:
    X: Any
    y: np.ndarray
    C: float
    l1_ratio: float
    has_intercept: bool

    @property
    def n_labels(self) -> int:
        return int(self.y.max()) + 1

    def objective(self, model: Model) -> float:
        coef, intercept = model
        scores = self.X @ coef.T + intercept
        if scores.shape[1] == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        loss = (logsumexp(scores, axis=1) - scores[np.arange(len(scores)), self.y]).sum()
        prior = (1 - self.l1_ratio) / 2 * np.square(coef).sum() + self.l1_ratio * np.abs(coef).sum()
        return float(self.C * loss + prior)
