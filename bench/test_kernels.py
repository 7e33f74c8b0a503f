"""Each kernel of the solvers beside the reference: pytest bench"""

import functools

import numpy as np
import pytest

from bench.generated import synthetic
from bench.task import N_THREADS
from bench.workloads import problem_of
from maxent_fast import reference
from maxent_fast.penalty import Penalty


@functools.cache
def _problem(backend):
    X, y = synthetic(n_rows=5000, n_words=200, n_labels=10)
    compiled = problem_of(X, y, N_THREADS)
    return compiled if backend == "compiled" else reference.ClassProblem(X, y, compiled.row_weights, compiled.features)


def _expectations(problem, weights):
    gradient = np.empty_like(weights)
    return lambda: (problem.evaluate(weights, gradient), gradient)[1]


def _scaling(own_totals, problem, weights):
    scaler, gradient = problem.simultaneous_scaler(own_totals=own_totals), np.empty_like(weights)
    penalty = Penalty(problem.features.n_pairs, 1.0, n_threads=N_THREADS)
    return lambda: (scaler.evaluate(weights, gradient), scaler.update(weights, penalty))[1]


def _sweep(problem, weights):
    scaler = _problem("compiled").sequential_scaler()
    if problem is not _problem("compiled"):
        scaler = problem.sequential_scaler(scaler.plan.order)
    return lambda: scaler.update(weights, Penalty(problem.features.n_pairs, 1.0, n_threads=N_THREADS))


KERNELS = {
    "expectations": _expectations,
    "GIS iteration": functools.partial(_scaling, False),
    "IIS iteration": functools.partial(_scaling, True),
    "SCGIS sweep": _sweep,
    "Hessian diagonal": lambda problem, weights: functools.partial(problem.hessian_diagonal, weights),
    "Hessian product": lambda problem, weights: functools.partial(problem.hessian(weights).product, weights),
    "Hessian matrix": lambda problem, weights: lambda: problem.hessian(weights).matrix(),
    "score range": lambda problem, weights: functools.partial(problem.score_range, weights),
}


@pytest.mark.parametrize("backend", ["compiled", "reference"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_kernel(benchmark, kernel, backend):
    weights = np.random.default_rng(0).normal(0, 0.1, _problem(backend).n_weights)
    benchmark.group = kernel
    answer = benchmark.pedantic(KERNELS[kernel](_problem(backend), weights), rounds=30 if backend == "compiled" else 2)
    expected = KERNELS[kernel](_problem("reference"), weights)()
    np.testing.assert_allclose(answer, expected, atol=1e-5 * np.abs(expected).max())
