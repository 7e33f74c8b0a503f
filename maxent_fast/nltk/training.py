"""NLTK's algorithms, cutoffs and trace, on this package's solvers."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from maxent_fast.arrays import Vector
from maxent_fast.base.threads import single_threaded_blas
from maxent_fast.messages import warn
from maxent_fast.nltk.problems import Task
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import Record, Status, minimise

SCALING = ("gis", "iis")
ALGORITHMS = (*SCALING, "megam", "tadm")
PROGRESS_CUTOFFS = {"min_ll", "min_lldelta", "max_acc", "min_accdelta"}
# These told NLTK how to write an outside program's input.
IDLE_OPTIONS = {"norm", "explicit", "bernoulli"}
DEFAULT_MAX_ITER = 100
TOL = 1e-6
SIGMA_RANGE = 1e-50, 1e50


class _CutoffReached(Exception):
    pass


class Training:
    """One call of `train`: its settings, checked at once, and then its run."""

    def __init__(self, algorithm: str | None, trace: int, sigma: float | None, options: dict[str, Any]) -> None:
        if unknown := options.keys() - PROGRESS_CUTOFFS - IDLE_OPTIONS - {"max_iter", "count_cutoff"}:
            raise TypeError(f"Unexpected keyword arg {min(unknown)!r}")
        self.algorithm = "iis" if algorithm is None else str(algorithm).lower()
        if self.algorithm not in ALGORITHMS:
            raise ValueError(f"Unknown algorithm {algorithm!r}: use one of {', '.join(ALGORITHMS)}.")
        if sigma and not (isinstance(sigma, numbers.Real) and SIGMA_RANGE[0] <= float(sigma) <= SIGMA_RANGE[1]):
            raise ValueError(f"gaussian_prior_sigma must be a positive number, or 0 for no prior; got {sigma!r}.")
        given = {name: value for name, value in options.items() if value is not None and name not in IDLE_OPTIONS}
        for name, value in given.items():
            if not (isinstance(value, numbers.Real) and np.isfinite(float(value))):
                raise ValueError(f"{name} must be a finite number; got {value!r}.")
        if given.get("max_iter", 0) < 0:
            raise ValueError(f"max_iter must not be negative; got {given['max_iter']!r}.")
        self.count_cutoff = given.pop("count_cutoff", 0)
        self._cutoffs, self._trace, self._l2 = given, trace, float(sigma) ** -2 if sigma else 0.0
        self._max_iter = int(given["max_iter"]) if "max_iter" in given else None
        if self._max_iter is None and (self.algorithm in SCALING or not sigma):
            self._max_iter = DEFAULT_MAX_ITER

    def run(self, task: Task, n_threads: int) -> Vector:
        """The problem's weights, in natural logarithms."""
        self._task, self._penalty = task, Penalty(task.problem.n_weights, self._l2, n_threads=n_threads)
        self._last = -np.inf, -np.inf
        is_scaling, has_cutoffs = self.algorithm in SCALING, bool(self._cutoffs.keys() & PROGRESS_CUTOFFS)
        # The automatic choice may lose ground in one iteration, which a cutoff would take for the end.
        solver = self.algorithm if is_scaling else "lbfgs" if has_cutoffs else "auto"
        limit = "to the optimum" if self._max_iter is None else f"{self._max_iter} iterations"
        self._say(1, f"  ==> Training ({limit})")
        self._say(3, f"\n      Iteration    Log Likelihood    Accuracy\n      {'-' * 39}")
        try:
            with single_threaded_blas:
                weights, result = minimise(
                    task.problem,
                    self._penalty,
                    solver=solver,
                    tol=0 if is_scaling else TOL,
                    max_iter=self._max_iter,
                    callback=self._watch if has_cutoffs or self._trace >= 3 else None,
                )
        except _CutoffReached as reached:
            weights = reached.args[0]
        else:
            self._report(result.status)
        if self._trace >= 3:
            self._show("Final", -task.problem.evaluate(weights) / task.n_tokens, task.accuracy(weights))
        return weights

    def _watch(self, record: Record, current_weights: Callable[[], Vector]) -> None:
        cutoffs, weights = self._cutoffs, current_weights()
        likelihood = (self._penalty.value(weights) - record.objective) / self._task.n_tokens
        needs_accuracy = self._trace >= 3 or "max_acc" in cutoffs or "min_accdelta" in cutoffs
        accuracy = self._task.accuracy(weights) if needs_accuracy else np.nan
        (last_likelihood, last_accuracy), self._last = self._last, (likelihood, accuracy)
        # A cutoff that was not given is NaN, with which every comparison fails.
        if record.iteration and (
            likelihood >= -abs(cutoffs.get("min_ll", np.nan))
            or likelihood - last_likelihood <= abs(cutoffs.get("min_lldelta", np.nan))
            or accuracy >= cutoffs.get("max_acc", np.nan)
            or accuracy - last_accuracy <= abs(cutoffs.get("min_accdelta", np.nan))
        ):
            raise _CutoffReached(weights.copy())
        if record.iteration != self._max_iter:
            self._show(record.iteration + 1, likelihood, accuracy)

    def _report(self, status: Status) -> None:
        """GIS and IIS are asked for a number of updates, and the other algorithms for the optimum."""
        is_as_asked = self.algorithm in SCALING or (status is Status.ITERATION_LIMIT and "max_iter" in self._cutoffs)
        if status is Status.INTERRUPTED:
            print("      Training stopped: keyboard interrupt")
        elif status is not Status.CONVERGED and not is_as_asked:
            cure = "Lower gaussian_prior_sigma." if self._l2 else "There may be none: set gaussian_prior_sigma."
            message = f"Training ended short of the optimum ({status.value}). {cure}"
            warn(message, ConvergenceWarning)

    def _show(self, iteration: int | str, likelihood: float, accuracy: float) -> None:
        self._say(3, f"{iteration:>14}{likelihood:18.5f}{accuracy:13.3f}")

    def _say(self, min_trace: int, line: str) -> None:
        if self._trace >= min_trace:
            print(line)
