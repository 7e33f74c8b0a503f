import numpy as np
import pytest
from scipy import optimize, special
from sklearn.exceptions import ConvergenceWarning

from maxent_fast import InfeasibleError, balance, rake

RANDOM = np.random.default_rng(0)
FRAME = {"sex": RANDOM.choice(["f", "m"], 300), "age": RANDOM.choice(3, 300, p=[0.6, 0.3, 0.1])}
TARGETS = {"sex": {"f": 620, "m": 380}, "age": {0: 450, 1: 350, 2: 200}}
BASE, X = RANDOM.uniform(1, 3, 300), RANDOM.normal(size=(300, 3))


def assert_margins_met(weights, frame=FRAME, targets=TARGETS):
    for column, totals in targets.items():
        for level, total in totals.items():
            assert weights[np.asarray(frame[column]) == level].sum() == pytest.approx(total, rel=1e-9)


def test_raking_is_iterative_proportional_fitting():
    expected = BASE.copy()
    for column, totals in list(TARGETS.items()) * 50:
        for level, total in totals.items():
            expected[FRAME[column] == level] *= total / expected[FRAME[column] == level].sum()
    found = rake(FRAME | {"base": BASE}, TARGETS, base_weights="base")
    np.testing.assert_allclose(found.weights, expected, rtol=1e-10)
    assert found.effective_sample_size == pytest.approx(1000**2 / (expected @ expected))
    assert found.margins[0] == ("sex", "f", 620, pytest.approx(BASE[FRAME["sex"] == "f"].sum()), pytest.approx(620))
    assert found.summary().splitlines()[-1].split()[:2] == ["age=2", "200"]


def test_frames_and_series_are_accepted():
    pd = pytest.importorskip("pandas")
    frame, targets = pd.DataFrame(FRAME).astype("category"), {name: pd.Series(TARGETS[name]) for name in TARGETS}
    np.testing.assert_allclose(rake(frame, targets).weights, rake(FRAME, TARGETS).weights)
    found = balance(pd.DataFrame(X, columns=list("abc")), pd.Series({"c": 0.2, "a": -0.1}))
    np.testing.assert_allclose(found.weights @ X[:, [2, 0]], [0.2, -0.1])


def test_crossed_columns_are_one_margin():
    totals = {(sex, age): 10 + age for sex in "fm" for age in range(3)}
    weights = rake(FRAME, {("sex", "age"): totals}).weights
    assert weights[(FRAME["sex"] == "m") & (FRAME["age"] == 2)].sum() == pytest.approx(12)


@pytest.mark.parametrize("caps", [{"bounds": (1.5, 7)}, {"ratio_bounds": (0.6, 2.4)}])
def test_caps_bind_and_the_margins_still_hold(caps):
    weights = rake(FRAME, TARGETS, base_weights=BASE, **caps).weights
    assert_margins_met(weights)
    capped = weights if "bounds" in caps else weights / (BASE * 1000 / BASE.sum())
    np.testing.assert_allclose([capped.min(), capped.max()], next(iter(caps.values())), rtol=1e-12)


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")
def test_capped_weights_are_the_nearest_allowed():
    rows, prior, means = X[:25], BASE[:25] / BASE[:25].sum(), X[:25].mean(axis=0) + 0.1
    found = balance(rows, means, base_weights=prior, bounds=(0.02, 0.06)).weights
    expected = optimize.minimize(
        lambda p: special.rel_entr(p, prior).sum(),
        prior,
        jac=lambda p: np.log(p / prior) + 1,
        bounds=[(0.02, 0.06)] * 25,
        constraints={"type": "eq", "fun": lambda p: [*(p @ rows - means), p.sum() - 1]},
        tol=1e-14,
    )
    assert found.max() == pytest.approx(0.06)
    np.testing.assert_allclose(found, expected.x, atol=1e-6)


