"""The Newton step under L1 or bounds with many weights: coordinate descent on the quadratic model, over a working set
(Friedman, Hastie and Tibshirani 2010; Yuan, Ho and Lin 2012), with momentum between sweeps."""

import numpy as np

from maxent_fast.arrays import Array, Vector
from maxent_fast.kernels import updates
from maxent_fast.problem import HasCells
from maxent_fast.solvers.point import Point

T = dict(sweeps=60, acc=0.1, damp=1e-3, log=0)
FEWEST_NEWCOMERS = 2000


def coordinate_step(problem: HasCells, point: Point, damping: float) -> Vector:
    """`damping` times each weight's slope is added to its curvature, which limits the step where the loss is flat."""
    cells = problem.cells(point.weights, _working_set(point))
    features, values, n = cells.features.astype(np.int64), cells.values, len(cells.features)
    start, curvatures = point.weights[features], np.empty(n)
    largest = np.maximum.reduceat(np.append(np.abs(values.data), 0), values.indptr[:-1])
    dampings = damping * np.where(np.diff(values.indptr), largest, 1) * (np.abs(point.slope[features]) + T['damp'] * np.abs(point.gradient[features]))
    coordinates = updates.Coordinates(
        point.penalty,
        features,
        values.indptr.astype(np.int64),
        values.indices.astype(np.int32),
        values.data,
        cells.masses,
        cells.shares,
        cells.groups,
        point.gradient[features],
        start,
        dampings,
        curvatures,
    )
    # The weights, the cells' scores and the groups' means are all linear in the step, so they take momentum together.
    cuts = [n, n + len(cells.masses)]
    state = np.zeros(cuts[1] + cells.groups.max(initial=0) + 1)
    state[:n] = start
    previous, ahead, order, age = state.copy(), np.empty_like(state), np.arange(n, dtype=np.int64), 0
    random = np.random.default_rng(0)
    for count in range(T['sweeps']):
        momentum = age / (age + 3)
        np.subtract(state, previous, out=ahead)
        ahead *= momentum
        ahead += state
        centre = ahead[:n].copy()
        random.shuffle(order)
        steepest, gain = coordinates.sweep(order, *np.split(ahead, cuts))
        age = age + 1 if (curvatures * (ahead[:n] - centre)) @ (ahead[:n] - state[:n]) > 0 else 0
        previous, state, ahead = state, ahead, previous
        if count == 0:
            goals = T['acc'] * steepest, T['acc']**2 * gain
        if steepest <= goals[0] and gain <= goals[1]:
            break
    if T['log']: print('   set',n,'cells',len(cells.masses),'entries',values.nnz,'sweeps',count+1,'steepest %.2g -> %.2g'%(goals[0]/T['acc'],steepest))
    step = np.zeros_like(point.weights)
    step[features] = state[:n] - start
    return step


def _working_set(point: Point) -> Array:
    """The weights that are free to move, and the held ones that pull hardest."""
    chosen = ~point.penalty.holds(point.weights)
    pulling = np.flatnonzero(~chosen & (point.slope != 0))
    room = max(FEWEST_NEWCOMERS, int(np.count_nonzero(chosen)))
    if len(pulling) > room:
        pulling = pulling[np.argpartition(-np.abs(point.slope[pulling]), room)[:room]]
    chosen[pulling] = True
    return np.flatnonzero(chosen)
