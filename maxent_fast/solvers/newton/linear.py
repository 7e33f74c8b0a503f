"""Solving H·d = b for a Hessian H that may be singular or nearly so: by Cholesky's method and conjugate gradients."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from maxent_fast.arrays import Array, Vector

Operator = Callable[[Vector], Vector]

# Multiples of the diagonal that are added to a Hessian, in turn, until it factorises. The first is just above rounding.
DAMPINGS = (1e-13, 1e-10, 1e-7, 1e-4, 1e-1)
# Along a direction with less than this fraction of its columns' curvature, they cancel to 11 digits or more.
NULL_CURVATURE = 1e-22
# A smaller pivot of a matrix with a unit diagonal may be all rounding.
MIN_PIVOT = 1e-12


def cholesky_solver(matrix: Array) -> Operator:
    """Factorise a system that may be singular, as it is along a flat direction, whatever the units of its unknowns."""
    if not len(matrix):
        return np.copy
    scales = _scales(matrix)
    for damping in (*DAMPINGS, len(scales)):
        scaled = matrix * scales * scales[:, None]
        scaled.flat[:: len(scales) + 1] += damping
        factor, failed = lapack.dpotrf(scaled.T, overwrite_a=True, clean=False)
        if not failed:
            break
    return lambda right_side: scales * lapack.dpotrs(factor, scales * right_side)[0]


def pivoted_preconditioner(matrix: Array) -> Operator:
    """The inverse, but for the directions that the matrix is too rounded to show: those count as typical ones.

    Damping would magnify the rounding along flat directions until conjugate gradients saw nothing else.
    """
    if not len(matrix):
        return np.copy
    scales = _scales(matrix)
    factor, pivots, rank, _ = lapack.dpstrf((matrix * scales * scales[:, None]).T, tol=MIN_PIVOT, overwrite_a=True)
    factor[rank:, rank:], order = np.eye(len(matrix) - rank), pivots - 1
    places = np.argsort(order)
    return lambda right_side: scales * lapack.dpotrs(factor, (scales * right_side)[order])[0][places]


def _scales(matrix: Array) -> Vector:
    diagonal = matrix.diagonal()
    return 1 / np.sqrt(np.where(diagonal > 1e-280, diagonal, 1.0))


class Approximation(NamedTuple):
    """One iterate of conjugate gradients."""

    solution: Vector
    image: Vector
    """H · solution."""
    energy: float
    """rᵀM⁻¹r for the residual r and the preconditioner M: about twice what is left to gain."""
    is_null: bool = False
    """Whether H has no curvature along the last search direction. The solution has then gone very far that way."""


def conjugate_gradients(
    product: Operator, precondition: Operator, diagonal: Vector, right_side: Vector
) -> Iterator[Approximation]:
    """Yield the iterates from zero on (Hestenes and Stiefel 1952), until the residual vanishes or a direction is null.

    A product goes through the rows of the data, and so keeps twice the digits that H has as a matrix. That is what
    resolves columns that are nearly dependent.
    """
    solution, image, direction = np.zeros((3, len(right_side)))
    residual, energy = right_side.copy(), np.inf
    while True:
        preconditioned = precondition(residual)
        energy, previous_energy = float(residual @ preconditioned), energy
        yield Approximation(solution, image, energy)
        if not 0 < energy < 1e250:
            return
        direction = preconditioned + energy / previous_energy * direction
        pushed = product(direction)
        curvature, least = float(direction @ pushed), NULL_CURVATURE * float((diagonal * direction) @ direction)
        length = energy / max(curvature, least) if least > 0 else 1.0
        change = length * pushed
        solution, image = solution + length * direction, image + change
        if not curvature > least:
            yield Approximation(solution, image, np.inf, is_null=True)
            return
        residual -= change
