"""What a solver may ask of the data.

A `Problem` is a loss, Σ s · (−log p(y|x)), over flat weights. Its answers are plain sums without the penalty, so
parts of the data combine by addition. The other protocols are extras that a layout may offer and a solver may need.
"""

from maxent_fast.problem.dual import Dual, DualRows, HasRowSweep, Movement, Proximal
from maxent_fast.problem.hessian import (
    HasFusedHessian,
    HasHessian,
    HasNearCopies,
    HasSampledHessian,
    Hessian,
    SampledHessian,
)
from maxent_fast.problem.loss import DualPoint, HasFlatDirections, HasIntercepts, HasPreconditioner, Problem
from maxent_fast.problem.own_steps import HasOwnSteps, Step
from maxent_fast.problem.scaling import HasColumnSweep, HasTotals, Scaler, round_up_totals

__all__ = [
    "Dual",
    "DualPoint",
    "DualRows",
    "HasColumnSweep",
    "HasFlatDirections",
    "HasFusedHessian",
    "HasHessian",
    "HasIntercepts",
    "HasNearCopies",
    "HasOwnSteps",
    "HasPreconditioner",
    "HasRowSweep",
    "HasSampledHessian",
    "HasTotals",
    "Hessian",
    "Movement",
    "Problem",
    "Proximal",
    "SampledHessian",
    "Scaler",
    "Step",
    "round_up_totals",
]
