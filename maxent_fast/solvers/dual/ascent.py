"""Dual coordinate ascent (Yu, Huang and Lin 2011) inside an accelerated proximal point method (Shalev-Shwartz and
Zhang 2014; Lin, Mairal and Harchaoui 2015).

Each row keeps a distribution q over its outcomes. A round adds κ/2 · ‖w − centre‖² to the objective, so that

    w = shrink(κ · centre + Σ s · x ⊗ (onehot(y) − q), l1) / (l2 + κ),

gives rows in turn their best q, and then moves the centre past the new w. The extra term keeps each row's problem easy
however weak the prior, and lets L1 and the unpenalised intercepts use the same step. A bound is a clip where L1 is a
shrink, and a prior's mean shifts both. Each weight has its own κ, so a large column takes short steps.
"""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasRowSweep
from maxent_fast.solvers.dual.evidence import Evidence
from maxent_fast.solvers.dual.options import OPTIONS
from maxent_fast.solvers.dual.proximal import ProximalTerm
from maxent_fast.solvers.dual.schedule import Schedule
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.stalls import StallCounter


def dual(problem: HasRowSweep, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    sweeps_per_round = 1
    for single_precision in (True, False) if tol >= OPTIONS.min_single_precision_tol else (False,):
        ascent = _Ascent(problem, penalty, start, tol, single_precision)
        for iterate in ascent.iterates(sweeps_per_round):
            yield iterate
        start, sweeps_per_round = iterate.weights(), min(ascent.sweeps_per_round, 2)


class _Ascent:
    """The outer loop, in one precision."""

    def __init__(self, problem: HasRowSweep, penalty: Penalty, start: Vector, tol: float, single: bool) -> None:
        self._penalty, self._start, self._tol, self._single_precision = penalty, start, tol, single
        rows = problem.dual_rows(penalty, single_precision=single)
        self._proximal = ProximalTerm(problem, rows)
        self._state = rows.dual(start, self._proximal.terms)
        self._schedule = Schedule(
            self._state, self._proximal.terms.rate * rows.squared_norms, problem.scores_per_row, penalty.n_threads
        )
        self._evidence = Evidence(problem, penalty, rows, self._state, tol)
        self._gap_per_gain = 1.0
        """Between checks, the rows' part of the gap is guessed from a sweep's gain by their ratio at the last check."""
        self._recompute_at = OPTIONS.recompute_sweeps
        self._goal = 0.9 * tol
        """The relative gap that a guess must reach to be worth a proof."""

    def iterates(self, sweeps_per_round: int) -> Iterator[Iterate]:
        """One every few rounds, since the objective takes a pass of its own."""
        self.sweeps_per_round, start = sweeps_per_round, self._start
        objective = self._state.loss_at_start
        if start.any() or self._penalty.has_mean:
            objective += self._penalty.value(start)
        yield Iterate(objective, np.inf, lambda: start)
        stalls, visited, n_rows = StallCounter(factor=0.9), 0, len(self._state.curvatures)
        while stalls.idle_steps < OPTIONS.max_idle_checks:
            if self._single_precision and self._schedule.n_sweeps >= self._recompute_at:
                self._state.recompute()
                self._recompute_at = self._schedule.n_sweeps + OPTIONS.recompute_sweeps
            gain = yield from self._rounds(objective)
            previous, (objective, gap) = objective, self._check(gain)
            swept, visited = (self._schedule.n_visits - visited) / n_rows, self._schedule.n_visits
            yield replace(self._evidence.iterate(objective, gap), passes=1 + OPTIONS.passes_per_sweep * swept)
            has_risen = objective > previous + max(0.3 * self._tol, 1e-12) * objective
            if has_risen and self._schedule.n_sweeps > 8 and self._proximal.kappa:
                # Momentum magnifies what a round leaves unsolved. If more sweeps have not cured that, it is rounding.
                if self._single_precision and self.sweeps_per_round > 1:
                    return
                self._proximal.restart_momentum()
                self.sweeps_per_round = min(self.sweeps_per_round + 1, OPTIONS.max_sweeps)
            stalls.count(False, gap)

    def _rounds(self, objective: float) -> Generator[Iterate, None, float]:
        """Go on to the next check, and return the last sweep's gain. Yield an iterate that may be within `tol`."""
        n_rounds = OPTIONS.min_rounds_per_check + self._schedule.n_sweeps // OPTIONS.sweeps_per_extra_round
        for _ in range(min(n_rounds, OPTIONS.max_rounds_per_check)):
            for _ in range(self.sweeps_per_round):
                is_first = not (self._schedule.n_sweeps or self._proximal.kappa or self._start.any())
                gain = self._state.ascend(self._schedule.next_rows(), OPTIONS.first_damping if is_first else 1.0)
            self._proximal.move_centre(self._state, gain)
            if (gap := self._gap_per_gain * gain + self._proximal.gap) < self._goal * objective:
                yield self._evidence.mended_iterate(gap)
                # It was not proven, and proofs after every round would crowd out the work. Rounding may be why.
                self._goal, self._recompute_at = self._goal / 3, 0
                break
        return gain

    def _check(self, gain: float) -> tuple[float, float]:
        """Measure the objective and the duality gap, and steer the schedule to the rows that hold the gap."""
        loss, gaps = self._state.row_gaps()
        objective = loss + self._state.penalty_value()
        # Rounding cancels in the plain sum, but may take it below zero.
        rows_gap = max(
            float(gaps.sum(dtype=np.float64)), float(np.maximum(gaps, 0, out=gaps).sum(dtype=np.float64)) / 4
        )
        self._gap_per_gain = rows_gap / gain if gain > 0 else 1.0
        self._schedule.favour(gaps, max(rows_gap, max(0.1 * self._tol, 1e-7) * objective))
        return objective, rows_gap + self._proximal.gap
