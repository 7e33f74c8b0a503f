"""The contract of the class-by-predicate layout: every form, instruction set and thread count equals the reference."""

import functools

import numpy as np
import pytest
from scipy import sparse

from maxent_fast.features import ClassFeatures
from maxent_fast.layouts.classes import ClassProblem, Output, dual_points, passes, predict
from maxent_fast.layouts.matrix import Matrix
from maxent_fast.penalty import Penalty
from maxent_fast.problem import Proximal
from tests.problems import (
    FORMS,
    assert_close,
    assert_sampled_hessian_agrees,
    penalty_for,
    problem_pair,
    random_data,
    random_weights,
)

# Form, labels, observed pairs, intercept. The widths fall short of, fill and overflow every size of vector and tile.
CASES = [
    ("binary", 2, False, True),
    ("binary", 10, False, True),
    ("binary", 5, True, False),
    ("counts", 3, False, False),
    ("counts", 2, True, True),
    ("signed", 2, False, False),
    ("signed", 8, False, True),
    ("signed", 70, False, True),
    ("signed", 7, True, True),
    ("dense", 2, False, True),
    ("dense", 13, False, False),
    ("dense", 33, False, True),
    ("dense", 43, False, True),
    ("dense", 3, True, True),
]


@functools.cache
def _case(form, n_labels, observed, intercept):
    """Enough rows for three threads to start, and not a whole number of blocks."""
    data = random_data(form, 4001 if n_labels < 10 else 701, 37 if n_labels < 10 else 13, n_labels)
    return data, problem_pair(*data, observed=observed, intercept=intercept)


@pytest.fixture(params=CASES, ids=lambda case: "-".join(map(str, case)))
def pair(request, isa, n_threads):
    _, (cached, expected) = _case(*request.param)
    return ClassProblem(cached.matrix, cached.labels, cached.row_weights, cached.features, n_threads), expected


@pytest.mark.parametrize("owned_ranges", [False, True])
def test_loss_and_expectations(pair, owned_ranges, monkeypatch):
    if owned_ranges:
        monkeypatch.setattr(passes, "MAX_PRIVATE_BYTES", 0)
        monkeypatch.setattr(passes, "MIN_ENTRIES_PER_SUM", np.inf)
        monkeypatch.setattr(passes, "MAX_PADDED_DOUBLES", 0)
    compiled, expected = pair
    weights = random_weights(compiled)
    gradient, expected_gradient = np.empty((2, compiled.n_weights))
    loss = expected.evaluate(weights, expected_gradient)
    assert_close(compiled.evaluate(weights, gradient), loss)
    assert_close(gradient, expected_gradient)
    assert_close(compiled.observed, expected.observed)
    assert_close(compiled.evaluate(weights, gradient, single_precision=True), loss, 1e-6)
    assert_close(gradient, expected_gradient, 1e-4)


def test_curvature(pair):
    compiled, expected = pair
    weights, direction = random_weights(compiled), random_weights(compiled, seed=2)
    hessian, expected_hessian = compiled.hessian(weights), expected.hessian(weights)
    product = expected_hessian.product(direction)
    assert_close(hessian.product(direction), product)
    assert_close(compiled.hessian(weights, single_precision=True).product(direction), product, 1e-4)
    assert_close(compiled.hessian_diagonal(weights), expected_hessian.diagonal(), 1e-4)
    assert_close(compiled.score_range(direction), expected.score_range(direction))
    if compiled.n_weights < 150:
        assert_close(hessian.matrix() @ direction, product)


@pytest.mark.parametrize("n_columns", [1, 11, 12, 30])
def test_the_dense_hessian_at_the_edges_of_its_panels(n_columns, isa, n_threads):
    compiled, expected = problem_pair(*random_data("dense", 4001, n_columns, 3), n_threads=n_threads)
    weights, direction = random_weights(compiled), random_weights(compiled, seed=2)
    assert_close(compiled.hessian(weights).matrix() @ direction, expected.hessian(weights).product(direction))


def test_predictions(pair):
    compiled, expected = pair
    features, weights = compiled.features, random_weights(compiled)
    pairs, intercepts = weights[: features.n_pairs], np.zeros(features.width)
    intercepts[: len(weights) - features.n_pairs] = weights[features.n_pairs :]
    if features.pair_starts is None:
        coef = pairs.reshape(-1, features.width).T
    else:
        coef = sparse.csc_array((pairs, features.pair_labels, features.pair_starts))

    def answers(output):
        return predict(compiled.matrix, coef, intercepts, features.n_labels, output, compiled.n_threads)

    logs = expected.log_probabilities(weights).reshape(-1, features.n_labels)
    assert_close(answers(Output.LOG_PROBABILITIES), logs)
    assert_close(answers(Output.PROBABILITIES), np.exp(logs))
    assert (answers(Output.BEST_LABELS)[:, 0] == logs.argmax(axis=1)).all()


