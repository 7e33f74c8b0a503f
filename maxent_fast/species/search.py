"""The choice of a species model's multiplier and classes of features, by cross-validation."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.fitting import fitting
from maxent_fast.base.settings import RULES, check_settings
from maxent_fast.base.threads import single_threaded_blas, thread_count
from maxent_fast.messages import warn
from maxent_fast.solvers import minimise
from maxent_fast.species.estimator import MULTIPLIER, MaxEntSpeciesModel
from maxent_fast.species.features import classes_for
from maxent_fast.species.training import Records, Sample, Training, area_under_curve

MAX_FOLD_ITERATIONS = 300


class MaxEntSpeciesSearch(BaseEstimator):
    """Score each multiplier with each set of classes by held-out AUC, and fit all the data with the best.

    Within a fold the variables are sorted once, and each fit starts from that of the next larger multiplier.

    Parameters
    ----------
    beta_multipliers : list of float, default=(0.5, 1, 2, 3, 4)
        The multipliers to try.
    features : list, default=("l", "lq", "lqh", "lqph")
        The sets of classes to try, each as for `MaxEntSpeciesModel`.
    categorical : list, default=()
        As for `MaxEntSpeciesModel`.
    cv : int, splitter or list of pairs, default=4
        A number of random folds, each with its share of the presences; any scikit-learn splitter, such as `GroupKFold`
        over spatial blocks; or the rows to train and to test on.
    add_presences : bool, default=True
        As for `MaxEntSpeciesModel`.
    fold_tol : float, default=1e-3
        The `tol` of the fits within folds.
    n_threads : int or None, default=None
        None uses all cores.

    Attributes
    ----------
    scores_ : ndarray of shape (folds, features, multipliers)
        The held-out AUC. It is NaN for a fold that lacks presences or background on either side.
    mean_scores_ : ndarray of shape (features, multipliers)
        Over the other folds.
    best_params_ : dict
        The `features` and `beta_multiplier` with the best mean. Of several, the first features and largest multiplier.
    best_estimator_ : MaxEntSpeciesModel
        Fitted to all the data with those.

    Examples
    --------
    >>> from maxent_fast import MaxEntSpeciesSearch
    >>> X, y = {"rain": [4, 5, 6] * 8 + list(range(11)) * 4}, [1] * 24 + [0] * 44
    >>> MaxEntSpeciesSearch([1], ["l", "lq"]).fit(X, y).best_params_
    {'features': 'lq', 'beta_multiplier': 1.0}
    """

    _rules = MaxEntSpeciesModel._rules | {"fold_tol": RULES["tol"]}

    def __init__(
        self,
        beta_multipliers: Any = (0.5, 1, 2, 3, 4),
        features: Any = ("l", "lq", "lqh", "lqph"),
        categorical: Any = (),
        *,
        cv: Any = 4,
        add_presences: bool = True,
        fold_tol: float = 1e-3,
        n_threads: int | None = None,
    ) -> None:
        self.beta_multipliers = beta_multipliers
        self.features = features
        self.categorical = categorical
        self.cv = cv
        self.add_presences = add_presences
        self.fold_tol = fold_tol
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any, bias: Any = None, groups: Any = None) -> Self:
        """Score every setting on the folds, and fit all rows with the best.

        Parameters
        ----------
        X : data frame, dict of columns or matrix
            The variables at each point.
        y : array
            1 for a presence and 0 for a background point.
        bias : array or None, default=None
            The relative sampling effort at each point.
        groups : array or None, default=None
            A label for each point, such as its spatial block, for a splitter that takes groups.

        Returns
        -------
        self
            The fitted search.
        """
        check_settings(self)
        multipliers, choices = self._grid()
        records = Records.of(X, y, bias, self.categorical)
        is_count = isinstance(self.cv, int | np.integer)
        if is_count and groups is not None:
            raise ValueError(
                "Random folds would ignore groups. Give a splitter that takes them, such as GroupKFold(4)."
            )
        splitter = StratifiedKFold(self.cv, shuffle=True, random_state=0) if is_count else check_cv(self.cv)
        splits = splitter.split(np.zeros((len(y), 1)) if isinstance(X, dict) else X, y, groups)
        with single_threaded_blas:
            scores = np.array(
                [self._fold(records, len(y), train, test, multipliers, choices) for train, test in splits]
            )
        if (is_skipped := np.isnan(scores).any(axis=(1, 2))).all():
            raise ValueError("No fold has presences and background points both to train on and to test on.")
        if is_skipped.any():
            warn(
                f"{is_skipped.sum()} of the {len(scores)} folds lack presences or background points, and are left out."
            )
        means = scores[~is_skipped].mean(axis=0)
        best = max(np.ndindex(means.shape), key=lambda at: (means[at], -at[0], multipliers[at[1]]))
        params = {"features": choices[best[0]], "beta_multiplier": float(multipliers[best[1]])}
        model = MaxEntSpeciesModel(
            **params, categorical=self.categorical, add_presences=self.add_presences, n_threads=self.n_threads
        )
        with fitting(model) as fit:
            model._fit(fit, records)
        self.scores_, self.mean_scores_, self.best_params_, self.best_estimator_ = scores, means, params, model
        return self

    def predict(self, X: Any, output: str = "cloglog", *, clamp: bool = True) -> Vector:
        """As `best_estimator_` does.

        Parameters
        ----------
        X : data frame, dict of columns or matrix
            The variables at each point.
        output : {"cloglog", "logistic", "raw"}, default="cloglog"
            The scale.
        clamp : bool, default=True
            Hold each variable and feature within its range in training.

        Returns
        -------
        ndarray of shape (rows,)
            The outputs.
        """
        check_is_fitted(self)
        return self.best_estimator_.predict(X, output, clamp=clamp)

    def _grid(self) -> tuple[Vector, list[Any]]:
        choices = [self.features] if isinstance(self.features, str) else list(self.features)
        if np.ndim(self.beta_multipliers) != 1 or not (len(self.beta_multipliers) and choices):
            raise ValueError("beta_multipliers and features must each be a list with at least one entry.")
        for multiplier in self.beta_multipliers:
            MULTIPLIER.check("Each of beta_multipliers", multiplier)
        for choice in choices:
            classes_for(choice, 1)
        return np.array(self.beta_multipliers, float), choices

    def _fold(
        self, records: Records, n_rows: int, train: Array, test: Array, multipliers: Vector, choices: list[Any]
    ) -> Array:
        own, held = (records.among(np.isin(records.rows, np.arange(n_rows)[rows])) for rows in (train, test))
        scores = np.full((len(choices), len(multipliers)), np.nan)
        if any(part.is_presence.all() or not part.is_presence.any() for part in (own, held)):
            return scores
        sample = Sample(own, self.add_presences, thread_count(self.n_threads))
        for row, choice in zip(scores, choices, strict=True):
            training = Training(sample, classes_for(choice, sample.n_presences))
            weights = training.start(multipliers.max())
            for place in np.argsort(-multipliers):
                if training.problem.n_weights:
                    penalty = training.penalty(multipliers[place])
                    weights, result = minimise(
                        training.problem, penalty, weights, tol=self.fold_tol, max_iter=MAX_FOLD_ITERATIONS
                    )
                    result.raise_if_interrupted()
                    if not result.converged:
                        warn(f"In a fold, {choice} at {multipliers[place]:g} did not converge ({result.status}).")
                model = training.suitability(np.zeros(0) if weights is None else weights)
                logs = model.log_raw(held.points.copy(), True, sample.n_threads)
                row[place] = area_under_curve(logs[held.is_presence], logs[~held.is_presence])
        return scores
