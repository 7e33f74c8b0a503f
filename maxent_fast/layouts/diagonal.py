"""The preconditioner that needs only the Hessian's diagonal."""

from collections.abc import Callable

import numpy as np

from maxent_fast.arrays import Vector

# Where the loss has gone flat, this fraction of its curvature at zero still keeps a step to a sane size.
MIN_CURVATURE = 1e-9


def diagonal_preconditioner(diagonal: Vector, ridge: Vector, at_zero: Vector) -> Callable[[Vector], Vector]:
    curvature = diagonal + ridge + MIN_CURVATURE * at_zero
    inverse = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > 0)
    return lambda residual: inverse * residual
