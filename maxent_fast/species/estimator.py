"""The maximum-entropy model of where a species lives."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state

from maxent_fast.arrays import Array, Vector
from maxent_fast.base import saved_parts
from maxent_fast.base.fitting import Fit, fitting
from maxent_fast.base.settings import Rule, between, check_settings, one_of
from maxent_fast.base.threads import single_threaded_blas, thread_count
from maxent_fast.files import FilePath
from maxent_fast.messages import check_count, first_few
from maxent_fast.solvers import FitResult
from maxent_fast.species.features import classes_for
from maxent_fast.species.lambdas import feature_lines, read_lambdas, write_lambdas
from maxent_fast.species.suitability import Suitability
from maxent_fast.species.training import Records, Sample, Training, area_under_curve, presence_mask
from maxent_fast.species.variables import MAX_LISTED
from maxent_fast.storage import Saveable, State

MULTIPLIER = between(1e-6, 1e6, "a number from 1e-6 to 1e6")
FIGURES = ("regularised_gain_", "gain_", "log_likelihood_", "auc_", "aicc_", "n_presences_")
CURVE_POINTS = 200


class MaxEntSpeciesModel(Saveable, BaseEstimator):
    """A species distribution model from presences and background points, with the defaults of Maxent 3.4.

    It minimises::

        log Σ_background exp(s) − the presences' mean of s + Σ βⱼ · |wⱼ|,    s = w · f(x).

    Parameters
    ----------
    features : str or list of str, default="auto"
        The classes of features, as letters of "lqpht" or by name: linear, quadratic, product, hinge and threshold.
        "auto" takes linear ones, quadratic from 10 presences, hinges from 15 and products from 80.
    beta_multiplier : float, default=1.0
        The regularisation multiplier. A larger one gives a smoother model.
    categorical : list, default=()
        The columns of categories, by name, place or mask. Columns of text, and categorical ones, always are.
    add_presences : bool, default=True
        Add to the background each presence whose values it lacks.
    tol : float, default=1e-6
        The fit stops once its objective is proven to be within this fraction of the optimum.
    max_iter : int or None, default=None
        The most iterations to make. None leaves it to the solver.
    n_threads : int or None, default=None
        None uses all cores.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    regularised_gain_, gain_ : float
        By how much the presences' mean log-probability exceeds a uniform model's, with and without the penalty.
    entropy_ : float
        Of the raw output over the background.
    auc_, aicc_, log_likelihood_ : float
        Of the training data. `aicc_` is infinite with too few presences for the number of weights.
    weights_ : list of tuple
        The name, weight, min and max of each feature that has a weight, as in a .lambdas file.
    variables_ : list of str
        Their names, which are x0, x1, … for a matrix.
    n_presences_, n_background_ : int
        The numbers of points used.
    result_ : FitResult
        Why the fit stopped, with its objective, bound, solver and history.

    References
    ----------
    Phillips, Anderson and Schapire (2006). Maximum entropy modeling of species geographic distributions. Ecological
    Modelling 190.

    Examples
    --------
    >>> from maxent_fast import MaxEntSpeciesModel
    >>> model = MaxEntSpeciesModel().fit({"rain": [8, 9, 7, *range(10)]}, [1] * 3 + [0] * 10)
    >>> model.predict({"rain": [1, 8]}).round(1).tolist()
    [0.0, 0.7]
    """

    _rules = {  # noqa: RUF012
        "beta_multiplier": MULTIPLIER,
        "add_presences": one_of(True, False),
        "categorical": Rule(lambda value: isinstance(value, Iterable | int | None), "a list of columns"),
    }
    solver = "auto"

    def __init__(
        self,
        features: Any = "auto",
        beta_multiplier: float = 1.0,
        categorical: Any = (),
        *,
        add_presences: bool = True,
        tol: float = 1e-6,
        max_iter: int | None = None,
        n_threads: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.features = features
        self.beta_multiplier = beta_multiplier
        self.categorical = categorical
        self.add_presences = add_presences
        self.tol = tol
        self.max_iter = max_iter
        self.n_threads = n_threads
        self.verbose = verbose

    def fit(self, X: Any, y: Any, bias: Any = None) -> Self:
        """Find the weights that minimise the objective. Rows that lack a value are left out, with a warning.

        Parameters
        ----------
        X : data frame, dict of columns or matrix
            The variables at each point. NaN and −9999 mark a missing value.
        y : array
            1 for a presence and 0 for a background point.
        bias : array or None, default=None
            The relative sampling effort at each point. The model then describes the species, apart from that effort.

        Returns
        -------
        self
            The fitted model.
        """
        with fitting(self) as fit:
            self._fit(fit, Records.of(X, y, bias, self.categorical))
        return self

    def _fit(self, fit: Fit, records: Records) -> None:
        with single_threaded_blas:
            sample = Sample(records, self.add_presences, thread_count(self.n_threads))
            training = Training(sample, classes_for(self.features, sample.n_presences))
            if training.problem.n_weights:
                penalty, start = training.penalty(self.beta_multiplier), training.start(self.beta_multiplier)
                weights, self.result_ = fit.solve(training.problem, penalty, start)
            else:
                weights, self.result_ = np.zeros(0), FitResult.at_once(self.solver).scaled(1, sample.uniform_loss)
            self._model = training.suitability(weights)
            self._assess(sample, training.problem.evaluate(weights))
        fit.conclude(self.result_)

    def _assess(self, sample: Sample, loss: float) -> None:
        logs, others = (
            self._model.log_raw(points.copy(), True, sample.n_threads)
            for points in (sample.presences, sample.background.points)
        )
        m, k = len(logs), len(self._model.weights)
        self.regularised_gain_, self.gain_ = sample.uniform_loss - self.result_.objective, sample.uniform_loss - loss
        self.n_presences_, self.log_likelihood_, self.auc_ = m, float(logs.sum()), area_under_curve(logs, others)
        self.aicc_ = 2 * k - 2 * self.log_likelihood_ + 2 * k * (k + 1) / (m - k - 1) if m > k + 1 else np.inf

    def predict(self, X: Any, output: str = "cloglog", *, clamp: bool = True) -> Vector:
        """How suitable each point is.

        Parameters
        ----------
        X : data frame, dict of columns or matrix
            The variables at each point, with none missing.
        output : {"cloglog", "logistic", "raw"}, default="cloglog"
            The first two run from 0 to 1. Raw values sum to 1 over the training background.
        clamp : bool, default=True
            Hold each variable and feature within its range in training.

        Returns
        -------
        ndarray of shape (rows,)
            The outputs.
        """
        return self._fitted.output(self._points(X), output, bool(clamp), thread_count(self.n_threads))

    def score(self, X: Any, y: Any) -> float:
        """AUC: the chance that a presence scores above a background point, or above an absence.

        Parameters
        ----------
        X : data frame, dict of columns or matrix
            The variables at each point.
        y : array
            1 for a presence, and otherwise 0.

        Returns
        -------
        float
            From 0 to 1.
        """
        points = self._points(X)
        return self._auc(points, presence_mask(y, X, points.shape[1]))

    def permutation_importance(self, X: Any, y: Any, *, n_repeats: int = 5, random_state: Any = 0) -> dict[str, float]:
        """The fall in AUC when each variable is shuffled among the points, scaled to sum to 100.

        Parameters
        ----------
        X : data frame, dict of columns or matrix
            The variables at each point, usually the training data.
        y : array
            1 for a presence and 0 for a background point.
        n_repeats : int, default=5
            The shuffles of each variable.
        random_state : int, RandomState or None, default=0
            The seed.

        Returns
        -------
        dict
            By variable. One whose shuffling raises the AUC gets 0.
        """
        check_count("n_repeats", n_repeats)
        points, random = self._points(X), check_random_state(random_state)
        is_presence = presence_mask(y, X, points.shape[1])
        whole, falls = self._auc(points, is_presence), np.zeros(len(points) - 1)
        for v, own in enumerate(points[:-1].copy()):
            for _ in range(n_repeats):
                points[v] = random.permutation(own)
                falls[v] += whole - self._auc(points, is_presence)
            points[v] = own
        falls = np.maximum(falls, 0)
        return dict(zip(self.variables_, (100 * falls / (falls.sum() or 1)).tolist(), strict=True))

    def response_curve(self, variable: str, output: str = "cloglog") -> tuple[Array, Vector]:
        """The output along one variable's range, with the others at the presences' means and commonest levels.

        Parameters
        ----------
        variable : str
            Its name.
        output : {"cloglog", "logistic", "raw"}, default="cloglog"
            As for `predict`.

        Returns
        -------
        tuple of ndarray
            The variable's values or levels, and the output at each.
        """
        model, names = self._fitted, self.variables_
        if variable not in names:
            raise ValueError(f"The model has no variable {variable!r}. It has {first_few(names, MAX_LISTED, repr)}.")
        v, levels = names.index(variable), model.variables.levels.get(variable)
        values = np.linspace(model.lows[v], model.highs[v], CURVE_POINTS) if levels is None else np.arange(len(levels))
        points = np.repeat(np.append(model.typical, 1)[:, None], len(values), axis=1)
        points[v] = values
        return values if levels is None else np.array(levels), model.output(points, output, True, 1)

    def plot_responses(self, variables: Any = None, output: str = "cloglog") -> Any:
        """A panel with the `response_curve` of each variable. It needs the `plot` extra.

        Parameters
        ----------
        variables : list of str or None, default=None
            By default all.
        output : {"cloglog", "logistic", "raw"}, default="cloglog"
            As for `predict`.

        Returns
        -------
        Figure
            The Matplotlib figure.
        """
        from maxent_fast.species.pictures import responses

        names = self.variables_ if variables is None else [variables] if isinstance(variables, str) else variables
        return responses({name: self.response_curve(name, output) for name in names}, output)

    def to_lambdas(self, path: FilePath) -> None:
        """Write the model as the Maxent program does, for the tools that read its files.

        Parameters
        ----------
        path : path
            The file to write.
        """
        write_lambdas(self._fitted, path)

    @classmethod
    def from_lambdas(cls, path: FilePath) -> Self:
        """A model that predicts as this .lambdas file says. Its response curves hold the other variables mid-range.

        Parameters
        ----------
        path : path
            The file to read.

        Returns
        -------
        MaxEntSpeciesModel
            Of the figures of a fit, it has only `entropy_` and `n_background_`.
        """
        suitability = read_lambdas(path)
        model = cls(categorical=tuple(suitability.variables.levels))
        model._model = suitability
        return model

    @property
    def entropy_(self) -> float:
        return self._fitted.entropy

    @property
    def n_background_(self) -> int:
        return self._fitted.n_background

    @property
    def variables_(self) -> list[str]:
        return list(self._fitted.variables.names)

    @property
    def weights_(self) -> list[tuple[str, float, float, float]]:
        return feature_lines(self._fitted)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    @property
    def _fitted(self) -> Suitability:
        check_is_fitted(self)
        return self._model

    def _points(self, X: Any) -> Array:
        points = self._fitted.variables.points(X)
        if np.isnan(points).any():
            row, v = np.argwhere(np.isnan(points.T))[0]
            raise ValueError(f"In row {row}, {self.variables_[v]!r} is missing (NaN or -9999). Drop such rows.")
        return points

    def _auc(self, points: Array, is_presence: Array) -> float:
        logs = self._fitted.log_raw(points, True, thread_count(self.n_threads))
        return area_under_curve(logs[is_presence], logs[~is_presence])

    def _to_state(self) -> State:
        state = {"model": self._fitted.to_state(), "settings": saved_parts.settings_to_state(self)}
        if hasattr(self, "result_"):
            state |= {
                "result_": saved_parts.result_to_state(self.result_),
                "figures": {name: getattr(self, name) for name in FIGURES},
            }
        return state

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls(**state["settings"])
        check_settings(model)
        model._model = Suitability.from_state(state["model"])
        if "result_" in state:
            model.result_ = saved_parts.result_from_state(state["result_"])
            model.__dict__ |= {name: state["figures"][name] for name in FIGURES}
        return model
