"""A classifier, as its expansion into one candidate per row and label."""

from typing import Any

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.features import ClassFeatures
from maxent_fast.penalty import Penalty
from maxent_fast.reference.candidates import CandidateProblem
from maxent_fast.reference.scaling import Scaler


class ClassProblem(CandidateProblem):
    def __init__(self, X: Any, labels: Array, row_weights: Vector, features: ClassFeatures) -> None:
        starts = np.arange(len(labels) + 1) * features.n_labels
        counts = np.zeros(starts[-1])
        counts[starts[:-1] + labels] = row_weights
        super().__init__(features.expand(X), starts, counts, n_intercepts=features.n_weights - features.n_pairs)
        self.features = features

    def sequential_scaler(self, order: Array | None = None) -> Scaler:
        """All labels of one predicate move together. `order` lists the predicates, the intercept's among them."""
        runs = np.split(np.arange(self.n_weights), self.features.listed()[0][1:-1])
        return Scaler(self, [runs[j] for j in (range(len(runs)) if order is None else order)])

    def centre(self, weights: Vector, penalty: Penalty) -> None:
        self.features.centre(weights, penalty)

    def remove_rounding(self, gradient: Vector, curvatures: Vector) -> None:
        self.features.remove_rounding(gradient, curvatures)
