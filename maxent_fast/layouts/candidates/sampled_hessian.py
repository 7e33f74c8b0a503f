"""The Hessian over candidate sets among a few of the weights, on the candidates that carry its curvature."""

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.layouts.candidates.loss import CandidateLoss
from maxent_fast.layouts.sampled_hessian import hessian_of_cells, inverse_curvatures
from maxent_fast.problem import SampledHessian


def sampled_hessian(problem: CandidateLoss, weights: Vector, chosen: Array, n_draws: Vector) -> SampledHessian:
    matrix, firsts, random = problem.rows.matrix, problem.starts[:-1], np.random.default_rng(0)
    order = np.argsort(-matrix.column_counts[chosen], kind="stable")
    chosen, n_draws = chosen[order], n_draws[order]
    probabilities, sets = problem.probabilities(weights), np.repeat(np.arange(len(firsts)), problem.sizes)
    by_probability = np.flatnonzero(probabilities == np.maximum.reduceat(probabilities, firsts)[sets])
    likeliest = by_probability[by_probability.searchsorted(firsts)]
    X = matrix.to_scipy()[:, chosen]
    if matrix.starts is None:
        # What a set's candidates share has no curvature, and would drown the rest.
        X = X - X[likeliest][sets]
    X, masses = sparse.csr_array(X), probabilities * problem.set_totals[sets]
    squares = X.power(2)
    diagonal = (masses * (1 - probabilities)) @ squares
    leverages = squares @ inverse_curvatures(diagonal, np.arange(len(chosen)), n_draws, X.nnz / len(sets))
    draws = np.minimum(masses * (leverages + problem.set_sums(probabilities * leverages)[sets]) / 2, 1)
    # A set that is drawn keeps its likeliest candidate and its strongest rival, and each of the others by chance.
    draws[likeliest] = 0
    draws[likeliest] = chances = np.maximum.reduceat(draws, firsts)
    is_drawn = random.random(len(firsts)) < chances
    kept = np.flatnonzero(is_drawn[sets] & (random.random(len(sets)) * chances[sets] < draws))
    return hessian_of_cells(chosen, X[kept].tocsc(), masses[kept] / draws[kept], np.cumsum(is_drawn)[sets[kept]] - 1)
