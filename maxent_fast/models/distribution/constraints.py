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
from maxent_fast.models.distribution.tilting import RESIDUAL, Outcome, Tilt, find_tilt, states_off_face

MAX_CONSTRAINTS = 10_000
# A target this close to the edge of its column, relative to the size of the numbers, is on it but for rounding.
ROUNDING = 4 * np.finfo(np.float64).eps
# Each constraint of a conflict up to this size is tested for whether the conflict needs it.
MAX_TESTED, MAX_NAMED = 32, 12


class InfeasibleError(ValueError):
    """No distribution meets the targets.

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


@dataclass(frozen=True, eq=False)
class Constraints:
    """lower ≤ E[x] ≤ upper, for states with a row x each.

    `prior` is positive and sums to 1, or is None for uniform. `caps` holds each state's least and greatest probability.
    """

    rows: Rows
    lower: Vector
    upper: Vector
    names: Sequence[str]
    prior: Vector | None = None
    caps: tuple[Vector, Vector] | None = None

    def among_states(self, states: Array) -> "Constraints":
        prior = None if self.prior is None else self.prior[states] / self.prior[states].sum()
        caps = None if self.caps is None else (self.caps[0][states], self.caps[1][states])
        return replace(self, rows=self._like_rows(self.rows.matrix.to_scipy()[states]), prior=prior, caps=caps)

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
    is_boundary: bool
    is_converged: bool


class _Conflict(Exception):
    """`pulls` says how much each constraint takes part in it."""

    def __init__(self, pulls: Array) -> None:
        self.pulls = pulls


def meet(constraints: Constraints) -> Solution:
    n = constraints.rows.n_columns
    if n > MAX_CONSTRAINTS:
        raise ValueError(f"There are {n:,} constraints; the limit is {MAX_CONSTRAINTS:,}.")
    require_memory(56 * n * n, f"A problem of {n:,} constraints", "Merge or drop some of them.")
    _check_singly(constraints)
    try:
        return _solve(constraints)
    except _Conflict as conflict:
        names = [constraints.names[j] for j in _smallest_conflict(constraints, conflict.pulls)]
    listed = first_few(names, MAX_NAMED)
    within = "" if constraints.caps is None else " within the bounds on the weights"
    together = " together" if len(names) > 1 else ""
    raise InfeasibleError(f"The targets for {listed} cannot be met{together}{within}.", names)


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
                lower, upper = _binding_targets(constraints, margins)
                tilt = find_tilt(constraints.rows, lower, upper, constraints.prior)
                if tilt.outcome in (Outcome.NEAR_BOUNDARY, Outcome.STALLED):
                    is_dropped = states_off_face(constraints.rows, lower, upper, tilt.probabilities)
                if is_dropped is None or constraints.caps is None:
                    tilt = _within_caps(constraints, lower, upper, tilt)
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
        lower, upper = _binding_targets(whole, margins)
        tilt = _within_caps(whole, lower, upper, find_tilt(whole.rows, lower, upper, whole.prior))
        best = _solution(tilt, None, whole.rows.n_rows)
    return best


def _solution(tilt: Tilt, states: Array | None, n_states: int) -> Solution:
    probabilities, is_converged = tilt.probabilities, tilt.outcome is not Outcome.STALLED
    if states is not None:
        probabilities = np.zeros(n_states)
        probabilities[states] = tilt.probabilities
    return Solution(probabilities, tilt.weights, tilt.expectations, states is not None, is_converged)


def _has_room(constraints: Constraints, is_dropped: Array) -> bool:
    if constraints.caps is None:
        return True
    least, most = constraints.caps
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


def _binding_targets(constraints: Constraints, margins: Vector) -> tuple[Vector, Vector]:
    """A side of a range that the column cannot cross is no constraint, and a constant column is none at all."""
    lowest, highest = constraints.rows.column_ranges
    is_constant = highest - lowest <= margins
    lower = np.where(is_constant | (constraints.lower <= lowest), -np.inf, np.minimum(constraints.lower, highest))
    upper = np.where(is_constant | (constraints.upper >= highest), np.inf, np.maximum(constraints.upper, lowest))
    return lower, upper


def _within_caps(constraints: Constraints, lower: Vector, upper: Vector, tilt: Tilt) -> Tilt:
    """Go on from a tilt that knows nothing of the caps. Raise a conflict if either proves one."""
    if constraints.caps is not None and tilt.outcome is not Outcome.INFEASIBLE:
        least, most = constraints.caps
        if ((tilt.probabilities < least) | (tilt.probabilities > most)).any():
            tilt = find_tilt(constraints.rows, lower, upper, constraints.prior, constraints.caps, tilt.weights)
    if tilt.outcome is Outcome.INFEASIBLE:
        lowest, highest = constraints.rows.column_ranges
        raise _Conflict(np.abs(tilt.weights) * (highest - lowest))
    return tilt


def _smallest_conflict(constraints: Constraints, pulls: Vector) -> Array:
    """Double the number of the hardest pullers until they conflict, then drop each that the conflict can spare."""

    def conflict(columns: Array) -> bool:
        try:
            _solve(constraints.only(np.sort(columns)))
        except _Conflict:
            return True
        return False

    ranked, count = np.argsort(-pulls, kind="stable"), 1
    while count < len(ranked) and not conflict(ranked[:count]):
        count *= 2
    suspects = ranked[:count]
    if len(suspects) <= MAX_TESTED:
        for column in suspects[::-1]:
            if len(suspects) > 1 and conflict(suspects[suspects != column]):
                suspects = suspects[suspects != column]
    return np.sort(suspects)
