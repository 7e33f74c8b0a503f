"""The classifier that chooses its own prior by cross-validation."""

import copy
import numbers
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import _safe_indexing
from tqdm.auto import tqdm

from maxent_fast.arrays import Array, Vector, machine_memory
from maxent_fast.base.fitting import BYTES_PER_WEIGHT, fitting
from maxent_fast.base.inputs import training_matrix
from maxent_fast.base.paths import checked_Cs, checked_values, warn_of_unfinished
from maxent_fast.base.priors import prior_name
from maxent_fast.base.settings import RULES, Rule
from maxent_fast.base.threads import single_threaded_blas, thread_count
from maxent_fast.models.classifier.estimator import MaxEntClassifier
from maxent_fast.models.classifier.events import Events, as_targets, read_targets, to_events
from maxent_fast.models.classifier.folds import Fold, NothingToScore, Scorer
from maxent_fast.models.classifier.linear import LinearClassifier
from maxent_fast.solvers import FitResult

# Mean scores this close differ only by rounding.
TIE = 1e-12
# A fold holds its own copy of X in both precisions, and two tables of rows × labels.
BYTES_PER_ENTRY = 24
BYTES_PER_CELL = 16

Split = tuple[Array, Array]


class MaxEntClassifierCV(LinearClassifier):
    """A `MaxEntClassifier` fitted on all rows with the C and `l1_ratio` that scored best on held-out rows.

    Parameters
    ----------
    Cs : int or sequence of float, default=10
        The values of C to try, or how many to space evenly in log C from 1e-4 to 1e4.
    l1_ratios : sequence of float, default=(0.0,)
        The values of `l1_ratio` to try.
    cv : int, splitter or list, default=5
        The number of stratified folds, a scikit-learn splitter, or a list of (training rows, held-out rows).
    scoring : str or callable, default="auto"
        A scikit-learn scorer or its name. Greater is better. "auto" chooses by log loss, and leaves `score` as the
        accuracy; any other is also what `score` gives.
    fold_tol : float, default=0.001
        `tol` for the fits inside folds, which only have to rank the settings. `tol` is the final fit's.
    solver : {"auto", "dual", "newton", "lbfgs", "scgis", "iis", "gis"}, default="auto"
        As in `MaxEntClassifier`.
    fit_intercept : bool, default=True
        As in `MaxEntClassifier`.
    pairs : {"all", "observed"}, default="all"
        As in `MaxEntClassifier`.
    min_count : int, default=1
        As in `MaxEntClassifier`.
    tol : float, default=1e-6
        As in `MaxEntClassifier`.
    max_iter : int or None, default=None
        As in `MaxEntClassifier`.
    class_weight : dict, "balanced" or None, default=None
        As in `MaxEntClassifier`.
    n_threads : int or None, default=None
        As in `MaxEntClassifier`.
    backend : {"compiled", "reference"}, default="compiled"
        As in `MaxEntClassifier`.
    verbose : int, default=0
        As in `MaxEntClassifier`.
    prior_mean : float, array, dict or None, default=None
        As in `MaxEntClassifier`.
    prior_strength : float, array, dict or None, default=None
        As in `MaxEntClassifier`.
    bounds : tuple or None, default=None
        As in `MaxEntClassifier`.
    missing : {"error", "indicator"}, default="error"
        What to do with a missing number. "indicator" fills in the training mean, and adds a feature that marks it.
    text : str or list of str, default=()
        The columns of free text, which give tf-idf features of words and of character n-grams.

    Attributes
    ----------
    C_, l1_ratio_ : float
        The chosen setting. Of equal scores, the smallest C wins.
    Cs_, l1_ratios_ : ndarray
        The settings tried, in rising order.
    scores_ : ndarray of shape (folds, l1_ratios, Cs)
        A fold that cannot be scored has NaN, and counts for nothing.
    mean_scores_ : ndarray of shape (l1_ratios, Cs)
        The means over the folds.
    classes_, coef_, intercept_ : ndarray
        These and the other attributes are the final `MaxEntClassifier`'s.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010). Regularization paths for generalized linear models via coordinate descent.
    Journal of Statistical Software 33(1).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from maxent_fast import MaxEntClassifierCV
    >>> float(MaxEntClassifierCV([0.01, 0.1, 10]).fit(*load_iris(return_X_y=True)).C_)
    10.0
    """

    _rules: ClassVar[dict[str, Rule]] = {"fold_tol": RULES["tol"]}

    def __init__(
        self,
        Cs: Any = 10,
        *,
        l1_ratios: Any = (0.0,),
        cv: Any = 5,
        scoring: Any = "auto",
        fold_tol: float = 1e-3,
        solver: str = "auto",
        fit_intercept: bool = True,
        pairs: str = "all",
        min_count: int = 1,
        tol: float = 1e-6,
        max_iter: int | None = None,
        class_weight: Any = None,
        n_threads: int | None = None,
        backend: str = "compiled",
        verbose: int = 0,
        prior_mean: Any = None,
        prior_strength: Any = None,
        bounds: Any = None,
        missing: str = "error",
        text: Any = (),
    ) -> None:
        self.Cs = Cs
        self.l1_ratios = l1_ratios
        self.cv = cv
        self.scoring = scoring
        self.fold_tol = fold_tol
        self.solver = solver
        self.fit_intercept = fit_intercept
        self.pairs = pairs
        self.min_count = min_count
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_threads = n_threads
        self.backend = backend
        self.verbose = verbose
        self.prior_mean = prior_mean
        self.prior_strength = prior_strength
        self.bounds = bounds
        self.missing = missing
        self.text = text

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score every setting on the folds, and fit all rows with the best.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The training rows.
        y : array or data frame
            A label for each row or, for soft labels, a row of proportions.
        sample_weight : array or None, default=None
            How many times each row counts, in the fits and in the scores.
        groups : array or None, default=None
            A label for each row, for a splitter such as `GroupKFold`.

        Returns
        -------
        self
            The fitted model.
        """
        with fitting(self):
            X = list(X) if isinstance(X, Iterator) else X
            self.Cs_, self.l1_ratios_ = checked_Cs(self.Cs), checked_values("l1_ratios", self.l1_ratios, "l1_ratio")
            self.scores_ = self._cross_validate(X, y, sample_weight, groups)
            self._choose()
            final = self.classifier(C=self.C_, l1_ratio=self.l1_ratio_).fit(X, y, sample_weight)
            self.__dict__.pop("feature_names_in_", None)
            self.__dict__.update({name: value for name, value in vars(final).items() if name.endswith("_")})
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring` if one was given, and otherwise the accuracy.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The rows, in any form that has the training columns.
        y : array or data frame
            A label for each row or, for soft labels, a row of proportions.
        sample_weight : array or None, default=None
            How many times each row counts.

        Returns
        -------
        float
            Greater is better.
        """
        if self.scoring in ("auto", None):
            return super().score(X, y, sample_weight)
        # The scorer gets what it gets in the folds: plain labels, with a weighted row for each proportion.
        targets = read_targets(y, sample_weight, X.shape[0] if hasattr(X, "shape") else len(X))
        rows = X if targets.rows is None else _safe_indexing(X, targets.rows)
        options = {} if (targets.weights == 1).all() else {"sample_weight": targets.weights}
        return float(check_scoring(self, self.scoring)(self, rows, targets.classes[targets.labels], **options))

    @property
    def penalty(self) -> str:
        """As `MaxEntClassifier.penalty`, for the chosen setting or, before a fit, for the least sparse."""
        return prior_name(self.l1_ratio_ if hasattr(self, "l1_ratio_") else np.min(self.l1_ratios))

    def get_metadata_routing(self) -> Any:
        """With scikit-learn's metadata routing, `fit` asks for `groups` whenever its splitter does.

        Returns
        -------
        MetadataRequest
            What each method asks for.
        """
        request = copy.deepcopy(super().get_metadata_routing())
        wants_groups = hasattr(self.cv, "get_metadata_routing") and self.cv.get_metadata_routing().consumes(
            "split", ["groups"]
        )
        if wants_groups and request.fit.requests.get("groups") is None:
            request.fit.add_request(param="groups", alias=True)
        return request

    def classifier(self, **settings: Any) -> MaxEntClassifier:
        """An unfitted `MaxEntClassifier` with this model's settings.

        Parameters
        ----------
        **settings : dict
            Any others, such as `C`.

        Returns
        -------
        MaxEntClassifier
            A new model.
        """
        shared = MaxEntClassifier().get_params().keys() & self.get_params(deep=False).keys()
        return MaxEntClassifier(**{name: getattr(self, name) for name in shared} | settings)

    def _as_fitted(self) -> MaxEntClassifier:
        super()._as_fitted()
        model = self.classifier(C=self.C_, l1_ratio=self.l1_ratio_)
        model.__dict__.update({name: value for name, value in vars(self).items() if name.endswith("_")})
        return model

    def _cross_validate(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Array:
        model, n_threads = self.classifier(tol=self.fold_tol), thread_count(self.n_threads)
        scorer = None if self.scoring in ("auto", "neg_log_loss") else check_scoring(model, self.scoring)
        matrix = training_matrix(model, X, n_threads)
        events = to_events(matrix, y, sample_weight, None, n_threads)
        if self.class_weight is not None:
            # Only the whole of y shows whether a label is misspelt.
            to_events(events.matrix, events.classes[events.labels], events.weights, self.class_weight, n_threads)
        search = _Search(model, events, self.Cs_, self.l1_ratios_, scorer)
        scores = search.run(_splits(self.cv, matrix.to_scipy(), y, groups), n_threads)
        warn_of_unfinished(search.unfinished, "inside folds", "Raise max_iter or fold_tol, or leave those out of Cs.")
        return scores

    def _choose(self) -> None:
        is_scored = ~np.isnan(self.scores_).any(axis=(1, 2))
        if not is_scored.any():
            raise ValueError(
                "No fold could be scored: each trains on fewer than 2 classes, holds out none that it trains on, or "
                "gets NaN from the scorer. Use other folds, or more rows."
            )
        self.mean_scores_ = self.scores_[is_scored].mean(axis=0)
        is_best = np.isclose(self.mean_scores_, self.mean_scores_.max(), rtol=TIE, atol=0)
        C_place, ratio_place = np.argwhere(is_best.T)[0]
        self.C_, self.l1_ratio_ = float(self.Cs_[C_place]), float(self.l1_ratios_[ratio_place])


class _Search:
    """Every fold's scores. Folds run side by side, since the fastest solver gains little from a second thread."""

    def __init__(
        self, model: MaxEntClassifier, events: Events, Cs: Vector, l1_ratios: Vector, scorer: Scorer | None
    ) -> None:
        self._model, self._events, self._Cs, self._l1_ratios, self._scorer = model, events, Cs, l1_ratios, scorer
        self._stopped = threading.Event()
        self.unfinished: list[tuple[float, FitResult]] = []

    def run(self, splits: list[Split], n_threads: int) -> Array:
        # The odd folds share the cores with the first ones, or else they would run last beside idle cores.
        n_workers = min(n_threads + len(splits) % n_threads, len(splits))
        n_workers = max(1, int(min(n_workers, machine_memory() / 2 / self._fold_bytes())))
        threads_each = max(1, n_threads // n_workers)
        n_fits = len(splits) * len(self._l1_ratios) * len(self._Cs)
        with (
            single_threaded_blas,
            tqdm(desc="folds", total=n_fits, unit="fit", disable=not self._model.verbose) as bar,
            ThreadPoolExecutor(n_workers) as pool,
        ):
            try:
                jobs = [pool.submit(self._scores, split, threads_each, bar.update) for split in splits]
                for job in as_completed(jobs):
                    job.result()
            finally:
                # After an error or a Ctrl-C, the other folds end at their next iteration.
                self._stopped.set()
                pool.shutdown(cancel_futures=True)
        return np.array([job.result() for job in jobs])

    def _fold_bytes(self) -> float:
        matrix, n_labels = self._events.matrix, len(self._events.classes)
        n_weights = matrix.shape[1] * n_labels
        if self._model.pairs == "observed":
            n_weights = min(n_weights, matrix.n_entries)
        n_cells = matrix.shape[0] * n_labels
        return BYTES_PER_WEIGHT * n_weights + BYTES_PER_ENTRY * matrix.n_entries + BYTES_PER_CELL * n_cells

    def _scores(self, split: Split, n_threads: int, count_fit: Callable[[], Any]) -> Array:
        scores = np.full((len(self._l1_ratios), len(self._Cs)), np.nan)
        try:
            fold = Fold(self._model, self._events, *split, n_threads)
        except NothingToScore:
            return scores
        for row, l1_ratio in zip(scores, self._l1_ratios, strict=True):
            for place, (coef, intercept, result) in enumerate(fold.path(self._Cs, l1_ratio, self._stop_if_asked)):
                if not result.converged:
                    self.unfinished.append((self._Cs[place], result))
                row[place] = fold.score(coef, intercept, self._scorer)
                count_fit()
        return scores

    def _stop_if_asked(self, *_: object) -> None:
        if self._stopped.is_set():
            raise KeyboardInterrupt


def _splits(cv: Any, X: Any, y: Any, groups: Any) -> list[Split]:
    if groups is not None and (cv is None or isinstance(cv, numbers.Integral)):
        raise ValueError("groups need a splitter that uses them, such as cv=GroupKFold(5).")
    targets = as_targets(y)
    is_soft = targets.ndim == 2 and targets.shape[1] > 1
    labels = targets.argmax(axis=1) if is_soft else np.unique(targets.ravel(), return_inverse=True)[1]
    splits, rows = check_cv(cv, labels, classifier=True).split(X, labels, groups), np.arange(len(labels))
    try:
        checked = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in splits]
    except IndexError as error:
        raise ValueError(f"cv must give pairs of lists of row numbers, none empty: {error}") from None
    if not checked:
        raise ValueError("cv gives no folds. A generator is used up after one fit: pass a list of its folds.")
    return checked
