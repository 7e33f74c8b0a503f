"""Prediction from `coef_` and `intercept_`, for every classifier that has them."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, Vector
from maxent_fast.estimators.fitting import thread_count
from maxent_fast.estimators.inputs import prediction_matrix
from maxent_fast.estimators.vocabulary import Vocabulary
from maxent_fast.layouts.classes import Output, predict


class LinearClassifier(ClassifierMixin, BaseEstimator):
    classes_: Array
    coef_: Any
    intercept_: Vector
    n_features_in_: int
    vocabulary_: Vocabulary | None
    n_threads: int | None

    def predict(self, X: Any) -> Array:
        """The most probable label of each row."""
        best = self._answers(X, Output.BEST_LABELS)
        return self.classes_[best[:, 0].astype(np.intp)]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each label, in the order of `classes_`."""
        return self._answers(X, Output.PROBABILITIES)

    def predict_log_proba(self, X: Any) -> Array:
        """Log-probabilities, which stay finite where probabilities underflow."""
        return self._answers(X, Output.LOG_PROBABILITIES)

    def decision_function(self, X: Any) -> Array:
        """The score of each label; with two labels, the log-odds of the second."""
        scores = self._answers(X, Output.SCORES)
        if len(self.classes_) > 2:
            return scores
        return scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]

    def _answers(self, X: Any, output: Output) -> Array:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        matrix = prediction_matrix(self, X)
        return predict(matrix, self.coef_, self.intercept_, len(self.classes_), output, thread_count(self.n_threads))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
