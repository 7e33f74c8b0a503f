"""Extrapolation of a fixed-point iteration x → g(x) (Anderson 1965).

The next point is the mixture of the last few g(x) whose residuals g(x) − x, mixed alike, are smallest.
"""

import numpy as np

from maxent_fast.arrays import Vector

DEPTH = 6


class Anderson:
    def __init__(self, size: int) -> None:
        self._images, self._residuals = np.empty((DEPTH, size)), np.empty((DEPTH, size))
        self._products = np.zeros((DEPTH, DEPTH))
        self._count = 0

    def forget(self) -> None:
        self._count = 0

    def extrapolate(self, point: Vector, image: Vector, scales: Vector) -> Vector:
        """Residuals are compared after multiplying them by `scales`."""
        slot, self._count = self._count % DEPTH, self._count + 1
        used = min(self._count, DEPTH)
        self._images[slot] = image
        residual = np.subtract(image, point, out=self._residuals[slot])
        residual *= scales
        self._products[slot, :used] = self._products[:used, slot] = self._residuals[:used] @ residual
        products = self._products[:used, :used]
        mixture = np.linalg.solve(products + np.diag(1e-10 * products.diagonal() + 1e-300), np.ones(used))
        return (mixture / mixture.sum()) @ self._images[:used]
