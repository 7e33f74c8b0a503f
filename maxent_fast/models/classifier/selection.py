"""Feature selection by likelihood gain."""

from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.fitting import fitting
from maxent_fast.base.inputs import TakesTables, feature_names, prediction_matrix, training_matrix
from maxent_fast.base.settings import FINITE, Rule, finite_C, whole
from maxent_fast.base.threads import single_threaded_blas, thread_count
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.classifier.events import to_events
from maxent_fast.models.classifier.induction import Induction


class GainSelector(TakesTables, TransformerMixin, BaseEstimator):
    """Keeps the columns that add most to a classifier's likelihood, each given those chosen before it.

    A column's gain is the most that one new weight on it, for its best label, raises the log-likelihood less the
    weight's prior, with all other weights fixed (Berger, Della Pietra and Della Pietra 1996).

    Parameters
    ----------
    n_features : int, default=100
        The most columns to keep.
    C : float, default=1.0
        The variance of the Gaussian prior. It must be finite.
    min_gain : float, default=0.0
        Stop once no column gains this many nats.
    growth : float, default=0.2
        Refit whenever the model has grown by this fraction. 0 refits after every column, as the paper does.
    min_count : int, default=1
        A column that is non-zero in fewer rows is never chosen.
    class_weight : dict, "balanced" or None, default=None
        A factor on the weight of each label's rows. "balanced" gives all labels the same total.
    n_threads : int or None, default=None
        None uses all cores.
    missing : {"error", "indicator"}, default="error"
        What to do with a missing number. "indicator" fills in the training mean, and adds a feature that marks it.
    text : str or list of str, default=()
        The columns of free text, which give tf-idf features of words and of character n-grams.

    Attributes
    ----------
    selected_ : ndarray of int
        The features in the order chosen, by their columns in a matrix or their places in `vocabulary_`.
    vocabulary_ : dict or None
        Each feature's place by its name, if X had names.
    gains_ : ndarray
        The gain of each when it was chosen.

    References
    ----------
    Berger, Della Pietra and Della Pietra (1996). A maximum entropy approach to natural language processing.
    Computational Linguistics 22(1).

    Examples
    --------
    >>> from maxent_fast import GainSelector
    >>> X = [[1, 0], [0, 0], [1, 1], [0, 1]]
    >>> GainSelector(1).fit(X, ["no", "no", "yes", "yes"]).selected_.tolist()
    [1]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "C": finite_C("with no prior a feature seen with one label has no best weight"),
        "n_features": whole(),
        "min_gain": FINITE,
        "growth": FINITE,
    }

    def __init__(
        self,
        n_features: int = 100,
        *,
        C: float = 1.0,
        min_gain: float = 0.0,
        growth: float = 0.2,
        min_count: int = 1,
        class_weight: Any = None,
        n_threads: int | None = None,
        missing: str = "error",
        text: Any = (),
    ) -> None:
        self.n_features = n_features
        self.C = C
        self.min_gain = min_gain
        self.growth = growth
        self.min_count = min_count
        self.class_weight = class_weight
        self.n_threads = n_threads
        self.missing = missing
        self.text = text

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose features one after another, each by its gain.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The training rows.
        y : array or data frame
            A label for each row or, for soft labels, a row of proportions.
        sample_weight : array or None, default=None
            How many times each row counts.

        Returns
        -------
        self
            The fitted model.
        """
        with fitting(self), single_threaded_blas:
            n_threads = thread_count(self.n_threads)
            events = to_events(training_matrix(self, X, n_threads), y, sample_weight, self.class_weight, n_threads)
            candidates = np.flatnonzero(events.column_counts() >= self.min_count)
            if not len(candidates):
                raise ValueError(f"No column of X is non-zero in min_count={self.min_count} rows.")
            induction = Induction(events, candidates, self.C, n_threads)
            picks = dict(islice(induction.picks(self.growth, self.min_gain), min(self.n_features, len(candidates))))
            self.selected_: Array = np.array(list(picks), np.intp)
            self.gains_: Vector = np.array(list(picks.values()), np.float64)
        return self

    def transform(self, X: Any) -> Any:
        """The chosen features, in the order of X.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The rows, in any form that has the training columns.

        Returns
        -------
        ndarray or sparse array
            It is sparse if X is, or if X holds names, categories or text.
        """
        check_is_fitted(self, "selected_")
        rows = prediction_matrix(self, X).to_scipy()
        # For its errors: this view of X has not been checked for NaN.
        Matrix.of(rows)
        return rows[:, self.get_support(indices=True)]

    def get_support(self, indices: bool = False) -> Array:
        """Which features were chosen.

        Parameters
        ----------
        indices : bool, default=False
            Whether to list their places rather than mark them.

        Returns
        -------
        ndarray
            A truth value for each feature, or the places in the order of `transform`.
        """
        check_is_fitted(self, "selected_")
        return np.sort(self.selected_) if indices else np.isin(np.arange(self._n_features), self.selected_)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the chosen features.

        Parameters
        ----------
        input_features : sequence of str or None, default=None
            A name for each column of X. By default, those seen in `fit`.

        Returns
        -------
        ndarray of str
            In the order of `transform`.
        """
        check_is_fitted(self, "selected_")
        if input_features is not None and len(input_features) != self.n_features_in_:
            found = len(input_features)
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}; got {found}.")
        is_encoded = self._n_features != self.n_features_in_
        names = feature_names(self) if input_features is None or is_encoded else input_features
        return np.array([names[column] for column in self.get_support(indices=True)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
