"""The status and the bound are right where columns nearly cancel, where groups are small, and at extreme weights."""

import numpy as np
import pytest
from scipy import optimize, sparse, special
from sklearn.exceptions import ConvergenceWarning

from maxent_fast import MaxEntClassifier, MaxEntRanker
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import SOLVERS, minimise
from maxent_fast.solvers.certificate import Certificate
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.newton.options import OPTIONS as NEWTON_OPTIONS
from tests.campaign.fits import large_solvers
from tests.problems import problem_pair, random_data

# The same labels serve the classifier and the ranker, so a set may hold several.
pytestmark = pytest.mark.filterwarnings("ignore:.*sets have several chosen")


def shops_and_times(n_shops, n_labels=2):
    """Indicators, the start and end of a visit as timestamps, the same span in plain units, and labels."""
    random, n = np.random.default_rng(0), 8 * n_shops
    start, seconds = random.uniform(1.6e9, 1.7e9, n).round(), random.uniform(0, 600, n).round()
    y = 1 * (random.logistic(size=n) < 4 * (seconds / 600 - 0.5))
    y[: n_labels * n_shops] = np.repeat(range(n_labels), n_shops)
    shops = sparse.csr_array((np.ones(n), np.arange(n) % n_shops, np.arange(n + 1)))
    return shops, np.c_[start, start + seconds], np.c_[start / 1e9, seconds / 600], y


def beside(shops, columns):
    return sparse.hstack([shops, columns], format="csr")


def assert_same_fit(found, expected, is_estimate=False):
    assert (found.result_.status, found.result_.is_estimate) == ("converged", is_estimate)
    assert found.result_.objective / expected.result_.objective - 1 <= found.result_.bound + 1e-10
    assert found.result_.objective == pytest.approx(expected.result_.objective, rel=1e-6)


def test_timestamps_beside_indicators_reach_the_known_optimum():
    shops, times, _, y = shops_and_times(1500)
    result = MaxEntClassifier(np.inf).fit(beside(shops, times), y).result_
    assert result.converged
    assert result.objective == pytest.approx(6972.22, abs=0.01)


@pytest.mark.parametrize("solver", ["auto", "lbfgs", "newton"])
@pytest.mark.parametrize(("n_shops", "n_labels", "has_intercept"), [(4000, 2, True), (4000, 2, False), (1200, 3, True)])
def test_free_weights_are_proven_at_any_size(n_shops, n_labels, has_intercept, solver):
    shops, times, plain, y = shops_and_times(n_shops, n_labels)
    model = MaxEntClassifier(np.inf, solver=solver, fit_intercept=has_intercept)
    assert_same_fit(model.fit(beside(shops, times), y), MaxEntClassifier(np.inf).fit(beside(shops, plain), y))


def test_one_free_weight_spoils_no_proof():
    shops, times, _, y = shops_and_times(4000)
    strength = np.r_[0, np.ones(4001)]
    found = MaxEntClassifier(prior_strength=strength).fit(beside(shops, times), y)
    # The prior on the timestamps is negligible, so their difference serves as well.
    plain = np.c_[times[:, 0] - 1.65e9, times[:, 1] - times[:, 0]]
    expected = MaxEntClassifier(prior_strength=strength).fit(beside(shops, plain), y)
    assert found.result_.converged
    assert found.result_.objective == pytest.approx(expected.result_.objective, rel=1e-6)


def test_the_ranker_is_proven_at_any_size():
    shops, times, plain, y = shops_and_times(4000)
    rival = sparse.csr_array((len(y), 4002))
    sets, counts = np.tile(np.arange(len(y)), 2), np.r_[y, 1 - y]
    fits = [MaxEntRanker(np.inf).fit(sparse.vstack([beside(shops, X), rival]), counts, sets) for X in (times, plain)]
    assert_same_fit(*fits)


