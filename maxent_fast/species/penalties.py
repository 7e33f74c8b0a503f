"""Maxent's default regularisation (Phillips and Dudík 2008): β = max(c(m) · sd / √m, 0.001) for m presences."""

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.kernels.hinges import Kind
from maxent_fast.species.features import Ranked, Runs

# c by the number of presences. Linear, quadratic and product features go by the richest of those classes in use.
LINEAR = (0, 10, 30, 100), (1, 1, 0.2, 0.05)
QUADRATIC = (0, 10, 17, 30, 100), (1.3, 0.8, 0.5, 0.25, 0.05)
PRODUCT = (0, 10, 17, 30, 100), (2.6, 1.6, 0.9, 0.55, 0.05)
HINGE = (0,), (0.5,)
THRESHOLD = (0, 100), (2, 1)
LEVEL = (0, 10, 17), (0.65, 0.5, 0.25)
MIN_STRENGTH = 0.001
MAX_DEVIATION = 0.5
# The products' values are held for this many presences at a time.
BLOCK = 4096


def presence_moments(runs: Runs, presences: Ranked, n_threads: int) -> tuple[Vector, Vector]:
    """Each feature's mean over the presences, and its standard deviation."""
    m, n, (means, squares) = presences.points.shape[1], runs.n_products, np.zeros((2, runs.n_features))
    for power, out in ((1, means), (2, squares)):
        runs.expectations(presences, np.full(m, 1 / m), power, out, n_threads)
    products = runs.at(np.arange(n))
    for start in range(0, m, BLOCK):
        values = products.values(presences.points[:, start : start + BLOCK].copy(), n_threads)
        means[:n] += values.sum(axis=1) / m
        squares[:n] += np.einsum("ji,ji->j", values, values) / m
    squares -= np.square(means)
    squares *= m / max(m - 1, 1)
    deviations = np.sqrt(np.clip(squares, 0, MAX_DEVIATION**2, out=squares), out=squares)
    return means, deviations if m > 1 else np.full(runs.n_features, MAX_DEVIATION)


def strengths(runs: Runs, classes: str, m: int, means: Vector, deviations: Vector, multiplier: float) -> Vector:
    tables = {Kind.FORWARD: HINGE, Kind.REVERSE: HINGE, Kind.THRESHOLD: THRESHOLD, Kind.LEVEL: LEVEL}
    tables[Kind.PRODUCT] = PRODUCT if "p" in classes else QUADRATIC if "q" in classes else LINEAR
    factors, betas = {kind: np.interp(m, *table) / np.sqrt(m) for kind, table in tables.items()}, np.empty_like(means)
    spans = [(Kind.PRODUCT, 0, runs.n_products), *zip(runs.kinds.tolist(), runs.starts, runs.starts[1:], strict=False)]
    for kind, start, end in spans[:1] + spans[1 + runs.n_products :]:
        least = max(MIN_STRENGTH / factors[kind], 1 / np.sqrt(m) if tables[kind] is HINGE else 0)
        own = np.maximum(deviations[start:end], least, out=betas[start:end])
        own *= multiplier * factors[kind]
        if kind == Kind.LEVEL:
            own[means[start:end] > 1 - 0.5 / m] = 1 / (2 * m)
    return betas
