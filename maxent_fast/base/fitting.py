"""The one fit path: what every model's `fit` does around the solver."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from maxent_fast.arrays import Vector
from maxent_fast.base.checkpoints import Checkpoint
from maxent_fast.base.settings import check_settings
from maxent_fast.base.threads import single_threaded_blas
from maxent_fast.messages import first_few, warn
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Problem
from maxent_fast.solvers import SOLVERS, Callback, FitResult, Record, Status, Verdict, minimise

# A solver holds several copies of the weights.
BYTES_PER_WEIGHT = 64


class Progress(NamedTuple):
    """What a `callback` gets for each iterate. `coef` and `intercept` are its own copies, shaped like the model's."""

    iteration: int
    objective: float
    bound: float
    seconds: float
    coef: Any
    intercept: Vector | None


class Fit:
    """One call of a model's `fit`."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.before: dict[str, Any] = dict(vars(model))
        """The model's attributes as they were, for a warm start."""
        self.outcomes: list[tuple[FitResult, Sequence[str]]] = []

    def solve(
        self,
        problem: Problem,
        penalty: Penalty,
        start: Vector | None = None,
        fingerprint: Callable[[], str] | None = None,
        coefficients: Callable[[Vector], tuple[Any, Vector | None]] = lambda weights: (weights, None),
        verdict: Verdict | None = None,
    ) -> tuple[Vector, FitResult]:
        """Minimise with the model's settings. The objective is reported on the user's scale, C · loss + prior.

        A model that keeps checkpoints gives the `fingerprint` of its problem. `coefficients` turns flat weights into
        those that the model's callback sees. A `verdict`, which excludes checkpoints, takes the place of the proof.
        """
        model, scale = self.model, self.C if np.isfinite(self.C) else 1.0
        checkpoint = None if fingerprint is None else Checkpoint.of(model, fingerprint)
        method = partial(minimise, verdict=verdict) if checkpoint is None else checkpoint.minimise
        run = partial(method, tol=self.tol, max_iter=model.max_iter)
        listener = getattr(model, "callback", None)

        def tell(record: Record, weights: Callable[[], Vector]) -> None:
            if show is not None:
                show(record, weights)
            if listener is not None:
                listener(
                    Progress(*record._replace(objective=scale * record.objective), *coefficients(weights().copy()))
                )

        with single_threaded_blas, _progress_bar(model.verbose, model.solver, model.max_iter, scale) as show:
            callback = show if listener is None else tell
            weights, result = run(problem, penalty, start, solver=model.solver, callback=callback)
        return weights, result.scaled(scale)

    def conclude(self, result: FitResult, dependent: Sequence[str] = ()) -> None:
        """Report this result when the fit ends. `dependent` names columns that nearly follow from each other."""
        self.outcomes.append((result, dependent))

    @cached_property
    def tol(self) -> float:
        """The model's `tol`. A model whose default depends on its other settings assigns to this."""
        return float(self.model.tol)

    @property
    def C(self) -> float:
        """A model without this setting states its prior on the scale of the loss."""
        return float(getattr(self.model, "C", 1.0))


@contextmanager
def fitting(model: Any) -> Iterator[Fit]:
    """Check the settings, put the model back as it was if the body fails, and warn once the model is complete."""
    check_settings(model)
    fit = Fit(model)
    try:
        yield fit
    except BaseException:
        model.__dict__ = fit.before
        raise
    for result, dependent in fit.outcomes:
        _report(result, fit.C, fit.tol, dependent)


@contextmanager
def _progress_bar(verbose: int, solver: str, max_iter: int | None, scale: float) -> Iterator[Callback | None]:
    if not verbose:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=solver, total=max_iter) as bar:

        def show(record: Record, _: object) -> None:
            bar.set_postfix_str(f"objective={scale * record.objective:.8g}, bound={record.bound:.1e}", refresh=False)
            bar.update(record.iteration - bar.n)

        yield show


def _report(result: FitResult, C: float, tol: float, dependent: Sequence[str]) -> None:
    """Warn of anything but convergence, naming the cause and the cure, and pass on a Ctrl-C."""
    columns = f"The columns {first_few(dependent, 8)}"
    if result.converged:
        if dependent:
            warn(
                f"{columns} follow from each other to 11 digits or more, so they count as dependent: the data do not "
                "determine their separate weights. Drop one of them."
            )
        return
    distance = f"within {result.bound:.1e} of" if np.isfinite(result.bound) else "at an unknown distance from"
    shortfall = f"The objective is {distance} its optimum, and tol is {tol:g}."
    if result.bound <= tol:
        shortfall = "The objective is within tol of its optimum, but some rows' probabilities may not be close to it."
    suspects = f" {columns} nearly follow from each other." if dependent else ""
    no_prior = "" if np.isfinite(C) else " With no prior, separable data have no optimum: then use a finite C."
    or_auto = ", or use solver='auto'" if result.solver in SOLVERS and SOLVERS[result.solver].is_scaling else ""
    message = {
        Status.ITERATION_LIMIT: f"{result.solver} reached its limit of {result.n_iter:,} iterations. {shortfall} "
        f"Raise max_iter{or_auto}.{no_prior}",
        Status.SEPARATED: "The data are separable, wholly or in part: some weights grow without end, so the ones "
        "returned are arbitrary. Give every weight a prior, with a finite C.",
        Status.STALLED: f"{result.solver} stalled: it can prove no further progress. {shortfall} "
        "Raise tol, give the prior a stronger L2 term, make the row weights less extreme, or centre and scale the "
        f"columns and drop any that nearly follow from others.{suspects}{no_prior}",
        Status.INTERRUPTED: f"The fit was interrupted after {result.n_iter:,} iterations. The model holds the weights "
        "reached; with warm_start=True another fit goes on from them.",
    }[result.status]
    try:
        warn(message, ConvergenceWarning)
    finally:
        result.raise_if_interrupted()
