"""The distribution nearest to a prior that meets constraints, or the constraints that rule every one out.

The answer has the form p ∝ prior · exp(x · w). Newton's method on the dual finds w if the targets lie inside the hull
of the states' rows x. On its boundary w is infinite, so the states off that face are dropped and the rest solved again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from maxent_fast.arrays import Array, Vector, require_memory
from maxent_fast.layouts.candidates import Rows
from maxent_fast.layouts.matrix import LARGEST_VALUE, Matrix
from maxent_fast.messages import first_few
from maxent_fast.models.distribution.faces import states_off_face
from maxent_fast.models.distribution.tilting import RESIDUAL, Goal, Outcome, Tilt, find_tilt, run_solver
from maxent_fast.solvers import FitResult, Status

MAX_CONSTRAINTS = 10_000
# A target this close to the edge of its column, relative to the size of the numbers, is on it but for rounding.
ROUNDING = 4 * np.finfo(np.float64).eps
# Each constraint of a conflict up to this size is tested for whether the conflict needs it.
MAX_TESTED = 32
# A conflict among more than this many is not narrowed down.
MAX_NARROWED = 256
MAX_NAMED = 12
# Of the largest part that a constraint has in a conflict.
MIN_INVOLVEMENT = 0.01


class InfeasibleError(ValueError):
    """No distribution meets the targets.

    If the bounds on the weights are the cause, `tightest` is a dict of the `bounds` or `ratio_bounds` that would work.

    Parameters
    ----------
    message : str
        What is wrong.
    constraints : sequence of str, default=()
        The names of some that cannot hold together. It is kept as an attribute.

    Examples
    --------
    >>> from maxent_fast import InfeasibleError, maxent_distribution
    >>> try:
    ...     maxent_distribution([[1], [2]], [3])
    ... except InfeasibleError as error:
    ...     print(len(error.constraints))
    1
    """

    def __init__(self, message: str, constraints: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.constraints = list(constraints)
        self.tightest: dict[str, tuple[float, float]] = {}


@dataclass(frozen=True, eq=False)
class Constraints:
    """lower ≤ E[x] ≤ upper, for states with a row x each.

    `prior` is positive and sums to 1, or is None for uniform. `bounds` are the least and greatest probabilities.
    """

    rows: Rows
    lower: Vector
    upper: Vector
    names: Sequence[str]
    prior: Vector | None = None
    bounds: Array | None = None

    def among_states(self, states: Array) -> "Constraints":
        prior = None if self.prior is None else self.prior[states] / self.prior[states].sum()
        bounds = None if self.bounds is None else self.bounds.take(states, axis=1)
        return replace(self, rows=self._like_rows(self.rows.matrix.to_scipy()[states]), prior=prior, bounds=bounds)

    def only(self, columns: Array) -> "Constraints":
        rows, names = self._like_rows(self.rows.matrix.to_scipy()[:, columns]), [self.names[j] for j in columns]
        return replace(self, rows=rows, lower=self.lower[columns], upper=self.upper[columns], names=names)

    def _like_rows(self, X: Array) -> Rows:
        return Rows(Matrix.viewing(X), self.rows.n_threads)


@dataclass(frozen=True, eq=False)
class Solution:
    probabilities: Vector
    coef: Vector
    expectations: Vector
    face: Array | None
    """The states that the targets leave possible, or None for all."""
    result: FitResult


class _Conflict(Exception):
    """`involvement` says how much each constraint takes part in it."""

    def __init__(self, involvement: Array) -> None:
        self.involvement = involvement


def meet(constraints: Constraints, solver: str, max_iter: int | None, explains: bool) -> Solution:
    """Only Newton's method can find a face or a conflict. The chosen solver then starts afresh on the face."""
    n = constraints.rows.n_columns
    if n > MAX_CONSTRAINTS:
        raise ValueError(f"There are {n:,} constraints; the limit is {MAX_CONSTRAINTS:,}.")
    require_memory(56 * n * n, f"A problem of {n:,} constraints", "Merge or drop some of them.")
    _check_singly(constraints)
    try:
        solution = _solve(constraints)
    except _Conflict as conflict:
        involved = (
            smallest_conflict(constraints, conflict.involvement) if explains else most_involved(conflict.involvement)
        )
        raise conflict_error([constraints.names[j] for j in involved], constraints.bounds is not None) from None
    if solver == "auto" and max_iter is None:
        return solution
    face = constraints if solution.face is None else constraints.among_states(solution.face)
    goal = _binding_targets(face, _margins(*constraints.rows.column_ranges))._replace(bounds=face.bounds)
    tilt = run_solver(goal, None, "newton" if solver == "auto" else solver, max_iter)
    solution = _solution(tilt, solution.face, constraints.rows.n_rows)
    return replace(solution, result=tilt.result) if tilt.result.status is Status.ITERATION_LIMIT else solution


