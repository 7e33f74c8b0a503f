import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold

from maxent_fast import MaxEntClassifier, MaxEntRanker, load
from maxent_fast.models.ranker.feature_functions import candidate_rows
from maxent_fast.storage import read_state, write_state

SOLVERS = ["auto", "newton", "lbfgs", "scgis", "iis", "gis"]
UNEQUAL = [[1], [0], [1], [0], [0]], [1, 0, 0, 1, 0], [0, 0, 1, 1, 1]


def choices(n_sets=150, size=4, n_features=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_sets * size, n_features))
    utilities = (X @ np.linspace(-1, 1, n_features) + random.gumbel(size=len(X))).reshape(n_sets, size)
    return X, np.eye(size)[utilities.argmax(axis=1)].reshape(-1), np.repeat(np.arange(n_sets), size)


X, Y, GROUPS = choices()


def likeliest(*arguments, **settings):
    return MaxEntRanker(np.inf).fit(*arguments, **settings)


def assert_same_fit(model, expected, kinds=("plain", "robust")):
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-7)
    assert model.log_likelihood_ == pytest.approx(expected.log_likelihood_, rel=1e-9)
    for kind in kinds:
        np.testing.assert_allclose(model.standard_errors(kind), expected.standard_errors(kind), rtol=1e-7)


