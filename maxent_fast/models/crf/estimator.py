"""The conditional random field, with sklearn-crfsuite's interface."""

import os
from collections.abc import Iterable
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from maxent_fast.arrays import Array
from maxent_fast.base import saved_parts
from maxent_fast.base.fitting import fitting
from maxent_fast.base.settings import FINITE, PATH, RULES, Rule, between, check_settings, one_of, whole
from maxent_fast.base.threads import thread_count
from maxent_fast.files import FilePath
from maxent_fast.layouts.chains import ChainProblem, observed_features
from maxent_fast.messages import check_count
from maxent_fast.models.crf.chain import Chain
from maxent_fast.models.crf.tokens import aligned_labels, encode, training_sequences
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import Status
from maxent_fast.solvers.levelling_off import LevellingOff
from maxent_fast.storage import Saveable, State, damage_reported, read_state

ALGORITHMS = ("lbfgs", "l2sgd", "ap", "pa", "arow", "averaged-perceptron", "passive-aggressive")
DEFAULT_TOL = 1e-6
# Closer than this, the proof is lost in rounding.
MIN_TOL = 1e-12
MAX_N_BEST = 10_000


class Labelling(NamedTuple):
    labels: list[Any]
    log_probability: float


class CRF(Saveable, BaseEstimator):
    """A linear-chain conditional random field, which stands in for `sklearn_crfsuite.CRF`. It minimises

        Σ −log p(y|x) + c1 · ‖w‖₁ + c2 · ‖w‖².

    A token is a list of names or a dict. In a dict, numbers and booleans are values, a string gives the attribute
    `key:value`, and a nested dict, list or set takes the key as a prefix. A setting of None takes its default.

    Parameters
    ----------
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"} or None, default=None
        All give the optimum of that objective. CRFsuite's last three do not minimise it, and give other weights.
    min_freq : float or None, default=None
        A feature whose values add up to less gets no weight. As in CRFsuite the default is 0, which drops those that
        are negative on the whole; `-np.inf` keeps all.
    all_possible_states : bool or None, default=None
        Give weights also to the pairs of an attribute and a label that never occur.
    all_possible_transitions : bool or None, default=None
        Give weights also to the pairs of labels that never follow each other.
    c1 : float or None, default=None
        The strength of L1 regularisation, by default 0.
    c2 : float or None, default=None
        The strength of L2 regularisation, by default 1.
    max_iterations : int or None, default=None
        The most iterations for "lbfgs". A fit that stops there does not warn, and `result_` says how close it is.
    num_memories : int or None, default=None
        Ignored, like the other settings that tune one of CRFsuite's algorithms.
    epsilon : float or None, default=None
        A value below 1e-5 tightens `tol` to a tenth of it.
    period : int or None, default=None
        Ignored.
    delta : float or None, default=None
        As `epsilon`.
    linesearch : str or None, default=None
        Ignored.
    max_linesearch : int or None, default=None
        Ignored.
    calibration_eta : float or None, default=None
        Ignored.
    calibration_rate : float or None, default=None
        Ignored.
    calibration_samples : int or None, default=None
        Ignored.
    calibration_candidates : int or None, default=None
        Ignored.
    calibration_max_trials : int or None, default=None
        Ignored.
    pa_type : int or None, default=None
        Ignored.
    c : float or None, default=None
        Ignored.
    error_sensitive : bool or None, default=None
        Ignored.
    averaging : bool or None, default=None
        Ignored.
    variance : float or None, default=None
        Ignored.
    gamma : float or None, default=None
        Ignored.
    verbose : bool, default=False
        Show a progress bar.
    model_filename : path or None, default=None
        `fit` saves the model there, and an unfitted model loads itself from there. It is this package's model file.
    keep_tempfiles : bool, default=False
        Ignored, since there are none.
    trainer_cls : type or None, default=None
        Ignored.
    tol : float or None, default=None
        The fit stops once its objective is within this fraction of the optimum, by default 1e-6.
    n_threads : int or None, default=None
        None uses all cores.

    Attributes
    ----------
    classes_ : list
        The labels, in the order of their first tokens.
    state_features_ : dict
        The weight of each (attribute, label) that has one.
    transition_features_ : dict
        The weight of each (label, next label) that has one.
    attributes_ : list of str
        Those that have a weight.
    coef_ : sparse array
        The weights of `state_features_`, as `classes_` × `attributes_`.
    result_ : FitResult
        Why the fit stopped, with its objective, bound, solver and history.
    dev_accuracy_ : float or None
        The `score` on `X_dev` and `y_dev`, if they were given.

    References
    ----------
    Lafferty, McCallum and Pereira (2001). Conditional random fields: probabilistic models for segmenting and labeling
    sequence data. ICML.

    Examples
    --------
    >>> from maxent_fast.crfsuite import CRF
    >>> X = [[{"word": "the"}, {"word": "can"}], [{"word": "we"}, {"word": "can"}]]
    >>> CRF(c2=0.1).fit(X, [["DET", "NOUN"], ["PRON", "VERB"]]).predict_single([{"word": "we"}, {"word": "swim"}])
    ['PRON', 'VERB']
    """

    _rules = {  # noqa: RUF012
        "algorithm": Rule(
            lambda value: value is None or str(value).lower() in ALGORITHMS, f"None or one of {', '.join(ALGORITHMS)}"
        ),
        "min_freq": between(-np.inf, np.inf, "a number").or_none(),
        "all_possible_states": one_of(None, True, False),
        "all_possible_transitions": one_of(None, True, False),
        "c1": between(0, 1e100).or_none(),
        "c2": between(0, 1e100).or_none(),
        "max_iterations": whole(0).or_none(),
        # It follows from max_iterations, so the common rule would only repeat that check under the wrong name.
        "max_iter": Rule(lambda _: True, "anything"),
        "epsilon": FINITE.or_none(),
        "delta": FINITE.or_none(),
        "model_filename": PATH.or_none(),
        "tol": RULES["tol"].or_none(),
    }
    solver = "auto"

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: str | None = None,
        max_linesearch: int | None = None,
        calibration_eta: float | None = None,
        calibration_rate: float | None = None,
        calibration_samples: int | None = None,
        calibration_candidates: int | None = None,
        calibration_max_trials: int | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        verbose: bool = False,
        model_filename: FilePath | None = None,
        keep_tempfiles: bool = False,
        trainer_cls: Any = None,
        *,
        tol: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.algorithm = algorithm
        self.min_freq = min_freq
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.c1 = c1
        self.c2 = c2
        self.max_iterations = max_iterations
        self.num_memories = num_memories
        self.epsilon = epsilon
        self.period = period
        self.delta = delta
        self.linesearch = linesearch
        self.max_linesearch = max_linesearch
        self.calibration_eta = calibration_eta
        self.calibration_rate = calibration_rate
        self.calibration_samples = calibration_samples
        self.calibration_candidates = calibration_candidates
        self.calibration_max_trials = calibration_max_trials
        self.pa_type = pa_type
        self.c = c
        self.error_sensitive = error_sensitive
        self.averaging = averaging
        self.variance = variance
        self.gamma = gamma
        self.verbose = verbose
        self.model_filename = model_filename
        self.keep_tempfiles = keep_tempfiles
        self.trainer_cls = trainer_cls
        self.tol = tol
        self.n_threads = n_threads

    @property
    def max_iter(self) -> int | None:
        """The limit is `max_iterations` for "lbfgs", and none for the others, which count other passes."""
        return (self.max_iterations or None) if (self.algorithm or "lbfgs").lower() == "lbfgs" else None

    def fit(self, X: Iterable[Any], y: Iterable[Any], X_dev: Any = None, y_dev: Any = None) -> Self:
        """Find the weights that minimise the objective.

        Parameters
        ----------
        X : iterable of lists
            The tokens of each sequence.
        y : iterable of lists
            A label for each token.
        X_dev : iterable of lists or None, default=None
            Held-out sequences, for `dev_accuracy_`. They do not affect the weights.
        y_dev : iterable of lists or None, default=None
            Their labels.

        Returns
        -------
        self
            The fitted model.
        """
        if (X_dev is None) != (y_dev is None):
            raise ValueError("Give both X_dev and y_dev, or neither.")
        with fitting(self) as fit:
            n_threads, (data, names, classes) = thread_count(self.n_threads), training_sequences(X, y)
            options = bool(self.all_possible_states), bool(self.all_possible_transitions)
            features = observed_features(data, self.min_freq or 0, *options)
            problem, c2 = ChainProblem(data, features, n_threads), 1.0 if self.c2 is None else self.c2
            del data
            fit.tol = self._tol()
            # Without an L2 term the proof would take far longer than the fit, or there is none.
            verdict = None if c2 else LevellingOff(fit.tol, may_vanish=not self.c1)
            penalty = Penalty(features.n_weights, 2 * c2, self.c1 or 0, n_threads=n_threads)
            weights, self.result_ = fit.solve(problem, penalty, verdict=verdict)
            del problem
            self._chain, self._n_features = Chain.of(classes, names, features, weights), features.n_weights
            self.dev_accuracy_ = None if X_dev is None else self.score(X_dev, y_dev)
            if self.model_filename is not None and self.result_.status is not Status.INTERRUPTED:
                self.save(self.model_filename)
            if self.result_.status is not Status.ITERATION_LIMIT or self.max_iter is None:
                fit.conclude(self.result_)
        return self

    def _tol(self) -> float:
        asked = [value / 10 for value in (self.epsilon, self.delta) if value is not None]
        return max(min([DEFAULT_TOL, *asked]), MIN_TOL) if self.tol is None else self.tol

    def predict(self, X: Iterable[Any]) -> Array:
        """The most probable labels of each sequence, by Viterbi's algorithm.

        Parameters
        ----------
        X : iterable of lists
            The tokens of each sequence. An attribute that the model lacks is ignored.

        Returns
        -------
        ndarray of lists
            A label for each token.
        """
        return _nested(*self._best(X))

    def predict_single(self, xseq: Iterable[Any]) -> list[Any]:
        """As `predict`, for one sequence.

        Parameters
        ----------
        xseq : list
            Its tokens.

        Returns
        -------
        list
            A label for each.
        """
        return self._best([xseq])[0]

    def predict_marginals(self, X: Iterable[Any]) -> Array:
        """Each label's probability at each token, given the whole sequence.

        Parameters
        ----------
        X : iterable of lists
            The tokens of each sequence.

        Returns
        -------
        ndarray of lists
            For each token, a dict from labels to probabilities.
        """
        chain, (matrix, starts) = self._fitted, encode(X, self._fitted.names, learns=False)
        marginals = chain.decoder.marginals(matrix, starts, thread_count(self.n_threads))
        return _nested([dict(zip(chain.classes, row.tolist(), strict=True)) for row in marginals], starts)

    def predict_marginals_single(self, xseq: Iterable[Any]) -> list[dict[Any, float]]:
        """As `predict_marginals`, for one sequence.

        Parameters
        ----------
        xseq : list
            Its tokens.

        Returns
        -------
        list of dict
            For each, from labels to probabilities.
        """
        marginals: list[dict[Any, float]] = self.predict_marginals([xseq])[0]
        return marginals

    def predict_n_best(self, X: Iterable[Any], n: int) -> list[list[Labelling]]:
        """The n most probable ways to label each sequence, exactly, with the best first.

        Parameters
        ----------
        X : iterable of lists
            The tokens of each sequence.
        n : int
            The most labellings of a sequence, up to 10,000.

        Returns
        -------
        list of lists of Labelling
            Each has `labels` and their natural `log_probability`.
        """
        check_count("n", n, MAX_N_BEST)
        chain, (matrix, starts) = self._fitted, encode(X, self._fitted.names, learns=False)
        paths, logs = chain.decoder.n_best(matrix, starts, n, thread_count(self.n_threads))
        return [
            [
                Labelling(labels, log)
                for labels, log in zip(chain.labels[paths[:, start:end]].tolist(), own, strict=True)
                if log > -np.inf
            ]
            for (start, end), own in zip(pairwise(starts.tolist()), logs.tolist(), strict=True)
        ]

    def score(self, X: Iterable[Any], y: Iterable[Any]) -> float:
        """The accuracy over all tokens.

        Parameters
        ----------
        X : iterable of lists
            The tokens of each sequence.
        y : iterable of lists
            The right label of each token.

        Returns
        -------
        float
            From 0 to 1.
        """
        found, starts = self._best(X)
        if not found:
            raise ValueError("There are no tokens to score.")
        return sum(bool(a == b) for a, b in zip(found, aligned_labels(y, starts), strict=True)) / len(found)

    def _best(self, X: Iterable[Any]) -> tuple[list[Any], Array]:
        chain, (matrix, starts) = self._fitted, encode(X, self._fitted.names, learns=False)
        return chain.labels[chain.decoder.best(matrix, starts, thread_count(self.n_threads))].tolist(), starts

    @property
    def _fitted(self) -> Chain:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This CRF is not fitted yet. Call fit first.")
        if "_chain" not in vars(self):
            assert self.model_filename is not None
            kind, state = read_state(self.model_filename)
            if kind != "CRF":
                raise ValueError(f"{self.model_filename} holds a {kind}, not a CRF.")
            with damage_reported(self.model_filename):
                self._adopt(state)
        return self._chain

    def __sklearn_is_fitted__(self) -> bool:
        return "_chain" in vars(self) or (self.model_filename is not None and os.path.exists(self.model_filename))

    @property
    def classes_(self) -> list[Any]:
        return list(self._fitted.classes)

    @property
    def attributes_(self) -> list[str]:
        return list(self._fitted.attributes)

    @property
    def num_attributes_(self) -> int:
        return int(self._fitted.coef.shape[1])

    @property
    def vocabulary_(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self._fitted.attributes)}

    @property
    def coef_(self) -> Any:
        return self._fitted.coef.copy()

    @property
    def state_features_(self) -> dict[tuple[str, Any], float]:
        return self._fitted.state_features

    @property
    def transition_features_(self) -> dict[tuple[Any, Any], float]:
        classes, table = self._fitted.classes, self._fitted.transitions
        return {(classes[j], classes[k]): float(table[j, k]) for j, k in np.argwhere(table).tolist()}

    @property
    def size_(self) -> int:
        """The approximate size of the saved model, in bytes."""
        chain = self._fitted
        return sum(
            part.nbytes
            for part in (chain.text, chain.transitions, chain.coef.data, chain.coef.indices, chain.coef.indptr)
        )

    @property
    def training_log_(self) -> SimpleNamespace:
        """The history in `result_`, under python-crfsuite's names."""
        steps = [
            {"num": r.iteration, "loss": r.objective, "time": r.seconds - q.seconds}
            for q, r in pairwise(self.result_.history)
        ]
        return SimpleNamespace(
            iterations=steps, last_iteration=steps[-1] if steps else None, featgen_num_features=self._n_features
        )

    def _to_state(self) -> State:
        chain, unsaved = self._fitted, ("model_filename", "trainer_cls")
        return {
            "settings": {name: getattr(self, name) for name in CRF._get_param_names() if name not in unsaved},
            "chain": chain.to_state(),
            "n_features": self._n_features,
            "result_": saved_parts.result_to_state(self.result_),
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls(**state["settings"], model_filename=None, trainer_cls=None)
        check_settings(model)
        model._adopt(state)
        return model

    def _adopt(self, state: State) -> None:
        self.result_, self._n_features = saved_parts.result_from_state(state["result_"]), int(state["n_features"])
        self._chain, self.dev_accuracy_ = Chain.from_state(state["chain"]), None


def _nested(items: list[Any], starts: Array) -> Array:
    return np.fromiter((items[start:end] for start, end in pairwise(starts.tolist())), object, len(starts) - 1)
