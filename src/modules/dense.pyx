"""Dense linear algebra in tiles, each one call of SciPy's BLAS on one of our threads.

The tiles do not depend on the number of threads, so neither does the result. To BLAS, a matrix by rows is its transpose.
"""

from cpython.exc cimport PyErr_CheckSignals
from cython cimport floating
from cython.parallel cimport prange
from scipy.linalg.cython_blas cimport dgemm, dtrsm, sgemm, strsm
from scipy.linalg.cython_lapack cimport dpotrf, spotrf

cdef enum:
    # A product of this depth runs at nearly full speed, and leaves little to the triangular solves, which are slower.
    TILE = 192


cdef inline bint factorise(floating* tile, int n, int pitch) noexcept nogil:
    cdef int failure = 0
    if floating is float:
        spotrf("U", &n, tile, &pitch, &failure)
    else:
        dpotrf("U", &n, tile, &pitch, &failure)
    return failure == 0


cdef inline void divide(floating* rows, int n_rows, floating* factor, int n, int pitch) noexcept nogil:
    """rows ← rows · factor⁻ᵀ."""
    cdef floating one = 1
    if floating is float:
        strsm("L", "U", "T", "N", &n, &n_rows, &one, factor, &pitch, rows, &pitch)
    else:
        dtrsm("L", "U", "T", "N", &n, &n_rows, &one, factor, &pitch, rows, &pitch)


cdef inline void subtract_product(
    floating* out, floating* left, int n_left, floating* right, int n_right, int depth, int pitch
) noexcept nogil:
    """out ← out − left · rightᵀ."""
    cdef floating one = 1, minus_one = -1
    if floating is float:
        sgemm("T", "N", &n_right, &n_left, &depth, &minus_one, right, &pitch, left, &pitch, &one, out, &pitch)
    else:
        dgemm("T", "N", &n_right, &n_left, &depth, &minus_one, right, &pitch, left, &pitch, &one, out, &pitch)


def eliminate(floating[:, ::1] matrix, int n_eliminated, int n_threads):
    """Cholesky's method on the first columns of a lower triangle, which leaves the Schur complement in the others.

    Return False at a pivot that is not positive. What lies above the diagonal is spoilt.
    """
    cdef int n = matrix.shape[0], first = 0, end, n_tiles, tile, row, n_rows
    while first < n_eliminated:
        end = min(first + TILE, n_eliminated)
        n_tiles = (n - end + TILE - 1) // TILE
        if not factorise(&matrix[first, first], end - first, n):
            return False
        with nogil:
            for tile in prange(n_tiles, num_threads=n_threads, schedule="static"):
                row = end + tile * TILE
                divide(&matrix[row, first], min(TILE, n - row), &matrix[first, first], end - first, n)
            for tile in prange(n_tiles, num_threads=n_threads, schedule="dynamic"):
                row = end + (n_tiles - 1 - tile) * TILE
                n_rows = min(TILE, n - row)
                subtract_product(
                    &matrix[row, end], &matrix[row, first], n_rows, &matrix[end, first], row + n_rows - end, end - first, n
                )
        first = end
        PyErr_CheckSignals()
    return True
