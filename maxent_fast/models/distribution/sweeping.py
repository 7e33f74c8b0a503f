"""Raking by iterative proportional fitting, in time and memory that are linear in the states and levels.

Where the targets are on or past the boundary of what is possible, the weights drift without end. The direction of the
drift then proves which states must have no probability, or that the targets cannot be met.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.settings import POSITIVE
from maxent_fast.base.threads import single_threaded_blas
from maxent_fast.layouts.candidates import Rows
from maxent_fast.layouts.candidates.one_set import BASE_LOSS, greatest_mean
from maxent_fast.layouts.margins import MarginProblem, Table
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.models.distribution.constraints import (
    MAX_CONSTRAINTS,
    Constraints,
    InfeasibleError,
    Solution,
    conflict_error,
    most_involved,
    smallest_conflict,
)
from maxent_fast.models.distribution.distribution import Effort, nearest, normalised
from maxent_fast.models.distribution.faces import IMPROBABLE
from maxent_fast.models.distribution.tilting import AIMED_RESIDUAL, RESIDUAL
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import Status, minimise
from maxent_fast.solvers.iterate import Iterate

# Survey margins are met in 5 to 30 sweeps. From this many on, the drift is examined whenever their number doubles.
FIRST_CHECK = 32
# At least this many sweeps are made before Newton's method takes over.
MIN_SWEEPS = 4 * FIRST_CHECK
MAX_SWEEPS = 10_000
# Newton's whole method takes about as long as levels³ / (CUBE_PER_ENTRY · entries of the table) sweeps.
CUBE_PER_ENTRY = 40
# Towards a face, plain sweeps halve a probability each time that their number doubles.
MIN_FALL = 0.2
MAX_PROJECTIONS = 4
# Up to this many states, the sweeps for two more digits take a millisecond.
CHEAP_STATES = 50_000
# Meeting targets on a face to 11 digits takes a smaller factor than this, unless the prior was negligible already.
MIN_FACE_FACTOR = 1e-4
# Margins whose totals differ by less than this fraction differ only by rounding.
SAME_TOTAL = 1e-9

Names = Callable[[], Sequence[str]]


def common_total(names: Sequence[str], sums: Sequence[float], total: Any) -> float:
    """The user's `total`, or else the one that the margins must share."""
    if total is not None:
        POSITIVE.check("total", total)
        return float(total)
    for name, other in zip(names, sums, strict=True):
        if abs(other - sums[0]) > SAME_TOTAL * sums[0]:
            raise InfeasibleError(
                f"The margins disagree: the totals for {names[0]} add up to {sums[0]:.12g}, and those for {name} to "
                f"{other:.12g}. If they are rounded or percentages, give total= (--total) to scale each to one sum.",
                [names[0], name],
            )
    return sums[0]


