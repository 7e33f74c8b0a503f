"""What the data say about a ranker's weights: their covariance, and which of them cannot be identified."""

import time
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy import sparse

from maxent_fast.arrays import Array, Vector
from maxent_fast.base.saved_parts import checked_floats
from maxent_fast.layouts.candidates import CandidateProblem
from maxent_fast.models.ranker.choices import Choices
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian, Problem
from maxent_fast.solvers import FitResult, Record
from maxent_fast.solvers.newton.driver import newton
from maxent_fast.storage import State

# The covariance of this many weights takes 8 MB, and costs about one more Newton step.
MAX_WEIGHTS = 1000
# A direction with less than this fraction of its columns' curvature is flat but for rounding.
FLAT = 1e-11
# On separable data the weights are still on their way, and some curvature is left.
FLAT_IF_SEPARATED = 1e-7
# A weight with more than this squared part in the flat directions moves along them.
INVOLVED = 1e-8
# On separable data each step leaves about a third of what was left to gain.
MAX_LIMIT_STEPS = 40
KINDS = ("plain", "robust", "clustered")


@dataclass(frozen=True, eq=False)
class Evidence:
    """Plain sums over the sets, so that parts of the data add up as long as no cluster spans two.

    `information` is the loss's Hessian. `robust` and `clustered` are Σ ggᵀ over the gradients g of single observations
    and of clusters. All three are empty beyond MAX_WEIGHTS, and the last also without clusters.
    """

    loss: float
    loss_at_zero: float
    n_sets: int
    n_choices: float
    n_clusters: int
    information: Array
    robust: Array
    clustered: Array

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))


def run_to_the_limit(model: Any, problem: Problem, penalty: Penalty) -> tuple[Vector, FitResult]:
    """Let the weights that separate the choices grow until the loss is flat along them, which gives them away.

    The steps are added to the result, which so describes the weights returned.
    """
    weights, result, C, max_iter = model.coef_, model.result_, model.C, model.max_iter
    if not isinstance(problem, HasHessian) or len(weights) > MAX_WEIGHTS:
        return weights, result
    negligible, scale = 1e-13 * problem.evaluate(np.zeros_like(weights)), C if np.isfinite(C) else 1.0
    n_steps = MAX_LIMIT_STEPS if max_iter is None else min(MAX_LIMIT_STEPS, max_iter - result.n_iter)
    history, began = list(result.history), time.perf_counter() - result.history[-1].seconds
    for iterate in islice(newton(problem, penalty, weights.copy(), 0), 1, 1 + n_steps):
        weights = iterate.weights()
        seconds = time.perf_counter() - began
        history.append(Record(history[-1].iteration + 1, scale * iterate.objective, np.inf, seconds))
        if iterate.estimate <= negligible:
            break
    is_new = len(history) > len(result.history) and not result.solver.endswith("newton")
    solver, last = result.solver + "+newton" * is_new, history[-1]
    return weights, replace(result, solver=solver, n_iter=last.iteration, objective=last.objective, history=history)


def gather_evidence(choices: Choices, problem: CandidateProblem, weights: Vector) -> Evidence:
    information = robust = clustered = np.empty((0, 0))
    totals = problem.set_totals
    n_clusters = 0 if choices.clusters is None else np.count_nonzero(np.bincount(choices.clusters, totals))
    if problem.n_weights <= MAX_WEIGHTS:
        information, gradients = problem.hessian_matrix(weights), problem.set_gradients(weights)
        if choices.clusters is not None:
            sets = np.arange(len(totals))
            clustered = _gram(sparse.csr_array((np.ones(len(sets)), (choices.clusters, sets))) @ gradients)
        robust = _observation_scatter(choices, problem, gradients)
    loss, n_sets = problem.evaluate(weights), np.count_nonzero(totals)
    return Evidence(
        loss, problem.loss_at_zero, int(n_sets), float(totals.sum()), int(n_clusters), information, robust, clustered
    )


def _observation_scatter(choices: Choices, problem: CandidateProblem, gradients: Any) -> Array:
    """With whole counts each choice is an observation, and with shares each set is. Weights count repeats."""
    repeats = choices.set_weights if choices.is_shares else problem.set_totals
    if repeats is not None and (repeats != 1).any():
        gradients = sparse.diags_array(1 / np.sqrt(np.where(repeats > 0, repeats, 1))) @ gradients
    scatter = _gram(gradients)
    if not choices.is_shares and np.count_nonzero(choices.counts) > np.count_nonzero(problem.set_totals):
        # The choices within one set differ too. Their scatter is the Hessian of a model that predicts their shares.
        logs = np.log(np.maximum(choices.counts, 1e-300))
        observed = CandidateProblem(choices.matrix, choices.starts, choices.counts, logs, problem.rows.n_threads)
        scatter += observed.hessian_matrix(np.zeros(problem.n_weights))
    return scatter


