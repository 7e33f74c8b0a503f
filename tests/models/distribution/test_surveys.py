"""Totals, replicates, balance tables and advice on caps."""

import numpy as np
import pytest

from maxent_fast import InfeasibleError, balance, rake

RANDOM = np.random.default_rng(0)
FRAME = {"sex": RANDOM.choice(["f", "m"], 300), "age": RANDOM.choice(3, 300, p=[0.6, 0.3, 0.1])}
FRAME["born"] = 1e6 + RANDOM.normal(size=300)
TARGETS = {"sex": {"f": 620, "m": 380}, "age": {0: 450, 1: 350, 2: 200}}
BASE = RANDOM.uniform(1, 3, 300)
BASES = BASE[:, None] * RANDOM.poisson(3, (300, 11))


def test_a_total_scales_each_margin():
    rough = {"sex": {"f": 62, "m": 38}, "age": {0: 450.45, 1: 350.35, 2: 200.2}}
    found = rake(FRAME, rough, total=1000)
    np.testing.assert_allclose(found.weights, rake(FRAME, TARGETS).weights)
    assert found.margins[0].target == pytest.approx(620)
    with pytest.raises(InfeasibleError, match="give total="):
        rake(FRAME, rough)


@pytest.mark.parametrize("caps", [{}, {"ratio_bounds": (0.5, 2.6)}])
def test_a_column_of_numbers_has_a_total(caps):
    found = rake(FRAME, TARGETS | {"born": 1e9 + 200}, base_weights=BASE, **caps)
    X = np.column_stack([FRAME["sex"] == "f", FRAME["age"] == 0, FRAME["age"] == 1, FRAME["born"]])
    expected = balance(X, [0.62, 0.45, 0.35, 1e6 + 0.2], base_weights=BASE, total=1000, **caps)
    np.testing.assert_allclose(found.weights, expected.weights, rtol=1e-7)
    assert found.margins[-1] == (
        "born",
        None,
        1e9 + 200,
        pytest.approx(BASE @ X[:, 3]),
        pytest.approx(1e9 + 200, abs=1e-4),
    )
    np.testing.assert_allclose(
        rake(FRAME, {"born": 1e9}, total=1000).weights, balance(X[:, 3], [1e6], total=1000).weights
    )


@pytest.mark.parametrize(
    "options",
    [{}, {"ratio_bounds": (0.5, 2.9)}, {"bounds": (1, 14)}, {"solver": "newton"}, {"targets": TARGETS | {"born": 1e9}}],
)
def test_each_replicate_is_raked_as_it_would_be_alone(options, n_threads, monkeypatch):
    monkeypatch.setattr("maxent_fast.models.distribution.replicates.GROUP_NUMBERS", 0)
    options, bases = {"frame": FRAME, "targets": TARGETS, "n_threads": n_threads} | options, BASES.copy()
    found = rake(**options, base_weights=BASE, replicate_weights=bases)
    expected = [rake(**options, base_weights=base).weights for base in BASES.T]
    np.testing.assert_allclose(found.replicate_weights.T, expected, rtol=1e-8)
    np.testing.assert_array_equal(bases, BASES)


def test_a_replicate_on_a_boundary_and_one_past_it():
    frame = {"a": [1, 1, 2, 2], "b": [1, 2, 2, 1], "r": [1, 1, 1, 1], "s": [1, 1, 1, 0], "t": [1, 1, 0, 0]}
    targets = {"a": {1: 6, 2: 4}, "b": {1: 6, 2: 4}}
    found = rake(frame, targets, replicate_weights=["r", "s"]).replicate_weights
    np.testing.assert_allclose(found.T, [[3.6, 2.4, 1.6, 2.4], [6, 0, 4, 0]])
    with pytest.raises(InfeasibleError, match="In column 1 of replicate_weights: a has targets for levels"):
        rake(frame, targets, replicate_weights=["r", "t"])


def test_the_jackknife_of_a_plain_mean_is_the_usual_error():
    found = rake({"all": [0] * 300}, {"all": {0: 5}}, replicate_weights=1 - np.eye(300)).mean(BASE, scale=299 / 300)
    assert found[:2] == pytest.approx((BASE.mean(), BASE.std(ddof=1) / np.sqrt(300)))