@pytest.mark.parametrize("seed", range(30))
def test_caps_are_feasible_exactly_when_a_linear_programme_says_so(seed):
    random = np.random.default_rng(seed)
    rows, means = random.normal(size=(40, 3)), random.normal(0, 0.25, 3)
    bounds = random.uniform(0, 0.02), random.uniform(0.03, 0.08)
    if optimize.linprog(np.zeros(40), A_eq=[*rows.T, np.ones(40)], b_eq=[*means, 1], bounds=bounds).success:
        np.testing.assert_allclose(balance(rows, means, bounds=bounds).weights @ rows, means, atol=1e-9, rtol=0)
    else:
        with pytest.raises(InfeasibleError, match="within the bounds"):
            balance(rows, means, bounds=bounds)


@pytest.mark.parametrize("seed", [1077, 1162, *range(10)])
def test_margins_that_leave_the_caps_almost_no_room(seed):
    random = np.random.default_rng(seed)
    n_levels, n_rows = random.integers(2, 7, random.integers(2, 5)), random.integers(10, 60)
    frame, least = dict(enumerate(random.integers(0, n, n_rows) for n in n_levels)), random.integers(0, 2)
    feasible = np.append(3, random.choice([least, 3, 3, least, 2], n_rows)[1:])
    targets = {column: dict(enumerate(np.bincount(frame[column], feasible))) for column in frame}
    for margin in rake(frame, targets, bounds=(least, 3)).margins:
        assert margin.after == pytest.approx(margin.target, abs=1e-10 * feasible.sum())


def test_balancing_tilts_the_base_weights():
    found = balance(X, [0.3, (-1, 1), -0.2], base_weights=BASE, total=50)
    np.testing.assert_allclose(found.weights @ X[:, [0, 2]], [15, -10])
    tilt, misfit = np.linalg.lstsq(np.c_[X, np.ones(300)], np.log(found.weights / BASE), rcond=None)[:2]
    assert max(abs(tilt[1]), misfit[0]) < 1e-12
    assert found.margins[0].before == pytest.approx(np.average(X[:, 0], weights=BASE))


def test_zero_totals_and_zero_base_weights_give_exact_zeros():
    base, targets = BASE * (np.arange(300) > 9), TARGETS | {"age": {0: 600, 1: 400, 2: 0, 3: 0}}
    found = rake(FRAME, targets, base_weights=base)
    np.testing.assert_array_equal(found.weights == 0, (base == 0) | (FRAME["age"] == 2))
    assert found.status == "boundary"
    assert_margins_met(found.weights, targets=targets)


def test_margins_that_force_a_cell_to_zero():
    found = rake({"a": [1, 1, 2], "b": [1, 2, 2]}, {"a": {1: 6, 2: 4}, "b": {1: 6, 2: 4}})
    assert (found.status, found.weights[1]) == ("boundary", 0)
    np.testing.assert_allclose(found.weights, [6, 0, 4])


def test_margins_that_disagree():
    with pytest.raises(InfeasibleError, match="add up to 10, and those for column to 11"):
        rake({"row": [1, 1, 2, 2], "column": [1, 2, 1, 2]}, {"row": {1: 6, 2: 4}, "column": {1: 5, 2: 6}})


