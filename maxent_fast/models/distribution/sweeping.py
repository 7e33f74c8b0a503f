"""Raking by iterative proportional fitting, in time and memory that are linear in the states and levels.

Where the targets are on or past the boundary of what is possible, the weights drift without end. The direction of the
drift then proves which states must have no probability, or that the targets cannot be met.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.settings import check_values
from maxent_fast.base.threads import single_threaded_blas, thread_count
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
)
from maxent_fast.models.distribution.distribution import Effort, nearest, normalised
from maxent_fast.models.distribution.faces import IMPROBABLE
from maxent_fast.models.distribution.tilting import AIMED_RESIDUAL, RESIDUAL
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import Status, minimise
from maxent_fast.solvers.iterate import Iterate

# Survey margins are met in 5 to 30 sweeps. From this many on, the drift is examined whenever their number doubles.
FIRST_CHECK = 32
MAX_SWEEPS = 10_000
# A sweep takes as long, for each entry of the table, as Newton's whole method does for this much of the levels' cube.
CUBE_PER_ENTRY = 40
# Towards a face, plain sweeps halve a probability each time that their number doubles.
MIN_FALL = 0.2
MAX_PROJECTIONS = 4

Names = Callable[[], Sequence[str]]


def meet_margins(table: Table, names: Names, effort: Effort) -> Solution:
    """Newton's method takes over from sweeps that have cost as much as it would, if the levels are few enough."""
    check_values(**effort._asdict())
    n_levels, is_few = len(table.targets), len(table.targets) <= MAX_CONSTRAINTS
    if effort.solver == "auto":
        limit = effort.max_iter or MAX_SWEEPS
        if is_few:
            limit = min(limit, 4 * FIRST_CHECK + n_levels**3 // (CUBE_PER_ENTRY * table.levels.size))
        with single_threaded_blas:
            solution = _swept(table, names, limit, thread_count(effort.n_threads))
        if solution.result.converged or not is_few:
            return solution
    return nearest(table.indicators(), names(), (table.targets, table.targets), table.prior, table.bounds, effort)


def _swept(whole: Table, names: Names, limit: int, n_threads: int) -> Solution:
    is_possible = whole.prior > 0
    is_kept, weights = _outside_empty_levels(whole, names) & is_possible, None
    while True:
        table = whole if is_kept.all() else whole.among_states(is_kept)
        problem = MarginProblem(table)
        judge, penalty = _Judge(problem), Penalty(problem.n_weights)
        weights, result = minimise(
            problem, penalty, weights, solver="scgis", tol=0, max_iter=limit, verdict=judge.verdict
        )
        result.raise_if_interrupted()
        if judge.conflict is not None:
            table = whole.among_states(is_possible)
            rows, prior = Rows(Matrix.of(table.indicators()), n_threads), normalised(table.prior)
            constraints = Constraints(rows, table.targets, table.targets, names(), prior, table.bounds)
            raise conflict_error(constraints, judge.conflict)
        if judge.is_off_face is None:
            break
        is_kept[is_kept] = ~judge.is_off_face
    probabilities, residuals = np.zeros(len(is_kept)), np.empty_like(weights)
    problem.evaluate(weights, residuals)
    probabilities[is_kept] = problem.probabilities(weights)
    face = None if np.array_equal(is_kept, is_possible) else np.flatnonzero(is_kept)
    return Solution(probabilities, weights, table.targets + residuals, face, result.scaled(1, -BASE_LOSS))


def _outside_empty_levels(table: Table, names: Names) -> Array:
    """The states that have no level whose target is zero."""
    is_empty = table.targets == 0
    if not is_empty.any():
        return np.ones(len(table.prior), bool)
    is_outside = ~is_empty[table.levels].any(axis=0)
    is_starved = ~is_empty
    is_starved[table.levels[:, is_outside & (table.prior > 0)]] = False
    if is_starved.any():
        name = names()[int(np.argmax(is_starved))]
        raise InfeasibleError(
            f"The target for {name} cannot be met: each of its rows has a level whose target is 0.", [name]
        )
    if table.bounds is not None and (is_stuck := ~is_outside & (table.bounds[0] > 0)).any():
        name = next(names()[level] for level in table.levels[:, np.argmax(is_stuck)] if is_empty[level])
        raise InfeasibleError(f"The target of 0 for {name} cannot be met within the bounds on the weights.", [name])
    return is_outside


class _Judge:
    """Ends the sweeps once the targets are met, or their drift proves a face or a conflict."""

    def __init__(self, problem: MarginProblem) -> None:
        self._problem, self._table = problem, problem.table
        self._count, self._error, self._mark = -1, np.inf, np.zeros(problem.n_weights)
        self.is_off_face: Array | None = None
        self.conflict: Vector | None = None
        """How much each level takes part in it."""

    def verdict(self, iterate: Iterate) -> Status | None:
        table, weights, residuals = self._table, iterate.weights(), np.empty(self._problem.n_weights)
        self._problem.evaluate(weights, residuals)
        error = float((np.abs(residuals) / np.maximum(table.targets, 1e-300)).max())
        is_met = error <= AIMED_RESIDUAL / 100 or self._error / 2 < error <= RESIDUAL / 10
        self._count, self._error = self._count + 1, error
        if is_met:
            probabilities = self._problem.probabilities(weights)
            if probabilities.min() < IMPROBABLE * table.targets.max():
                self._seek_face(weights, probabilities < IMPROBABLE * table.targets[table.levels].min(axis=0))
            return Status.CONVERGED
        if self._count.bit_count() == 1:
            drift, self._mark = weights - self._mark, weights.copy()
            if self._count >= FIRST_CHECK and not self._seek_conflict(drift):
                self._seek_face(drift, table.scores(drift) < -MIN_FALL)
        return None if self.conflict is None and self.is_off_face is None else Status.SEPARATED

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
            others = table.among_states(~is_falling).indicators()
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
            self.is_off_face = is_falling
