import io
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

from maxent_fast import MaxEntSpeciesModel, MaxEntSpeciesSearch, load
from tests.species.samples import LAMBDAS, landscape

X, Y = landscape()


def rows_of(X, rows):
    return {name: column[rows] for name, column in X.items()}


@pytest.fixture(scope="module")
def model():
    return MaxEntSpeciesModel().fit(X, Y)


def test_outputs_and_figures_follow_their_definitions(model):
    raw = model.predict(X, "raw")
    assert (raw.sum(), model.entropy_) == pytest.approx((1, -raw @ np.log(raw)))
    odds, k = np.exp(model.entropy_) * raw, len(model.weights_)
    np.testing.assert_allclose([model.predict(X), model.predict(X, "logistic")], [1 - np.exp(-odds), odds / (1 + odds)])
    assert model.gain_ == pytest.approx(np.log(490 * raw[:90]).mean())
    assert model.aicc_ == pytest.approx(2 * k - 2 * np.log(raw[:90]).sum() + 2 * k * (k + 1) / (89 - k))
    assert model.score(X, Y) == pytest.approx(roc_auc_score(Y, raw))
    assert model.auc_ == pytest.approx(roc_auc_score([1] * 90 + [0] * 490, np.append(raw[:90], raw)))
    assert model.score(*landscape(seed=1)) > 0.75


def test_a_lambdas_file_is_read_as_maxent_applies_it(tmp_path):
    (path := tmp_path / "a.lambdas").write_text(LAMBDAS)
    model, points = MaxEntSpeciesModel.from_lambdas(path), {"rain": [8, 20, 1], "heat": [0, 30, 10], "soil": [3, 1, 3]}
    clamped = [0.5 + 0.8 + 0.25 / 4 - 1.5 - 0.5 + 0.75, 1 - 2 + 0.25 - 3 + 0.75, 0.5 + 0.1 - 200 / 225 + 0.25 * 0.3]
    np.testing.assert_allclose(model.predict(points, "raw"), np.exp(np.subtract(clamped, 1.5)) / 20)
    beyond = 2 - 8 + 0.25 * 650 / 200 - 3 * 14 / 4 + 0.75
    assert model.predict(points, "raw", clamp=False)[1] == pytest.approx(np.exp(beyond - 1.5) / 20)
    for text, message in [(LAMBDAS[:-14], "lacks the line for entropy"), ("rain, 1, 2\n", "line 1: expected")]:
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            MaxEntSpeciesModel.from_lambdas(path)


def test_both_kinds_of_file_keep_the_predictions(tmp_path):
    model, later = MaxEntSpeciesModel("lqpht", 0.3).fit(X, Y), landscape(seed=2)[0]
    later["heat"] *= 2
    model.save(tmp_path / "saved")
    model.to_lambdas(tmp_path / "a.lambdas")
    for copy in (load(tmp_path / "saved"), MaxEntSpeciesModel.from_lambdas(tmp_path / "a.lambdas")):
        for clamp in (True, False):
            np.testing.assert_allclose(copy.predict(later, clamp=clamp), model.predict(later, clamp=clamp), rtol=1e-9)
    assert load(tmp_path / "saved").regularised_gain_ == model.regularised_gain_


def test_a_saved_model_still_opens():
    model = load(Path(__file__).parents[1] / "saved_models/species.maxent")
    assert model.score(X, Y) > 0.75


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_and_matrices_give_the_same_model(model, library):
    codes = X | {"soil": np.searchsorted(["clay", "peat", "sand"], X["soil"]) * 10.0}
    frame, matrix = pytest.importorskip(library).DataFrame(X), np.column_stack(list(codes.values()))
    for rows, categorical in [(frame, ()), (matrix, [2]), (codes, "soil")]:
        found = MaxEntSpeciesModel(categorical=categorical).fit(rows, Y).predict(rows)
        np.testing.assert_allclose(found, model.predict(X), atol=1e-6)


def test_a_known_bias_is_factored_out():
    random = np.random.default_rng(0)
    road = np.append(random.exponential(1, 2000).clip(max=9.99), random.uniform(0, 10, 5000))
    y, ends = np.repeat([1, 0], [2000, 5000]), {"road": [0.5, 5]}
    plain, corrected = (
        MaxEntSpeciesModel("l", add_presences=False).fit({"road": road}, y, bias) for bias in (None, np.exp(-road))
    )
    assert np.divide(*plain.predict(ends, "raw")) > 50
    assert np.divide(*corrected.predict(ends, "raw")) == pytest.approx(1, abs=0.3)


def test_constant_and_two_valued_variables(model):
    found = MaxEntSpeciesModel().fit(X | {"flat": np.ones(490)}, Y)
    assert found.regularised_gain_ == pytest.approx(model.regularised_gain_, abs=1e-5)
    assert MaxEntSpeciesModel().fit({"flat": np.ones(490)}, Y).predict({"flat": [3]}) == pytest.approx(1 - np.exp(-1))
    two = MaxEntSpeciesModel().fit({"clay": np.where(X["soil"] == "clay", 1, -1)}, Y)
    share = two.predict({"clay": [1]}, "raw") * np.sum(X["soil"][90:] == "clay")
    assert two.result_.converged
    assert share == pytest.approx(np.mean(X["soil"][:90] == "clay"), abs=0.01)


def test_one_presence_and_duplicates():
    one = MaxEntSpeciesModel().fit(rows_of(X, slice(89, None)), Y[89:])
    assert (one.result_.converged, one.n_presences_, one.n_background_) == (True, 1, 401)
    rows = [0, 0, 1, 95, *range(90, 490)]
    twice = MaxEntSpeciesModel().fit(rows_of(X, rows), [1] * 4 + [0] * 400)
    assert (twice.n_presences_, twice.n_background_) == (4, 403)


