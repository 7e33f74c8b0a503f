"""The sums over the data that standard errors are made from, and the weights at which they are taken."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.inputs import dense
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.newton.driver import newton
from maxent_fast.solvers.newton.step import step_of

KINDS = ("plain", "robust", "clustered")
# On separable data each step leaves about a third of what was left to gain.
MAX_LIMIT_STEPS = 40
# A gain below this fraction of the loss at zero is rounding.
NEGLIGIBLE_GAIN = 1e-13
# After a Newton step that changes no log-odds by more than this, none is further off than about its square.
LAST_STEP_RANGE = 1e-3


@dataclass(frozen=True, eq=False)
class Evidence:
    """Plain sums over the observations, so that parts of the data add up as long as no cluster spans two.

    `information` is the loss's Hessian. `robust` and `clustered` are Σ ggᵀ over the gradients g of single observations
    and of clusters. A matrix that was not computed is empty. `null_loss` is that of the model without features.
    `n_sets` counts a classifier's rows, and `n_choices` is their total weight.
    """

    loss: float
    null_loss: float
    n_sets: int
    n_choices: float
    n_clusters: int
    information: Array
    robust: Array
    clustered: Array

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))


def steps_to_the_limit(problem: HasHessian, penalty: Penalty, weights: Vector) -> Iterator[Iterate]:
    """Newton's iterates, from these weights until nothing is left to gain.

    On separable data the weights that separate grow until the loss is flat along them, which gives them away.
    """
    negligible = NEGLIGIBLE_GAIN * problem.evaluate(np.zeros_like(weights))
    for count, iterate in enumerate(islice(newton(problem, penalty, weights.copy(), 0), 1 + MAX_LIMIT_STEPS)):
        yield iterate
        if count and iterate.estimate <= negligible:
            return


def limit_of(problem: HasHessian, penalty: Penalty, weights: Vector) -> Vector:
    """Within `tol` of its optimum, a large fit's weights may still be a good part of a standard error away from it."""
    for iterate in steps_to_the_limit(problem, penalty, weights):
        if (step := step_of(iterate)) is not None and step.is_proof and step.score_range < LAST_STEP_RANGE:
            return step.target
        weights = iterate.weights().copy()
    return weights


def membership(owners: Array, factors: Vector | None = None) -> Any:
    """The sparse matrix that adds up rows by their owners, which are numbered from 0."""
    values = np.ones(len(owners)) if factors is None else factors
    shape = owners.max(initial=-1) + 1, len(owners)
    return sparse.csc_array((values, owners, np.arange(len(owners) + 1)), shape=shape).tocsr()


def per_repeat(repeats: Vector) -> Vector:
    """The factor on the gradient of an observation that stands for several, before it is squared."""
    return 1 / np.sqrt(np.where(repeats > 0, repeats, 1))


def scatter_of(gradients: Any) -> Array:
    """Σ ggᵀ over dense or sparse rows."""
    return dense(gradients.T @ gradients)
