"""Dense linear algebra in tiles, each one call of SciPy's BLAS on one of our threads.

The tiles do not depend on the number of threads, so neither does the result. BLAS sees each matrix transposed.
"""

from cpython.exc cimport PyErr_CheckSignals
from cython cimport floating
from cython.parallel cimport prange
from scipy.linalg.cython_blas cimport dtrsm, strsm
from scipy.linalg.cython_lapack cimport dpotrf, spotrf
from common.blas cimport add_matrix_product
from common.work cimport team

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


cdef inline void add_products(
    floating* out, int out_pitch, floating scale, floating* rows, int first, int n_rows, int depth, int pitch
) noexcept nogil:
    """Add the scaled dot products of the tile of rows from `first` with all the rows up to its end."""
    cdef int height = min(TILE, n_rows - first)
    add_matrix_product(sizeof(floating), scale, rows + <Py_ssize_t>first * pitch, pitch, False, rows, pitch, True,
                       out + <Py_ssize_t>first * out_pitch, out_pitch, height, first + height, depth)


cdef void add_gram_of(
    floating* out, int out_pitch, floating scale, floating* rows, int n_rows, int depth, int pitch, int n_threads
) noexcept nogil:
    cdef int tile, n_tiles = (n_rows + TILE - 1) // TILE
    for tile in prange(n_tiles, num_threads=team(n_threads), schedule="dynamic"):
        add_products(out, out_pitch, scale, rows, (n_tiles - 1 - tile) * TILE, n_rows, depth, pitch)


def add_gram(floating[:, ::1] rows, floating scale, floating[:, ::1] out, int n_threads):
    """out += scale · rows · rowsᵀ, on and below the diagonal. What lies above it is spoilt."""
    cdef int n = rows.shape[0], depth = rows.shape[1]
    with nogil:
        add_gram_of(&out[0, 0], n, scale, &rows[0, 0], n, depth, depth, n_threads)


def eliminate(floating[:, ::1] matrix, int n_eliminated, int n_threads):
    """Cholesky's method on the first columns of a lower triangle, which leaves the Schur complement in the others.

    Return False at a pivot that is not positive. What lies above the diagonal is spoilt.
    """
    cdef int n = matrix.shape[0], first = 0, end, n_tiles, tile, row
    while first < n_eliminated:
        end = min(first + TILE, n_eliminated)
        n_tiles = (n - end + TILE - 1) // TILE
        if not factorise(&matrix[first, first], end - first, n):
            return False
        with nogil:
            for tile in prange(n_tiles, num_threads=team(n_threads), schedule="static"):
                row = end + tile * TILE
                divide(&matrix[row, first], min(TILE, n - row), &matrix[first, first], end - first, n)
            if end < n:
                add_gram_of(&matrix[end, end], n, <floating>-1, &matrix[end, first], n - end, end - first, n, n_threads)
        first = end
        PyErr_CheckSignals()
    return True