def test_missing_values_and_unseen_levels(model):
    gaps = X | {"rain": np.where(np.arange(490) % 100 == 0, -9999, X["rain"])}
    with pytest.warns(UserWarning, match="1 presences and 4 background points are left out.* of rain"):
        found = MaxEntSpeciesModel().fit(gaps, Y)
    assert found.weights_ == MaxEntSpeciesModel().fit(rows_of(X, kept := np.arange(490) % 100 > 0), Y[kept]).weights_
    with pytest.raises(ValueError, match="In row 0, 'rain' is missing"):
        model.predict(gaps)
    with pytest.warns(UserWarning, match="'soil' has levels that training lacked.*: rock"):
        model.predict({"rain": [900], "heat": [20], "soil": ["rock"]})


def test_importance_and_responses():
    noisy = X | {"noise": np.random.default_rng(5).random(490)}
    model = MaxEntSpeciesModel("lq").fit(noisy, Y)
    importance = model.permutation_importance(noisy, Y)
    assert (sum(importance.values()), min(importance, key=importance.get)) == (pytest.approx(100), "noise")
    rain, heights = model.response_curve("rain")
    typical = {"heat": X["heat"][:90].mean(), "noise": noisy["noise"][:90].mean(), "soil": "clay"}
    np.testing.assert_allclose(
        heights, model.predict({"rain": rain} | {k: [v] * len(rain) for k, v in typical.items()})
    )
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("Agg")
    (figure := model.plot_responses()).savefig(io.BytesIO(), dpi=20)
    assert [ax.get_xlabel() for ax in figure.axes] == list(noisy)
    pyplot.close(figure)


def test_a_search_scores_each_setting_on_each_fold():
    blocks, grid = np.arange(490) % 3, ([2, 0.5], ["l", "lqh"])
    search = MaxEntSpeciesSearch(*grid, cv=GroupKFold(3), fold_tol=1e-7).fit(X, Y, groups=blocks)
    train, test = next(GroupKFold(3).split(Y, Y, blocks))
    expected = [
        [
            MaxEntSpeciesModel(features, multiplier).fit(rows_of(X, train), Y[train]).score(rows_of(X, test), Y[test])
            for multiplier in grid[0]
        ]
        for features in grid[1]
    ]
    np.testing.assert_allclose(search.scores_[0], expected, atol=2e-3)
    assert search.best_params_["features"] == "lqh"
    np.testing.assert_array_equal(search.predict(X), MaxEntSpeciesModel(**search.best_params_).fit(X, Y).predict(X))
    with pytest.raises(ValueError, match="would ignore groups"):
        MaxEntSpeciesSearch().fit(X, Y, groups=blocks)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"features": "lx"}, (X, Y), "features must be"),
        ({"beta_multiplier": 0}, (X, Y), "beta_multiplier must be"),
        ({"categorical": ["Soil"]}, (X, Y), "categorical names 'Soil'"),
        ({}, (X, Y + 1), "y must be 1 for a presence"),
        ({}, (X, 0 * Y), "no presence"),
        ({}, (X, 0 * Y + 1), "no background point"),
        ({}, (X, Y, np.arange(490)), "bias is 0 in row 0"),
        ({}, (X | {"heat": np.full(490, np.inf)}, Y), "'heat' is inf"),
        ({}, (X | {"heat": X["heat"].astype(str)}, Y), "numbers as text"),
        ({}, (Y, Y), "expected a data frame"),
        (
            {"add_presences": False, "features": "l"},
            ({"a": [1, 1, 0, 1, 0], "b": [1, 1, 0, 0, 1]}, [1, 1, 0, 0, 0]),
            "no optimum",
        ),
    ],
)
def test_mistakes_are_named(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        MaxEntSpeciesModel(**settings).fit(*arguments)


def test_values_that_crowd_against_zero():
    rain = (X["rain"] - X["rain"].min()) / np.ptp(X["rain"])
    assert MaxEntSpeciesModel().fit({"near": np.exp(-700 * rain**2)}, Y).result_.converged
    with pytest.raises(ValueError, match="'tiny' varies by less"):
        MaxEntSpeciesModel().fit({"tiny": rain * 1e-170}, Y)


def test_a_matrix_keeps_its_columns_through_a_lambdas_file(tmp_path):
    matrix = np.column_stack([X["heat"] > 15, X["rain"], X["heat"]])
    model = MaxEntSpeciesModel(categorical=[True, False, False]).fit(matrix, Y)
    model.to_lambdas(tmp_path / "a.lambdas")
    assert any(name.startswith("(x0=") for name, *_ in model.weights_)
    assert not any(name.startswith("(x1=") for name, *_ in model.weights_)
    read = MaxEntSpeciesModel.from_lambdas(tmp_path / "a.lambdas")
    np.testing.assert_allclose(read.predict(matrix), model.predict(matrix))


def test_numbers_beside_text_do_not_become_levels():
    rows = [[round(rain, -2), "wet" if rain > 1000 else "dry"] for rain in X["rain"].tolist()]
    assert MaxEntSpeciesModel().fit(rows, Y).response_curve("x0")[0].dtype == float
    with pytest.raises(ValueError, match="'x0' mixes numbers and text"):
        MaxEntSpeciesModel().fit([["n/a", "wet"], *rows[1:]], Y)


def test_a_series_in_another_order_is_refused():
    pd = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="y has X's index in another order"):
        MaxEntSpeciesModel().fit(pd.DataFrame(X)[::-1], pd.Series(Y))
