"""Dual coordinate ascent (Yu, Huang and Lin 2011) inside an accelerated proximal point method (Shalev-Shwartz and
Zhang 2014; Lin, Mairal and Harchaoui 2015).

Each row keeps a distribution q over its outcomes. A round adds κ/2 · ‖w − centre‖² to the objective, so that

    w = shrink(κ · centre + Σ s · x ⊗ (onehot(y) − q), l1) / (l2 + κ),

gives rows in turn their best q, and then moves the centre past the new w. The extra term keeps each row's problem easy
however weak the prior, and lets L1 and the unpenalised intercepts use the same step.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Dual, HasHessian, HasRowSweep, Movement, Proximal
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.local import coordinate_error, error_from_slope, has_even_rows, lightest_row, probability_tol

# A row's stiffness is s · ‖x‖² / (l2 + κ). Up to the first figure κ is 0. Past it, κ gives a typical row the second.
EASY_STIFFNESS, CHOSEN_STIFFNESS = 12.0, 6.0
INTERCEPT_STIFFNESS, LAGGING_MOMENTUM = 0.2, 0.9
# In the first sweep a row meets weights that know nothing of the rows after it, so its best step is too long.
# Where there is a κ, that holds it back enough.
FIRST_CAUTION = 2.5
SINGLE_PRECISION_TOL = 1e-7
# In single precision, the weights drift from the distributions by enough to matter over this many sweeps.
FRESH_SWEEPS = 40
MOST_SWEEPS, MOST_IDLE_CHECKS = 4, 30
# Under L1 alone the bound rests on the worst slope, which is about this many times a typical one.
# It feels the drift sooner.
WORST_SLOPE, FRESH_L1_SWEEPS = 10, 16
# On the benchmarks a row is seldom off by more than the largest |p − q|. That gets this part of the tolerance.
ROW_MARGIN = 0.75
# Sweeps over the few rows that are still off once the gap is within tol. 20 Newsgroups needs one or two.
MAX_MENDING_SWEEPS = 3
# Such rows pull against each other, so a sweep visits each this often.
MENDING_VISITS = 3
# Iterates grow further apart as a fit goes on. Without a limit, their number would say nothing of its time.
MAX_ROUNDS_PER_ITERATE = 50


def dual(problem: HasRowSweep, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    sweeps = 1
    for rough in (True, False) if tol >= SINGLE_PRECISION_TOL else (False,):
        ascent = _Ascent(problem, penalty, rough, sweeps)
        for iterate in ascent.iterates(start, tol):
            yield iterate
        start, sweeps = iterate.weights(), min(ascent.sweeps, 2)


class _Ascent:
    def __init__(self, problem: HasRowSweep, penalty: Penalty, rough: bool, sweeps: int) -> None:
        self._problem, self._penalty, self._rough, self.sweeps = problem, penalty, rough, sweeps
        self._state = state = problem.dual(rough=rough)
        self._l2, self._l1 = l2, l1 = float(penalty.l2[0]), float(penalty.l1[0])
        mean_weight = float(state.row_weights.mean())
        reaches = (state.row_weights * state.squared_norms)[:: len(state.row_weights) // 2000 + 1]
        typical = float(np.median(reaches[reaches > 0])) if reaches.any() else mean_weight
        self._typical_norm, self._kappa = typical / mean_weight, 0.0
        if typical > EASY_STIFFNESS * l2:
            # Under a weak prior wide data are nearly separated. Their rows hardly interact, so they can be stiffer.
            wideness = problem.n_weights / (problem.n_weights + problem.n_cells)
            boost = max(1.0, typical / l2 / 100) ** (0.3 * wideness) if l2 else 1.0
            self._kappa = typical / (CHOSEN_STIFFNESS * boost) - l2
        rate = 1 / (l2 + self._kappa)
        self._terms = Proximal(rate, self._kappa * rate, l1 * rate, INTERCEPT_STIFFNESS / mean_weight)
        root = np.sqrt(min(l2 * rate, 1))
        self._most_momentum = (1 - root) / (1 + root)

    def iterates(self, start: Vector, tol: float) -> Iterator[Iterate]:
        """One every few rounds, since the objective takes a pass of its own."""
        state, penalty, schedule = self._state, self._penalty, _Schedule(self._state, self._terms.rate)
        is_cold = not start.any()
        caution = FIRST_CAUTION if is_cold and not self._kappa else 1.0
        objective = state.begin(start, self._terms) + (0 if is_cold else penalty.value(start))
        yield Iterate(objective, np.inf, lambda: start)
        age, least_gap, idle_checks, gap_per_gain, outer_gap, goal = 0, np.inf, 0, 1.0, 0.0, 0.9 * tol
        fresh_until = fresh_sweeps = FRESH_SWEEPS if self._l2 else FRESH_L1_SWEEPS
        while idle_checks < MOST_IDLE_CHECKS:
            if self._rough and schedule.count >= fresh_until:
                state.recompute()
                fresh_until = schedule.count + fresh_sweeps
            for _ in range(min(4 + schedule.count // 12, MAX_ROUNDS_PER_ITERATE)):
                for _ in range(self.sweeps):
                    gain, caution = state.ascend(schedule.next_rows(), caution), 1.0
                # Without κ only the intercepts have a centre. They need momentum once a rare label's lags behind.
                is_lagging = not self._kappa and outer_gap > 2 * gain
                moved = state.move_centre(min(LAGGING_MOMENTUM if is_lagging else self._most_momentum, age / (age + 3)))
                age = age + 1 if moved.agreement >= 0 else 0
                outer_gap = self._outer_gap(moved)
                if gap_per_gain * gain + outer_gap < goal * objective:
                    yield self._exact_iterate(gap_per_gain * gain + outer_gap, tol)
                    # It was not proven, and checks after every round would crowd out the work.
                    goal /= 3
                    break
            loss, gaps = state.row_gaps()
            previous, objective = objective, loss + float(np.dot((self._l2 / 2, self._l1), state.norms()))
            inner_gap = float(np.maximum(gaps, 0, out=gaps).sum(dtype=np.float64))
            gap, gap_per_gain = inner_gap + outer_gap, inner_gap / gain if gain > 0 else 1.0
            schedule.favour(gaps, max(inner_gap, max(0.1 * tol, 1e-7) * objective))
            yield self._iterate(
                objective, gap, state.iterate, tol, lambda: state.disagreements(state.iterate())[1], False
            )
            if objective > previous + max(0.3 * tol, 1e-12) * objective and schedule.count > 8 and self._kappa:
                # Momentum magnifies what a round leaves unsolved. If more care has not cured that, it is rounding.
                if self._rough and self.sweeps > 1:
                    return
                age, self.sweeps = 0, min(self.sweeps + 1, MOST_SWEEPS)
            least_gap, idle_checks = (gap, 0) if gap < 0.9 * least_gap else (least_gap, idle_checks + 1)

    def _outer_gap(self, moved: Movement) -> float:
        """About what the centre's pull and the intercepts' slope add to the gap of the round's own problem."""
        intercept_slopes = moved.intercept_drift / self._terms.intercept_rate**2
        slopes = self._kappa**2 * moved.drift + 0.3 * self._typical_norm * intercept_slopes
        return slopes / (2 * self._l2) if self._l2 else WORST_SLOPE * float(np.sqrt(slopes * self._state.norms()[0]))

    def _exact_iterate(self, estimate: float, tol: float) -> Iterate:
        """It first revisits any rows that fail the local condition. They are few, such as two copies of one text."""
        state, allowed = self._state, probability_tol(tol)
        loss, differences = state.disagreements(weights := state.iterate())
        is_suspect = np.zeros(len(differences), bool)
        for _ in range(MAX_MENDING_SWEEPS):
            if differences.max() <= ROW_MARGIN * allowed:
                break
            is_suspect |= differences > allowed / 10
            state.ascend(np.tile(np.flatnonzero(is_suspect).astype(np.int64), MENDING_VISITS))
            state.move_centre(0)
            loss, differences = state.disagreements(weights := state.iterate())
        objective = loss + self._penalty.value(weights)
        return self._iterate(objective, estimate, lambda: weights, tol, lambda: differences, True)

    def _iterate(
        self,
        objective: float,
        estimate: float,
        weights: Callable[[], Vector],
        tol: float,
        differences: Callable[[], Vector],
        is_exact: bool,
    ) -> Iterate:
        dual_point = functools.cache(self._state.level_plane)

        def floor() -> float:
            return -np.inf if (plane := dual_point()) is None else self._penalty.floor(*plane)

        def local_error() -> float:
            """The duality gap is a sum over rows and over weights. This is from the largest part of either kind."""
            if (plane := dual_point()) is None:
                return np.inf
            return max(differences().max() / ROW_MARGIN, self._weight_error(weights(), plane.slope, tol))

        return Iterate(objective, estimate, weights, floor, local_error, is_exact)

    def _weight_error(self, weights: Vector, gradient: Vector, tol: float) -> float:
        problem, penalty = self._problem, self._penalty
        # A row that is lighter still is moved by no more than the weights are.
        lightest = max(lightest_row(problem), self._l2 / max(float(self._state.squared_norms.max()), 1))
        error = error_from_slope(penalty, weights, gradient, lightest)
        if error > probability_tol(tol) and isinstance(problem, HasHessian) and has_even_rows(problem):
            # That is far too much for a common predicate.
            slope = np.empty_like(weights)
            penalty.value_and_slope(weights, gradient, slope)
            error = coordinate_error(problem, penalty, weights, slope)
        return float(error)


