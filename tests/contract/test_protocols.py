"""Each protocol that a layout offers gives the reference's answers. The test of one that it lacks is skipped."""

import numpy as np
import pytest

from maxent_fast import problem as protocols
from maxent_fast.features import ChainFeatures
from maxent_fast.penalty import Penalty
from tests.problems import assert_close, assert_sampled_hessian_agrees, random_weights


def needs(protocol, case):
    if not isinstance(case.problem, protocol):
        pytest.skip(f"it does not offer {getattr(protocol, '__name__', protocol)}")
    return case


def test_the_loss_and_its_gradient(case):
    problem, expected = case
    weights, (gradient, right) = random_weights(problem), np.empty((2, problem.n_weights))
    loss, before = expected.evaluate(weights, right), weights.copy()
    assert_close(problem.evaluate(weights), loss)
    assert_close(problem.evaluate(weights, gradient), loss)
    assert_close(gradient, right, 1e-11)
    assert_close(problem.evaluate(weights, gradient, single_precision=True), loss, 1e-6)
    assert_close(gradient, right, 1e-4)
    np.testing.assert_array_equal(weights, before)


def test_a_fused_pass_gives_the_loss_its_gradient_and_its_hessian(case):
    problem, expected = needs(protocols.HasFusedHessian, case)
    weights, (gradient, right) = random_weights(problem), np.empty((2, problem.n_weights))
    assert_close(problem.evaluate_with_hessian(weights, gradient), expected.evaluate(weights, right))
    assert_close(gradient, right, 1e-11)
    for point in (weights, weights / 2):
        assert_close(problem.hessian(point).matrix(), expected.hessian(point).matrix(), 1e-10)


def test_the_diagonal_is_the_hessians_or_above_it(case):
    problem, expected = case
    weights = random_weights(problem)
    # A chain's leaves out how the labels of neighbours go together.
    least = 0.5 if isinstance(getattr(problem, "features", None), ChainFeatures) else 1 - 1e-3
    assert (problem.hessian_diagonal(weights) >= least * expected.hessian_diagonal(weights)).all()


def test_a_pass_repeats_to_the_bit(layout, n_threads):
    problems = [layout(n_threads).problem for _ in range(2)]
    gradients = np.empty((2, problems[0].n_weights))
    losses = {each.evaluate(random_weights(each), out) for each, out in zip(problems, gradients, strict=True)}
    assert (len(losses), gradients[0].tobytes()) == (1, gradients[1].tobytes())


def test_the_hessian(case):
    problem, expected = needs(protocols.HasHessian, case)
    weights, direction = random_weights(problem), random_weights(problem, seed=2)
    hessian, right = problem.hessian(weights), expected.hessian(weights).matrix()
    assert_close(hessian.matrix(), right, 1e-11)
    assert_close(hessian.diagonal(), right.diagonal(), 1e-11)
    assert_close(hessian.product(direction), right @ direction, 1e-11)
    assert_close(problem.hessian(weights, single_precision=True).product(direction), right @ direction, 1e-4)
    assert_close(problem.score_range(direction), expected.score_range(direction))
    assert 0 < problem.pass_work < problem.matrix_work


def test_the_preconditioner_is_symmetric_and_positive(case):
    problem, _ = needs(protocols.HasHessian | protocols.HasPreconditioner, case)
    weights, ridge = random_weights(problem), np.full(problem.n_weights, 0.5)
    has_own = isinstance(problem, protocols.HasPreconditioner)
    precondition = problem.preconditioner(weights, ridge) if has_own else problem.hessian(weights).preconditioner(ridge)
    matrix = np.array([precondition(unit) for unit in np.eye(problem.n_weights)])
    assert_close(matrix, matrix.T)
    assert np.linalg.eigvalsh(matrix).min() > 0


def test_what_the_certificate_asks_about_rows_and_columns(case):
    problem, expected = needs(protocols.HasHessian, case)
    assert problem.row_weight_range == pytest.approx(expected.row_weight_range)
    ranges = np.array([expected.score_range(unit) for unit in np.eye(problem.n_weights)])
    assert ((ranges / 2 <= problem.column_units()) & (problem.column_units() <= 2 * ranges)).all()
    weights, even = random_weights(problem), problem.evenly_weighted()
    assert_close(even.evaluate(weights), expected.evenly_weighted().evaluate(weights))
    assert even.row_weight_range[0] >= 1