@pytest.mark.parametrize("backend", ["compiled", "reference"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_sets_of_unequal_size(solver, backend):
    model = MaxEntRanker(np.inf, solver=solver, backend=backend).fit(*UNEQUAL)
    assert model.coef_[0] == pytest.approx(np.log(2) / 2, abs=1e-9)
    assert model.standard_errors()[0] == pytest.approx(1.435499973, abs=1e-9)


@pytest.mark.parametrize("solver", SOLVERS[1:])
@pytest.mark.parametrize(
    "settings", [{}, {"C": 0.05, "l1_ratio": 0.6}, {"C": np.inf, "bounds": (0, None)}, {"prior_mean": [1, 2, 3]}]
)
def test_every_solver_reaches_the_same_optimum(solver, settings):
    model, expected = (MaxEntRanker(solver=name, **settings).fit(X, Y, GROUPS) for name in (solver, "auto"))
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-8)


@pytest.mark.parametrize("solver", ["gis", "iis", "scgis"])
@pytest.mark.parametrize("row", [np.ones(400), np.array([2000.0]), np.array([1.0, -1.0])], ids=len)
def test_scaling_copes_with_many_large_or_negative_values(solver, row):
    model = MaxEntRanker(np.inf, solver=solver).fit([row, 0 * row], [3, 1], [0, 0])
    assert model.predict_proba([row, 0 * row], [0, 0])[0] == pytest.approx(0.75, abs=1e-4)


def test_the_optimum_is_that_of_the_stated_objective():
    mean, strength = np.array([0.5, 0, -1]), np.array([1, 0, 30])
    model = MaxEntRanker(0.2, prior_mean=mean, prior_strength=strength).fit(X, Y, GROUPS)
    slope = 0.2 * X.T @ (model.predict_proba(X, GROUPS) - Y) + strength * (model.coef_ - mean)
    assert np.abs(slope).max() < 1e-9


def test_a_classifier_is_a_ranker_of_labels():
    labels = np.arange(len(X)) % 3
    classifier = MaxEntClassifier(fit_intercept=False).fit(X, labels)
    rows, groups = np.einsum("ij,kl->iklj", X, np.eye(3)).reshape(-1, 9), np.repeat(np.arange(len(X)), 3)
    ranker = MaxEntRanker().fit(rows, np.eye(3)[labels].reshape(-1), groups)
    np.testing.assert_allclose(ranker.coef_, classifier.coef_.reshape(-1), atol=1e-9)


@pytest.mark.parametrize("form", ["sparse", "fortran", "dicts", "frame"])
def test_every_form_of_rows_gives_the_same_fit(form):
    rows = {
        "sparse": lambda: sparse.coo_array(X),
        "fortran": lambda: np.asfortranarray(X),
        "dicts": lambda: [dict(zip("abc", row, strict=True)) for row in X],
        "frame": lambda: pytest.importorskip("pandas").DataFrame(X, columns=list("abc")),
    }[form]()
    model, expected = likeliest(rows, Y, GROUPS), likeliest(X, Y, GROUPS)
    assert_same_fit(model, expected)
    np.testing.assert_allclose(model.predict_proba(rows, GROUPS), expected.predict_proba(X, GROUPS))


@pytest.mark.parametrize(
    "label", [int, str, lambda g: (g // 7, g % 7), lambda g: g / 3, lambda g: [g, str(g - 1)][g % 2]]
)
def test_groups_may_be_of_any_type_and_in_any_order(label):
    order = np.random.default_rng(1).permutation(len(X))
    groups = [label(group) for group in GROUPS[order].tolist()]
    model, expected = likeliest(X[order], Y[order], groups), likeliest(X, Y, GROUPS)
    assert_same_fit(model, expected)
    np.testing.assert_allclose(model.predict_proba(X[order], groups), expected.predict_proba(X, GROUPS)[order])
    np.testing.assert_array_equal(model.predict(X[order], groups), expected.predict(X, GROUPS)[order])


def test_weights_are_repeats():
    repeats = np.arange(150) % 3
    rows = np.concatenate([np.flatnonzero(repeats[GROUPS] > copy) for copy in range(2)])
    expected = likeliest(X[rows], Y[rows], np.arange(len(rows)) // 4)
    for sample_weight in (repeats, repeats[GROUPS], dict(enumerate(repeats))):
        model = likeliest(X, Y, GROUPS, sample_weight=sample_weight)
        assert_same_fit(model, expected)
        assert model.bic_ == pytest.approx(expected.bic_)


def test_counts_are_repeated_choices():
    other = np.roll(Y.reshape(-1, 4), 1, axis=0).reshape(-1)
    expected = likeliest(np.vstack([X, X]), np.append(Y, other), np.append(GROUPS, GROUPS + 150))
    assert_same_fit(likeliest(X, Y + other, GROUPS), expected)


def test_shares_are_met_exactly_where_they_can_be():
    shares = special.softmax((X @ [1, -2, 0.5]).reshape(-1, 4), axis=1).reshape(-1)
    np.testing.assert_allclose(likeliest(X, shares, GROUPS).coef_, [1, -2, 0.5])


def test_an_offset_is_a_weight_held_at_one():
    model = likeliest(X[:, 1:], Y, GROUPS, offset=X[:, 0])
    held = MaxEntRanker(np.inf, bounds=({"x0": 1}, {"x0": 1})).fit(X, Y, GROUPS)
    np.testing.assert_allclose(held.coef_, [1, *model.coef_])
    np.testing.assert_allclose(held.standard_errors(), [np.nan, *model.standard_errors()])
    np.testing.assert_allclose(model.decision_function(X[:, 1:], X[:, 0]), held.decision_function(X))
    assert model.log_likelihood(X[:, 1:], Y, GROUPS, X[:, 0]) == pytest.approx(held.log_likelihood_)
    assert "held" in held.summary()


def test_an_offset_of_minus_infinity_withdraws_a_candidate():
    kept = (np.arange(len(X)) % 3 > 0) | (Y > 0)
    offset = np.where(kept, 0, -np.inf)
    model = likeliest(X, Y, GROUPS, offset)
    assert_same_fit(model, likeliest(X[kept], Y[kept], GROUPS[kept]))
    assert not model.predict_proba(X, GROUPS, offset)[~kept].any()
    assert model.decision_function(X[:1], [-np.inf]) == -np.inf


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e9, 0), (1, 1e6)])
def test_units_and_origins_of_columns_do_not_matter(form, scale, shift):
    model, expected = likeliest(form(X * [scale, 1, 1] + shift), Y, GROUPS), likeliest(X, Y, GROUPS)
    np.testing.assert_allclose(model.coef_ * [scale, 1, 1], expected.coef_, rtol=1e-6)
    np.testing.assert_allclose(model.standard_errors() * [scale, 1, 1], expected.standard_errors(), rtol=1e-6)


def test_rare_events_and_underflow():
    assert likeliest([[1], [0]], [1, 999_999], [0, 0]).predict_proba([[1], [0]], [0, 0])[0] == pytest.approx(1e-6)
    logs = likeliest(*UNEQUAL).predict_log_proba(np.zeros((3, 1)), [0, 0, 0], [-1000, -1001, -2000])
    np.testing.assert_allclose(logs, [-0.313261688, -1.313261688, -1000.313261688], atol=1e-9, rtol=0)


def test_errors_match_their_formulas():
    model = likeliest(X, Y, GROUPS, clusters=GROUPS // 5)
    p = model.predict_proba(X, GROUPS)
    centred = X - (p[:, None] * X).reshape(-1, 4, 3).sum(axis=1)[GROUPS]
    plain, by_set = np.linalg.inv(centred.T * p @ centred), centred[Y > 0]
    by_cluster = by_set.reshape(30, 5, 3).sum(axis=1)
    np.testing.assert_allclose(model.covariance(), plain)
    np.testing.assert_allclose(model.covariance("robust"), plain @ by_set.T @ by_set @ plain)
    np.testing.assert_allclose(model.covariance("clustered"), plain @ by_cluster.T @ by_cluster @ plain * 30 / 29)
    assert model.aic_ == pytest.approx(6 - 2 * Y @ np.log(p))
    assert model.bic_ == pytest.approx(3 * np.log(150) - 2 * Y @ np.log(p))
    with pytest.raises(ValueError, match="clusters=labels"):
        likeliest(X, Y, GROUPS).standard_errors("clustered")


def test_only_a_fit_without_a_prior_has_p_values():
    table = likeliest(*UNEQUAL).summary().splitlines()[-2:]
    assert [line.split() for line in table] == [
        ["weight", "std.", "error", "z", "p", "2.5%", "97.5%", "odds", "ratio"],
        ["x0", "0.346574", "1.435", "0.24", "0.8092", "-2.467", "3.16", "1.414"],
    ]
    assert "no p-values" in MaxEntRanker().fit(*UNEQUAL).summary()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weights_that_the_data_leave_open_are_named(form):
    model = likeliest(form(np.column_stack([X, GROUPS / 7, 2 * X[:, 2] + 1])), Y, GROUPS)
    assert model.unidentified_ == ["x2", "x3", "x4"]
    with pytest.warns(UserWarning, match="cannot identify the weights of x2, x3, x4"):
        errors = model.standard_errors()
    expected = likeliest(X, Y, GROUPS)
    np.testing.assert_allclose(errors, [*expected.standard_errors()[:2], np.nan, np.nan, np.nan], rtol=1e-6)
    assert model.aic_ == pytest.approx(expected.aic_)
    assert model.summary().count("not identified") == 3


@pytest.mark.parametrize("settings", [{}, {"tol": 1e-3}, {"solver": "lbfgs"}])
@pytest.mark.parametrize(("n_separated", "names"), [(1, ["x3"]), (5, ["x3"]), (150, ["x0", "x1", "x2", "x3"])])
def test_features_that_separate_choices_are_named(settings, n_separated, names):
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = MaxEntRanker(np.inf, **settings).fit(np.column_stack([X, Y * (n_separated > GROUPS)]), Y, GROUPS)
    assert model.unidentified_ == names


def test_tall_data_start_from_a_sample_and_reach_the_optimum():
    rows, y, groups = choices(24_000, 2)
    model = likeliest(rows, y, groups)
    assert model.n_iter_ <= 3
    assert np.abs(rows.T @ (model.predict_proba(rows, groups) - y)).max() < 1e-6


def test_many_sparse_features_fit_without_standard_errors():
    rows = sparse.random_array((600, 4000), density=0.005, rng=0)
    model = MaxEntRanker().fit(rows, Y, GROUPS)
    assert np.abs(rows.T @ (model.predict_proba(rows, GROUPS) - Y) + model.coef_).max() < 1e-3
    assert "The largest 20 weights" in model.summary()
    with pytest.raises(ValueError, match="at most 1,000"):
        model.standard_errors()


def test_ties_split_the_credit():
    model, rows = likeliest(*UNEQUAL), [[1], [1], [0]]
    assert model.predict(rows, ["a"] * 3).tolist() == [True, False, False]
    assert model.score(rows, [1, 0, 0], ["a"] * 3) == 0.5


def test_warm_start_goes_on_from_the_last_fit():
    model = MaxEntRanker(warm_start=True).fit(X, Y, GROUPS)
    assert model.fit(X, Y, GROUPS).n_iter_ == 0
    assert_same_fit(model.fit(X[:, :2], Y, GROUPS), MaxEntRanker().fit(X[:, :2], Y, GROUPS))


def test_grid_search_routes_the_groups():
    with sklearn.config_context(enable_metadata_routing=True):
        ranker = MaxEntRanker().set_fit_request(groups=True).set_score_request(groups=True)
        search = GridSearchCV(ranker, {"C": [0.1, 1]}, cv=GroupKFold(2)).fit(X, Y, groups=GROUPS)
    assert search.best_score_ > 0.4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [[1], [np.nan], [1], [0], [0]]}, "NaN"),
        ({"y": [1, 0, 0, -1, 0]}, "y is -1.0 in row 3"),
        ({"y": [1, 0]}, "each of the 5 rows"),
        ({"y": list("abcde")}, "count or proportion"),
        ({"y": [0] * 5}, "nothing to learn"),
        ({"groups": range(5)}, "nothing to learn"),
        ({"groups": [2, 3]}, "2 labels, and X has 5 rows"),
        ({"groups": [0, 0, 1, None, 1]}, r"missing \(None\) in row 3"),
        ({"groups": np.array([0, 0, 1, 1, np.nan])}, "missing"),
        ({"offset": [0, np.inf, 0, 0, 0]}, "offset contains"),
        ({"offset": [-np.inf, 0, 0, 0, 0]}, "a chosen candidate"),
        ({"sample_weight": [1, 1, 1, 2, 1]}, "varies within the set 1"),
        ({"sample_weight": [1, -1]}, "negative"),
        ({"clusters": {0: "a"}}, "no entry for the set 1"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_unfitted(change, message):
    model = MaxEntRanker()
    with pytest.raises(ValueError, match=message):
        model.fit(**dict(zip(["X", "y", "groups"], UNEQUAL, strict=True)) | change)
    with pytest.raises(NotFittedError):
        model.summary()


def test_read_only_arrays_are_accepted():
    arrays = [array.copy() for array in (X, Y, GROUPS, X[:, 0], np.ones(len(X)))]
    for array in arrays:
        array.flags.writeable = False
    assert MaxEntRanker().fit(*arrays).score(*arrays) > 0.4


def test_feature_functions_give_the_rows():
    features = {"same": lambda x, y: x[0] == y[0], "length": lambda x, y: len(y)}
    rows = candidate_rows(["ab", "cd"], lambda x: [x, "c"], features, ["c", {"cd": 2, "c": 1}])
    assert [{"same": s, "length": n} for s, n in [(1, 2), (0, 1), (1, 2), (1, 1)]] == rows.X
    assert (rows.y.tolist(), rows.groups.tolist()) == ([0, 1, 2, 1], [0, 0, 1, 1])
    assert rows.candidates == ["ab", "c", "cd", "c"]
    with pytest.raises(ValueError, match="'x' of input 0 is not among"):
        candidate_rows(["ab"], ["c"], features, ["x"])
    with pytest.raises(ValueError, match="gave None"):
        candidate_rows(["ab"], ["c"], [lambda x, y: None])


def test_saving_and_pickling_keep_everything(tmp_path):
    rows = [dict(zip("abc", row, strict=True)) for row in X]
    model = MaxEntRanker(2, bounds=({"a": 0}, None)).fit(rows, Y, GROUPS, clusters=GROUPS // 5)
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.summary("clustered") == model.summary("clustered")
        unseen = [row | {"unseen": 1} for row in rows]
        assert copy.predict_proba(unseen, GROUPS).tobytes() == model.predict_proba(rows, GROUPS).tobytes()


def test_a_saved_model_of_the_first_format_opens():
    model = load(Path(__file__).parents[2] / "saved_models" / "ranker.maxent")
    np.testing.assert_allclose(model.predict_proba([{"x": 2}, {}], [0, 0]), [2 / 3, 1 / 3])
    assert model.standard_errors()[0] == pytest.approx(1.435499973)


def test_a_saved_model_whose_parts_disagree_is_refused(tmp_path):
    likeliest(*UNEQUAL).save(tmp_path / "model")
    kind, state = read_state(tmp_path / "model")
    write_state(tmp_path / "model", kind, state | {"coef_": np.ones(2)})
    with pytest.raises(ValueError, match="disagree in size"):
        load(tmp_path / "model")
