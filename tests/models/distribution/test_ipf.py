import itertools

import numpy as np
import pytest

from maxent_fast import InfeasibleError, ipf


def sums(table, axes):
    return np.einsum(table, range(table.ndim), [axis % table.ndim for axis in axes])


@pytest.mark.parametrize("seed", range(40))
def test_it_is_the_textbook_loop(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 6, random.integers(1, 5))
    start = np.asarray(
        random.uniform(0.5, 2, shape) * (random.random(shape) > 0.1 * (seed % 2)), order="CF"[seed % 3 > 0]
    )
    start.flat[0] = 1
    truth, original = start * random.uniform(0.5, 2, shape), start.copy()
    keys = [tuple(random.permutation(len(shape))[: random.integers(1, len(shape) + 1)].tolist()) for _ in range(3)]
    margins, expected = {axes: sums(truth, axes) for axes in keys}, start.copy()
    for axes in keys * 300:
        others = tuple(set(range(len(shape))) - set(axes))
        expected *= truth.sum(others, keepdims=True) / np.maximum(expected.sum(others, keepdims=True), 1e-300)
    found = ipf(start, margins)
    np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-8)
    np.testing.assert_array_equal(start, original)
    assert found.status == "converged"


def test_margins_with_very_many_totals(n_threads):
    start, truth = np.random.default_rng(0).lognormal(0, 0.3, (2, 330, 320, 3))
    margins = {axes: sums(truth, axes) for axes in itertools.combinations(range(3), 2)}
    found = ipf(start, margins, n_threads=n_threads).table
    for axes, totals in margins.items():
        np.testing.assert_allclose(sums(found, axes), totals, rtol=1e-10)
    np.testing.assert_allclose(np.diff(np.diff(np.diff(np.log(found / start), axis=0), axis=1)), 0, atol=1e-10)


def test_totals_of_zero_and_a_boundary():
    found = ipf(np.ones((2, 3), int), {0: [50, 50], -1: [3, 0, 1]}, total=8)
    np.testing.assert_allclose(found, [[3, 0, 1], [3, 0, 1]])
    found = ipf([[1, 1], [0, 1]], {0: [6, 4], 1: [6, 4]})
    assert (found.status, found.table[0, 1]) == ("boundary", 0)


def test_a_frames_totals_go_by_label():
    pd = pytest.importorskip("pandas")
    seed = pd.DataFrame(1, ["x", "y"], ["a", "b"])
    np.testing.assert_allclose(
        ipf(seed, {0: pd.Series({"y": 4, "x": 6}), 1: {"b": 7, "a": 3}}), [[1.8, 4.2], [1.2, 2.8]]
    )
    with pytest.raises(ValueError, match="other labels"):
        ipf(seed, {0: pd.Series({"a": 4, "b": 6})})


@pytest.mark.parametrize(
    ("seed", "margins", "error", "message"),
    [
        (np.ones((2, 2)), {0: [6, 4], 1: [5, 6]}, InfeasibleError, "add up to 10, and those for axis 1 to 11"),
        (np.eye(2), {0: [6, 4], 1: [4, 6]}, InfeasibleError, r"axis 0 at \d, axis 1 at \d cannot be met together"),
        ([[1, 1], [0, 0]], {0: [6, 4]}, InfeasibleError, "axis 0 at 1 cannot be met: its cells are all 0"),
        (np.ones((2, 2, 2)), {(0, 1): np.ones((2, 2)), 0: [1, 3]}, InfeasibleError, "disagree on axis 0 at 0"),
        (np.ones((2, 3)), {0: [1, 1, 1]}, ValueError, r"has shape \(3,\); expected \(2,\)"),
        (np.ones((2, 3)), {2: [1]}, ValueError, "an axis from 0 to 1"),
        (np.ones((2, 3)), {(0, -2): [1]}, ValueError, "distinct"),
        ([[1, np.nan]], {0: [1]}, ValueError, r"seed is nan at \(0, 1\)"),
        ([1, 1], {0: [2, -1]}, ValueError, "axis 0 is -1.0"),
        (["a"], {0: [1]}, ValueError, "array of numbers"),
        ([1], {}, ValueError, "at least one margin"),
    ],
)
def test_mistakes_are_named(seed, margins, error, message):
    with pytest.raises(error, match=message):
        ipf(seed, margins)