def most_involved(involvement: Vector) -> Array:
    """The constraints that take any real part in a conflict, the chief ones first."""
    involved = np.flatnonzero(involvement >= MIN_INVOLVEMENT * involvement.max())
    return involved[np.argsort(-involvement[involved], kind="stable")]


def conflict_error(names: Sequence[str], has_bounds: bool) -> InfeasibleError:
    how = " together" * (len(names) > 1) + " within the bounds on the weights" * has_bounds
    return InfeasibleError(f"The targets for {first_few(names, MAX_NAMED)} cannot be met{how}.", names)


def _margins(lowest: Vector, highest: Vector) -> Vector:
    """How far past its column's range a target may lie, and still count as met at the edge."""
    return RESIDUAL * (highest - lowest) + 16 * ROUNDING * np.maximum(np.abs(lowest), np.abs(highest))


def _check_singly(constraints: Constraints) -> None:
    lowest, highest = constraints.rows.column_ranges
    names, lower, upper = constraints.names, constraints.lower, constraints.upper
    if not (is_sane := np.maximum(np.abs(lowest), np.abs(highest)) <= LARGEST_VALUE).all():
        name = names[int(np.argmin(is_sane))]
        raise ValueError(
            f"The values of {name} contain NaN, infinity or a number larger in size than {LARGEST_VALUE:g}."
        )
    margins = _margins(lowest, highest)
    if len(beyond := np.flatnonzero((lower > highest + margins) | (upper < lowest - margins))):
        sentences = [
            f"The target for {names[j]} is {lower[j]:.12g}{'' if lower[j] == upper[j] else f' to {upper[j]:.12g}'}, "
            f"but its values range only from {lowest[j]:.12g} to {highest[j]:.12g}."
            for j in beyond[:MAX_NAMED].tolist()
        ]
        raise InfeasibleError(" ".join(sentences), [names[j] for j in beyond.tolist()])


def _solve(whole: Constraints) -> Solution:
    """Go from face to smaller face. Only a conflict among all the states is final.

    Targets may lie off a face by a trace of probability on the other states, which the face alone cannot make up for.
    """
    constraints, states, best = whole, None, None
    margins = _margins(*whole.rows.column_ranges)
    try:
        while True:
            is_dropped = _off_the_edges(constraints, margins)
            if is_dropped is None:
                tilt = find_tilt(goal := _binding_targets(constraints, margins))
                if tilt.outcome in (Outcome.NEAR_BOUNDARY, Outcome.STALLED):
                    is_dropped = states_off_face(goal.rows, goal.lower, goal.upper, tilt.probabilities)
                if is_dropped is None or constraints.bounds is None:
                    tilt = _within_bounds(constraints, goal, tilt)
                    if tilt.outcome is not Outcome.STALLED or states is None:
                        best = _solution(tilt, states, whole.rows.n_rows)
            if is_dropped is None or is_dropped.all() or not _has_room(constraints, is_dropped):
                break
            kept = np.flatnonzero(~is_dropped)
            constraints, states = constraints.among_states(kept), kept if states is None else states[kept]
    except _Conflict:
        if states is None:
            raise
    if best is None:
        goal = _binding_targets(whole, margins)
        best = _solution(_within_bounds(whole, goal, find_tilt(goal)), None, whole.rows.n_rows)
    return best


