"""Summaries, `ipf` and replicate weights, each beside what users would otherwise run: python -m bench.publishing"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm

from bench.measure import timed
from bench.raking import RESIDUAL, survey
from bench.tables import Row, markdown
from maxent_fast import MaxEntClassifier, ipf, rake
from maxent_fast.arrays import Array

# Rows, columns and labels.
REGRESSIONS = [(200_000, 50, 5), (200_000, 50, 2), (20_000, 20, 10), (1000, 8, 3)]
TABLES: list[tuple[tuple[int, ...], list[tuple[int, ...]]]] = [
    ((1000, 1000, 10), [(0,), (1,), (2,)]),
    ((1000, 1000, 10), [(0, 1), (2,)]),
    ((1000, 1000, 10), [(0, 1), (0, 2), (1, 2)]),
    ((3000, 3000), [(0,), (1,)]),
    ((300, 20, 2, 12, 8), [(0, 1, 2), (0, 3), (1, 4), (2, 3, 4)]),
    ((30, 20), [(0,), (1,)]),
]
SURVEYS = [(2000, [(2,), (6,), (12,)]), (50_000, [(60, 60), (2,), (8,)]), (1_000_000, [(60, 60), (2,), (8,)])]
N_REPLICATES = 80


def summaries() -> Iterator[Row]:
    for n_rows, n_columns, n_labels in REGRESSIONS:
        random = np.random.default_rng(0)
        X = random.normal(size=(n_rows, n_columns))
        y = (X @ random.normal(0, 0.2, (n_columns, n_labels)) + random.gumbel(size=(n_rows, n_labels))).argmax(axis=1)
        fit_seconds, model = timed(partial(MaxEntClassifier(np.inf).fit, X, y), 3)
        ours, summary = timed(partial(model.summary, X, y), 3)
        theirs, errors = timed(partial(statsmodels_errors, X, y), 2)
        np.testing.assert_allclose(summary.to_frame().std_error, errors, rtol=1e-6)
        times = [f"{seconds:.3g}" for seconds in (fit_seconds, ours, theirs)]
        yield [
            f"{n_rows:,} × {n_columns} × {n_labels}",
            *times,
            f"{theirs / ours:.1f}×",
            f"{theirs / (fit_seconds + ours):.1f}×",
        ]


def statsmodels_errors(X: Array, y: Array) -> Array:
    return (sm.MNLogit if y.max() > 1 else sm.Logit)(y, sm.add_constant(X)).fit(disp=False).bse.T.ravel()


def loop(seed: Array, margins: dict[Any, Array]) -> Array:
    table = seed.copy()
    while True:
        worst = 0.0
        for axes, totals in margins.items():
            sums = table.sum(tuple(set(range(seed.ndim)) - set(axes)), keepdims=True)
            factors = totals.reshape(sums.shape) / sums
            table *= factors
            worst = max(worst, np.abs(factors - 1).max())
        if worst < RESIDUAL:
            return table


def tables() -> Iterator[Row]:
    for shape, keys in TABLES:
        random = np.random.default_rng(0)
        # Every pair of axes is associated, as origins and destinations are by distance.
        places = np.ix_(*(random.random(length) for length in shape))
        nearness = np.exp(-3 * sum(abs(first - second) for first in places for second in places) / (2 * len(shape) - 2))
        seed, truth = (nearness * random.lognormal(0, 0.5, shape) for _ in range(2))
        truth *= 1 + sum(places)
        margins = {axes: truth.sum(tuple(set(range(len(shape))) - set(axes))) for axes in keys}
        (ours, found), (theirs, expected) = (timed(partial(fit, seed, margins), 3) for fit in (ipf, loop))
        np.testing.assert_allclose(found.table, expected, rtol=1e-8)
        names = ", ".join("".join(map(str, axes)) for axes in keys)
        yield [" × ".join(map("{:,}".format, shape)), names, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.1f}×"]


def replicates() -> Iterator[Row]:
    for n_rows, shapes in SURVEYS:
        columns, targets, _, _ = survey(n_rows, shapes)
        frame, random = pd.DataFrame(columns), np.random.default_rng(1)
        base = random.uniform(1, 3, n_rows)
        bases = base[:, None] * random.choice([0.5, 1.5], (n_rows, N_REPLICATES))
        one, last = timed(partial(rake, frame, targets, base_weights=bases[:, -1].copy()), 5)
        many, found = timed(partial(rake, frame, targets, base_weights=base, replicate_weights=bases), 3)
        np.testing.assert_allclose(found.replicate_weights[:, -1], last.weights, rtol=1e-8)
        yield [f"{n_rows:,}", f"{one:.3g}", f"{many:.3g}", f"{many / one:.1f}×"]


if __name__ == "__main__":
    header = ["Rows × columns × labels", "`fit`, seconds", "`summary`", "statsmodels", "Over `summary`", "Over both"]
    print(markdown(header, summaries()), end="\n\n")
    print(markdown(["Table", "Margins' axes", "`ipf`, seconds", "The loop", "Ratio"], tables()), end="\n\n")
    print(markdown(["Rows", "One raking, seconds", "With 80 replicates", "Ratio"], replicates()))
