"""The distribution of greatest entropy, or the nearest to a prior, that has given expectations."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import checked_weights
from maxent_fast.base.settings import check_values
from maxent_fast.base.threads import single_threaded_blas, thread_count
from maxent_fast.layouts.candidates import Rows
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.messages import warn
from maxent_fast.models.distribution.columns import as_matrix, has_items, named_columns
from maxent_fast.models.distribution.constraints import Constraints, InfeasibleError, Solution, meet
from maxent_fast.solvers import FitResult, Status

__all__ = ["Distribution", "InfeasibleError", "maxent_distribution"]

# Up to this many cells a sparse matrix is made dense, where centring keeps more digits.
MAX_FILLED_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Distribution:
    """p ∝ prior · exp(F · coef) on the states that the targets allow, and exactly 0 on the rest.

    Attributes
    ----------
    probabilities : ndarray
        One for each state.
    coef : ndarray
        A weight for each constraint. If constraints are redundant, it is one of many solutions.
    expectations : ndarray
        The mean of each constraint under p.
    status : str
        "converged"; "boundary" if the targets force some states to zero; or "stalled" or "iteration limit", which warn.
    result_ : FitResult
        The solver's record. If there is no prior, its objective falls to the entropy.
    """

    probabilities: Vector
    coef: Vector
    expectations: Vector
    status: str
    outcomes: Sequence[Any] = field(repr=False)
    constraints: Sequence[str] = field(repr=False)
    prior: Vector | None = field(repr=False)
    result_: FitResult = field(repr=False)

    @cached_property
    def entropy(self) -> float:
        """In nats."""
        return float(special.entr(self.probabilities).sum())

    @cached_property
    def divergence(self) -> float:
        """KL(p ‖ prior) in nats, from the uniform distribution if there was no prior."""
        prior = 1 / len(self.probabilities) if self.prior is None else self.prior
        return max(float(special.rel_entr(self.probabilities, prior).sum()), 0.0)

    def as_dict(self) -> dict[Any, float]:
        """Each outcome's probability."""
        return dict(zip(self.outcomes, self.probabilities.tolist(), strict=True))


def maxent_distribution(
    F: Any,
    targets: Any,
    *,
    prior: Any = None,
    solver: str = "auto",
    max_iter: int | None = None,
    n_threads: int | None = None,
) -> Distribution:
    """The distribution of greatest entropy that meets the targets; with a prior, the nearest in KL divergence.

    Parameters
    ----------
    F : matrix, data frame or list
        Either states × constraints, or a list of outcomes.
    targets : sequence or dict
        With a matrix, an entry for each column, or a dict by column name. With outcomes, a dict or a list of pairs from
        constraints to their targets, where a constraint is an outcome, a set or tuple of outcomes, or a function of an
        outcome. A target is a number or a range (low, high), with None for an open side.
    prior : array, dict or None, default=None
        A weight for each state, or a dict by outcome. None is uniform.
    solver : {"auto", "newton", "lbfgs", "scgis", "iis", "gis"}, default="auto"
        All reach the same answer. "auto" is Newton's method.
    max_iter : int or None, default=None
        The most iterations to make, from weights of zero. None leaves it to the solver.
    n_threads : int or None, default=None
        None uses all cores.

    Returns
    -------
    Distribution
        With `probabilities`, `coef`, `expectations`, `entropy` and `status`.

    Raises
    ------
    InfeasibleError
        If no distribution meets the targets.

    References
    ----------
    Jaynes (1957). Information theory and statistical mechanics. Physical Review 106(4).

    Examples
    --------
    A die whose mean is 4.5:

    >>> from maxent_fast import maxent_distribution
    >>> maxent_distribution([[1], [2], [3], [4], [5], [6]], [4.5]).probabilities.round(3).tolist()
    [0.054, 0.079, 0.114, 0.165, 0.24, 0.347]
    """
    if _lists_outcomes(F, targets):
        outcomes: Sequence[Any] = list(F)
        X, names, targets = _outcome_columns(outcomes, targets)
        if hasattr(prior, "keys") and all(isinstance(outcome, Hashable) and outcome in prior for outcome in outcomes):
            # A series may list the outcomes in another order.
            prior = dict(prior.items())
    else:
        X, names, targets = named_columns(F, targets, "F")
        outcomes = F.index if hasattr(F, "columns") and hasattr(F, "index") else range(X.shape[0])
    if isinstance(prior, Mapping):
        if missing := [outcome for outcome in outcomes if outcome not in prior]:
            raise ValueError(f"prior has no weight for the outcome {missing[0]!r}.")
        prior = [prior[outcome] for outcome in outcomes]
    prior = None if prior is None else normalised(checked_weights(prior, X.shape[0], "prior"))
    solution = nearest(X, names, target_ranges(targets, names), prior, None, Effort(solver, max_iter, n_threads))
    numbers = solution.probabilities, solution.coef, solution.expectations
    return Distribution(*numbers, status_of(solution), outcomes, names, prior, solution.result)


def normalised(weights: Vector) -> Vector:
    return weights / weights.sum()


class Effort(NamedTuple):
    """The user's settings of how to solve."""

    solver: str
    max_iter: int | None
    n_threads: int | None
    explains: bool = True
    """Whether a conflict is worth narrowing down to the fewest targets."""

    def check(self) -> None:
        check_values(solver=self.solver, max_iter=self.max_iter, n_threads=self.n_threads)


