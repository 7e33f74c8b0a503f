"""The Newton step under L1 or bounds with many weights: coordinate descent on the quadratic model, over a working set
(Friedman, Hastie and Tibshirani 2010; Yuan, Ho and Lin 2012), with momentum between sweeps."""

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels import updates
from maxent_fast.problem import HasCells
from maxent_fast.solvers.point import Point

T = dict(sweeps=150, acc=0.1, damp=1e-3, log=0, over=1.8)
FEWEST_NEWCOMERS = 2000


class WorkingSet:
    """The quadratic model at a point, among the weights that are free or about to be."""

    def __init__(self, problem: HasCells, point: Point, damping: float) -> None:
        """`damping` times each weight's slope is added to its curvature, which limits steps where the loss is flat."""
        cells = problem.cells(point.weights, _chosen(point))
        self._features, values = cells.features.astype(np.int64), cells.values
        self._curvatures = np.empty(len(self._features))
        self._state_size = len(self._features) + len(cells.masses) + cells.groups.max(initial=0) + 1
        units = np.maximum.reduceat(np.append(np.abs(values.data), 0), values.indptr[:-1])
        units[np.diff(values.indptr) == 0] = 1
        slopes = np.abs(point.slope[self._features]) + T["damp"] * np.abs(point.gradient[self._features])
        self._coordinates = updates.Coordinates(
            point.penalty,
            self._features,
            values.indptr.astype(np.int64),
            values.indices.astype(np.int32, copy=False),
            values.data,
            cells.masses,
            cells.shares,
            cells.groups,
            damping * units * slopes,
            self._curvatures,
        )
        if T["log"]:
            print(
                "   set",
                len(self._features),
                "cells",
                len(cells.masses),
                "entries",
                values.nnz,
                "sum|w|d %.2e" % (np.abs(point.weights) @ np.abs(point.slope) / point.objective),
            )

    def step(self, point: Point) -> Vector:
        n, start, gradient = len(self._features), point.weights[self._features], point.gradient[self._features]
        # The whole state is linear in the weights, so it takes the momentum with them.
        state, ahead, age, goal = np.zeros(self._state_size), np.zeros(self._state_size), 0, 0.0
        state[:n] = ahead[:n] = start
        for count in range(T["sweeps"]):
            centre = ahead[:n].copy()
            unsettled = self._coordinates.descend(gradient, start, ahead)
            age = age + 1 if (self._curvatures * (ahead[:n] - centre)) @ (ahead[:n] - state[:n]) > 0 else 0
            state, ahead = ahead, state
            goal = goal or T["acc"] * unsettled
            if unsettled <= goal:
                break
            ahead -= state
            ahead *= -age / (age + 3)
            ahead += state
        if T["log"]:
            print(
                "   sweeps",
                count + 1,
                "unsettled %.2e -> %.2e" % (goal / T["acc"] / point.objective, unsettled / point.objective),
            )
        return self._spread(state[:n] - start, point)

    def towards_feasible(self, point: Point) -> Vector:
        """A short step after which the L1 terms can hold the loss's slopes, as far as the model knows."""
        state, gradient, goal = np.zeros(self._state_size), point.gradient[self._features], 0.0
        for count in range(T["sweeps"]):
            excess = self._coordinates.relax(gradient, T["over"], state)
            goal = goal or 0.02 * excess
            if excess <= goal:
                break
        if T["log"]:
            print("      relax", count + 1, "%.2e -> %.2e" % (goal / 0.02, excess))
        return self._spread(state[: len(gradient)], point)

    def _spread(self, moves: Vector, point: Point) -> Vector:
        step = np.zeros_like(point.weights)
        step[self._features] = moves
        return step


def _chosen(point: Point) -> Array:
    """The weights that are free to move, and the held ones that pull hardest or nearly do."""
    penalty = point.penalty
    chosen, pulls = ~penalty.holds(point.weights), np.abs(point.gradient[: penalty.n_penalised])
    pulls -= 0.97 * penalty.l1
    pulling = np.flatnonzero(pulls > 0)
    pulling = pulling[~chosen[pulling] & ((point.slope[pulling] != 0) | (not penalty.is_bounded))]
    room = max(FEWEST_NEWCOMERS, int(np.count_nonzero(chosen)))
    if len(pulling) > room:
        pulling = pulling[np.argpartition(-pulls[pulling], room)[:room]]
    chosen[pulling] = True
    return np.flatnonzero(chosen)