def test_a_feasible_dual_point_lies_under_the_loss(case):
    problem, expected = needs(protocols.HasIntercepts, case)
    weights, first = random_weights(problem, scale=0.002), problem.n_weights - expected.n_intercepts
    for _ in range(5 * bool(expected.n_intercepts)):
        expected.evaluate(weights, gradient := np.empty_like(weights))
        weights[first:] -= np.linalg.pinv(expected.hessian(weights).among(slice(first, None)), 1e-9) @ gradient[first:]
    weights[first:] += random_weights(problem, scale=0.01)[first:]
    constant, gradient = problem.feasible_dual_point(weights)
    assert np.abs(gradient[first:]).sum() < 1e-9
    assert -1e-12 < 1 - (constant + gradient @ weights) / expected.evaluate(weights) < 1e-3
    for seed in range(3):
        other = weights + random_weights(problem, 10.0**-seed, seed)
        assert expected.evaluate(other) >= constant + gradient @ other


def test_centring_keeps_the_loss_and_does_not_raise_the_penalty(layout, penalty_of):
    problem, expected = case = needs(protocols.HasFlatDirections, layout(1))
    penalty, weights = penalty_of(case), random_weights(problem) + 1
    before = expected.evaluate(weights), penalty.value(weights)
    problem.centre(weights, penalty)
    assert_close(expected.evaluate(weights), before[0])
    assert penalty.value(weights) <= before[1]


def test_removing_rounding_restores_a_gradient(layout):
    problem, _ = needs(protocols.HasFlatDirections, layout(1))
    weights, gradient = random_weights(problem), np.empty(problem.n_weights)
    problem.evaluate(weights, gradient)
    spoilt, curvatures = gradient.copy(), np.zeros_like(gradient)
    # An intercept, or with none a weight, which several labels have unless there are only two.
    spoilt[-1], curvatures[-1] = spoilt[-1] + (problem.features.width > 1), 1
    problem.remove_rounding(spoilt, curvatures)
    assert_close(spoilt, gradient)


def test_cells_give_the_hessian_among_their_features(case):
    problem, expected = needs(protocols.HasSampledHessian, case)
    assert_sampled_hessian_agrees(problem, expected, stride=2)


@pytest.mark.parametrize("kind", ["gis", "iis", "scgis"])
def test_a_scaling_step_lowers_the_objective(case, penalty_of, kind):
    problem, expected = needs(protocols.HasColumnSweep if kind == "scgis" else protocols.HasTotals, case)
    scaler = problem.sequential_scaler() if kind == "scgis" else problem.simultaneous_scaler(own_totals=kind == "iis")
    penalty, weights, (gradient, right) = penalty_of(case), random_weights(problem), np.empty((2, problem.n_weights))
    penalty.clip(weights)
    assert_close(scaler.evaluate(weights, gradient), loss := expected.evaluate(weights, right))
    assert_close(gradient, right, 1e-10)
    updated = scaler.update(weights, penalty)
    assert expected.evaluate(updated) + penalty.value(updated) < loss + penalty.value(weights)


@pytest.mark.parametrize("single_precision", [False, True])
def test_dual_ascent_rises_and_knows_its_distance_from_the_model(case, single_precision):
    problem, expected = needs(protocols.HasRowSweep, case)
    penalty, tolerance = Penalty(problem.n_weights - expected.n_intercepts, l2=100), 1e-4 if single_precision else 1e-10
    rows = problem.dual_rows(penalty, single_precision=single_precision)
    state = rows.dual(np.zeros(problem.n_weights), protocols.Proximal(rate=0.01, intercept_rate=0.01))
    # At first each row is sure of its own outcome.
    weights, firsts = random_weights(problem), expected.firsts
    loss, differences = state.disagreements(weights)
    assert_close(loss, expected.evaluate(weights))
    apart = np.abs(np.exp(expected.log_probabilities(weights)) - np.sign(expected.counts))
    assert_close(differences, np.maximum.reduceat(apart, firsts))
    gains = [state.ascend(np.arange(len(firsts))) for _ in range(3)]
    state.move_centre(0)
    weights, (loss, gaps) = state.iterate(), state.row_gaps()
    assert gains[0] > gains[1] > gains[2] > 0
    assert_close(loss, expected.evaluate(weights), tolerance)
    # Pinsker's inequality.
    assert (2 * state.disagreements(weights)[1] ** 2 <= gaps / rows.row_weights + tolerance).all()


def test_the_largest_pseudo_gradient_is_found_without_storing_it(layout, penalty_of):
    problem, _ = case = layout(1)
    penalty, weights, (gradient, pseudo_gradient) = (
        penalty_of(case),
        random_weights(problem),
        np.empty((2, problem.n_weights)),
    )
    weights[::3] = 0
    problem.evaluate(weights, gradient)
    penalty.value_and_pseudo_gradient(weights, gradient, pseudo_gradient)
    assert penalty.largest_pseudo_gradient(weights, gradient) == pytest.approx(np.abs(pseudo_gradient).max())
