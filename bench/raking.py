"""`rake` on a data frame, beside a bare NumPy loop on ready-made codes: python -m bench.raking"""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bench.measure import timed
from bench.tables import Row, markdown
from maxent_fast import rake
from maxent_fast.arrays import Array

# Rows, and the sizes of each margin's columns.
SURVEYS = [
    (2000, [(2,), (6,), (12,)]),
    (50_000, [(60, 60), (2,), (8,)]),
    (1_000_000, [(60, 60), (2,), (8,)]),
    (5_000_000, [(1_000_000,), (2,), (8,)]),
    (5_000_000, [(500_000,), (500_000,)]),
]
RESIDUAL = 1e-10


def loop(codes: list[Array], totals: list[Array]) -> Array:
    weights = np.ones(len(codes[0]))
    while True:
        worst = 0.0
        for code, total in zip(codes, totals, strict=True):
            factors = total / np.bincount(code, weights)
            weights *= factors[code]
            worst = max(worst, np.abs(factors - 1).max())
        if worst < RESIDUAL:
            return weights


def survey(n_rows: int, shapes: list[Any]) -> tuple[Any, Any, list[Array], list[Array]]:
    """The columns and targets for `rake`, and each margin's codes and totals for the loop."""
    random, columns, targets, codes, totals = np.random.default_rng(0), {}, {}, [], []
    common, true_weights = random.random(n_rows), random.lognormal(0, 0.5, n_rows)
    for place, shape in enumerate(shapes):
        # A third of the rows follow one hidden variable, which correlates the margins.
        drawn = [(np.where(random.random(n_rows) < 1 / 3, common, random.random(n_rows)) * n) for n in shape]
        names = tuple(f"column {place}.{part}" for part in range(len(shape)))
        columns |= {name: values.astype(int) for name, values in zip(names, drawn, strict=True)}
        groups = pd.Series(true_weights * (1 + common)).groupby([columns[name] for name in names])
        targets[names if len(names) > 1 else names[0]] = groups.sum()
        codes.append(groups.ngroup().to_numpy())
        totals.append(groups.sum().to_numpy())
    return columns, targets, codes, totals


def rows() -> Iterator[Row]:
    for n_rows, shapes in SURVEYS:
        columns, targets, codes, totals = survey(n_rows, shapes)
        repeats = 5 if n_rows < 2e6 else 1
        ours, found = timed(functools.partial(rake, pd.DataFrame(columns), targets), repeats)
        theirs, weights = timed(functools.partial(loop, codes, totals), repeats)
        np.testing.assert_allclose(found.weights, weights, rtol=1e-7)
        levels = ", ".join(" × ".join(f"{n:,}" for n in shape) for shape in shapes)
        yield [f"{n_rows:,}", levels, f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.1f}×"]


if __name__ == "__main__":
    print(markdown(["Rows", "Levels", "`rake`, seconds", "The loop", "Ratio"], rows()))