def nearest(X: Any, names: Sequence[str], targets: Any, prior: Vector | None, bounds: Any, effort: Effort) -> Solution:
    """Solve for a dense or CSR matrix, with `targets` as (lower, upper). States that the prior rules out stay out."""
    effort.check()
    if not X.shape[0]:
        raise ValueError("There are no states or rows to give a probability.")
    if not X.shape[1]:
        uniform = np.full(X.shape[0], 1 / X.shape[0])
        nothing = np.empty(0), np.empty(0), None, FitResult.at_once(effort.solver)
        return Solution(uniform if prior is None else prior.copy(), *nothing)
    if sparse.issparse(X) and (X.shape[0] * X.shape[1] <= max(MAX_FILLED_CELLS, 3 * X.nnz)):
        X = X.toarray()
    matrix = Matrix.of(X) if sparse.issparse(X) else Matrix.viewing(X)
    constraints = Constraints(
        Rows(matrix, thread_count(effort.n_threads)), targets[0], targets[1], names, prior, bounds
    )
    with single_threaded_blas:
        if prior is None or prior.all():
            return meet(constraints, effort.solver, effort.max_iter, effort.explains)
        solution = meet(
            constraints.among_states(np.flatnonzero(prior)), effort.solver, effort.max_iter, effort.explains
        )
    probabilities = np.zeros(len(prior))
    probabilities[prior > 0] = solution.probabilities
    return replace(solution, probabilities=probabilities)


def status_of(solution: Solution) -> str:
    result = solution.result
    if result.converged:
        return "converged" if solution.face is None else "boundary"
    message = (
        "The targets were not met to full precision, nor shown to be impossible. They may lie within rounding of "
        "what is possible, or the columns may be nearly dependent: loosen the targets to ranges."
    )
    if result.status is Status.ITERATION_LIMIT:
        message = f"{result.solver} has not met the targets after {result.n_iter:,} iterations. Raise max_iter."
    warn(message, ConvergenceWarning)
    return result.status.value


def target_ranges(targets: Sequence[Any], names: Sequence[str]) -> tuple[Vector, Vector]:
    lower, upper = np.empty(len(names)), np.empty(len(names))
    for j, target in enumerate(targets):
        try:
            low, high = target if np.ndim(target) else (float(target),) * 2
            lower[j], upper[j] = -np.inf if low is None else low, np.inf if high is None else high
        except (TypeError, ValueError):
            lower[j] = upper[j] = np.nan
        if not lower[j] <= upper[j] or lower[j] == np.inf or upper[j] == -np.inf:
            given = f"{len(target):,} values" if has_items(target) and len(target) > 2 else target
            raise ValueError(f"The target for {names[j]} must be a finite number or a range (low, high); got {given}.")
    return lower, upper


def _lists_outcomes(F: Any, targets: Any) -> bool:
    if isinstance(F, Mapping) or hasattr(F, "columns") or sparse.issparse(F):
        return False
    if isinstance(targets, Mapping):
        return getattr(F, "ndim", 1) == 1 or all(map(callable, targets))
    return isinstance(targets, list | tuple) and (
        any(isinstance(pair, list | tuple) and len(pair) == 2 and _is_constraint(pair[0]) for pair in targets)
        or (not targets and getattr(F, "ndim", 1) == 1)
    )


def _is_constraint(value: Any) -> bool:
    """As opposed to the lower end of a range."""
    return callable(value) or has_items(value)


def _outcome_columns(outcomes: Sequence[Any], targets: Any) -> tuple[Array, list[str], list[Any]]:
    pairs = list(targets.items() if isinstance(targets, Mapping) else targets)
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise ValueError("With named outcomes, each of the targets is a pair (constraint, target).")
    X, names, places = np.zeros((len(outcomes), len(pairs))), [], None
    for j, (constraint, _) in enumerate(pairs):
        if callable(constraint):
            name = getattr(constraint, "__name__", "<lambda>")
            names.append(f"constraint {j}" if name == "<lambda>" else name)
            values = as_matrix([constraint(outcome) for outcome in outcomes], f"The result of {names[-1]}")
            if values.shape[1] != 1:
                raise ValueError(f"{names[-1]} must return one number for each outcome.")
            X[:, j] = values[:, 0]
            continue
        places = places or _places(outcomes)
        is_set = isinstance(constraint, Collection) and not isinstance(constraint, str | bytes)
        is_outcome = isinstance(constraint, tuple | frozenset) and constraint in places
        members = list(constraint) if is_set and not is_outcome else [constraint]
        if unknown := [member for member in members if member not in places]:
            raise ValueError(f"A constraint names {unknown[0]!r}, which is not one of the outcomes.")
        chosen = sorted({places[member] for member in members})
        X[chosen, j] = 1
        names.append(f"P({', '.join(str(outcomes[place]) for place in chosen[:6])}{', …' if chosen[6:] else ''})")
    return X, names, [target for _, target in pairs]


def _places(outcomes: Sequence[Any]) -> dict[Any, int]:
    if not all(isinstance(outcome, Hashable) for outcome in outcomes):
        raise ValueError("A constraint can name only outcomes that are hashable. Use tuples in place of lists.")
    places = {outcome: place for place, outcome in enumerate(outcomes)}
    if len(places) < len(outcomes):
        twice = next(outcome for place, outcome in enumerate(outcomes) if places[outcome] != place)
        raise ValueError(f"The outcome {twice!r} is listed twice.")
    return places
