"""Targets on the boundary of what is possible, which force some states to a probability of zero."""

from typing import Any

import numpy as np
from scipy import optimize

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import dense
from maxent_fast.layouts.candidates import Rows

# By the time that the targets are met to ten digits, a state that they force to zero is less probable than this.
IMPROBABLE = 1e-8


def states_off_face(rows: Rows, lower: Vector, upper: Vector, probabilities: Vector) -> Array | None:
    """The states that the targets force to zero, if there are any.

    If no state has x · d above what the targets need, all those below it are impossible. A linear programme seeks the d
    that puts the improbable states lowest. It starts from a few states, and adds the ones that its answer violates.
    """
    is_suspect = probabilities < IMPROBABLE
    if not is_suspect.any():
        return None
    lowest, highest = rows.column_ranges
    X, n, ranges = rows.matrix.to_scipy(), rows.n_columns, np.where(highest > lowest, highest - lowest, 1)
    # d is the difference of a rising part, for the lower targets, and a falling part, for the upper ones.
    is_allowed, targets = np.isfinite([*lower, *upper]), np.nan_to_num([*lower, *-upper], posinf=0, neginf=0)
    units = np.tile(ranges, 2)

    def excesses(states: Any) -> Array:
        values = dense(states)
        return (np.hstack([values, -values]) - targets) / units * is_allowed

    n_suspects = np.count_nonzero(is_suspect)
    costs = n_suspects * excesses(rows.multiply_transposed(is_suspect / n_suspects)[None])[0]
    batch = 4 * n + 20
    chosen = np.unique(np.linspace(0, rows.n_rows - 1, batch).astype(np.int64))
    for _ in range(100):
        answer = optimize.linprog(
            costs,
            A_ub=excesses(X[chosen]),
            b_ub=np.zeros(len(chosen)),
            bounds=np.column_stack([np.zeros(2 * n), is_allowed]),
            options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
        )
        if not answer.success or answer.fun > -1e-8:
            return None
        parts = answer.x / units
        scores = rows.multiply(parts[:n] - parts[n:]) - targets @ parts
        violated = np.setdiff1d(np.flatnonzero(scores > 1e-9), chosen)
        if not len(violated):
            is_off = is_suspect & (scores < -1e-7)
            return is_off if is_off.any() else None
        chosen = np.concatenate([chosen, violated[np.argsort(-scores[violated])[:batch]]])
    return None