@pytest.mark.parametrize("n_shops", [1, 3500])
@pytest.mark.parametrize("degree", [2, 3, 4])
def test_powers_of_a_year(degree, n_shops):
    random = np.random.default_rng(0)
    shops, _, _, y = shops_and_times(max(n_shops, 50))
    years, powers = random.integers(1990, 2020, (len(y), 1)).astype(float), np.arange(1, degree + 1)
    centred = (years - 2005) / 10
    y[len(y) // 4 :] = ((centred**3 - centred + 0.3 * centred**4)[:, 0] > random.logistic(size=len(y)))[len(y) // 4 :]
    fits = [MaxEntClassifier(np.inf).fit(beside(shops[:, :n_shops], X**powers), y) for X in (years, centred)]
    assert fits[0].result_.converged
    assert fits[0].result_.objective == pytest.approx(fits[1].result_.objective, rel=1e-6)


def test_a_step_that_is_cut_short_proves_nothing(monkeypatch):
    shops, times, _, y = shops_and_times(4000)
    monkeypatch.setitem(vars(NEWTON_OPTIONS), "max_products", 3)
    with pytest.warns(ConvergenceWarning, match="stalled.*x4000, x4001 nearly follow"):
        assert MaxEntClassifier(np.inf).fit(beside(shops, times), y).result_.bound == np.inf


def test_a_step_that_is_nearly_exact_gives_an_estimate(monkeypatch):
    problem, _ = problem_pair(*random_data("dense", 400, 20, 3))
    monkeypatch.setattr("maxent_fast.solvers.newton.step.MAX_PROVEN_ERROR", 0)
    with large_solvers():
        result = minimise(problem, Penalty(problem.features.n_pairs))[1]
    assert (result.status, result.is_estimate) == ("converged", True)


def test_a_lower_bound_above_the_objective_is_void():
    problem, _ = problem_pair(*random_data("dense"))
    certificate, weights = Certificate(problem, Penalty(problem.features.n_pairs), 1e-6), np.zeros(problem.n_weights)
    objective = certificate.check(Iterate(0, 0, lambda: weights, lambda: 1e6), weights, tries_tangent=False)
    assert certificate.relative_gap(objective) == np.inf


@pytest.mark.parametrize("solver", sorted(set(SOLVERS) - {"gis", "iis"}))
@pytest.mark.parametrize("n_groups", [2000, 5000])
def test_a_light_group_keeps_its_label(n_groups, solver):
    views, rate = np.full(n_groups, 1e6), np.random.default_rng(0).uniform(0.02, 0.1, n_groups)
    views[0], rate[0] = 20, 0.9
    X = sparse.eye_array(n_groups, format="csr")
    model = MaxEntClassifier(solver=solver).fit(X, np.c_[1 - rate, rate], sample_weight=views)
    weight = optimize.brentq(lambda w: 20 * (special.expit(w + model.intercept_[0]) - 0.9) + w, -9, 9)
    assert model.predict_proba(X[[0]])[0, 1] == pytest.approx(special.expit(weight + model.intercept_[0]), abs=0.01)
    assert model.predict_proba(X[[0]])[0, 1] == pytest.approx(0.713, abs=0.01)


@pytest.mark.parametrize(("C", "l1_ratio"), [(1, 0), (1, 1), (1e4, 0), (np.inf, 0)])
def test_a_light_group_without_a_column_of_its_own(C, l1_ratio):
    rate, X = np.random.default_rng(0).uniform(0.02, 0.1, 4001), sparse.eye_array(4001, 4000, format="csr")
    rate[-1], views = 0.9, np.r_[np.full(4000, 1e3), 2 * 4000 / min(C, 1e4)]
    fits = [
        MaxEntClassifier(C, l1_ratio=l1_ratio, tol=tol).fit(X, np.c_[1 - rate, rate], sample_weight=views)
        for tol in (1e-6, 1e-9)
    ]
    assert np.abs(fits[0].predict_proba(X) - fits[1].predict_proba(X)).max() < 0.01


@pytest.mark.parametrize(("weight", "C", "l1_ratio"), [(1, 3, 0), (1, 3, 0.5), (1, 3, 1), (1e3, 1, 0), (1e3, 3e-3, 1)])
def test_rare_labels_and_rare_features_are_right(weight, C, l1_ratio):
    random, n = np.random.default_rng(0), 20_000
    words = (3000 ** random.random((n, 4))).astype(int)
    X = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(n + 1) * 4), (n, 3000))
    y = (X @ random.normal(size=(3000, 3)) + random.gumbel(size=(n, 3))).argmax(axis=1)
    y[np.argsort(-words.min(axis=1))[:3]] = 3
    row_weights = np.where(y == 3, 1, weight)
    fits = [MaxEntClassifier(C, l1_ratio=l1_ratio, tol=tol).fit(X, y, row_weights) for tol in (1e-6, 1e-10)]
    assert np.abs(fits[0].predict_proba(X) - fits[1].predict_proba(X)).max() < 0.01


