"""A classifier on Dask input reaches the optimum of one process."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from maxent_fast import MaxEntClassifier

da = pytest.importorskip("dask.array")
pytestmark = pytest.mark.usefixtures("client")

# Uneven, with empty blocks at the start and in the middle, and one of a single row.
LENGTHS = (0, 70, 1, 0, 169)


def table(n_labels=3, n_columns=6, density=1.0):
    """Rows sorted by label, so that most blocks lack some labels."""
    random = np.random.default_rng(0)
    X = random.normal(size=(sum(LENGTHS), n_columns)) * (random.random((sum(LENGTHS), n_columns)) < density)
    y = (X @ random.normal(size=(n_columns, n_labels)) + 2 * random.gumbel(size=(len(X), n_labels))).argmax(axis=1)
    order = np.argsort(y, kind="stable")
    return X[order], y[order]


def dense(coef):
    return coef.toarray() if sparse.issparse(coef) else coef


def assert_same_model(sharded, local, atol=1e-7):
    assert sharded.result_.converged
    assert sharded.classes_.tolist() == local.classes_.tolist()
    assert sharded.result_.objective == pytest.approx(local.result_.objective, rel=max(sharded.tol, 1e-12))
    np.testing.assert_allclose(dense(sharded.coef_), dense(local.coef_), atol=atol)
    np.testing.assert_allclose(sharded.intercept_, local.intercept_, atol=atol, rtol=1e-6)


@pytest.mark.parametrize(
    ("n_labels", "convert", "settings"),
    [
        (2, None, {}),
        (3, np.float32, {"fit_intercept": False}),
        (3, sparse.csr_array, {"class_weight": "balanced"}),
        (3, sparse.csc_matrix, {"l1_ratio": 0.7, "C": 0.2}),
        (3, None, {"C": np.inf}),
        (3, None, {"bounds": (0, None), "prior_mean": 0.1, "n_threads": 2}),
        (4, sparse.coo_array, {"class_weight": {0: 0, 1: 2.0}}),
    ],
)
def test_same_optimum_as_one_process(cut, n_labels, convert, settings):
    X, y = table(n_labels, density=0.6)
    X = X.astype(np.float32).astype(np.float64)
    model = MaxEntClassifier(**settings)
    assert_same_model(clone(model).fit(cut(X, LENGTHS, convert), cut(y, LENGTHS)), model.fit(X, y))


@pytest.mark.parametrize("pairs", ["all", "observed"])
def test_pairs_and_counts_are_taken_over_all_blocks(cut, pairs):
    X, y = table(4, 30, density=0.03)
    model = MaxEntClassifier(pairs=pairs, min_count=7)
    sharded = clone(model).fit(cut(X, LENGTHS, sparse.csr_array), y)
    assert_same_model(sharded, model.fit(X, y))
    assert 0 < np.count_nonzero(dense(sharded.coef_).any(axis=0)) < 30
    assert np.array_equal(dense(sharded.coef_) != 0, dense(model.coef_) != 0)


def test_a_wide_model_gets_a_true_bound_from_lbfgs(cut):
    X, y = table(5, 1500, density=0.02)
    X = (X != 0).astype(np.float64)
    sharded = MaxEntClassifier().fit(cut(X, (100, 140), sparse.csr_array), y)
    optimum = MaxEntClassifier(tol=1e-11).fit(X, y).result_.objective
    assert sharded.result_.solver == "lbfgs"
    assert -1e-11 <= sharded.result_.objective / optimum - 1 <= sharded.result_.bound <= 1e-6


def test_newton_runs_on_hessian_products(cut):
    X, y = table(4, 900, density=0.03)
    model = MaxEntClassifier(C=0.1, solver="newton")
    assert_same_model(clone(model).fit(cut(X, (100, 140)), y), model.fit(X, y), atol=2e-3)


@pytest.mark.parametrize(
    ("solver", "pairs", "signed"), [("gis", "all", False), ("gis", "observed", True), ("iis", "all", True)]
)
def test_scaling_makes_the_updates_of_one_process(cut, solver, pairs, signed):
    X, y = table(density=0.5)
    X = np.round(X if signed else abs(X))
    model = MaxEntClassifier(solver=solver, pairs=pairs, max_iter=3)
    with pytest.warns(ConvergenceWarning, match="limit of 3"):
        sharded, local = clone(model).fit(cut(X, LENGTHS), y), model.fit(X, y)
    np.testing.assert_allclose(dense(sharded.coef_), dense(local.coef_), atol=1e-12)
    assert abs(sharded.coef_).max() > 0.01


@pytest.mark.parametrize("solver", ["scgis", "dual"])
def test_a_sequential_solver_says_that_it_cannot_run(cut, solver):
    X, y = table()
    with pytest.raises(ValueError, match=f"'{solver}' cannot run on shards: it needs a sequential sweep"):
        MaxEntClassifier(solver=solver).fit(cut(X, LENGTHS), y)


def test_names_weights_and_blocks_cut_otherwise(cut):
    X, y = table(4)
    names = np.array(["dog", "cat", "zebra", "ant"], object)[y]
    weights = np.random.default_rng(1).integers(3, size=len(y)).astype(float)
    # A whole block without weight, and a label without any.
    weights[:70] = weights[y == 3] = 0
    sharded = MaxEntClassifier().fit(cut(X, LENGTHS).rechunk({1: 4}), cut(names, (200, 40)), cut(weights, (9, 231)))
    assert (sharded.classes_[0], sharded.predict_proba(X)[:, 0].any()) == ("ant", False)
    assert_same_model(sharded, MaxEntClassifier().fit(X, names, weights))


def test_soft_labels(cut):
    X, _ = table()
    shares = np.random.default_rng(1).dirichlet(np.ones(3), len(X))
    sharded = MaxEntClassifier().fit(cut(X, LENGTHS), cut(shares, LENGTHS).rechunk({1: 2}), 2.0)
    assert_same_model(sharded, MaxEntClassifier().fit(X, shares, 2.0))


@pytest.mark.parametrize("y_is_lazy", [True, False])
def test_blocks_of_unknown_length(cut, y_is_lazy):
    X, y = table()
    chosen = X[:, 0] > -0.5
    lazy_X, lazy_y = (cut(array, (90, 150))[cut(chosen, (90, 150))] for array in (X, y))
    sharded = MaxEntClassifier().fit(lazy_X, lazy_y if y_is_lazy else y[chosen])
    assert np.isnan(lazy_X.shape[0])
    assert_same_model(sharded, MaxEntClassifier().fit(X[chosen], y[chosen]))


def test_a_column_far_from_zero(cut):
    x, y = np.repeat([[2020.0], [2021.0]], 4, axis=0), np.array([1, 0, 0, 0, 1, 1, 1, 0])
    model = MaxEntClassifier().fit(cut(x, (4, 4)), y)
    assert model.coef_[0, 0] == pytest.approx(0.6687203975)
    assert model.predict_proba(x)[[0, -1], 1] == pytest.approx([0.4171800994, 0.5828199006])


def test_separable_data_warn(cut):
    with pytest.warns(ConvergenceWarning, match="separable"):
        MaxEntClassifier(C=np.inf).fit(cut(np.array([[-1.0], [1.0]]), (2,)), [0, 1])


def test_bad_input_names_its_cause(cut):
    X, y = table()
    spoilt = X.copy()
    spoilt[100, 2] = np.nan
    mixed = np.where(np.arange(len(y)) < 70, y.astype(object), "text")
    for arguments, message in [
        ((cut(spoilt, LENGTHS), y), "In block 4: X contains NaN"),
        ((cut(X, LENGTHS), y[1:]), "inconsistent numbers of samples"),
        ((cut(X, LENGTHS), None), "requires y"),
        ((cut(X, LENGTHS), 0 * y), "at least 2 classes"),
        ((cut(X, LENGTHS), mixed), "mixes strings"),
        ((cut(X, LENGTHS), y, 0 * y), "zero everywhere"),
        ((cut(X, LENGTHS), y, -1.0 * y), "negative"),
        ((cut(X[:0], (0,)), y[:0]), "no rows"),
        ((cut(X[:, 0], LENGTHS), y), "two dimensions"),
    ]:
        model = MaxEntClassifier()
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
        assert not hasattr(model, "n_features_in_")
    with pytest.raises(ValueError, match="cannot run on shards"):
        MaxEntClassifier(backend="reference").fit(cut(X, LENGTHS), y)
