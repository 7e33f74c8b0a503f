import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from maxent_fast import MaxEntClassifier, MaxEntClassifierCV, load

pd = pytest.importorskip("pandas")
sm = pytest.importorskip("statsmodels.api")


def sample(n_labels, n_rows=400):
    random = np.random.default_rng(n_labels)
    X = random.normal(size=(n_rows, 3))
    return X, (X @ random.normal(0, 0.6, (3, n_labels)) + random.gumbel(size=(n_rows, n_labels))).argmax(axis=1)


def likeliest(X, y, sample_weight=None, **settings):
    return MaxEntClassifier(np.inf, **settings).fit(X, y, sample_weight)


def assert_as_statsmodels(summary, X, y, rtol=1e-7, **options):
    fit = (sm.MNLogit if len(set(y)) > 2 else sm.Logit)(y, X).fit(disp=False, **options)
    found = summary.to_frame()
    for column, expected in [("estimate", fit.params), ("std_error", fit.bse), ("z", fit.tvalues)]:
        np.testing.assert_allclose(found[column], np.ravel(np.transpose(expected)), rtol=rtol)
    np.testing.assert_allclose(found.p_value, np.ravel(np.transpose(fit.pvalues)), rtol=1e-3, atol=1e-12)
    np.testing.assert_allclose(found[["lower", "upper"]], np.reshape(fit.conf_int(), (-1, 2)), rtol=100 * rtol)
    assert (summary.facts["aic"], summary.facts["bic"]) == pytest.approx((fit.aic, fit.bic))
    return fit


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_labels", [2, 4])
@pytest.mark.parametrize(("kind", "covariance"), [("plain", "nonrobust"), ("robust", "HC0")])
def test_errors_are_those_of_statsmodels(form, n_labels, kind, covariance):
    X, y = sample(n_labels)
    X = X * [1, 1000, 1] + [0, 0, 2020]
    summary = likeliest(form(X), y).summary(form(X), y, kind)
    fit = assert_as_statsmodels(summary, sm.add_constant(X), y, rtol=1e-6, cov_type=covariance)
    assert summary.pseudo_r2 == pytest.approx(fit.prsquared, rel=1e-4)
    assert summary.to_frame().label.tolist() == np.repeat(np.arange(1, n_labels), 4).tolist()


@pytest.mark.parametrize("n_labels", [2, 3])
def test_clustered_errors_are_those_of_statsmodels(n_labels, monkeypatch):
    monkeypatch.setattr("maxent_fast.models.classifier.estimates.BLOCK_NUMBERS", 50)
    (X, y), clusters = sample(n_labels), np.arange(400) % 23
    options = {"cov_type": "cluster", "cov_kwds": {"groups": clusters, "use_correction": False}}
    fit = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False, **options)
    found = likeliest(X, y).summary(X, y, "clustered", clusters=clusters.astype(str)).to_frame()
    np.testing.assert_allclose(found.std_error, fit.bse.T.ravel() * np.sqrt(23 / 22), rtol=1e-7)


@pytest.mark.parametrize(
    ("file", "label", "columns"),
    [
        ("lalonde/lalonde.csv", "treat", ["age", "educ", "re74", "re75", "race"]),
        ("lalonde/lalonde.csv", "race", ["age", "educ", "married", "re78"]),
        ("survey_api/apiclus1.csv", "stype", ["api00", "meals", "enroll", "sch.wide"]),
    ],
)
@pytest.mark.parametrize(("kind", "covariance"), [("plain", "nonrobust"), ("robust", "HC0")])
def test_errors_on_real_data(data, file, label, columns, kind, covariance):
    rows = pd.read_csv(data / file)
    X, y = rows[columns], rows[label]
    design = sm.add_constant(pd.get_dummies(X, drop_first=True, dtype=float)).to_numpy()
    codes = pd.factorize(y, sort=True)[0]
    assert_as_statsmodels(likeliest(X, y).summary(X, y, kind), design, codes, cov_type=covariance)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_labels", [2, 3])
