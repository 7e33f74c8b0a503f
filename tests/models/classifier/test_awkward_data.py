"""Columns of awkward sizes, and input that would be misread if it were not refused."""

import numpy as np
import pytest
from scipy import sparse

from maxent_fast import MaxEntClassifier

X8, Y8 = np.repeat([[0.0], [1.0]], 4, axis=0), np.array([1, 0, 0, 0, 1, 1, 1, 0])


def _indicators_and_incomes(seed):
    random = np.random.default_rng(seed)
    indicators = sparse.csr_array(1.0 * (random.random((600, 800)) < 0.01))
    y = (indicators @ random.normal(size=(800, 4)) + random.gumbel(size=(600, 4))).argmax(axis=1)
    return sparse.hstack([indicators, sparse.csr_array(random.lognormal(10, 1, (600, 1)))], format="csr"), y


def _powers_of_years(degree):
    """The raw powers, powers of the centred years that span the same model, and labels."""
    random = np.random.default_rng(0)
    years = random.integers(1990, 2020, (400, 1)).astype(float)
    centred, powers = (years - 2005) / 10, np.arange(1, degree + 1)
    y = (centred**3 - centred + 0.3 * centred**4)[:, 0] > random.logistic(size=400)
    return years**powers, centred**powers, y


@pytest.mark.parametrize("n_labels", [2, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"fit_intercept": False},
        {"pairs": "observed"},
        {"l1_ratio": 0.5},
        {"bounds": (-0.1, 0.3)},
        {"prior_mean": np.r_[np.linspace(-1, 1, 800), 0], "l1_ratio": 0.3},
        {"prior_strength": np.geomspace(0.1, 10, 801)},
    ],
)
def test_dual_ascent_alone_proves_a_fit_beside_a_large_column(settings, n_labels, monkeypatch):
    monkeypatch.setattr("maxent_fast.solvers.loop.POLISH_WORK", 0)
    X, y = _indicators_and_incomes(0)
    found, expected = (
        MaxEntClassifier(solver=name, tol=tol, n_threads=1, **settings).fit(X, y % n_labels)
        for name, tol in (("dual", 1e-6), ("newton", 1e-9))
    )
    assert (found.result_.solver, found.result_.is_estimate) == ("dual", False)
    assert -1e-9 < found.result_.objective / expected.result_.objective - 1 <= found.result_.bound + 1e-12
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_an_elastic_net_converges_beside_a_large_column(seed):
    X, y = _indicators_and_incomes(seed)
    found, expected = (MaxEntClassifier(l1_ratio=0.5, solver=name, n_threads=1).fit(X, y) for name in ("auto", "lbfgs"))
    assert found.result_.objective == pytest.approx(expected.result_.objective, rel=1e-6)


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "scgis"])
def test_an_offset_in_small_units_does_not_matter(solver):
    X = 0.5 + 1e-9 * X8
    model = MaxEntClassifier(np.inf, solver=solver).fit(X, Y8)
    assert model.predict_proba(X[[0, -1]])[:, 1] == pytest.approx([0.25, 0.75], abs=1e-6)


def test_l1_takes_no_more_steps_on_dense_columns_that_are_off_centre():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 160)), np.arange(200) % 20
    moved, centred = (MaxEntClassifier(0.5, l1_ratio=1, solver="lbfgs", n_threads=1).fit(X + by, y) for by in (3, 0))
    assert moved.n_iter_ < 2 * centred.n_iter_
    assert moved.predict_proba(X + 3) == pytest.approx(centred.predict_proba(X), abs=1e-2)


def test_centring_leaves_no_rounding_of_a_constant_column_to_fit():
    X = np.tile(np.hstack([X8, np.full((8, 1), 0.1)]), (37, 1))
    assert MaxEntClassifier(np.inf, l1_ratio=1).fit(X, np.tile(Y8, 37)).coef_[0] == pytest.approx([np.log(9), 0])


def test_nearly_dependent_columns_reach_the_optimum_and_are_not_called_separable():
    raw, centred, y = _powers_of_years(3)
    found, expected = (MaxEntClassifier(np.inf).fit(X, y).result_.objective for X in (raw, centred))
    assert found == pytest.approx(expected, rel=1e-6)
    X = np.hstack([X8 + 1e6, np.ones((8, 1))])
    model = MaxEntClassifier(np.inf, fit_intercept=False).fit(X, Y8)
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X8, np.ma.masked_equal(Y8 + np.eye(8, dtype=int)[0], 2)), "y has masked"),
        ((X8, Y8, np.ma.masked_equal(np.arange(8), 7)), "sample_weight has masked"),
        ((X8, np.array(["2020", "2021", "2021", "NaT"] * 2, "datetime64[Y]")), "y contains NaN"),
        ((X8, [object()] * 8), "types are object"),
        (({"a": 1.0}, [0]), "one dict"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        MaxEntClassifier().fit(*arguments)


def test_frames_that_would_be_misread_are_refused():
    pd = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="same name"):
        MaxEntClassifier().fit(X8, pd.DataFrame(np.eye(2)[Y8], columns=["a", "a"]))


def test_weights_that_would_underflow_are_refused():
    with pytest.raises(ValueError, match="Scale it up"):
        MaxEntClassifier(np.inf).fit([[0], [1], [0], [1]], [0, 1, 1, 1], sample_weight=np.full(4, 1e-300))
