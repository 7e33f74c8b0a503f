"""Iterative scaling: every feature takes the step δ that solves

    Σ_b a_b · exp(m_b · δ) − observed + penalty′(w + δ) = 0,

where a_b sums p(y|x) · f(x, y) over a bucket of cells and m_b bounds their feature totals. Each such step
minimises an upper bound on the objective, so the objective never rises.
"""

from collections.abc import Iterator

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasColumnSweep, HasFlatDirections, HasTotals, Problem, Scaler
from maxent_fast.solvers.anderson import Anderson
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.point import Point

# Extrapolating this many weights takes a millisecond.
CHEAP_WEIGHTS = 100_000
# With more, it waits until a sweep leaves more than this of the squared gradient. On tables it saved less than it cost.
QUICK_FALL = 0.04


def gis(problem: HasTotals, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    """m is the largest feature total of all (Darroch and Ratcliff 1972), with no correction feature."""
    return _textbook(problem, problem.simultaneous_scaler(own_totals=False), penalty, start)


def iis(problem: HasTotals, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    """m is each cell's own feature total (Della Pietra, Della Pietra and Lafferty 1997)."""
    return _textbook(problem, problem.simultaneous_scaler(own_totals=True), penalty, start)


def scgis(problem: HasColumnSweep, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    """m is the feature's largest value, and scores change after each block of features (Goodman 2002).

    Sweeps are extrapolated, and an extrapolation is kept only if it beats the sweep's starting point.
    """
    scaler, anderson = problem.sequential_scaler(), Anderson(problem.n_weights)
    point, trial = Point.at(problem, penalty, start), Point.unset(problem, penalty, start)
    units, decrement = _Units(problem, penalty, start), np.nan
    is_quick = problem.n_weights > CHEAP_WEIGHTS and not penalty.covers_all
    centre = problem.centre if isinstance(problem, HasFlatDirections) else None
    while True:
        last_decrement, decrement = decrement, units.decrement(point)
        yield point.iterate(decrement)
        swept = scaler.update(point.weights, penalty)
        if centre is not None:
            centre(swept, penalty)
        if np.array_equal(swept, point.weights):
            return
        is_quick = is_quick and not decrement > QUICK_FALL * last_decrement
        trial.weights = swept if is_quick else anderson.extrapolate(point.weights, swept, units.scales)
        if not penalty.is_smooth:
            # A weight that the sweep left on a kink or a bound stays exactly there.
            np.copyto(trial.weights, swept, where=penalty.is_fixed(swept))
            penalty.clip(trial.weights)
        trial.set_loss(scaler.evaluate(trial.weights, trial.gradient))
        if not trial.objective <= point.objective + point.noise:
            anderson.forget()
            trial.weights = swept
            trial.set_loss(scaler.evaluate(swept, trial.gradient))
        point, trial = trial, point


def _textbook(problem: Problem, scaler: Scaler, penalty: Penalty, start: Vector) -> Iterator[Iterate]:
    point, units = Point.unset(problem, penalty, start), _Units(problem, penalty, start)
    while True:
        point.set_loss(scaler.evaluate(point.weights, point.gradient))
        yield point.iterate(units.decrement(point))
        updated = scaler.update(point.weights, penalty)
        if np.array_equal(updated, point.weights):
            return
        point.weights = updated


class _Units:
    """Each weight's natural size, by which progress is measured whatever the units of its column."""

    def __init__(self, problem: Problem, penalty: Penalty, start: Vector) -> None:
        curvature = problem.hessian_diagonal(np.zeros_like(start)) + penalty.ridge(len(start))
        self.scales = np.sqrt(np.where(curvature > 0, curvature, 1.0))
        self._scaled = np.empty_like(start)

    def decrement(self, point: Point) -> float:
        if point.penalty.covers_all:
            return np.nan
        scaled = np.divide(point.pseudo_gradient, self.scales, out=self._scaled)
        return float(scaled @ scaled)