class _Schedule:
    """Which rows a sweep visits. One that is sure of its label waits for its turn; a stiff, unsure one has several."""

    FEWEST_VISITS, MOST_VISITS = 0.04, 30

    def __init__(self, state: Dual, rate: float) -> None:
        self._curvatures, self._reaches = state.curvatures, rate * state.squared_norms
        self._random = np.random.default_rng(0)
        self._credits = self._random.random(len(self._reaches), np.float32)
        self._urgency: Array | None = None
        self.count = 0

    def favour(self, gaps: Array, total: float) -> None:
        """Bring forward the rows that hold much of the duality gap."""
        self._urgency = gaps * (0.3 * len(gaps) / max(total, 1e-30))

    def next_rows(self) -> Array:
        need = np.sqrt(np.abs(self._curvatures * self._reaches))
        if self._urgency is not None:
            need, self._urgency = np.maximum(need, self._urgency), None
        fewest = min(max(self.FEWEST_VISITS, (self.count + 0.5) ** -1.5), 1)
        self._credits += np.fmax(np.clip(need, fewest, 1), np.fmin(need / 2, self.MOST_VISITS))
        self.count += 1
        rows = np.flatnonzero(self._credits >= 1)
        visits = self._credits[rows].astype(np.int32)
        self._credits[rows] -= visits
        order = np.repeat(rows, visits).astype(np.int64, copy=False)
        self._random.shuffle(order)
        return order
