"""The maximum-entropy model of a choice among candidates."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from maxent_fast.arrays import Array, Vector
from maxent_fast.base import saved_parts
from maxent_fast.base.backends import BACKENDS
from maxent_fast.base.checkpoints import digest
from maxent_fast.base.diagnosis import check_dependence, refuse_tiny_columns
from maxent_fast.base.fitting import Fit, Progress, fitting
from maxent_fast.base.groups import Groups
from maxent_fast.base.inputs import TakesTables, feature_names, is_dask, prediction_matrix, training_matrix
from maxent_fast.base.paths import solve_path
from maxent_fast.base.priors import build_penalty
from maxent_fast.base.settings import check_settings
from maxent_fast.base.threads import single_threaded_blas, thread_count
from maxent_fast.files import FilePath
from maxent_fast.inference.covariance import Inference
from maxent_fast.inference.evidence import Evidence
from maxent_fast.layouts.candidates.rows import Rows, normalise
from maxent_fast.messages import warn
from maxent_fast.models.ranker.choices import (
    Choices,
    checked_offsets,
    offset_values,
    require_a_choice,
    to_choices,
    unavailable,
    warn_of_several_chosen,
    weighted_counts,
)
from maxent_fast.models.ranker.estimates import RankerEstimates
from maxent_fast.models.ranker.evidence import gather_evidence, run_to_the_limit
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Problem
from maxent_fast.solvers import SOLVERS, FitResult, Status, minimise
from maxent_fast.solvers.newton.driver import solves_directly
from maxent_fast.storage import Saveable, State
from maxent_fast.tables.cells import Cells, Form

# On tall data a sample's optimum saves about half of Newton's steps. A prime stride avoids most periods in the data.
SAMPLE_STRIDE = 23
# A smaller sample's optimum is too far from the whole data's to save a step.
MIN_SAMPLED_SETS = 1000
SAMPLED_SETS_PER_WEIGHT = 50


class MaxEntRanker(RankerEstimates, Saveable, TakesTables, BaseEstimator):
    """p(c) ∝ exp(offset_c + x_c · w) among the candidates c of one set: the conditional logit. It minimises

        C · Σ_sets s · Σ_c y_c · (−log p(c)) + (1 − r)/2 · ‖w‖² + r · ‖w‖₁.

    Parameters
    ----------
    C : float, default=1.0
        The variance of the Gaussian prior, or `np.inf` for maximum likelihood.
    l1_ratio : float, default=0.0
        r, the proportion of the prior that is L1, from 0 to 1.
    solver : {"auto", "newton", "lbfgs", "scgis", "iis", "gis"}, default="auto"
        All reach the same optimum.
    tol : float, default=1e-8
        The fit stops once its objective is within this fraction of the optimum, and each training row's probabilities
        are within 10 · √tol of the optimum's.
    max_iter : int or None, default=None
        The most iterations to make. None leaves it to the solver.
    warm_start : bool, default=False
        Start from the last fit's weights, if it had the same columns.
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
        Called for each iterate with a record of its `iteration`, `objective`, `bound`, `seconds` and `coef`.

    Attributes
    ----------
    coef_ : ndarray
        A weight for each feature.
    log_likelihood_, aic_, bic_ : float
        Of the training data, without the prior.
    unidentified_ : list of str
        The names of the weights that the data leave open.
    n_iter_ : int
        The number of iterations.
    result_ : FitResult
        Why the fit stopped, with its objective, bound, solver and history.
    vocabulary_ : dict or None
        Each feature's place in `coef_`, unless X was a matrix without names.

    References
    ----------
    McFadden (1974). Conditional logit analysis of qualitative choice behavior. Frontiers in Econometrics.

    Examples
    --------
    Of two routes, 75 travellers took the cheaper and 25 the dearer, so a unit of cost divides the odds by 3.

    >>> import numpy as np
    >>> from maxent_fast import MaxEntRanker
    >>> model = MaxEntRanker(C=np.inf).fit([[1.0], [2.0]], [75, 25], groups=[0, 0])
    >>> np.exp(-model.coef_).round(6).tolist()
    [3.0]
    """

    _had_unavailable = False

    def __init__(
        self,
        C: float = 1.0,
        *,
        l1_ratio: float = 0.0,
        solver: str = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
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
        self.tol = tol
        self.max_iter = max_iter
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

    def fit(
        self, X: Any, y: Any, groups: Any, offset: Any = None, sample_weight: Any = None, clusters: Any = None
    ) -> Self:
        """Find the weights that minimise the objective.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            A row for each candidate. A Dask array or data frame stays on the workers of the current `Client`.
        y : array
            How often each candidate was chosen, or its proportion of the choices.
        groups : array or data frame
            The label of each candidate's set. Several columns together may name it.
        offset : array or None, default=None
            Added to each candidate's score. Minus infinity means that it is not on offer.
        sample_weight : array, dict or None, default=None
            How many times each set counts: a value for each row or each set, or a dict by group label.
        clusters : array, dict or None, default=None
            Labels the sets whose errors go together. It is given like `sample_weight`.

        Returns
        -------
        self
            The fitted model.
        """
        with fitting(self) as fit, single_threaded_blas:
            run = self._fit_on_shards if is_dask(X) else self._fit_in_memory
            suspects = run(fit, X, y=y, groups=groups, offset=offset, sample_weight=sample_weight, clusters=clusters)
            fit.conclude(self.result_, [feature_names(self)[j] for j in suspects])
        return self

    def _fit_in_memory(self, fit: Fit, X: Any, **beside: Any) -> Sequence[int]:
        """Return the columns that may have stalled the fit."""
        n_threads = thread_count(self.n_threads)
        choices = self._choices(X, n_threads, **beside)
        problem, penalty = choices.problem(n_threads), self._penalty(n_threads)
        backend, start = BACKENDS[self.backend], self._last_weights(fit.before)
        if start is None and SOLVERS[self.solver].is_newton and backend.is_compiled and solves_directly(problem):
            start = self._sample_optimum(choices, penalty, n_threads)
        solved = problem if backend.is_compiled else backend.candidates(*choices.arrays)
        self._solve(fit, solved, penalty, start, lambda: digest(choices))
        self.result_, dependent = check_dependence(
            self.result_, problem, penalty, self.coef_, choices.matrix, choices.first_rivals, lambda weights: [weights]
        )
        self._conclude(gather_evidence(choices, problem, self.coef_), problem, penalty)
        # After a fit that converged, `unidentified_` names them.
        return [] if self.result_.converged else dependent

    def _choices(self, X: Any, n_threads: int, **beside: Any) -> Choices:
        matrix = training_matrix(self, X, n_threads, unavailable(beside.get("offset")))
        choices = to_choices(matrix, **beside)
        require_a_choice(choices)
        # The toolkits' file formats state frequencies, which may well all be 1.
        if not (isinstance(X, Cells) and X.form is Form.NAMES):
            warn_of_several_chosen(choices)
        self._had_unavailable = choices.matrix.shape[0] < matrix.shape[0]
        return choices

    def _path(self, Cs: Vector, X: Any, y: Any, **beside: Any) -> Iterator[FitResult]:
        """Set the fitted attributes for each C in turn, though without standard errors."""
        n_threads = thread_count(self.n_threads)
        choices = self._choices(X, n_threads, y=y, **beside)
        problem = BACKENDS[self.backend].candidates(*choices.arrays, n_threads)
        for weights, result in solve_path(self, problem, lambda: self._penalty(n_threads), Cs):
            self.coef_ = weights
            yield result

    def _fit_on_shards(self, fit: Fit, X: Any, **beside: Any) -> Sequence[int]:
        from maxent_fast.models.ranker.on_shards import ShardedChoices
        from maxent_fast.sharded.inputs import fingerprint, task_threads, training_table

        self._had_unavailable = False
        choices = ShardedChoices(training_table(self, X), task_threads(self), **beside)
        problem, penalty = choices.problem, self._penalty(thread_count(self.n_threads))
        self._solve(fit, problem, penalty, self._last_weights(fit.before), lambda: fingerprint(problem.shards))
        self._conclude(choices.evidence(self.coef_), problem, penalty)
        return []

    def _penalty(self, n_threads: int) -> Penalty:
        n = self._n_features
        return build_penalty(self, n, lambda values: np.broadcast_to(values, (n,)), n_threads)

    def _last_weights(self, before: dict[str, Any]) -> Vector | None:
        """The last fit's weights, if they are wanted and mean the same as they did."""
        if not self.warm_start or "coef_" not in before:
            return None
        has_same_names = getattr(before["schema_"], "vocabulary", None) == self.vocabulary_
        is_same_model = has_same_names and len(before["coef_"]) == self._n_features
        return before["coef_"] if is_same_model else None

    def _sample_optimum(self, choices: Choices, penalty: Penalty, n_threads: int) -> Vector | None:
        n_needed = max(MIN_SAMPLED_SETS, SAMPLED_SETS_PER_WEIGHT * self._n_features)
        if self.max_iter is not None or len(choices.starts) // SAMPLE_STRIDE < n_needed:
            return None
        sample = choices.sample(SAMPLE_STRIDE).problem(n_threads)
        weights, result = minimise(sample, penalty, solver="newton", tol=1e-4, max_iter=10)
        result.raise_if_interrupted()
        return weights if result.converged else None

    def _solve(
        self, fit: Fit, problem: Problem, penalty: Penalty, start: Vector | None, fingerprint: Callable[[], str]
    ) -> None:
        self.coef_, self.result_ = fit.solve(problem, penalty, start, fingerprint)
        refuse_tiny_columns(self.result_, problem, penalty, lambda j: feature_names(self)[j])
        if self.result_.status is Status.SEPARATED:
            self.coef_, self.result_ = run_to_the_limit(self, problem, penalty)
        self.n_iter_ = self.result_.n_iter

    def _conclude(self, evidence: Evidence, problem: Problem, penalty: Penalty) -> None:
        """Keep what the standard errors and the summary need, so that the data need not be kept."""
        is_separated = self.result_.status is Status.SEPARATED
        self._inference = Inference.of(evidence, problem, penalty, self.coef_, is_separated)
        self.log_likelihood_ = -evidence.loss

    def decision_function(self, X: Any, offset: Any = None) -> Vector:
        """Each candidate's score, which means something only beside its rivals'.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            A row for each candidate. Dask input gives a Dask array.
        offset : array or None, default=None
            Added to each candidate's score. Minus infinity means that it is not on offer.

        Returns
        -------
        ndarray of shape (rows,)
            The offsets plus the sums of the weights.
        """
        if is_dask(X):
            return self._lazily(MaxEntRanker.decision_function, X, float, offset=offset)
        scores = self._scores(self._rows(X, offset))
        return scores if offset is None else scores + offset_values(offset, len(scores))

    def predict_proba(self, X: Any, groups: Any, offset: Any = None) -> Vector:
        """The probability of each candidate within its set, in the order of the rows.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            A row for each candidate. Dask input gives a Dask array.
        groups : array or data frame
            The label of each candidate's set. Several columns together may name it.
        offset : array or None, default=None
            Added to each candidate's score. Minus infinity means that it is not on offer.

        Returns
        -------
        ndarray of shape (rows,)
            They sum to 1 in each set.
        """
        if is_dask(X):
            return self._lazily(MaxEntRanker.predict_proba, X, float, groups=groups, offset=offset)
        sets, probabilities, _ = self._distributions(X, groups, offset)
        return sets.scattered(probabilities)

    def predict_log_proba(self, X: Any, groups: Any, offset: Any = None) -> Vector:
        """Log-probabilities, which stay finite where probabilities underflow.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            A row for each candidate. Dask input gives a Dask array.
        groups : array or data frame
            The label of each candidate's set. Several columns together may name it.
        offset : array or None, default=None
            Added to each candidate's score. Minus infinity means that it is not on offer.

        Returns
        -------
        ndarray of shape (rows,)
            Natural logarithms.
        """
        if is_dask(X):
            return self._lazily(MaxEntRanker.predict_log_proba, X, float, groups=groups, offset=offset)
        sets, _, logs = self._distributions(X, groups, offset)
        return sets.scattered(logs)

    def predict(self, X: Any, groups: Any, offset: Any = None) -> Array:
        """True for the most probable candidate of each set; of several that tie, the first.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            A row for each candidate. Dask input gives a Dask array.
        groups : array or data frame
            The label of each candidate's set. Several columns together may name it.
        offset : array or None, default=None
            Added to each candidate's score. Minus infinity means that it is not on offer.

        Returns
        -------
        ndarray of shape (rows,)
            Truth values.
        """
        if is_dask(X):
            return self._lazily(MaxEntRanker.predict, X, bool, groups=groups, offset=offset)
        sets, _, logs = self._distributions(X, groups, offset)
        best, is_chosen = np.flatnonzero(_is_best(logs, sets)), np.zeros(len(logs), bool)
        is_chosen[best[np.searchsorted(best, sets.starts[:-1])]] = True
        return sets.scattered(is_chosen)

    def score(self, X: Any, y: Any, groups: Any, offset: Any = None, sample_weight: Any = None) -> float:
        """Accuracy: the proportion of y that falls on each set's best candidate. Tied candidates split the credit.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            A row for each candidate.
        y : array
            How often each candidate was chosen, or its proportion of the choices.
        groups : array or data frame
            The label of each candidate's set. Several columns together may name it.
        offset : array or None, default=None
            Added to each candidate's score. Minus infinity means that it is not on offer.
        sample_weight : array, dict or None, default=None
            How many times each set counts: a value for each row or each set, or a dict by group label.

        Returns
        -------
        float
            From 0 to 1.
        """
        hits, total = self._hits_and_total(X, y, groups, offset, sample_weight)
        if not total:
            raise ValueError("y is zero everywhere, so there is no choice to score.")
        return float(hits / total)

    def _hits_and_total(self, X: Any, y: Any, groups: Any, offset: Any, sample_weight: Any) -> Vector:
        if is_dask(X):
            return np.zeros(2) + self._summed(MaxEntRanker._hits_and_total, X, y, groups, offset, sample_weight)
        sets, _, logs = self._distributions(X, groups, offset)
        counts, is_best = weighted_counts(y, sample_weight, sets), _is_best(logs, sets).astype(np.float64)
        hits = np.add.reduceat(counts * is_best, sets.starts[:-1]) / np.add.reduceat(is_best, sets.starts[:-1])
        return np.array([hits.sum(), counts.sum()])

    def log_likelihood(self, X: Any, y: Any, groups: Any, offset: Any = None, sample_weight: Any = None) -> float:
        """Σ s · y · log p on any data.

        Parameters
        ----------
        X : matrix, data frame, or list of dicts or of lists of names
            A row for each candidate.
        y : array
            How often each candidate was chosen, or its proportion of the choices.
        groups : array or data frame
            The label of each candidate's set. Several columns together may name it.
        offset : array or None, default=None
            Added to each candidate's score. Minus infinity means that it is not on offer.
        sample_weight : array, dict or None, default=None
            How many times each set counts: a value for each row or each set, or a dict by group label.

        Returns
        -------
        float
            In nats.
        """
        if is_dask(X):
            return float(self._summed(MaxEntRanker.log_likelihood, X, y, groups, offset, sample_weight))
        sets, _, logs = self._distributions(X, groups, offset)
        counts = weighted_counts(y, sample_weight, sets)
        return float(counts[counts > 0] @ logs[counts > 0])

    def _lazily(self, method: Callable[..., Array], X: Any, dtype: type, **beside: Any) -> Array:
        from maxent_fast.models.ranker.on_shards import lazy_answers

        return lazy_answers(method, self, X, dtype, **beside)

    def _summed(self, method: Callable[..., Any], *data: Any) -> Vector:
        from maxent_fast.models.ranker.on_shards import summed_answers

        return summed_answers(method, self, *data)

    def _rows(self, X: Any, offset: Any) -> Rows:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        if offset is None and self._had_unavailable:
            warn("In training an offset of -inf ruled some candidates out. There is none here, so all are on offer.")
        return Rows(prediction_matrix(self, X, unavailable(offset)), thread_count(self.n_threads))

    def _scores(self, rows: Rows) -> Vector:
        scores = rows.multiply(self.coef_)
        if not np.isfinite(scores).all():
            raise ValueError(f"Row {np.argmin(np.isfinite(scores))} of X contains NaN, infinity or too large a value.")
        return scores

    def _distributions(self, X: Any, groups: Any, offset: Any) -> tuple[Groups, Vector, Vector]:
        """The sets, and in their order the probabilities and their logarithms."""
        rows = self._rows(X, offset)
        sets = Groups.of(groups, rows.n_rows)
        scores, offsets = sets.gathered(self._scores(rows)), checked_offsets(offset, sets)
        if offsets is not None:
            scores += offsets
        return sets, normalise(scores, sets.starts, rows.n_threads), scores

    def _to_state(self) -> State:
        inference = self._fitted_inference()
        return {
            "settings": saved_parts.settings_to_state(self),
            "coef_": np.asarray(self.coef_, np.float64),
            **saved_parts.columns_to_state(self, self.schema_),
            "had_unavailable": self._had_unavailable,
            "result_": saved_parts.result_to_state(self.result_),
            "inference": inference.to_state(),
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls(**saved_parts.lasting_settings(state["settings"]))
        check_settings(model)
        model.coef_ = saved_parts.checked_floats(state["coef_"], "coef_", 1)
        n, model._had_unavailable = len(model.coef_), bool(state.get("had_unavailable"))
        model.__dict__ |= saved_parts.columns_from_state(state, n)
        model.result_ = saved_parts.result_from_state(state["result_"])
        model._inference = Inference.from_state(state["inference"], n)
        model.n_iter_, model.log_likelihood_ = model.result_.n_iter, -model._inference.evidence.loss
        return model


def _is_best(logs: Vector, sets: Groups) -> Array:
    return logs == np.repeat(np.maximum.reduceat(logs, sets.starts[:-1]), sets.sizes)
