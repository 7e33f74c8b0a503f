"""Newton's method: step along the d that minimises g·d + ½ dᵀHd + penalty(w + d).

With few weights d comes from Cholesky's method, and a costly H goes on to precondition some steps of L-BFGS. With many
it comes from preconditioned conjugate gradients, stopped early (Dembo, Eisenstat and Steihaug 1982), or under L1 or
bounds from a working set (Lee, Sun and Saunders 2014). Near the optimum d is refined to rounding.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasFlatDirections, HasFusedHessian, HasHessian, HasRowSweep, HasSampledHessian
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.lbfgs_memory import LbfgsMemory
from maxent_fast.solvers.local import has_even_rows, probability_tol
from maxent_fast.solvers.newton.options import OPTIONS
from maxent_fast.solvers.newton.quadratic import ROUNDING, Accuracy, QuadraticModel, direct_work
from maxent_fast.solvers.newton.step import NewtonStep
from maxent_fast.solvers.newton.working_set import working_set_steps
from maxent_fast.solvers.point import Point, search_line
from maxent_fast.solvers.stalls import StallCounter

# Rounding hides from the line search a gain below this fraction of the objective, where large scores cancel.
HIDDEN_GAIN = 1e-10


def solves_directly(problem: HasHessian) -> bool:
    return direct_work(problem) <= max(OPTIONS.direct_passes * problem.pass_work, OPTIONS.direct_work)


def reuses_hessians(problem: HasHessian, penalty: Penalty) -> bool:
    # Without a full prior, it takes exact steps to show whether the data are separable.
    return penalty.is_smooth and penalty.covers_all and _is_costly(problem)


def _is_costly(problem: HasHessian) -> bool:
    return OPTIONS.min_reused_work < direct_work(problem) < np.inf


def has_few_free_weights(problem: HasHessian, penalty: Penalty) -> bool:
    """Under L1 alone no more weights than cells are free. On wide dense data, their matrix is less than a pass."""
    if not isinstance(problem, HasRowSweep) or penalty.l2.any() or not penalty.covers_all:
        return False
    is_wide = problem.n_cells + OPTIONS.min_newcomers <= problem.n_weights
    return is_wide and OPTIONS.wide_work * problem.n_cells**2 < problem.pass_work


def uses_working_sets(problem: HasHessian, penalty: Penalty) -> bool:
    is_able = not penalty.is_smooth and isinstance(problem, HasSampledHessian)
    return is_able and (not solves_directly(problem) or has_few_free_weights(problem, penalty))


def newton(problem: HasHessian, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    if isinstance(problem, HasSampledHessian) and uses_working_sets(problem, penalty):
        return working_set_steps(problem, penalty, start, tol)
    return _Newton(problem, penalty, tol).iterates(start)


def finishing_newton(
    problem: HasHessian, penalty: Penalty, start: Vector, tol: float, *, needs_proof: bool = True
) -> Iterator[Iterate]:
    """For a fit that another solver could not finish, at any size. Every iterate comes with its step.

    Without `needs_proof`, steps need only be accurate enough to set the lightest row right.
    """
    return _Newton(problem, penalty, tol, is_finishing=True, needs_proof=needs_proof).iterates(start)


class _Newton:
    def __init__(
        self, problem: HasHessian, penalty: Penalty, tol: float, *, is_finishing: bool = False, needs_proof: bool = True
    ) -> None:
        self._problem, self._penalty, self._tol = problem, penalty, tol
        self._is_finishing, self._is_direct = is_finishing, solves_directly(problem)
        # A group of light rows may show only in the last digits of its columns' gradient, and not at all in the matrix.
        self._is_even = has_even_rows(problem)
        self._is_careful = is_finishing or not self._is_even
        self._needs_exact_steps, self._final_accuracy = False, Accuracy(0, 0, ROUNDING if self._is_even else 2e-16)
        self._is_local = not (needs_proof or self._is_direct)
        self._products_left = np.inf
        if is_finishing and not (penalty.is_smooth or self._is_direct or penalty.is_absent):
            effort = OPTIONS.proof_effort if needs_proof else 1 if self._is_even else OPTIONS.uneven_effort
            work = problem.pass_work + OPTIONS.work_per_weight * problem.n_weights
            self._products_left = max(OPTIONS.active_set_work / work, OPTIONS.min_active_set_products) * effort
        self._n_lbfgs_steps = 0
        # Without a prior only the first Hessian is reused, which brings the exact steps close to the optimum.
        self._reuses_once = penalty.is_absent and penalty.is_smooth and tol > 0 and _is_costly(problem)
        self._reuses_once &= not isinstance(problem, HasFusedHessian)
        if self._is_direct and (self._reuses_once or reuses_hessians(problem, penalty)) and not self._is_careful:
            self._n_lbfgs_steps = min(2 + int(direct_work(problem) / problem.pass_work), OPTIONS.max_lbfgs_steps)

    def iterates(self, start: Vector) -> Iterator[Iterate]:
        problem, penalty, tol = self._problem, self._penalty, self._tol
        # Newton's step is nearly always accepted, so the pass that tries it may as well bring the next Hessian.
        with_hessian = self._is_direct and not self._n_lbfgs_steps and isinstance(problem, HasFusedHessian)
        point, trial = (Point.unset(problem, penalty, weights, with_hessian) for weights in (start, start.copy()))
        point.evaluate(single_precision=False)
        if self._is_local:
            # A small group's direction can have as little of its columns' curvature as it has of the objective.
            energy = (probability_tol(tol) * problem.row_weight_range[0]) ** 2 / point.objective
            self._needs_exact_steps, self._final_accuracy = True, self._final_accuracy._replace(absolute=energy)
        least_objective, decrement, stalls = np.inf, np.inf, StallCounter()
        while True:
            step = self._step_at(point, decrement)
            decrement = step.decrement
            yield step.iterate(point)
            idle_steps = stalls.count(point.objective < least_objective - point.noise, decrement)
            least_objective = min(least_objective, point.objective)
            if idle_steps >= OPTIONS.max_idle_steps:
                return
            if idle_steps >= OPTIONS.max_idle_short_steps and step.score_range < 1e-3:
                return
            if not (length := self._advance(point, step, trial)):
                return
            point, trial = trial, point
            has_plain_l1 = penalty.is_uniform and not penalty.is_smooth
            if self._is_careful and has_plain_l1 and isinstance(problem, HasFlatDirections):
                # Along flat directions a weak L1 term has too small a gradient for a step to follow.
                problem.centre(point.weights, penalty)
                point.evaluate(single_precision=False)
            if self._products_left <= 0:
                yield replace(point.iterate(0), local_error=partial(self._coordinate_error, point))
                return
            is_last = length == 1 and step.is_accurate and decrement <= tol * point.objective
            if is_last and step.local_error_after() <= probability_tol(tol):
                # That spares the next Hessian.
                yield replace(step.iterate(point), estimate=0, local_error=step.local_error_after)
            elif self._n_lbfgs_steps or not (self._is_direct or self._is_finishing):
                point, trial = self._lbfgs_steps(step.model, point, trial)
                if self._is_tangent_close(point):
                    yield self._tangent_iterate(step.model, point)

    def _step_at(self, point: Point, last_decrement: float) -> NewtonStep:
        negligible = max(self._tol, HIDDEN_GAIN) * point.objective
        if self._is_direct:
            model = self._model_at(point)
            step = self._step(model, None)
            is_final = self._tol > 0 and step.decrement <= negligible
            if model.is_damped or (step.is_exact and self._is_even and not (is_final and step.slack > negligible / 10)):
                return step
            # Where the damping accounts for much of the step, the step is far too short.
            with np.errstate(over="ignore"):
                is_short = 1e-11 * float((model.diagonal * step.direction) @ step.direction) > step.decrement
            is_creeping = (is_short or self._is_careful) and 0.9 < step.decrement / max(last_decrement, 1e-300) < 1.1
            if not (self._needs_exact_steps or is_final or is_creeping):
                return step
        else:
            if not self._needs_exact_steps and last_decrement > negligible:
                forcing = float(np.clip((last_decrement / max(point.objective, 1e-300)) ** 0.25, 0.03, 0.3))
                step = self._step(self._model_at(point, single_precision=not self._is_careful), Accuracy(forcing**2))
                if step.decrement > negligible or not self._is_finishing:
                    return step
            model = self._model_at(point)
        step = self._step(model, Accuracy(0.03**2) if model.is_damped else self._final_accuracy)
        if step.is_proof and not self._final_accuracy.absolute and step.slack > negligible / 10:
            step = self._step(model, Accuracy(backward_error=0))
        # A less exact step has missed a direction, and would again.
        self._needs_exact_steps |= step.decrement > 10 * negligible
        return step

    def _step(self, model: QuadraticModel, accuracy: Accuracy | None) -> NewtonStep:
        model.n_products = 0
        step = NewtonStep(self._problem, model, accuracy, None if self._is_even else self._units)
        self._products_left -= model.n_products
        return step

    @cached_property
    def _units(self) -> Vector:
        return np.maximum(self._problem.column_units(), 1e-200)

    def _model_at(self, point: Point, *, single_precision: bool = False) -> QuadraticModel:
        problem, max_changes = self._problem, None
        hessian = problem.hessian(point.weights, single_precision=single_precision)
        if self._is_careful:
            max_changes = OPTIONS.max_score_change / self._units + np.abs(point.weights) / 2
        matrix = hessian.matrix() if self._is_direct else None
        return QuadraticModel(point, matrix, hessian, max_changes, self._products_left)

    def _advance(self, point: Point, step: NewtonStep, trial: Point) -> float:
        """Leave `trial` at a better point along the step, and return the length gone, or 0."""
        is_visible = step.decrement > HIDDEN_GAIN * point.objective
        if is_visible and (length := search_line(point, step.direction, trial, target=step.target)):
            return length
        if not (step.decrement > 0 and step.score_range < np.inf):
            return 0.0
        # The loss's third derivative is bounded by its second, so this length is sure to gain (Bach 2010).
        length, safe_length = 1.0, 1.0 if step.score_range < 1 else float(np.log1p(step.score_range) / step.score_range)
        while True:
            trial.weights[:] = step.target if length == 1 else point.weights + length * step.direction
            point.penalty.clip(trial.weights)
            trial.evaluate(single_precision=False)
            is_no_worse = trial.objective <= (1 + HIDDEN_GAIN) * point.objective
            if length == safe_length or (is_no_worse and trial.pseudo_gradient @ step.direction <= step.decrement / 2):
                return length
            length = float(np.sqrt(length * safe_length)) if length > 4 * safe_length else safe_length

    def _lbfgs_steps(self, model: QuadraticModel, point: Point, before: Point) -> tuple[Point, Point]:
        """Go on with the factorised Hessian, corrected by each step, at the cost of one pass a step."""
        if not self._n_lbfgs_steps:
            return point, before
        memory, inverse = LbfgsMemory(len(point.weights), 1), model.inverse(model.diagonal > 0)
        for _ in range(self._n_lbfgs_steps):
            memory.remember(before, point, model.ridge)
            direction = memory.direction(point.pseudo_gradient, inverse)
            is_close = abs(point.pseudo_gradient @ direction) < max(0.002 * self._tol * point.objective, point.noise)
            if is_close or self._is_tangent_close(point) or not search_line(point, direction, before):
                break
            point, before = before, point
        if self._reuses_once:
            self._n_lbfgs_steps = 0
        return point, before

    def _coordinate_error(self, point: Point) -> float:
        """Twice the most that one weight's own Newton step could change a probability."""
        curvatures = self._problem.hessian(point.weights).diagonal() + self._penalty.ridge(len(point.weights))
        return float((np.abs(point.pseudo_gradient) * self._units / np.maximum(curvatures, 1e-300)).max()) / 2

    def _is_tangent_close(self, point: Point) -> bool:
        """Whether the duality gap is tight enough to need no further Hessian."""
        return self._penalty.covers_all and point.tangent_gap() < 0.9 * self._tol * point.objective

    def _tangent_iterate(self, last: QuadraticModel, point: Point) -> Iterate:
        if not self._is_direct:
            return point.iterate(np.inf)
        step = last.inverse(last.diagonal > 0)(point.pseudo_gradient)
        return replace(point.iterate(np.inf), local_error=lambda: self._problem.score_range(step) / 2)
