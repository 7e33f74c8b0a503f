"""Newton's method: step along the d that minimises g·d + ½ dᵀHd + penalty(w + d).

With few weights d is exact. With many it comes from preconditioned conjugate gradients, stopped early (Dembo,
Eisenstat and Steihaug 1982), on a Hessian from a sample of the rows (Byrd, Chin, Neveitt and Nocedal 2011).
"""

from collections.abc import Iterator

from maxent_fast.arrays import Vector
from maxent_fast.penalty import Penalty
from maxent_fast.problem import HasHessian
from maxent_fast.solvers.iterate import Iterate
from maxent_fast.solvers.point import Point, search_line
from maxent_fast.solvers.quadratic import conjugate_gradient_step, direct_step, direct_work


def newton(problem: HasHessian, penalty: Penalty, start: Vector, tol: float) -> Iterator[Iterate]:
    raise NotImplementedError
