"""What a solver may ask of the data.

A `Problem` is a loss, Σ s · (−log p(y|x)), over flat weights. Its answers are plain sums without the penalty, so
parts of the data combine by addition. The other protocols are extras that a layout may offer and a solver may need.
"""

from maxent_fast.problem.dual import Dual, HasRowSweep, Movement, Proximal
from maxent_fast.problem.hessian import Cells, Entries, HasCells, HasHessian, Hessian
from maxent_fast.problem.loss import HasFlatDirections, HasIntercepts, Plane, Problem
from maxent_fast.problem.own_steps import HasOwnSteps, Step
from maxent_fast.problem.scaling import HasColumnSweep, HasTotals, Scaler, round_up_totals

__all__ = [
    "Cells",
    "Dual",
    "Entries",
    "HasCells",
    "HasColumnSweep",
    "HasFlatDirections",
    "HasHessian",
    "HasIntercepts",
    "HasOwnSteps",
    "HasRowSweep",
    "HasTotals",
    "Hessian",
    "Movement",
    "Plane",
    "Problem",
    "Proximal",
    "Scaler",
    "Step",
    "round_up_totals",
]