def _gram(rows: Any) -> Array:
    gram = rows.T @ rows
    return gram.toarray() if sparse.issparse(gram) else gram


@dataclass(frozen=True, eq=False)
class Inference:
    """The evidence, with what the fit adds to it.

    `ridge` is the prior's curvature, and `is_held` marks weights on a bound or an L1 kink. `separated_scales` is the
    Hessian's diagonal at zero if the data were separable, and otherwise empty.
    """

    evidence: Evidence
    ridge: Vector
    is_held: Array
    has_prior: bool
    separated_scales: Vector

    @property
    def has_covariance(self) -> bool:
        return bool(self.evidence.information.size)

    def identification(self) -> tuple[Array, int]:
        """Which weights the data leave open, and how many independent ones were estimated."""
        is_open, free = np.zeros(len(self.is_held), bool), np.flatnonzero(~self.is_held)
        if not self.has_covariance:
            return is_open, len(free)
        _, directions, is_flat = self._spectrum(self.evidence.information, free)
        is_open[free] = np.square(directions[:, is_flat]).sum(axis=1) > INVOLVED
        return is_open, int(np.count_nonzero(~is_flat))

    def covariance(self, kind: str) -> Array:
        """NaN in the rows and columns of weights that are held or not identified."""
        evidence, free = self.evidence, np.flatnonzero(~self.is_held)
        self._require(kind)
        curvature = evidence.information + np.diag(self.ridge)
        values, directions, is_flat = self._spectrum(curvature, free)
        half = directions[:, ~is_flat] / np.sqrt(values[~is_flat]) / self._scales(curvature)[free, None]
        covariance = np.zeros_like(curvature)
        covariance[np.ix_(free, free)] = half @ half.T
        if kind == "robust":
            covariance = covariance @ evidence.robust @ covariance
        elif kind == "clustered":
            covariance = covariance @ evidence.clustered @ covariance * evidence.n_clusters / (evidence.n_clusters - 1)
        has_none = self.is_held | self.identification()[0]
        covariance[has_none], covariance[:, has_none] = np.nan, np.nan
        return covariance

    def standard_errors(self, kind: str) -> Vector:
        return np.sqrt(np.maximum(self.covariance(kind).diagonal(), 0))

    def to_state(self) -> State:
        return vars(self) | {"evidence": vars(self.evidence)}

    @classmethod
    def from_state(cls, state: State, n_weights: int) -> Self:
        sums, vector, square = state["evidence"], (n_weights,), (n_weights, n_weights)
        matrices = [checked_floats(sums[name], name, 2) for name in ("information", "robust", "clustered")]
        ridge, scales = (checked_floats(state[name], name, 1) for name in ("ridge", "separated_scales"))
        is_held = np.asarray(state["is_held"], bool)
        if not (
            all(matrix.shape in (square, (0, 0)) for matrix in matrices)
            and ridge.shape == is_held.shape == vector
            and scales.shape in (vector, (0,))
        ):
            raise ValueError("The standard errors and coef_ disagree in size.")
        numbers = float(sums["loss"]), float(sums["loss_at_zero"]), int(sums["n_sets"]), float(sums["n_choices"])
        evidence = Evidence(*numbers, int(sums["n_clusters"]), *matrices)
        return cls(evidence, ridge, is_held, bool(state["has_prior"]), scales)

    def _require(self, kind: str) -> None:
        if kind not in KINDS:
            raise ValueError(f"kind must be one of {', '.join(map(repr, KINDS))}; got {kind!r}.")
        if not self.has_covariance:
            raise ValueError(
                f"Standard errors are kept for at most {MAX_WEIGHTS:,} weights; this model has {len(self.ridge):,}."
            )
        if kind == "clustered" and self.evidence.n_clusters < 2:
            raise ValueError(
                "Clustered errors need at least two clusters, given at the fit: fit(..., clusters=labels)."
            )

    def _scales(self, curvature: Array) -> Vector:
        diagonal = self.separated_scales + self.ridge if len(self.separated_scales) else curvature.diagonal()
        return np.sqrt(np.where(diagonal > 0, diagonal, 1))

    def _spectrum(self, curvature: Array, free: Array) -> tuple[Vector, Array, Array]:
        """Among the free weights, in units that make the columns alike."""
        scales = self._scales(curvature)[free]
        values, directions = np.linalg.eigh(curvature[np.ix_(free, free)] / scales / scales[:, None])
        return values, directions, values < (FLAT_IF_SEPARATED if len(self.separated_scales) else FLAT)
