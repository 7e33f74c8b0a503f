"""Distributions and weights by each solver, with their histories."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from maxent_fast import InfeasibleError, balance, maxent_distribution, rake, reference
from maxent_fast.penalty import Penalty
from maxent_fast.solvers import minimise

WORDS = ["dans", "en", "à", "au cours de", "pendant"]
BERGER = {("dans", "en"): 0.3, ("dans", "à"): 0.5}
SAMPLE = {"area": ["town", "town", "farm", "farm", "town"], "age": ["old", "young", "old", "young", "old"]}
MARGINS = {"area": {"town": 55, "farm": 45}, "age": {"old": 30, "young": 70}}
every_solver = pytest.mark.parametrize("solver", ["newton", "lbfgs", "scgis", "iis", "gis"])


@every_solver
def test_bergers_example(solver):
    found = maxent_distribution(WORDS, BERGER, solver=solver)
    np.testing.assert_allclose(found.probabilities, [0.186, 0.114, 0.314, 0.193, 0.193], atol=5e-4)
    np.testing.assert_allclose(found.expectations, [0.3, 0.5], atol=1e-10)
    history = found.result_.history
    assert (found.status, found.result_.solver.split("+")[0]) == ("converged", solver)
    assert [record.iteration for record in history] == list(range(found.result_.n_iter + 1))
    np.testing.assert_allclose([history[0].objective, history[-1].objective], [np.log(5), found.entropy])


@every_solver
@pytest.mark.parametrize("seed", range(4))
def test_signed_columns_ranges_and_a_prior(solver, seed):
    random = np.random.default_rng(seed)
    F, prior = random.normal(size=(40, 4)), random.random(40)
    means = random.dirichlet(np.ones(40)) @ F
    targets = [means[0], (means[1], None), (means[2] - 0.01, means[2] + 0.01), (None, means[3])]
    found, right = (maxent_distribution(F, targets, prior=prior, solver=name) for name in (solver, "auto"))
    assert found.status == "converged"
    np.testing.assert_allclose(found.probabilities, right.probabilities, atol=1e-8)


@pytest.mark.parametrize("solver", ["gis", "iis"])
def test_the_iterates_are_the_textbooks(solver):
    F, counts = np.array([[1, 1], [1, 0], [0, 1], [0, 0], [0, 0]]), np.array([0.2, 0.1, 0.3, 0.2, 0.2])
    problem = reference.CandidateProblem(F, np.array([0, 5]), counts)
    with pytest.warns(ConvergenceWarning, match="after 3 iterations"):
        found = maxent_distribution(WORDS, BERGER, solver=solver, max_iter=3)
    assert found.status == "iteration limit"
    np.testing.assert_allclose(found.coef, minimise(problem, Penalty(2), solver=solver, max_iter=3)[0], rtol=1e-9)


@every_solver
def test_boundaries_and_conflicts_are_found_whatever_the_solver(solver):
    edge = maxent_distribution("abcd", {("a", "b"): 0.4, ("b", "c"): 0.7, "a": 0.3, "c": 0.6}, solver=solver)
    assert (edge.status, edge.probabilities[3]) == ("boundary", 0)
    with pytest.raises(InfeasibleError):
        maxent_distribution("abc", {"a": 0.6, "b": 0.5}, solver=solver)


@every_solver
def test_weights(solver):
    np.testing.assert_allclose(rake(SAMPLE, MARGINS, solver=solver).weights, rake(SAMPLE, MARGINS).weights, rtol=1e-7)
    balanced = balance({"age": [20, 60]}, {"age": 30}, solver=solver)
    np.testing.assert_allclose(balanced.weights, [0.75, 0.25], rtol=1e-7)
    assert balanced.result_.n_iter > 1


def test_a_solver_that_cannot_keep_bounds_is_named():
    with pytest.raises(ValueError, match="solver='gis' cannot run on weights with bounds"):
        rake(SAMPLE, MARGINS, bounds=(8, 38), solver="gis")
    found, right = (rake(SAMPLE, MARGINS, bounds=(8, 38), solver=name) for name in ("lbfgs", "auto"))
    np.testing.assert_allclose(found.weights, right.weights, rtol=1e-7)


def test_the_histories_can_be_plotted():
    plot = pytest.importorskip("maxent_fast.plot")
    figure = plot.convergence(*(maxent_distribution(WORDS, BERGER, solver=name) for name in ("gis", "newton")))
    gis, newton = figure.axes[0].lines
    assert len(gis.get_xdata()) > len(newton.get_xdata()) > 1
    plot.plt.close(figure)
