"""The textbook's model: p(y|x) from feature functions f(x, y), fitted to raw inputs and predicting from them."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import run_starts
from maxent_fast.base.inputs import feature_names
from maxent_fast.models.ranker.estimator import MaxEntRanker
from maxent_fast.models.ranker.feature_functions import CandidateRows, evaluated_rows
from maxent_fast.solvers import FitResult


class FeatureFunctionModel(BaseEstimator):
    """p(y|x) ∝ exp(Σ wⱼ · fⱼ(x, y)), for inputs x of any type.

    Parameters
    ----------
    features : dict, list or callable
        The functions f(x, y), as for `candidate_rows`.
    candidates : callable or list
        The possible y: one list for all inputs, or a function from an input to its own.
    ranker : MaxEntRanker or None, default=None
        It holds the settings, such as `C`, `solver` and `callback`. None takes the defaults.

    Attributes
    ----------
    weights_ : dict
        Each feature's weight by its name, in the order of `features`.
    ranker_ : MaxEntRanker
        The fitted copy of `ranker`, which has `summary` and `save`.
    result_ : FitResult
        Why the fit stopped, with its objective, bound, solver and history.

    References
    ----------
    Berger, Della Pietra and Della Pietra (1996). A maximum entropy approach to natural language processing.
    Computational Linguistics 22(1).

    Examples
    --------
    >>> from maxent_fast import FeatureFunctionModel
    >>> features = {"en before April": lambda x, y: y == "en" and x.endswith("April"), "dans": lambda x, y: y == "dans"}
    >>> model = FeatureFunctionModel(features, ["dans", "en"]).fit(["in April", "in the box"] * 3, ["en", "dans"] * 3)
    >>> model.predict(["in late April", "in a car"])
    ['en', 'dans']
    """

    def __init__(self, features: Any, candidates: Any, ranker: MaxEntRanker | None = None) -> None:
        self.features = features
        self.candidates = candidates
        self.ranker = ranker

    def fit(self, X: Iterable[Any], y: Iterable[Any], sample_weight: Any = None) -> Self:
        """Find the weights.

        Parameters
        ----------
        X : iterable
            The inputs x.
        y : iterable
            Each input's outcome, or a dict from its candidates to their counts.
        sample_weight : array or None, default=None
            How many times each input counts.

        Returns
        -------
        self
            The fitted model.
        """
        if not isinstance(self.ranker, MaxEntRanker | None):
            raise ValueError(f"ranker must be a MaxEntRanker or None; got {self.ranker!r}.")
        rows, ranker = self._rows(X, y), MaxEntRanker() if self.ranker is None else clone(self.ranker)
        # A clone has a copy of the callback, whose notes its owner would never see.
        ranker.callback = getattr(self.ranker, "callback", None)
        self.ranker_ = ranker.fit(rows.X, rows.y, rows.groups, sample_weight=by_position(sample_weight))
        return self

    @property
    def weights_(self) -> dict[str, float]:
        return dict(zip(feature_names(self.ranker_), self.ranker_.coef_.tolist(), strict=True))

    @property
    def result_(self) -> FitResult:
        return self.ranker_.result_

    def predict_proba(self, X: Iterable[Any]) -> list[dict[Any, float]]:
        """p(y|x) for each input.

        Parameters
        ----------
        X : iterable
            The inputs x.

        Returns
        -------
        list of dict
            From each candidate to its probability.
        """
        answers: list[dict[Any, float]] = []
        for candidates, probabilities in self._distributions(X):
            answers.append(dict.fromkeys(candidates, 0.0))
            for candidate, probability in zip(candidates, probabilities, strict=True):
                answers[-1][candidate] += probability
        return answers

    def predict(self, X: Iterable[Any]) -> list[Any]:
        """The most probable candidate for each input; of several that tie, the first.

        Parameters
        ----------
        X : iterable
            The inputs x.

        Returns
        -------
        list
            A candidate for each.
        """
        return [candidates[chances.index(max(chances))] for candidates, chances in self._distributions(X)]

    def score(self, X: Iterable[Any], y: Iterable[Any], sample_weight: Any = None) -> float:
        """Accuracy. Tied candidates split the credit.

        Parameters
        ----------
        X : iterable
            The inputs x.
        y : iterable
            Each input's outcome, or a dict from its candidates to their counts.
        sample_weight : array or None, default=None
            How many times each input counts.

        Returns
        -------
        float
            From 0 to 1.
        """
        check_is_fitted(self)
        rows = self._rows(X, y)
        return self.ranker_.score(rows.X, rows.y, rows.groups, sample_weight=by_position(sample_weight))

    def _rows(self, X: Any, y: Any = None) -> CandidateRows:
        if isinstance(X, str | Mapping) or hasattr(X, "columns"):
            raise ValueError("X must be a list of inputs, even for one. For a frame's rows, use to_dict('records').")
        return evaluated_rows(X, self.candidates, self.features, y)

    def _distributions(self, X: Any) -> list[tuple[list[Any], list[float]]]:
        check_is_fitted(self)
        rows = self._rows(X)
        if not rows.candidates:
            return []
        probabilities, starts = self.ranker_.predict_proba(rows.X, rows.groups), run_starts(np.bincount(rows.groups))
        listed = probabilities.tolist()
        return [(rows.candidates[start:end], listed[start:end]) for start, end in pairwise(starts.tolist())]


def by_position(sample_weight: Any) -> Any:
    """The ranker would take a series for a dict by group."""
    return None if sample_weight is None else np.asarray(sample_weight)