@pytest.mark.parametrize("single_precision", [False, True])
def test_a_round_of_dual_ascent_keeps_its_identities(pair, single_precision):
    """The weights follow from the distributions, and the rows' gaps add up to the duality gap."""
    compiled, expected = pair
    n = compiled.features.n_pairs
    rows = compiled.dual_rows(penalty := Penalty(n, l2=100, l1=0.5), single_precision=single_precision)
    state = rows.dual(np.zeros(compiled.n_weights), Proximal(rate=0.01, intercept_rate=0.01))
    gains = [state.ascend(np.arange(len(compiled.labels))) for _ in range(3)]
    state.move_centre(0)
    weights, (loss, gaps), tolerance = state.iterate(), state.row_gaps(), 1e-4 if single_precision else 1e-10
    assert gains[0] > gains[1] > gains[2] > 0
    assert_close(loss, expected.evaluate(weights), tolerance)
    assert_close(state.squared_norm(), weights[:n] @ weights[:n], tolerance)
    assert_close(state.penalty_value(), penalty.value(weights), tolerance)
    if not compiled.features.has_intercept:
        constant, gradient = state.feasible_dual_point()
        assert_close(weights, -np.sign(gradient) * np.maximum(0.01 * np.abs(gradient) - 0.005, 0), 10 * tolerance)
        assert abs(loss - constant - gradient @ weights - gaps.sum()) < tolerance * loss


def test_recomputing_the_dual_weights_changes_only_their_rounding(pair):
    compiled, _ = pair
    l2, l1, mean = np.random.default_rng(0).uniform(0.1, 1, (3, compiled.features.n_pairs))
    rows = compiled.dual_rows(Penalty(len(l2), l2, l1, mean, upper=0.8), single_precision=False)
    state = rows.dual(np.zeros(compiled.n_weights), Proximal(rate=0.01, intercept_rate=0.01))
    for momentum in (0.5, 0.0):
        state.ascend(np.arange(len(compiled.labels)))
        state.move_centre(momentum)
    before = state._weights.copy()
    state._weights[:] = 1
    state.recompute()
    assert_close(state._weights, before, 1e-9)


@pytest.mark.parametrize("max_anchors", [0, 1024])
def test_a_feasible_dual_point_lies_under_the_loss_and_close_to_it(pair, max_anchors, monkeypatch):
    monkeypatch.setattr(dual_points, "MAX_ANCHORS", max_anchors)
    compiled, expected = pair
    features, weights = compiled.features, random_weights(compiled, scale=0.002)
    if features.has_intercept:
        shares = np.log(np.bincount(compiled.labels, compiled.row_weights))
        weights[features.n_pairs :] += (shares - shares[0])[-features.width :]
    constant, gradient = compiled.feasible_dual_point(weights)
    loss = expected.evaluate(weights)
    assert np.abs(gradient[features.n_pairs :]).sum() < 1e-9
    assert -1e-12 < 1 - (constant + gradient @ weights) / loss < 1e-3
    for seed in range(3):
        other = weights + random_weights(compiled, 10.0**-seed, seed)
        assert expected.evaluate(other) >= constant + gradient @ other


@pytest.mark.parametrize("case", CASES[:9])
def test_cells_give_the_hessian_among_their_features(case, isa):
    _, (cached, expected) = _case(*case)
    compiled = ClassProblem(cached.matrix, cached.labels, cached.row_weights, cached.features)
    assert_sampled_hessian_agrees(compiled, expected, stride=3)


@pytest.mark.parametrize("seed", range(30))
def test_random_shapes(seed, isa):
    random = np.random.default_rng(seed)
    n_labels = random.integers(2, 40)
    data = random_data(random.choice(FORMS), n_labels + random.integers(200), random.integers(1, 40), n_labels, seed)
    observed, intercept = random.random(2) < 0.5
    compiled, expected = problem_pair(*data, observed=observed, intercept=bool(intercept))
    weights = random_weights(compiled, 10 ** random.uniform(-2, 2.5), seed)
    gradient, expected_gradient = np.empty((2, compiled.n_weights))
    assert_close(compiled.evaluate(weights, gradient), expected.evaluate(weights, expected_gradient))
    assert_close(gradient, expected_gradient)