def test_margins_that_empty_cells_rule_out():
    with pytest.raises(InfeasibleError, match=r"row=\d, column=\d cannot be met together"):
        rake({"row": [1, 2], "column": [1, 2]}, {"row": {1: 6, 2: 4}, "column": {1: 4, 2: 6}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"targets": {"sex": {"f": 1}}}, "no target: 'm'"),
        ({"targets": {"sex": {"f": 1, "m": 1, "x": 1}}}, "no row with a positive base weight has: 'x'"),
        ({"targets": {"sex": {"f": 1, "m": -1}}}, "totals for sex"),
        ({"targets": {"town": {"a": 1}}}, "no column 'town'"),
        ({"targets": {}}, "at least one margin"),
        ({"frame": FRAME | {"sex": [None, *FRAME["sex"][1:]]}}, r"sex is missing \(None\) in row 0"),
        ({"frame": FRAME | {"sex": FRAME["sex"][1:]}}, "differ in length"),
        ({"base_weights": -BASE}, "base_weights is negative"),
        ({"bounds": (0, 3)}, "between 0 and 900"),
        ({"bounds": (0, 3.5)}, "within the bounds"),
        ({"ratio_bounds": 5}, "must be a pair"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        rake(**{"frame": FRAME, "targets": TARGETS} | change)


def outcome(frame, targets, **settings):
    try:
        found = rake(frame, targets, **settings)
    except InfeasibleError:
        return "infeasible", 0
    return found.status, found.weights


@pytest.mark.parametrize("seed", range(60))
def test_sweeps_alone_find_what_newton_finds(seed, monkeypatch):
    monkeypatch.setattr("maxent_fast.models.distribution.sweeping.MAX_CONSTRAINTS", 0)
    random = np.random.default_rng(seed)
    n_rows, n_levels = random.integers(8, 50), random.integers(2, 12, random.integers(2, 4))
    frame = dict(enumerate(random.integers(0, n, n_rows) for n in n_levels))
    some = random.lognormal(size=n_rows) * np.append(1, random.random(n_rows - 1) < [1, 0.5, 1][seed % 3])
    sums = {j: np.bincount(frame[j], random.lognormal(0, 0.7, n_rows) if seed % 3 == 2 else some) for j in frame}
    targets = {j: dict(enumerate(n_rows * sums[j] / sums[j].sum())) for j in frame}
    bounds = None if seed % 2 else (random.choice([0, 0.1]), random.uniform(2, 9))
    found, right = (outcome(frame, targets, bounds=bounds, solver=name) for name in ("auto", "newton"))
    assert found[0] == right[0]
    np.testing.assert_allclose(found[1], right[1], atol=1e-7)
    np.testing.assert_array_equal(found[1] == 0, right[1] == 0)


def with_many_levels(last_weight):
    """The last row is the only other one at the level that the row before it has to itself in the first margin."""
    random = np.random.default_rng(0)
    frame = {"a": np.append(random.integers(0, 6000, 60_000), [-1, 5]), "b": random.integers(0, 6000, 60_002)}
    frame["b"][-2:], weights = -1, np.append(random.uniform(1, 3, 60_001), last_weight)
    return frame, {name: dict(enumerate(np.bincount(frame[name] + 1, weights).tolist(), -1)) for name in frame}


@pytest.mark.parametrize(("last_weight", "status"), [(1, "converged"), (0, "boundary")])
@pytest.mark.parametrize("bounds", [None, (0, 3)])
def test_more_levels_than_newton_could_take(last_weight, status, bounds):
    frame, targets = with_many_levels(last_weight)
    found = rake(frame, targets, bounds=bounds)
    assert (found.status, np.count_nonzero(found.weights == 0)) == (status, 1 - last_weight)
    for name, totals in targets.items():
        np.testing.assert_allclose(np.bincount(frame[name] + 1, found.weights), list(totals.values()), rtol=1e-9)


def test_a_conflict_is_named_among_many_levels():
    with pytest.raises(InfeasibleError, match="a=-1, b=-1 cannot be met together"):
        rake(*with_many_levels(-0.2))


def test_too_few_sweeps_are_reported():
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        assert rake(*with_many_levels(1), max_iter=2).status == "iteration limit"


def test_newton_takes_over_from_slow_sweeps():
    frame = {"a": np.arange(200) // 2, "b": np.arange(1, 201) // 2}
    weights = np.random.default_rng(0).lognormal(size=200)
    found = rake(frame, {name: dict(enumerate(np.bincount(frame[name], weights))) for name in frame})
    assert found.result_.solver == "newton"
    np.testing.assert_allclose(found.weights, weights, rtol=1e-7)