def _solution(tilt: Tilt, states: Array | None, n_states: int) -> Solution:
    probabilities, result = tilt.probabilities, tilt.result
    if tilt.outcome in (Outcome.STALLED, Outcome.INFEASIBLE):
        result = replace(result, status=Status.STALLED)
    if states is not None:
        probabilities = np.zeros(n_states)
        probabilities[states] = tilt.probabilities
    return Solution(probabilities, tilt.weights, tilt.expectations, states, result)


def _has_room(constraints: Constraints, is_dropped: Array) -> bool:
    if constraints.bounds is None:
        return True
    least, most = constraints.bounds
    return not least[is_dropped].any() and most[~is_dropped].sum() >= 1 - RESIDUAL


def _off_the_edges(constraints: Constraints, margins: Vector) -> Array | None:
    """A target at the edge of its column's range rules out every state with another value."""
    lowest, highest = constraints.rows.column_ranges
    if (is_beyond := (constraints.lower > highest + margins) | (constraints.upper < lowest - margins)).any():
        raise _Conflict(1.0 + is_beyond)
    at_top = constraints.lower >= highest - ROUNDING * np.abs(highest)
    at_bottom = constraints.upper <= lowest + ROUNDING * np.abs(lowest)
    edges = np.flatnonzero((at_top | at_bottom) & (highest - lowest > margins))
    if not len(edges):
        return None
    X = constraints.rows.matrix.to_scipy()[:, edges]
    X = X if constraints.rows.is_dense else X.tocsc()
    is_dropped = np.zeros(constraints.rows.n_rows, bool)
    for place, j in enumerate(edges):
        values = X[:, place] if constraints.rows.is_dense else X[:, [place]].toarray()[:, 0]
        edge = highest[j] if at_top[j] else lowest[j]
        is_dropped |= np.abs(values - edge) > ROUNDING * abs(edge)
    return is_dropped


def _binding_targets(constraints: Constraints, margins: Vector) -> Goal:
    """A side of a range that the column cannot cross is no constraint, and a constant column is none at all."""
    lowest, highest = constraints.rows.column_ranges
    is_constant = highest - lowest <= margins
    lower = np.where(is_constant | (constraints.lower <= lowest), -np.inf, np.minimum(constraints.lower, highest))
    upper = np.where(is_constant | (constraints.upper >= highest), np.inf, np.maximum(constraints.upper, lowest))
    return Goal(constraints.rows, lower, upper, constraints.prior)


def _within_bounds(constraints: Constraints, goal: Goal, tilt: Tilt) -> Tilt:
    """Go on from a tilt that knows nothing of the bounds. Raise a conflict if either proves one."""
    if constraints.bounds is not None and tilt.outcome is not Outcome.INFEASIBLE:
        least, most = constraints.bounds
        if ((tilt.probabilities < least) | (tilt.probabilities > most)).any():
            tilt = find_tilt(goal._replace(bounds=constraints.bounds), tilt.weights)
    if tilt.outcome is Outcome.INFEASIBLE:
        lowest, highest = constraints.rows.column_ranges
        raise _Conflict(np.abs(tilt.weights) * (highest - lowest))
    return tilt


def smallest_conflict(constraints: Constraints, involvement: Vector) -> Array:
    """Take twice as many of the most involved constraints until they conflict, then drop each that can be spared."""

    def conflict(columns: Array) -> bool:
        try:
            _solve(constraints.only(np.sort(columns)))
        except _Conflict:
            return True
        return False

    ranked, count = np.argsort(-involvement, kind="stable"), 1
    while count < len(ranked) and not conflict(ranked[:count]):
        if (count := 2 * count) > MAX_NARROWED:
            return ranked
    suspects = ranked[:count]
    if len(suspects) <= MAX_TESTED:
        for column in suspects[::-1]:
            if len(suspects) > 1 and conflict(suspects[suspects != column]):
                suspects = suspects[suspects != column]
    return np.sort(suspects)
