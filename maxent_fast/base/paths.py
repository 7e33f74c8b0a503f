"""The one path over C: a problem that is prepared once, and solved under ever weaker priors."""

import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from maxent_fast.arrays import Vector
from maxent_fast.base.settings import RULES
from maxent_fast.messages import warn
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Problem
from maxent_fast.solvers import Callback, FitResult, minimise

MAX_SETTINGS = 10_000


def checked_Cs(Cs: Any) -> Vector:
    """Distinct values in rising order, from a list or a count."""
    if isinstance(Cs, numbers.Integral):
        if not 2 <= int(Cs) <= MAX_SETTINGS:
            raise ValueError(f"Cs must be a list of values, or a count from 2 to {MAX_SETTINGS:,}; got {Cs}.")
        Cs = np.logspace(-4, 4, int(Cs))
    return checked_values("Cs", Cs, "C")


def checked_values(name: str, values: Any, setting: str) -> Vector:
    """The values to try for a setting, distinct and in rising order."""
    if np.ndim(values) != 1 or not 1 <= len(values) <= MAX_SETTINGS:
        raise ValueError(f"{name} must be a list of 1 to {MAX_SETTINGS:,} values; got {values!r}.")
    for value in values:
        RULES[setting].check(f"Each of {name}", value)
    return np.unique(np.asarray(values, np.float64))


def solve_path(
    model: Any, problem: Problem, penalty_of: Callable[[], Penalty], Cs: Vector, callback: Callback | None = None
) -> Iterator[tuple[Vector, FitResult]]:
    """The weights at each C. It sets `model.C` to each in turn, and `penalty_of` gives the model's prior then."""
    fits: list[tuple[float, Vector]] = []
    for model.C in Cs:
        penalty, settings = penalty_of(), {"solver": model.solver, "tol": model.tol, "max_iter": model.max_iter}
        weights, result = minimise(problem, penalty, _start(fits, model.C, penalty), callback=callback, **settings)
        result.raise_if_interrupted()
        fits = [*fits[-1:], (model.C, weights)]
        yield weights, result


def _start(fits: list[tuple[float, Vector]], C: float, penalty: Penalty) -> Vector | None:
    """Go on in the direction of the last two fits: under a weak prior, weights grow about in step with log C."""
    if len(fits) < 2 or np.isinf(C):
        return fits[-1][1] if fits else None
    (older_C, older), (last_C, last) = fits
    start = last - older
    start *= min(np.log(C / last_C) / np.log(last_C / older_C), 1)
    if not penalty.is_smooth:
        start[penalty.is_fixed(last)] = 0
    start += last
    return start


def warn_of_unfinished(fits: list[tuple[float, FitResult]], what: str, cure: str) -> None:
    """For the results along paths, each with its C."""
    if unfinished := [(C, result) for C, result in fits if not result.converged]:
        causes = ", ".join(sorted({result.status.value for _, result in unfinished}))
        Cs = ", ".join(f"{C:g}" for C in sorted({C for C, _ in unfinished}))
        message = f"{len(unfinished)} fits {what} did not converge ({causes}) at C = {Cs}, so they may mislead. {cure}"
        warn(message, ConvergenceWarning)