def meet_margins(table: Table, names: Names, effort: Effort) -> Solution:
    """Newton's method takes over from sweeps that have cost as much as it would, if the levels are few enough."""
    n_levels, is_few = len(table.targets), len(table.targets) <= MAX_CONSTRAINTS
    if effort.solver == "auto":
        limit = effort.max_iter or MAX_SWEEPS
        if is_few:
            limit = min(limit, MIN_SWEEPS + n_levels**3 // (CUBE_PER_ENTRY * table.levels.size * table.run))
        solution = sweep_margins(table, names, limit, explains=effort.explains)
        if solution.result.converged or not is_few:
            return solution
    return nearest(table.indicators(), names(), (table.targets, table.targets), table.prior, table.bounds, effort)


def sweep_margins(whole: Table, names: Names, limit: int, *, explains: bool) -> Solution:
    table, weights = _without_empty_levels(whole, names), None
    while True:
        problem = MarginProblem(table)
        judge, penalty = _Judge(problem), Penalty(problem.n_weights, n_threads=table.n_threads)
        with single_threaded_blas:
            weights, result = minimise(
                problem, penalty, weights, solver="scgis", tol=0, max_iter=limit, verdict=judge.verdict
            )
            result.raise_if_interrupted()
            if judge.conflict is not None:
                raise _conflict_error(whole, names(), judge.conflict, explains)
        if judge.off_face is None:
            break
        prior = table.prior.copy()
        prior[judge.off_face] = 0
        table = table.with_prior(prior)
    problem.evaluate(weights, residuals := np.empty_like(weights))
    is_whole = table is whole or np.count_nonzero(table.prior) == np.count_nonzero(whole.prior)
    face, result = None if is_whole else np.flatnonzero(table.prior), result.scaled(1, -BASE_LOSS)
    return Solution(problem.probabilities(weights), weights, table.targets + residuals, face, result)


def _conflict_error(table: Table, names: Sequence[str], involvement: Vector, explains: bool) -> InfeasibleError:
    involved = most_involved(involvement)
    if explains:
        table = table.among_states(np.flatnonzero(table.prior))
        rows, prior = Rows(Matrix.of(table.indicators()), table.n_threads), normalised(table.prior)
        involved = smallest_conflict(
            Constraints(rows, table.targets, table.targets, names, prior, table.bounds), involvement
        )
    return conflict_error([names[j] for j in involved], table.bounds is not None)


def _without_empty_levels(whole: Table, names: Names) -> Table:
    """Rule out the states that have a level whose target is zero. Every other level must keep some."""
    is_empty = whole.targets == 0
    table = whole.with_prior(whole.scaled(1.0 - is_empty)) if is_empty.any() else whole
    if (is_starved := (table.sums(table.prior) == 0) & ~is_empty).any():
        name = names()[level := int(np.argmax(is_starved))]
        cause = (
            "each of its rows has a level whose target is 0"
            if whole.sums(whole.prior)[level]
            else "its cells are all 0"
        )
        raise InfeasibleError(f"The target for {name} cannot be met: {cause}.", [name])
    if (
        table is not whole
        and whole.bounds is not None
        and (is_stuck := (table.prior == 0) & (whole.bounds[0] > 0)).any()
    ):
        name = next(
            names()[level] for level in whole.levels_of(np.argmax(is_stuck, keepdims=True)).flat if is_empty[level]
        )
        raise InfeasibleError(f"The target of 0 for {name} cannot be met within the bounds on the weights.", [name])
    return table


class _Judge:
    """Ends the sweeps once the targets are met, or their drift proves a face or a conflict."""

    def __init__(self, problem: MarginProblem) -> None:
        self._problem = problem
        self._aim = AIMED_RESIDUAL / (100 if len(problem.table.prior) <= CHEAP_STATES else 1)
        self._count, self._error, self._mark = -1, np.inf, np.zeros(problem.n_weights)
        self.off_face: Array | None = None
        self.conflict: Vector | None = None
        """How much each level takes part in it."""

    @cached_property
    def _states(self) -> Array:
        return np.flatnonzero(self._problem.table.prior)

    @cached_property
    def _table(self) -> Table:
        """Of the states that are still possible."""
        return self._problem.table.among_states(self._states)

    def verdict(self, iterate: Iterate) -> Status | None:
        weights, error = iterate.weights(), self._problem.relative_error()
        is_met = error <= self._aim or self._error / 2 < error <= RESIDUAL / 10
        self._count, self._error = self._count + 1, error
        if is_met:
            if len(improbable := self._improbable_states(weights)):
                self._seek_face(weights, np.isin(self._states, improbable, kind="table"))
            return Status.CONVERGED
        if self._count.bit_count() == 1 and 2 * self._count >= FIRST_CHECK:
            drift, self._mark = weights - self._mark, weights.copy()
            if self._count >= FIRST_CHECK and not self._seek_conflict(drift):
                self._seek_face(drift, self._table.scores(drift) < -MIN_FALL)
        return None if self.conflict is None and self.off_face is None else Status.SEPARATED

    def _improbable_states(self, weights: Vector) -> Array:
        """Those that the weights have brought to next to nothing, beside the least of their levels' targets."""
        table = self._problem.table
        if np.minimum.reduceat(weights, table.starts[:-1]).sum() > np.log(MIN_FACE_FACTOR):
            return np.empty(0, np.intp)
        probabilities = self._problem.probabilities(weights)
        states = np.flatnonzero((probabilities < IMPROBABLE * table.targets.max()) & (table.prior > 0))
        return states[probabilities[states] < IMPROBABLE * table.targets[table.levels_of(states)].min(axis=0)]

    def _seek_conflict(self, direction: Vector) -> bool:
        """Whether every distribution gives these scores a lower mean than the targets need."""
        table = self._table
        direction = np.concatenate([part - np.median(part) for part in np.split(direction, table.starts[1:-1])])
        shortfall = table.targets @ direction - greatest_mean(table.scores(direction), table.bounds)
        if shortfall > AIMED_RESIDUAL * (table.targets @ np.abs(direction)) + 1e-15 * np.abs(direction).max():
            self.conflict = np.abs(direction)
        return self.conflict is not None

    def _seek_face(self, direction: Vector, is_falling: Array) -> None:
        """Make the other states score 0. If the targets then need a mean of 0, no state can score less."""
        table = self._table
        for _ in range(MAX_PROJECTIONS):
            if not is_falling.any() or is_falling.all():
                return
            others = table.among_states(np.flatnonzero(~is_falling)).indicators()
            scales = 1 / np.sqrt(np.maximum(others.sum(axis=0), 1))
            scaled, limit = others @ sparse.diags_array(scales), 4 * max(self._count, FIRST_CHECK)
            direction = direction - scales * lsqr(scaled, others @ direction, atol=1e-14, btol=1e-14, iter_lim=limit)[0]
            scores = table.scores(direction)
            if (is_low := is_falling & (scores < -MIN_FALL / 10)).sum() == is_falling.sum():
                break
            is_falling = is_low
        else:
            return
        # No distribution that meets the targets gives the falling states more probability than this.
        mass = (np.abs(scores[~is_falling]).max() - table.targets @ direction) / -scores[is_falling].max()
        has_room = table.bounds is None or not table.bounds[0][is_falling].any()
        is_served = np.zeros(len(direction), bool)
        is_served[table.levels[:, ~is_falling]] = True
        if abs(mass) <= RESIDUAL and has_room and is_served[table.targets > 0].all():
            self.off_face = self._states[is_falling]