@pytest.mark.parametrize("form", FORMS)
def test_the_reference_has_the_derivatives_of_its_loss(form):
    _, problem = problem_pair(*random_data(form))
    weights, direction, (above, below, gradient) = (
        random_weights(problem),
        random_weights(problem, seed=2),
        np.empty((3, problem.n_weights)),
    )
    rise = problem.evaluate(weights + 1e-6 * direction, above) - problem.evaluate(weights - 1e-6 * direction, below)
    problem.evaluate(weights, gradient)
    assert_close(rise / 2e-6, gradient @ direction, 1e-6)
    assert_close((above - below) / 2e-6, problem.hessian(weights).matrix() @ direction, 1e-6)


@pytest.mark.parametrize("prior", ["l2", "l1", "both"])
@pytest.mark.parametrize("observed", [False, True])
def test_centring_keeps_the_loss_and_finds_the_cheapest_shift(prior, observed):
    problem, _ = problem_pair(*random_data("binary"), observed=observed)
    penalty, weights = penalty_for(problem, prior), random_weights(problem) + 1
    loss = problem.evaluate(weights)
    problem.centre(weights, penalty)
    assert_close(problem.evaluate(weights), loss)
    for shift in (-1e-3, 1e-3):
        assert penalty.value(weights + shift * (np.arange(len(weights)) < 4)) >= penalty.value(weights) - 1e-12


def test_the_preconditioner_is_symmetric_and_positive():
    problem, _ = problem_pair(*random_data("counts"))
    ridge = Penalty(problem.features.n_pairs, 0.5).per_weight(0.5, problem.n_weights)
    precondition = problem.hessian(random_weights(problem)).preconditioner(ridge)
    matrix = np.array([precondition(unit) for unit in np.eye(problem.n_weights)])
    assert_close(matrix, matrix.T)
    # All but the direction that moves every intercept alike.
    assert (np.linalg.eigvalsh(matrix)[1:] > 1e-6).all()


@pytest.mark.parametrize("owned_ranges", [False, True])
@pytest.mark.parametrize("n_threads", [1, 3, 8, 32])
@pytest.mark.parametrize(("form", "n_labels"), [("signed", 2), ("signed", 9), ("dense", 2), ("dense", 45)])
def test_double_precision_reads_single_precision_rows_in_place(form, n_labels, n_threads, owned_ranges, monkeypatch):
    if owned_ranges:
        monkeypatch.setattr(passes, "MAX_PRIVATE_BYTES", 0)
        monkeypatch.setattr(passes, "MIN_ENTRIES_PER_SUM", np.inf)
    X, labels, row_weights = random_data(form, 4001, 14, n_labels)
    compiled = problem_pair(X.astype(np.float32), labels, row_weights, n_threads=n_threads)[0]
    expected = problem_pair(X.astype(np.float32).astype(float), labels, row_weights)[1]
    weights, (gradient, right) = random_weights(compiled), np.empty((2, compiled.n_weights))
    assert compiled.exact.matrix.values.dtype == np.float32
    assert_close(compiled.evaluate(weights, gradient), expected.evaluate(weights, right))
    assert_close(gradient, right)
    assert_close(compiled.hessian(weights).diagonal(), expected.hessian(weights).diagonal())
    if n_labels < 10:
        assert_close(compiled.hessian(weights).matrix() @ weights, expected.hessian(weights).product(weights))


@pytest.mark.parametrize("n_labels", [2, 5])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_hessian_too_large_for_memory_multiplies_by_blocks(monkeypatch, n_labels, form):
    random = np.random.default_rng(0)
    X, labels = random.poisson(0.7, (101, 6)).astype(float), random.integers(n_labels, size=101)
    problem = ClassProblem(Matrix.of(form(X)), labels, random.random(101), ClassFeatures(6, n_labels, True), 2)
    weights, direction = random.normal(size=(2, problem.n_weights))
    whole = problem.hessian(weights).product(direction)
    monkeypatch.setattr("maxent_fast.layouts.classes.hessian.machine_memory", lambda: 0)
    monkeypatch.setattr("maxent_fast.layouts.classes.hessian.BLOCK_CELLS", 40)
    np.testing.assert_allclose(problem.hessian(weights).product(direction), whole, rtol=1e-10, atol=1e-12)
