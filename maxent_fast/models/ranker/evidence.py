"""The sums over a ranker's training data that its standard errors need."""

import time
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.inference.evidence import Evidence, membership, per_repeat, scatter_of, steps_to_the_limit
from maxent_fast.layouts.candidates import CandidateProblem
from maxent_fast.models.ranker.choices import Choices
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian, Problem
from maxent_fast.solvers import FitResult, Record

# The covariance of this many weights takes 8 MB, and costs about one more Newton step.
MAX_WEIGHTS = 1000


def run_to_the_limit(model: Any, problem: Problem, penalty: Penalty) -> tuple[Vector, FitResult]:
    """For separable data. The steps are added to the result, which so describes the weights returned."""
    weights, result, C, max_iter = model.coef_, model.result_, model.C, model.max_iter
    if not isinstance(problem, HasHessian) or len(weights) > MAX_WEIGHTS:
        return weights, result
    scale, n_steps = C if np.isfinite(C) else 1.0, None if max_iter is None else max_iter - result.n_iter
    history, began = list(result.history), time.perf_counter() - result.history[-1].seconds
    for iterate in islice(steps_to_the_limit(problem, penalty, weights), 1, None if n_steps is None else 1 + n_steps):
        weights = iterate.weights()
        seconds = time.perf_counter() - began
        history.append(Record(history[-1].iteration + 1, scale * iterate.objective, np.inf, seconds))
    is_new = len(history) > len(result.history) and not result.solver.endswith("newton")
    solver, last = result.solver + "+newton" * is_new, history[-1]
    return weights, replace(result, solver=solver, n_iter=last.iteration, objective=last.objective, history=history)


def gather_evidence(choices: Choices, problem: CandidateProblem, weights: Vector) -> Evidence:
    """Beyond MAX_WEIGHTS its matrices are empty."""
    information = robust = clustered = np.empty((0, 0))
    totals = problem.set_totals
    n_clusters = 0 if choices.clusters is None else np.count_nonzero(np.bincount(choices.clusters, totals))
    if problem.n_weights <= MAX_WEIGHTS:
        information, gradients = problem.hessian_matrix(weights), problem.set_gradients(weights)
        if choices.clusters is not None:
            clustered = scatter_of(membership(choices.clusters) @ gradients)
        robust = _observation_scatter(choices, problem, gradients)
    loss, n_sets = problem.evaluate(weights), np.count_nonzero(totals)
    return Evidence(
        loss, problem.loss_at_zero, int(n_sets), float(totals.sum()), int(n_clusters), information, robust, clustered
    )


def _observation_scatter(choices: Choices, problem: CandidateProblem, gradients: Any) -> Array:
    """With whole counts each choice is an observation, and with proportions each set is. Weights count repeats."""
    repeats = choices.set_weights if choices.has_proportions else problem.set_totals
    if repeats is not None and (repeats != 1).any():
        gradients = sparse.diags_array(per_repeat(repeats)) @ gradients
    scatter = scatter_of(gradients)
    if not choices.has_proportions and np.count_nonzero(choices.counts) > np.count_nonzero(problem.set_totals):
        # The choices within one set differ too. Their scatter is the Hessian at the observed proportions.
        logs = np.log(np.maximum(choices.counts, 1e-300))
        observed = CandidateProblem(choices.matrix, choices.starts, choices.counts, logs, problem.rows.n_threads)
        scatter += observed.hessian_matrix(np.zeros(problem.n_weights))
    return scatter
