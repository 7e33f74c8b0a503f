"""Running sums and the whole fit, against plain columns."""

import numpy as np
import pytest
from scipy import optimize, special

from maxent_fast import MaxEntSpeciesModel
from maxent_fast.species import reference
from maxent_fast.species.training import Records, Sample, Training
from tests.species.samples import landscape


def as_columns(training):
    features = training.problem.runs.at(np.arange(training.problem.n_weights))
    return (
        reference.columns(features, ranked.points) for ranked in (training.sample.background, training.sample.clamped)
    )


@pytest.mark.parametrize("most_knots", [None, 9])
@pytest.mark.parametrize("adds", [True, False])
@pytest.mark.parametrize(("classes", "n_background"), [("lqpht", 301), ("l", 40_000), ("t", 50)])
def test_the_loss_its_gradient_and_its_hessian(n_threads, classes, n_background, adds, most_knots):
    X, y = landscape(30, n_background)
    random = np.random.default_rng(0)
    training = Training(
        Sample(Records.of(X, y, random.uniform(1, 9, len(y)), ()), adds, n_threads), classes, most_knots
    )
    problem, (F, presences) = training.problem, as_columns(training)
    weights, gradient = random.normal(0, 0.1, problem.n_weights), np.empty(problem.n_weights)
    scores = F @ weights + training.sample.log_bias
    p, means = special.softmax(scores), np.clip(presences, 0, 1).mean(axis=0)
    assert problem.evaluate(weights, gradient) == pytest.approx(special.logsumexp(scores) - means @ weights, rel=1e-12)
    np.testing.assert_allclose(gradient, p @ F - means, atol=1e-12)
    np.testing.assert_allclose([F.min(axis=0), F.max(axis=0)], np.outer([0, 1], np.ones(len(means))), atol=1e-12)
    chosen = np.arange(0, problem.n_weights, 1 + problem.n_weights // 40)
    factor, right = (
        problem.sampled_hessian(weights, chosen, np.full(len(chosen), 1e9)).added,
        np.cov(F[:, chosen].T, aweights=p, ddof=0),
    )
    np.testing.assert_allclose((factor.T @ factor).toarray(), right, atol=1e-10)
    assert (problem.hessian_diagonal(weights)[chosen] >= right.diagonal() - 1e-12).all()


def test_every_midpoint_is_a_knot_and_the_strengths_are_maxents():
    X = {"x": [1, 2, 2, 4, 0, 8, 8], "c": [7, 7, 7, 7, 7, 5, 5]}
    training = Training(Sample(Records.of(X, [1, 1, 1, 1, 0, 0, 0], None, ["c"]), True, 1), "lht")
    features = training.problem.runs.at(np.arange(training.problem.n_weights))
    assert features.lows.tolist() == [0, 0.5, 1.5, 3, 6, 0, 0, 0, 0, 1.5, 3, 0, 1]
    assert features.highs[5:9].tolist() == [0.5, 1.5, 3, 6]
    deviation = np.std([1, 2, 2, 4], ddof=1) / 8
    expected = [3 * deviation / 2, *[3 * 0.5 * 0.5 / 2] * 8, *[3 * 1.96 * 0.5 / 2] * 2, 3 * 0.001, 1 / 8]
    np.testing.assert_allclose(training.penalty(3).l1, expected)


@pytest.mark.parametrize(("classes", "has_bias"), [("lqph", False), ("lqht", True)])
def test_the_fit_is_the_optimum_of_the_plain_columns(classes, has_bias, monkeypatch):
    X, y = landscape(40, 100)
    X["heat"], bias = X["heat"].round(), np.linspace(1, 5, 140) if has_bias else None
    training = Training(Sample(Records.of(X, y, bias, ()), True, 1), classes)
    (F, presences), betas = as_columns(training), training.penalty(1).l1
    offsets = training.sample.log_bias if has_bias else 0

    def objective(parts):
        weights = np.subtract(*np.split(parts, 2))
        scores = F @ weights + offsets
        gradient = special.softmax(scores) @ F - presences.mean(axis=0)
        loss = special.logsumexp(scores) - presences.mean(axis=0) @ weights
        return loss + np.tile(betas, 2) @ parts, np.append(betas + gradient, betas - gradient)

    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 20_000}
    best = optimize.minimize(
        objective, np.zeros(2 * len(betas)), jac=True, bounds=optimize.Bounds(0), options=options
    ).fun
    for many in (10**9, 0):
        monkeypatch.setattr("maxent_fast.species.training.MANY_FEATURES", many)
        monkeypatch.setattr("maxent_fast.species.training.COARSE_KNOTS", 10)
        result = MaxEntSpeciesModel(classes).fit(X, y, bias).result_
        assert (result.converged, result.is_estimate) == (True, False)
        assert -1e-7 < result.objective / best - 1 <= result.bound + 1e-12 <= 1.1e-6
