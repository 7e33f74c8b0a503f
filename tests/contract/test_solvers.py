"""Every registered solver that accepts a layout reaches the reference's optimum on it, and reports a true bound."""

import numpy as np
import pytest

from maxent_fast.problem import HasRowSweep
from maxent_fast.solvers import SOLVERS, minimise


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_optimum_is_reached_and_the_bound_is_true(layout, penalty_of, solver, monkeypatch):
    problem, expected = case = layout(2)
    penalty, entry = penalty_of(case), SOLVERS[solver]
    if not isinstance(problem, entry.needs) or (entry.needs is HasRowSweep and not problem.can_prove(penalty)):
        with pytest.raises(ValueError, match=f"solver='{solver}' (cannot run|needs)"):
            minimise(problem, penalty, solver=solver)
        return
    best, optimum = minimise(expected, penalty, solver="newton", tol=1e-12)
    # So that nothing tidies up after the solver.
    monkeypatch.setattr("maxent_fast.solvers.loop.POLISH_WORK", 0)
    # The textbook iterations would need tens of thousands of steps.
    tol = 3e-2 if entry.is_textbook else 1e-6
    weights, result = minimise(problem, penalty, solver=solver, tol=tol)
    assert result.converged
    assert result.objective == pytest.approx(expected.evaluate(weights) + penalty.value(weights), rel=1e-12)
    assert result.objective / optimum.objective - 1 <= result.bound + 1e-12
    differences = np.exp(expected.log_probabilities(weights)) - np.exp(expected.log_probabilities(best))
    assert np.abs(differences).max() <= 10 * np.sqrt(tol)