def test_categories_stand_against_a_reference(n_labels, fit_intercept):
    X, y = sample(n_labels)
    frame = pd.DataFrame({"x": X[:, 0], "area": np.array(["farm", "town", "city"])[np.arange(400) % 3]})
    frame["sex"] = np.where(X[:, 1] > 1, "m", "f")
    summary = likeliest(frame, y, fit_intercept=fit_intercept).summary(frame, y, reference={"sex": "m"})
    design = pd.get_dummies(frame, dtype=float).drop(columns=["sex_m", *["area_city"] * fit_intercept]).to_numpy()
    assert_as_statsmodels(summary, sm.add_constant(design) if fit_intercept else design, y)
    assert ("levels: area=city, sex=m." if fit_intercept else "level: sex=m.") in summary


def test_a_column_with_gaps_stands_against_them():
    X, y = sample(2)
    rows = [{"x": x, "area": [None, "farm", "town"][n % 3]} for n, x in enumerate(X[:, 0].tolist())]
    summary = likeliest(rows, y).summary(rows, y)
    assert "The levels of area stand against the rows with none" in summary
    assert summary.to_frame().std_error.notna().all()


def test_each_cause_of_an_open_weight_is_named():
    X, y = sample(3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(twice=2 * X[:, 0], zero=0.0, sure=(y == 1) & (X[:, 1] > 1))
    with pytest.warns(ConvergenceWarning, match="separable"):
        summary = likeliest(frame, y).summary(frame, y)
    for sentence in ["Constant: zero.", "or more: a, twice.", "without end: sure."]:
        assert sentence in summary
    assert set(summary.to_frame().dropna().feature) == {"intercept", "b", "c"}


@pytest.mark.parametrize("kind", ["plain", "robust"])
def test_weights_count_repeats(kind):
    (X, y), counts = sample(3), np.arange(400) % 3
    weighted = likeliest(X, y, counts).summary(X, y, kind, sample_weight=counts)
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    pd.testing.assert_frame_equal(weighted.to_frame(), likeliest(X, y).summary(X, y, kind).to_frame(), rtol=1e-7)


def test_a_row_of_proportions_is_one_observation():
    X, _ = sample(2)
    shares = np.random.default_rng(0).uniform(size=400)
    y = np.column_stack([1 - shares, shares])
    fit = sm.GLM(shares, sm.add_constant(X), sm.families.Binomial()).fit(cov_type="HC0", tol=1e-12)
    np.testing.assert_allclose(likeliest(X, y).summary(X, y, "robust").to_frame().std_error, fit.bse, rtol=1e-6)


def test_a_prior_adds_its_curvature_and_removes_the_p_values():
    X, y = sample(2)
    model = MaxEntClassifier(0.05).fit(X, y)
    p, design = model.predict_proba(X)[:, 1], sm.add_constant(X)
    covariance = np.linalg.inv(design.T * (p * (1 - p)) @ design + np.diag([0, 20, 20, 20]))
    summary = model.summary(X, y)
    np.testing.assert_allclose(summary.covariance, covariance, rtol=1e-7)
    assert summary.to_frame().p_value.isna().all()
    assert "held" in MaxEntClassifier(0.02, l1_ratio=1).fit(X, y).summary(X, y)


@pytest.mark.parametrize(
    "settings",
    [{"pairs": "observed"}, {"min_count": 5}, {"class_weight": "balanced"}, {"prior_mean": 0.3}, {"bounds": (0, None)}],
)
def test_estimates_are_the_models_differences(settings, tmp_path):
    X, y = sample(3)
    rows = [[f"a{int(a > 0)}", f"b{int(4 * b)}"] for a, b in X[:, :2]]
    MaxEntClassifier(**settings).fit(rows, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    coef = np.column_stack([model.intercept_, sparse.csr_array(model.coef_).toarray()])
    found = model.summary(rows, y, "robust").to_frame().estimate.to_numpy()
    np.testing.assert_allclose(found, (coef[1:] - coef[0]).ravel(), atol=1e-6)


def test_a_label_without_weight_is_left_out():
    X, y = sample(3)
    summary = likeliest(X, y, y > 0).summary(X, y, sample_weight=y > 0)
    assert_as_statsmodels(summary, sm.add_constant(X[y > 0]), y[y > 0] - 1)


def test_a_loose_fit_is_summarised_at_its_optimum():
    X, y = sample(4, 30_000)
    assert_as_statsmodels(likeliest(X, y, tol=1e-2, solver="lbfgs").summary(X, y), sm.add_constant(X), y, rtol=1e-6)


def test_a_search_is_summarised_at_its_choice():
    X, y = sample(3)
    search = MaxEntClassifierCV([0.01, 1], cv=2).fit(X, y)
    assert search.summary(X, y) == MaxEntClassifier(search.C_).fit(X, y).summary(X, y)


def test_odds_ratios_and_ratios():
    X, y = sample(3)
    summary = pickle.loads(pickle.dumps(likeliest(X, y).summary(X, y, confidence=0.9)))
    frame = summary.to_frame(odds_ratios=True)
    np.testing.assert_allclose(np.log(frame.odds_upper), frame.estimate + 1.6448536 * frame.std_error, rtol=1e-6)
    assert summary.ratio("x0", "x1", label=2).value == pytest.approx(frame.estimate[5] / frame.estimate[6])
    with pytest.raises(ValueError, match="Choose one with label="):
        summary.ratio("x0", "x1")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X, y: model.summary(X[1:], y[1:]), "that the model was fitted on"),
        (lambda model, X, y: model.summary(X, y + 1), "that the model was fitted on"),
        (lambda model, X, y: model.summary(X, y, sample_weight=2), "that the model was fitted on"),
        (lambda model, X, y: model.summary(X, y, "sandwich"), "kind must be"),
        (lambda model, X, y: model.summary(X, y, "clustered"), "go together"),
        (lambda model, X, y: model.summary(X, y, "clustered", clusters=y[1:]), "399 labels"),
        (lambda model, X, y: model.summary(X, y, "clustered", clusters=0 * y), "at least two"),
        (lambda model, X, y: model.summary(X, y, confidence=95), "between 0 and 1"),
        (lambda model, X, y: model.summary(X, y, reference={"x0": 1}), "columns of categories"),
        (lambda _, X, y: MaxEntClassifier().fit(wide := sparse.eye(400, 2000), y).summary(wide, y), "at most 4,000"),
    ],
)
def test_mistakes_are_named(call, message):
    X, y = sample(3)
    with pytest.raises(ValueError, match=message):
        call(likeliest(X, y), X, y)


def test_columns_that_are_merely_alike_do_not_separate():
    X, y = sample(2, 2000)
    year = 2018 + np.clip(X[:, 0].round(), -2, 2)
    frame = pd.DataFrame({"year": year, "square": year**2, "g": np.where(X[:, 1] > 0, "b", "c")})
    expected = likeliest(frame, y).summary(frame, y).to_frame()
    frame, y = pd.concat([frame, frame[:2].assign(g="a")]), np.append(y, [1, 1])
    with pytest.warns(ConvergenceWarning, match="separable"):
        summary = likeliest(frame, y).summary(frame, y)
    assert "without end: g=a." in summary
    np.testing.assert_allclose(summary.to_frame().dropna().std_error, expected.std_error, rtol=1e-3)


def test_clusters_go_by_a_series_index():
    X, y = sample(2)
    frame, clusters = pd.DataFrame(X, columns=list("abc")), pd.Series(np.arange(400) // 20)
    first, second = (
        likeliest(frame, y).summary(frame, y, "clustered", clusters=c) for c in (clusters, clusters.sample(400))
    )
    assert first == second
