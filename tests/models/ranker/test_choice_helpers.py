import numpy as np
import pytest

from maxent_fast import MaxEntRanker, elasticities, wide_to_long

pd = pytest.importorskip("pandas")

MODES = ["bus", "car", "rail"]


def trips():
    random = np.random.default_rng(0)
    costs, times, has_car = random.uniform(1, 5, (300, 3)), random.uniform(1, 5, (300, 3)), random.random(300) < 0.7
    utility = random.gumbel(size=(300, 3)) - costs - 0.5 * times - 99 * np.outer(~has_car, [0, 1, 0])
    costs[~has_car, 1] = np.nan
    columns = {
        f"{mode}_{name}": values[:, j]
        for name, values in [("cost", costs), ("time", times)]
        for j, mode in enumerate(MODES)
    }
    return pd.DataFrame(columns | {"mode": np.array(MODES)[utility.argmax(axis=1)], "has_car": has_car})


def long(frame, **changes):
    arguments = {"choice": "mode", "alternatives": MODES, "attributes": {"cost": "{}_cost", "time": "{}_time"}}
    return wide_to_long(frame, **arguments | {"available": {"car": "has_car"}} | changes)


def fitted(rows):
    return MaxEntRanker(np.inf).fit(rows.X, rows.y, rows.groups)


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_a_row_for_each_alternative_on_offer(library):
    frame, module = trips().iloc[::-1], pytest.importorskip(library)
    table = (
        frame
        if library == "pandas"
        else (module.table if library == "pyarrow" else module.DataFrame)(frame.to_dict("list"))
    )
    rows = long(table, attributes={"cost": "{}_cost", "extra": {"bus": 2, "rail": "bus_time"}})
    expected = [
        (
            number,
            mode,
            trip["mode"] == mode,
            mode == "car",
            mode == "rail",
            trip[f"{mode}_cost"],
            [2, 0, trip["bus_time"]][j],
        )
        for number, trip in enumerate(frame.to_dict("records"))
        for j, mode in enumerate(MODES)
        if mode != "car" or trip["has_car"]
    ]
    columns = (np.asarray(rows.X[name]) for name in ["car", "rail", "cost", "extra"])
    assert list(zip(rows.groups, rows.candidates, rows.y, *columns, strict=True)) == expected
    assert type(rows.X) is type(table)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alternatives": ["car", "rail"]}, "mode is 'bus', but the alternatives are"),
        ({"alternatives": ["bus", "bus"]}, "a name of its own"),
        ({"attributes": {"wait": "{}_wait"}}, "no column 'bus_wait'"),
        ({"attributes": {"time": "bus_time"}}, "must be a pattern"),
        ({"attributes": {"time": {"Bus": "bus_time"}}}, "names 'Bus'"),
        ({"attributes": {"car": "{}_time"}}, "constant"),
        ({"attributes": {"kind": {"bus": "mode"}}}, "'mode' holds (text|objects)"),
        ({"available": {"bus": "has_car"}}, "the chosen alternative is not available"),
        ({"available": {"car": "car_cost"}}, "not 1 or 0"),
        ({"choice": "Mode"}, "no column 'Mode'"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        long(trips(), **changes)


def test_a_column_of_alternatives_stands_against_its_reference():
    rows = long(trips())
    X = rows.X[["cost", "time"]].assign(mode=rows.candidates)
    summary = fitted(rows._replace(X=X)).summary("robust")
    found, expected = summary.to_frame().iloc[[2, 3, 0, 1], 2:], fitted(rows).summary("robust").to_frame().iloc[:, 2:]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert "Reference level: mode=bus." in summary


def test_a_ratios_error_is_that_of_the_weight_that_it_could_have_been():
    """With the cost's weight moved into the time's column, the ratio r tests as w_time − r · w_cost = 0."""
    rows = long(trips())
    summary = fitted(rows).summary()
    ratio = summary.ratio("time", "cost", scale=60)
    moved = fitted(rows._replace(X=rows.X.assign(cost=rows.X.cost + ratio.value / 60 * rows.X.time)))
    assert moved.coef_[3] == pytest.approx(0, abs=1e-9)
    assert ratio.std_error == pytest.approx(60 * moved.standard_errors()[3] / -moved.coef_[2])


def test_elasticities_are_derivatives():
    rows, weights, order = long(trips()), np.linspace(1, 2, 300), np.random.default_rng(0).permutation(800)
    model, X, groups, modes = fitted(rows), rows.X.iloc[order], rows.groups[order], np.array(rows.candidates)[order]
    found = elasticities(model, X, groups, modes, "cost", sample_weight=weights[groups])
    before = model.predict_proba(X, groups)
    for changed in MODES:
        after = model.predict_proba(X.assign(cost=X.cost * (1 + 1e-7 * (modes == changed))), groups)
        np.testing.assert_allclose(
            found.direct[modes == changed], np.log(after / before)[modes == changed] / 1e-7, atol=1e-5
        )
        for mode in MODES:
            shares = [weights[groups] * (modes == mode) @ p for p in (before, after)]
            assert found.to_frame().loc[changed, mode] == pytest.approx(np.log(shares[1] / shares[0]) / 1e-7, abs=1e-5)
