import numpy as np
import pytest
from scipy import sparse, special

from maxent_fast.layouts.candidates import CandidateProblem, Order, Rows
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from tests.problems import FORMS, assert_close, problem_pair, random_data, random_sets, random_weights

SIZES = {
    "small": np.tile([1, 2, 5, 3, 9], 200),
    "past a block": np.array([700, 2, 300, 1, 1500]),
    "one large": np.array([5003]),
    "mixed": np.array([3, 4, 2500, 1, 7, 2100, 2]),
}


def assert_same_derivatives(problem, oracle, weights):
    gradient, expected = np.empty((2, len(weights)))
    loss, hessian = oracle.evaluate(weights, expected), oracle.hessian(weights)
    assert problem.evaluate(weights) == pytest.approx(loss, rel=1e-12)
    assert problem.evaluate(weights, gradient) == pytest.approx(loss, rel=1e-12)
    assert_close(gradient, expected, 1e-11)
    assert_close(problem.hessian_diagonal(weights), hessian.matrix().diagonal(), 1e-11)
    assert_close(problem.hessian(weights).matrix(), hessian.matrix(), 1e-11)
    assert_close(problem.hessian(weights).product(expected), hessian.product(expected), 1e-11)


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("form", FORMS)
def test_passes_match_the_reference(isa, n_threads, form, sizes):
    problem, oracle = random_sets(form, SIZES[sizes], n_threads=n_threads, has_offsets=form != "counts")
    weights = random_weights(problem)
    assert_same_derivatives(problem, oracle, weights)
    assert_close(problem.probabilities(weights), np.exp(oracle.log_probabilities(weights)))
    assert_close(problem.observed, oracle.observed)
    assert_close(problem.score_range(weights), oracle.score_range(weights))
    assert_close(problem.evaluate(0 * weights), oracle.evaluate(0 * weights))
    residuals = oracle.F * (oracle.masses(weights) - oracle.counts)[:, None]
    expected = np.add.reduceat(residuals.toarray(), oracle.firsts)
    assert_close(sparse.csr_array(problem.set_gradients(weights)).toarray(), expected, 1e-11)


@pytest.mark.parametrize("n_columns", [2, 3, 4, 5, 8, 13, 16, 21, 40])
def test_every_width_of_dense_rows(isa, n_columns):
    problem, oracle = random_sets("dense", np.array([4, 1, 2100, 70, 3]), n_columns)
    assert_same_derivatives(problem, oracle, random_weights(problem))


@pytest.mark.parametrize("sizes", ["small", "mixed"])
def test_extreme_scores_stay_finite(isa, n_threads, sizes):
    problem, oracle = random_sets("dense", SIZES[sizes], n_threads=n_threads)
    weights, (gradient, expected) = random_weights(problem, scale=500), np.empty((2, problem.n_weights))
    assert problem.evaluate(weights, gradient) == pytest.approx(oracle.evaluate(weights, expected), rel=1e-12)
    assert_close(gradient, expected, 1e-10)


@pytest.mark.parametrize("form", ["dense", "signed"])
def test_moments_follow_scores_that_keep_rising(isa, n_threads, form):
    random = np.random.default_rng(0)
    X = random_data(form, 6000, 7)[0]
    centre, weights, offsets = random.normal(size=7), random.normal(size=7), np.linspace(0, 900, 6000)
    offsets[:700] = -np.inf
    centred, scores = sparse.csr_array(X).toarray() - centre, np.empty(6000)
    found = Rows(Matrix.of(X), n_threads).moments(weights, centre, offsets, Order.MATRIX, scores_out=scores)
    np.testing.assert_allclose(scores, centred @ weights + offsets, atol=1e-12)
    assert_close(found.log_normaliser, special.logsumexp(scores))
    assert_close(found.mean, special.softmax(scores) @ centred)
    assert_close(found.covariance, np.cov(centred.T, aweights=special.softmax(scores), ddof=0), 1e-11)


def test_column_ranges_show_nan_and_infinity(isa, n_threads):
    X = np.random.default_rng(0).normal(size=(9000, 7))
    X[8999, 1], X[0, 6] = np.nan, np.inf
    lowest, highest = Rows(Matrix.viewing(X), n_threads).column_ranges
    is_finite = np.isfinite(X).all(axis=0)
    np.testing.assert_array_equal(lowest, np.where(is_finite, X.min(axis=0), np.nan))
    np.testing.assert_array_equal(highest, np.where(is_finite, X.max(axis=0), np.nan))


@pytest.mark.parametrize("kind", ["gis", "iis", "scgis"])
@pytest.mark.parametrize("form", FORMS)
def test_scaling_updates_match_the_reference(isa, n_threads, form, kind):
    results = []
    for problem in random_sets(form, SIZES["small"], n_columns=5, n_threads=n_threads):
        simultaneous = problem.simultaneous_scaler
        scaler = problem.sequential_scaler() if kind == "scgis" else simultaneous(own_totals=kind == "iis")
        weights, gradient = random_weights(problem), np.empty(5)
        loss = scaler.evaluate(weights, gradient)
        results.append((loss, gradient, scaler.update(weights, Penalty(5, l2=3, l1=20))))
    for found, expected in zip(*results, strict=True):
        assert_close(found, expected, 1e-9)


def test_a_pass_repeats_to_the_bit(n_threads):
    problems = [random_sets("dense", SIZES["mixed"], n_threads=n_threads)[0] for _ in range(2)]
    first, second = (problem.sums(random_weights(problem), Order.MATRIX) for problem in problems)
    assert first.loss == second.loss
    assert first.curvature.tobytes() == second.curvature.tobytes()


@pytest.mark.parametrize("seed", range(40))
def test_the_class_layout_equals_its_expansion(seed):
    random = np.random.default_rng(seed)
    n_rows, n_columns, n_labels = random.integers([20, 2, 2], [90, 14, 12])
    X, labels, row_weights = random_data(random.choice(FORMS), n_rows, n_columns, n_labels, seed)
    observed, intercept = random.random(2) < 0.5
    classes, _ = problem_pair(X, labels, row_weights, observed=observed, intercept=bool(intercept))
    counts = (np.eye(n_labels)[labels] * row_weights[:, None]).reshape(-1)
    matrix, starts = Matrix.of(classes.features.expand(X)), np.arange(n_rows + 1) * n_labels
    candidates, weights = CandidateProblem(matrix, starts, counts), random_weights(classes, seed=seed)
    assert_same_derivatives(candidates, classes, weights)


@pytest.mark.parametrize("starts", [[], [0, 3], [1, 4], [0, 2, 2, 4], [0, 3, 2, 4], [0, 9]])
def test_sets_that_do_not_cover_the_rows_are_refused(starts):
    with pytest.raises(ValueError, match="cover the rows"):
        CandidateProblem(Matrix.of(np.ones((4, 2))), np.array(starts), np.ones(4))
