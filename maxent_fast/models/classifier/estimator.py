"""The maximum-entropy classifier."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Vector, require_memory
from maxent_fast.base.backends import BACKENDS
from maxent_fast.base.checkpoints import digest
from maxent_fast.base.diagnosis import check_dependence, refuse_tiny_columns
from maxent_fast.base.fitting import BYTES_PER_WEIGHT, Fit, Progress, fitting
from maxent_fast.base.inputs import feature_names, is_dask, training_matrix
from maxent_fast.base.paths import solve_path
from maxent_fast.base.priors import build_penalty, prior_name
from maxent_fast.base.threads import thread_count
from maxent_fast.files import FilePath
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.classifier.absent_labels import ABSENT_SCORE, LabelPresence, OneLabelLeft
from maxent_fast.models.classifier.columns import ColumnChoice, ColumnMap
from maxent_fast.models.classifier.events import Events, to_events
from maxent_fast.models.classifier.linear import LinearClassifier
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Problem
from maxent_fast.solvers import SOLVERS, Callback, FitResult


class _Training(NamedTuple):
    labels: LabelPresence
    columns: ColumnMap
    problem: Problem
    fingerprint: Callable[[], str]
    matrix: Matrix | None = None
    """In the user's columns, unless it stays on the workers."""


class MaxEntClassifier(LinearClassifier):
    """Multinomial logistic regression. It minimises, with r = `l1_ratio` and the intercept unpenalised,

        C · Σ sᵢ · (−log p(yᵢ|xᵢ)) + (1 − r)/2 · ‖w‖² + r · ‖w‖₁.

    Parameters
    ----------
    C : float, default=1.0
        The variance of the Gaussian prior: a smaller C regularises more. `np.inf` means no prior.
    l1_ratio : float, default=0.0
        r, the proportion of the prior that is L1, from 0 to 1.
    solver : {"auto", "dual", "newton", "lbfgs", "scgis", "iis", "gis"}, default="auto"
        All reach the same optimum.
    fit_intercept : bool, default=True
        Whether each label has an unpenalised weight of its own.
    pairs : {"all", "observed"}, default="all"
        "observed" keeps weights only for the (predicate, label) pairs seen in training. A predicate is a column of X.
    min_count : int, default=1
        A predicate that is non-zero in fewer rows gets no weights.
    tol : float, default=1e-6
        The fit stops once its objective is within this fraction of the optimum, and each training row's probabilities
        are within 10 · √tol of the optimum's.
    max_iter : int or None, default=None
        The most iterations to make. None leaves it to the solver.
    class_weight : dict, "balanced" or None, default=None
        A factor on the weight of each label's rows. "balanced" gives all labels the same total.
    warm_start : bool, default=False
        Start from the last fit's weights, if it had the same labels and columns.
    n_threads : int or None, default=None
        None uses all cores. On Dask input it is the threads of each task, and None means one.
    backend : {"compiled", "reference"}, default="compiled"
        "reference" is plain NumPy, for checking results.
    verbose : int, default=0
        Above 0, show a progress bar.
    prior_mean : float, array, dict or None, default=None
        Where the prior is centred: a number, an array that broadcasts to `coef_`, or a dict by feature name.
    prior_strength : float, array, dict or None, default=None
        A factor on the prior, given like `prior_mean`.
    bounds : tuple or None, default=None
        (lower, upper) for the weights, each given like `prior_mean` or None.
    checkpoint : path or None, default=None
        A file to keep the latest weights in. A fit of the same problem goes on from them.
    checkpoint_seconds : float, default=60.0
        The time between two writes of that file.
    missing : {"error", "indicator"}, default="error"
        What to do with a missing number. "indicator" fills in the training mean, and adds a feature that marks it.
    text : str or list of str, default=()
        The columns of free text, which give tf-idf features of words and of character n-grams.
    callback : callable or None, default=None
        Called for each iterate with a record of its `iteration`, `objective`, `bound`, `seconds`, `coef` and
        `intercept`.

    Attributes
    ----------
    classes_ : ndarray
        The labels of y, sorted. One that has no weight gets a probability of zero.
    coef_ : ndarray or sparse array
        A row for each label, or one row for the second of two. With observed pairs it is sparse and has every row.
    intercept_ : ndarray
        An entry for each row of `coef_`.
    n_iter_ : int
        The number of iterations.
    result_ : FitResult
        Why the fit stopped, with its objective, bound, solver and history.
    vocabulary_ : dict or None
        Each feature's place in `coef_`, unless X was a matrix without names.

    References
    ----------
    Berger, Della Pietra and Della Pietra (1996). A maximum entropy approach to natural language processing.
    Computational Linguistics 22(1).

    Examples
    --------
    >>> from maxent_fast import MaxEntClassifier
    >>> X = [{"sky": "clear"}, {"sky": "clear"}, {"sky": "grey"}, {"sky": "grey"}]
    >>> model = MaxEntClassifier().fit(X, ["dry", "dry", "wet", "wet"])
    >>> model.predict([{"sky": "grey"}]).tolist()
    ['wet']
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        l1_ratio: float = 0.0,
        solver: str = "auto",
        fit_intercept: bool = True,
        pairs: str = "all",
        min_count: int = 1,
        tol: float = 1e-6,
        max_iter: int | None = None,
        class_weight: Any = None,
        warm_start: bool = False,
        n_threads: int | None = None,
        backend: str = "compiled",
        verbose: int = 0,
        prior_mean: Any = None,
        prior_strength: Any = None,
        bounds: Any = None,
        checkpoint: FilePath | None = None,
        checkpoint_seconds: float = 60.0,
        missing: str = "error",
        text: Any = (),
        callback: Callable[[Progress], object] | None = None,
    ) -> None:
        self.C = C
        self.l1_ratio = l1_ratio
        self.solver = solver
        self.fit_intercept = fit_intercept
        self.pairs = pairs
        self.min_count = min_count
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.n_threads = n_threads
        self.backend = backend
        self.verbose = verbose
        self.prior_mean = prior_mean
        self.prior_strength = prior_strength
        self.bounds = bounds
        self.checkpoint = checkpoint
        self.checkpoint_seconds = checkpoint_seconds
        self.missing = missing
        self.text = text
        self.callback = callback

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the weights that minimise the objective.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            The training rows. A Dask array or data frame stays on the workers of the current `Client`.
        y : array or data frame
            A label for each row or, for soft labels, a row of proportions.
        sample_weight : array or None, default=None
            How many times each row counts.

        Returns
        -------
        self
            The fitted model.
        """
        with fitting(self) as fit:
            try:
                training = (self._on_shards if is_dask(X) else self._in_memory)(X, y, sample_weight)
            except OneLabelLeft as only:
                return self._fit_certainty(only.labels)
            self._fit(fit, training)
        return self

    @property
    def penalty(self) -> str:
        """The kind of prior. scikit-learn's `SelectFromModel` reads it, to keep all non-zero weights under L1."""
        return prior_name(self.l1_ratio)

    def _fit(self, fit: Fit, training: _Training) -> None:
        labels, columns, problem, fingerprint, matrix = training
        self.classes_, n_pairs, width = labels.classes, columns.features.n_pairs, columns.features.width
        n_threads = thread_count(self.n_threads)
        penalty = build_penalty(self, n_pairs, lambda table: columns.flatten(labels.narrowed(table, width)), n_threads)
        start = self._start(fit.before, columns) if labels.is_present.all() else None

        def coefficients(weights: Vector) -> tuple[Any, Vector]:
            return labels.widened(*columns.to_coefficients(weights))

        weights, self.result_ = fit.solve(problem, penalty, start, fingerprint, coefficients)
        refuse_tiny_columns(self.result_, problem, penalty, lambda j: feature_names(self)[columns.column_of(j)])
        self.coef_, self.intercept_ = coefficients(weights)
        self.n_iter_ = self.result_.n_iter
        dependent = [] if matrix is None else self._check_dependence(problem, penalty, weights, matrix, columns)
        fit.conclude(self.result_, dependent)

    def _fit_certainty(self, labels: LabelPresence) -> Self:
        """One label has all the weight, so there is nothing to solve."""
        self.classes_, self.n_iter_ = labels.classes, 0
        self.coef_, self.intercept_ = labels.widened(np.zeros((1, self._n_features)), np.zeros(1))
        self.result_ = FitResult.at_once(self.solver)
        return self

    def _check_dependence(
        self, problem: Problem, penalty: Penalty, weights: Vector, matrix: Matrix, columns: ColumnMap
    ) -> list[str]:
        def as_weights(combination: Vector) -> Iterator[Vector]:
            baseline = (matrix.to_scipy()[[0]] @ combination)[0]
            for label in np.eye(columns.features.width):
                yield columns.to_weights(np.outer(label, combination), -baseline * label)

        # The intercepts absorb what all rows share with the first.
        baselines = np.zeros_like if self.fit_intercept else None
        self.result_, found = check_dependence(self.result_, problem, penalty, weights, matrix, baselines, as_weights)
        return np.take(feature_names(self), found).tolist() if found else []

    def _in_memory(self, X: Any, y: Any, sample_weight: Any) -> _Training:
        n_threads = thread_count(self.n_threads)
        events = to_events(training_matrix(self, X, n_threads), y, sample_weight, self.class_weight, n_threads)
        assert events.presence is not None
        columns, matrix, problem = self._prepare(events, n_threads)
        data = (matrix, events.labels, events.weights, columns.features)
        return _Training(events.presence, columns, problem, lambda: digest(data), events.matrix)

    def _on_shards(self, X: Any, y: Any, sample_weight: Any) -> _Training:
        from maxent_fast.models.classifier.on_shards import ShardedEvents
        from maxent_fast.sharded.inputs import fingerprint, task_threads, training_table

        events = ShardedEvents(training_table(self, X), y, sample_weight, self.class_weight)
        columns = events.columns(self._column_choice())
        self._require_memory(columns)
        problem = events.problem(columns, task_threads(self))
        return _Training(events.presence, columns, problem, lambda: fingerprint(problem.shards))

    def _prepare(self, events: Events, n_threads: int) -> tuple[ColumnMap, Matrix, Problem]:
        backend, solver = BACKENDS[self.backend], SOLVERS[self.solver]
        is_plain = all(setting is None for setting in (self.prior_mean, self.prior_strength, self.bounds))
        may_narrow = is_plain and np.inf > self.C and backend.is_compiled and not solver.is_scaling
        centre, l1 = self.l1_ratio > 0 and solver.takes_orthant_steps, self.l1_ratio / self.C if may_narrow else None
        columns, matrix = self._column_choice().prepare(events, centre=centre, l1=l1)
        self._require_memory(columns)
        problem = backend.classes(matrix, events.labels, events.weights, columns.features, n_threads, events.rows)
        return columns, matrix, problem

    def _path(self, Cs: Vector, X: Any, y: Any, sample_weight: Any = None) -> Iterator[FitResult]:
        """Set the fitted attributes for each C in turn."""
        n_threads = thread_count(self.n_threads)
        events = to_events(training_matrix(self, X, n_threads), y, sample_weight, self.class_weight, n_threads)
        self.classes_ = events.classes
        for coef, intercept, result in self._path_of(events, Cs, n_threads):
            self.coef_, self.intercept_ = coef, intercept
            yield result

    def _path_of(
        self, events: Events, Cs: Vector, n_threads: int, callback: Callback | None = None
    ) -> Iterator[tuple[Any, Vector, FitResult]]:
        """`coef_`, `intercept_` and the result at each C, in rising order."""
        # The weakest prior needs the most columns.
        self.C = Cs[-1]
        columns, _, problem = self._prepare(events, n_threads)
        penalty_of = partial(build_penalty, self, columns.features.n_pairs, columns.flatten, n_threads)
        for weights, result in solve_path(self, problem, penalty_of, Cs, callback):
            yield *columns.to_coefficients(weights), result

    def _column_choice(self) -> ColumnChoice:
        keep_empty = self.prior_mean is not None or self.bounds is not None
        return ColumnChoice(self.min_count, self.pairs == "observed", self.fit_intercept, keep_empty)

    def _require_memory(self, columns: ColumnMap) -> None:
        width, n_predicates = columns.shape
        require_memory(
            BYTES_PER_WEIGHT * columns.features.n_weights + 8 * n_predicates * (width if self.pairs == "all" else 2),
            f"A model of {n_predicates:,} predicates and {columns.features.n_labels:,} labels",
            "Use pairs='observed', or a larger min_count.",
        )

    def _start(self, before: dict[str, Any], columns: ColumnMap) -> Vector | None:
        """The last fit's weights, if they are wanted and mean the same as they did."""
        if not self.warm_start or "coef_" not in before:
            return None
        is_same_model = (
            before["coef_"].shape == columns.shape
            and sparse.issparse(before["coef_"]) == (self.pairs == "observed")
            and before["classes_"].tolist() == self.classes_.tolist()
            and getattr(before["schema_"], "vocabulary", None) == self.vocabulary_
            and np.abs(before["intercept_"]).max() != -ABSENT_SCORE
        )
        return columns.to_weights(before["coef_"], before["intercept_"]) if is_same_model else None
