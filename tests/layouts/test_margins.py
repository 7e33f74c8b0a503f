"""The kernel of margins, in runs of any length, against plain sums over the states."""

import numpy as np
import pytest

from maxent_fast.layouts.margins import MarginProblem, Table
from maxent_fast.penalty import Penalty


def random_table(run, is_capped, n_threads):
    random, n_runs, rises = np.random.default_rng(run), 70_000 // run, np.array([1, 0, 1], np.uint8)
    starts = np.cumsum([0, 3 * run, 7, 5 * run])
    levels = np.array(
        [
            start + random.integers(0, n, n_runs) * (run if rise else 1)
            for start, n, rise in zip(starts, [3, 7, 5], rises, strict=False)
        ],
        np.int32,
    )
    prior = random.random(n_runs * run) * (random.random(n_runs * run) > 0.1)
    prior /= prior.sum()
    bounds = np.array([0.7 * prior, 1.2 * prior]) if is_capped else None
    return Table(levels, starts, np.repeat(1 / np.diff(starts), np.diff(starts)), prior, bounds, run, rises, n_threads)


@pytest.mark.parametrize("shift", [0, 800])
@pytest.mark.parametrize("is_capped", [False, True])
@pytest.mark.parametrize("run", [1, 2, 7, 1500])
def test_sums_and_sweeps_match_the_reference(run, is_capped, shift, n_threads):
    table = random_table(run, is_capped, n_threads)
    problem, F, is_possible = MarginProblem(table), table.indicators(), table.prior > 0
    # A shift from one margin to another changes no mass, but no factor could hold it.
    weights = np.random.default_rng(0).normal(0, 0.2, problem.n_weights) + np.repeat(
        [shift, -shift, 0], np.diff(table.starts)
    )
    losses, gradient = [], np.empty(problem.n_weights)
    for _ in range(3):
        losses.append(problem.evaluate(weights, gradient))
        masses = table.prior * np.exp(F @ weights)
        p = np.clip(masses, *table.bounds) if is_capped else masses
        loss = p[is_possible] @ (1 + np.log(masses[is_possible] / p[is_possible])) - table.targets @ weights
        assert losses[-1] == pytest.approx(loss - np.log(table.prior[is_possible].min()), rel=1e-10)
        np.testing.assert_allclose(gradient + table.targets, p @ F, rtol=1e-10)
        np.testing.assert_allclose(problem.probabilities(weights), p, rtol=1e-10)
        assert problem.relative_error() == pytest.approx(np.abs(gradient / table.targets).max())
        expected, weights = weights.copy(), problem.update(weights, Penalty(len(weights)))
        for span in map(slice, table.starts, table.starts[1:]):
            expected[span] += np.log(table.targets / (table.prior * np.exp(F @ expected) @ F))[span]
        assert is_capped or weights == pytest.approx(expected, abs=1e-9)
    assert losses == sorted(losses, reverse=True)
