"""Coordinate descent on a quadratic model (Friedman, Hastie and Tibshirani 2010), with momentum between sweeps."""

from collections.abc import Callable

from maxent_fast.arrays import Vector


def descend(sweep: Callable[[Vector], float], curvatures: Vector, start: Vector, accuracy: float, limit: int) -> Vector:
    """Sweep until the gain is this fraction of the first, and return the state. It spoils `start`.

    A state holds the weights and then whatever is linear in them, which takes the momentum with them.
    """
    n, state, ahead, age, goal = len(curvatures), start, start.copy(), 0, 0.0
    for _ in range(limit):
        centre = ahead[:n].copy()
        gain = sweep(ahead)
        age = age + 1 if (curvatures * (ahead[:n] - centre)) @ (ahead[:n] - state[:n]) > 0 else 0
        state, ahead = ahead, state
        goal = goal or accuracy * gain
        if gain <= goal:
            break
        ahead -= state
        ahead *= -age / (age + 3)
        ahead += state
    return state