@pytest.mark.parametrize("ratio", [1e8, 1e12, 1e16])
def test_a_large_finite_weight_is_not_separation(ratio):
    model = MaxEntClassifier(np.inf).fit([[0], [0], [1], [1]], [0, 1, 0, 1], sample_weight=[ratio, 1, 1, 1])
    assert model.result_.converged
    assert model.coef_[0, 0] == pytest.approx(np.log(ratio), abs=1e-3)


def test_a_light_group_that_separates_is_found():
    X, y = np.repeat(np.eye(3)[:, :2], 2, axis=0), [0, 1, 0, 1, 0, 0]
    with pytest.warns(ConvergenceWarning, match="separable"):
        MaxEntClassifier(np.inf).fit(X, y, sample_weight=np.repeat([1e8, 1e8, 1e-8], 2))


def test_l1_with_a_prior_mean_and_bounds():
    X = sparse.random_array((3000, 1200), density=0.01, rng=0)
    y, settings = (
        np.random.default_rng(0).integers(3, size=3000),
        {"l1_ratio": 1, "prior_mean": 0.5, "bounds": (0, None)},
    )
    assert_same_fit(*(MaxEntClassifier(**settings, solver=solver).fit(X, y) for solver in ("auto", "lbfgs")))


def test_a_separated_result_describes_the_weights_returned():
    X = np.array([[1, 0], [0, 0], [0, 1], [0, 0], [0, 1], [0, 0], [0, 1], [0, 0]])
    y, sets = [1, 0, 1, 0, 1, 0, 0, 1], np.repeat(range(4), 2)
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = MaxEntRanker(np.inf, solver="gis").fit(X, y, sets)
    result = model.result_
    assert result.objective == pytest.approx(-model.log_likelihood(X, y, sets), rel=1e-12)
    assert (result.solver, result.history[-1][:2]) == ("gis+newton", (model.n_iter_, result.objective))