def test_standardised_differences():
    raked = rake(FRAME, TARGETS | {"born": 1e9 + 200}, base_weights=BASE)
    X = np.column_stack([FRAME["sex"] == "f", FRAME["born"]])
    means = np.average(X, 0, BASE)
    expected = (means - [0.62, 1e6 + 0.2]) / np.sqrt(np.average((X - means) ** 2, 0, BASE))
    balanced = balance(X, [0.62, 1e6 + 0.2], base_weights=BASE)
    for table in (raked.balance_table(), balanced.balance_table(), raked.balance_table(X, [0.62, 1e6 + 0.2])):
        np.testing.assert_allclose(table.columns["smd_before"][[0, -1]], expected, rtol=1e-6)
        np.testing.assert_allclose(table.columns["smd_after"], 0, atol=1e-7)
    other = raked.balance_table({"base": BASE}, {"base": (0, 1)}).columns
    assert other["smd_after"] == pytest.approx(
        (np.average(BASE, weights=raked.weights) - 1) / np.sqrt(np.cov(BASE, aweights=BASE, ddof=0))
    )


@pytest.mark.parametrize(
    "caps",
    [
        {"bounds": (0, 3)},
        {"bounds": (0, 4)},
        {"ratio_bounds": (None, 1.2)},
        {"ratio_bounds": (0.95, None)},
        {"ratio_bounds": (0.95, 1.05)},
        {"bounds": (1, 4), "ratio_bounds": (0, 1.3)},
    ],
)
@pytest.mark.parametrize(
    "weigh",
    [
        lambda **caps: rake(FRAME, TARGETS, base_weights=BASE, **caps),
        lambda **caps: balance(FRAME, {"born": 1e6 + 0.5}, base_weights=BASE, total=1000, **caps),
    ],
)
def test_the_error_names_the_tightest_caps_that_work(weigh, caps):
    with pytest.raises(InfeasibleError, match=r"The tightest that would work: \w+=\(") as caught:
        weigh(**caps)
    working = caps | caught.value.tightest
    assert weigh(**working).status == "converged"
    for name, (least, most) in caught.value.tightest.items():
        for tighter, is_changed in [
            ((least * 1.002, most), least != (caps[name][0] or 0)),
            ((least, most / 1.002), most != (caps[name][1] or np.inf)),
        ]:
            if is_changed:
                with pytest.raises(InfeasibleError):
                    weigh(**working | {name: tighter})


def test_caps_are_not_blamed_for_a_conflict_of_the_targets():
    with pytest.raises(InfeasibleError) as caught:
        rake({"a": [1, 2], "b": [1, 2]}, {"a": {1: 6, 2: 4}, "b": {1: 4, 2: 6}}, bounds=(0, 9))
    assert not caught.value.tightest


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"total": 0}, "total must be a positive"),
        ({"targets": {"born": 5}}, "give total="),
        ({"targets": TARGETS | {"born": 5}}, "needs a mean of 0.005"),
        ({"targets": {"age": TARGETS["age"], "sex": 5}}, "sex is no column of numbers"),
        ({"base_weights": BASES}, "as replicate_weights"),
        ({"replicate_weights": BASES.T}, "expected 300 dense rows"),
        ({"replicate_weights": np.where(BASES.max() == BASES, np.nan, BASES)}, r"is nan in row \d+, column"),
        ({"replicate_weights": BASES * (np.arange(11) != 4)}, "column 4 .* all zero"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        rake(**{"frame": FRAME, "targets": TARGETS} | change)


def test_the_advice_on_caps_covers_the_replicates():
    with pytest.raises(InfeasibleError) as caught:
        rake(FRAME, TARGETS, replicate_weights=BASES, bounds=(0, 4))
    found = rake(FRAME, TARGETS, replicate_weights=BASES, **caught.value.tightest)
    assert found.replicate_weights.max() == pytest.approx(caught.value.tightest["bounds"][1])


def test_a_series_of_values_goes_by_its_index():
    frame = pytest.importorskip("pandas").DataFrame(FRAME)
    raked = rake(frame, TARGETS, replicate_weights=BASES)
    assert raked.mean(frame.born.sort_values(), scale=1) == raked.mean(frame.born, scale=1)
    assert raked.balance_table(frame.sort_values("born"), {"born": 1e6}) == raked.balance_table(frame, {"born": 1e6})
