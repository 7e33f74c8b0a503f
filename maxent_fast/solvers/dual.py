"""Dual coordinate ascent (Yu, Huang and Lin 2011) inside an accelerated proximal point method (Shalev-Shwartz and
Zhang 2014; Lin, Mairal and Harchaoui 2015).

Each row keeps a distribution q over its outcomes. A round adds κ/2 · ‖w − centre‖² to the objective, so that

    w = shrink(κ · centre + Σ s · x ⊗ (onehot(y) − q), l1) / (l2 + κ),

gives rows in turn their best q, and then moves the centre past the new w. The extra term keeps each row's problem easy
however weak the prior, and lets L1 and the unpenalised intercepts use the same step.
"""

from collections.abc import Iterator

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Dual, HasRowSweep, Proximal
from maxent_fast.solvers.iterate import Iterate

T = dict(stiff=6.0, rounds=4, log=0, free=10.0, guard=1, floor=0.04)
# The intercepts move like the weights of a column with this share of a typical row's squared norm.
INTERCEPT_SHARE = 0.05
SINGLE_PRECISION_TOL = 1e-7


def dual(problem: HasRowSweep, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    for rough in (True, False) if tol >= SINGLE_PRECISION_TOL else (False,):
        for iterate in _rounds(problem.dual(rough=rough), problem, penalty, start, tol):
            yield iterate
        start = iterate.weights()


def _rounds(state: Dual, problem: HasRowSweep, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    l2, l1 = float(penalty.l2[0]), float(penalty.l1[0])
    reaches = state.row_weights * state.squared_norms
    sample = reaches[:: len(reaches) // 2000 + 1]
    typical = float(np.median(sample[sample > 0])) if sample.any() else float(state.row_weights.mean())
    rate = 1 / l2 if typical <= T['free'] * l2 else T['stiff'] / typical
    stiffness = max(1 / rate - l2, 0.0)
    typical_norm = typical / float(state.row_weights.mean())
    terms = Proximal(rate, stiffness * rate, l1 * rate, INTERCEPT_SHARE * rate * typical_norm)
    state.begin(start, terms)
    schedule = _Schedule(state, rate)
    most_momentum = (1 - np.sqrt(min(l2 * rate, 1))) / (1 + np.sqrt(min(l2 * rate, 1)))

    def floor() -> float:
        plane = state.level_plane()
        return -np.inf if plane is None else penalty.floor(*plane)

    objective = problem.evaluate(start, rough=True) + penalty.value(start) if start.any() else state.row_gaps()[0]
    yield Iterate(objective, np.inf, lambda: start)
    age, best, idle, sweeps, trust = 0, np.inf, 0, 1, 1.0
    while idle < 30:
        for _ in range(T['rounds'] + schedule.count // 12):
            for _ in range(sweeps):
                gain = state.ascend(schedule.next_rows())
            moved = state.move_centre(min(most_momentum, age / (age + 3)))
            age = age + 1 if moved.agreement >= 0 else 0
            # What the centre's pull and the intercepts' slope add to the gap of the round's own problem.
            pulls = stiffness**2 * moved.drift / 2 + 0.15 * typical_norm * moved.intercept_drift / terms.intercept_rate**2
            outer_gap = pulls / l2 if l2 else np.sqrt(2 * pulls * moved.squares / max(moved.sizes, 1e-300))
            if T['log']>1: print('   ',schedule.count,age,schedule.last,'gain %.3g outer %.3g ratio %.3g'%(gain/objective,outer_gap/objective,gain/(stiffness*moved.drift+1e-300)))
            if trust * gain + outer_gap < 0.9 * tol * objective:
                break
        loss, gaps = state.row_gaps()
        previous, objective = objective, loss + l2 / 2 * moved.squares + l1 * moved.sizes
        inner_gap = max(float(gaps.sum(dtype=np.float64)), 0.0)
        trust = inner_gap / gain if gain > 0 else 1.0
        schedule.favour(gaps)
        if T['log']: print(schedule.count,sweeps,age,'%.3f inner %.3g outer %.3g visits %.1f'%(objective/(l2+l1),inner_gap/objective,outer_gap/objective,schedule.total))
        yield Iterate(objective, inner_gap + outer_gap, state.iterate, floor)
        if T['guard'] and objective > previous + 0.3*tol * objective and schedule.count>8 and stiffness:
            age, sweeps = 0, min(sweeps + 1, 4)
        best, idle = (inner_gap + outer_gap, 0) if inner_gap + outer_gap < 0.9 * best else (best, idle + 1)


class _Schedule:
    """Which rows a sweep visits. A row that is sure of its label hardly moves, so it waits its turn longer."""

    def __init__(self, state: Dual, rate: float) -> None:
        self._curvatures, self._reaches = state.curvatures, rate * state.squared_norms
        self._random = np.random.default_rng(0)
        self._credits = self._random.random(len(self._reaches), np.float32)
        self._urgency: Array | None = None
        self.count = 0
        self.total=0

    def favour(self, gaps: Array) -> None:
        """Bring forward the rows that hold much of the duality gap."""
        self._urgency = gaps * (0.3 / max(float(gaps.mean()), 1e-30))

    def next_rows(self) -> Array:
        shares = np.sqrt(np.abs(self._curvatures * self._reaches))
        if self._urgency is not None:
            shares, self._urgency = np.maximum(shares, self._urgency), None
        self._credits += np.clip(shares, max(T['floor'], (self.count + 0.5) ** -1.5), 1) if self.count else 1
        self.count += 1
        rows = np.flatnonzero(self._credits >= 1)
        self._credits[rows] -= 1
        self._random.shuffle(rows)
        self.last=len(rows); self.total+=len(rows)/len(shares)
        return rows