@pytest.mark.parametrize("size", [1e-90, 1e-120, 1e-150, 1e-200, 1e-310])
@pytest.mark.parametrize("is_ranker", [False, True])
def test_a_tiny_column_is_fitted_or_refused(size, is_ranker):
    X, y, _ = random_data("dense", 200, 2, 2)

    def fit(X):
        return MaxEntRanker(np.inf).fit(X, y, np.arange(200) // 4) if is_ranker else MaxEntClassifier(np.inf).fit(X, y)

    try:
        outcome = fit(X * [1, size]).result_.objective
    except ValueError as error:
        outcome = str(error)
    assert outcome == pytest.approx(fit(X).result_.objective) or (size < 1e-100 and "column x1 varies" in str(outcome))


@pytest.mark.parametrize("n_rows", [200, 20_000])
@pytest.mark.parametrize("rounded", [lambda hours: round(hours, 12), lambda hours: float(f"{hours:.12g}")])
def test_hours_beside_minutes_are_named_as_dependent(rounded, n_rows):
    random = np.random.default_rng(0)
    minutes, cost, sets = random.integers(10, 200, n_rows), random.normal(size=n_rows), np.arange(n_rows) // 2
    X = np.c_[minutes, [rounded(value / 60) for value in minutes], cost]
    y = random.logistic(size=n_rows) < 1 - minutes / 100 + cost
    with pytest.warns(UserWarning, match="x0, x1 follow from each other"):
        classifier = MaxEntClassifier(np.inf).fit(X, y)
    assert_same_fit(classifier, MaxEntClassifier(np.inf).fit(X[:, ::2], y), is_estimate=True)
    ranker = MaxEntRanker(np.inf).fit(X, y, sets)
    assert_same_fit(ranker, MaxEntRanker(np.inf).fit(X[:, ::2], y, sets), is_estimate=True)
    assert ranker.unidentified_ == ["x0", "x1"]


@pytest.mark.parametrize("longest", [20, 600])
@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize("kind", ["dense", "sparse", "ranker"])
def test_last_digits_that_predict_the_labels_are_not_taken_for_noise(kind, C, longest):
    random, (shops, _, plain, y) = np.random.default_rng(0), shops_and_times(500)
    start = random.uniform(1.6e15, 1.7e15, len(y)).round()
    X = np.c_[start, start + (longest * plain[:, 1]).round()]
    model, sets = (MaxEntRanker(C), [np.arange(len(y)) // 4]) if kind == "ranker" else (MaxEntClassifier(C), [])
    with pytest.warns(ConvergenceWarning, match=r"stalled.*x\d+, x\d+ nearly follow"):
        model.fit(beside(shops, X) if kind == "sparse" else X, y, *sets)


def test_timestamps_under_the_default_prior_do_not_keep_l_bfgs_for_long():
    shops, times, _, y = shops_and_times(1500)
    assert MaxEntClassifier().fit(beside(shops, times), y).n_iter_ < 1000


@pytest.mark.parametrize(
    "settings", [{}, {"bounds": (-20, 20)}, {"l1_ratio": 0.1, "prior_mean": 0.1}, {"l1_ratio": 0.1}]
)
def test_a_small_group_in_the_difference_of_two_common_columns(settings):
    random, n = np.random.default_rng(0), 150_000
    shops = sparse.csr_array((np.ones(n), np.arange(n) % 3000, np.arange(n + 1)))
    twins = np.repeat(1.0 * (random.random((n, 1)) < 0.5), 2, axis=1)
    y = random.logistic(size=n) < twins[:, 0] - 0.5
    twins[:3], y[:3] = (0, 1), False
    X = beside(shops, twins)
    models = MaxEntClassifier(10, **settings), MaxEntClassifier(10, solver="lbfgs", tol=1e-9, **settings)
    found, expected = (model.fit(X, y).predict_proba(X) for model in models)
    assert np.abs(found - expected).max() < 0.01


@pytest.mark.parametrize("n_labels", [2, 3])
def test_exactly_dependent_columns_converge_on_many_sorted_rows(n_labels):
    random, n = np.random.default_rng(0), 2_000_000
    levels = random.integers(3, size=n)
    y = np.minimum((levels > 0) * random.integers(2, size=n) + random.integers(n_labels, size=n), n_labels - 1)
    X = sparse.csr_array((np.ones(n), levels[np.argsort(y, kind="stable")], np.arange(n + 1)))
    y[:] = np.sort(y)
    y[:: n // 1000] = np.arange(1000) % n_labels
    assert MaxEntClassifier(np.inf).fit(X, y).result_.converged


@pytest.mark.parametrize("trace", [1e-4, 1e-5, 1e-6])
def test_one_faint_counterexample_among_many_rows_gives_a_finite_optimum(trace):
    """Long steps gain next to nothing beside this objective, as they do on separable data, but they end gradually."""
    X, y = np.zeros((200_002, 1)), np.arange(200_002) % 2
    X[:2, 0] = trace, 1
    row_weights = np.r_[1, 1, np.full(200_000, 1000)]
    model = MaxEntClassifier(C=np.inf).fit(X, y, row_weights)
    assert model.result_.converged
    assert model.predict_proba([[1]])[0, 0] < 0.01
