# What each part of a pass adds up, and the memory that it works in.
#
# Uses candidates/rows.pxi, common/scratch.pxi.

from cython cimport final, internal
from libc.math cimport INFINITY, exp
from libc.stdint cimport int32_t
from common.simd cimport add_scaled, padded, rescale
from common.work cimport SIGNAL_WORK, threads_for

cdef enum:
    # Parts beyond the first may take this many numbers for their own copies of the sums.
    MAX_COPIED_VALUES = 1 << 27

ctypedef struct Part:
    double total  # the loss, or for a large set Σ exp(score − shift)
    double shift
    double* gradient
    double* curvature
    double* tile
    double* scores
    double* masses
    double* amounts
    double* means  # zero between uses
    double* listed_means
    int32_t* listed_columns


@final
@internal
cdef class Sums:
    cdef CandidateRows rows
    cdef Order order
    cdef int n_parts
    cdef Py_ssize_t n_gradient, n_curvature
    cdef Scratch parts, memory

    def __init__(self, CandidateRows rows, Order order, Py_ssize_t n_rows, Py_ssize_t block_rows):
        """For a pass over `n_rows` rows, at most `block_rows` at a time."""
        self.rows, self.order = rows, order
        self.n_gradient = rows.pitch if order >= GRADIENT else 0
        self.n_curvature = rows.pitch * rows.pitch if order == MATRIX else rows.pitch if order == DIAGONAL else 0
        cdef Py_ssize_t n_sums = self.n_gradient + self.n_curvature
        cdef double work = n_rows * rows.row_work(order)
        # A part must do more than it costs to clear and add its copy of the sums.
        self.n_parts = threads_for(work, <int>min(rows.n_threads, 1 + min(work, MAX_COPIED_VALUES) / (n_sums + 1)))
        cdef Py_ssize_t p, n_block = padded(block_rows), n_tile = block_rows * rows.pitch if rows.is_dense else 0
        cdef Py_ssize_t n_means = rows.pitch if order >= DIAGONAL and not rows.is_dense else 0
        self.parts = Scratch(self.n_parts, sizeof(Part))
        self.memory = Scratch(self.n_parts, (n_sums + n_tile + 3 * n_block + 3 * n_means) * sizeof(double))
        cdef Part* part
        for p in range(self.n_parts):
            part = self.part(p)
            part.shift = -INFINITY
            part.gradient = <double*>self.memory.part(p)
            part.curvature = part.gradient + self.n_gradient
            part.tile = part.curvature + self.n_curvature
            part.scores = part.tile + n_tile
            part.masses = part.scores + n_block
            part.amounts = part.masses + n_block
            part.means = part.amounts + n_block
            part.listed_means = part.means + n_means
            part.listed_columns = <int32_t*>(part.listed_means + n_means)

    cdef inline Part* part(self, Py_ssize_t p) noexcept nogil:
        return <Part*>self.parts.part(p)

    cdef Py_ssize_t n_pieces(self, Py_ssize_t n_rows) noexcept nogil:
        """Into how many pieces to cut the rows, so that Ctrl-C is seen between two rounds of the parts."""
        return self.n_parts * (1 + <Py_ssize_t>(n_rows * self.rows.row_work(self.order) / SIGNAL_WORK / self.n_parts))

    cdef void move_shift(self, Part* part, double shift) noexcept nogil:
        cdef double factor
        if shift > part.shift and part.total != 0:
            factor = exp(part.shift - shift)
            part.total *= factor
            rescale(part.gradient, self.n_gradient + self.n_curvature, factor, part.gradient)
        part.shift = shift

    cdef double collect(self, double[::1] gradient_out, double[::1] curvature_out):
        """Add up the parts in order, and return their total."""
        cdef Py_ssize_t p, a, b, n = self.rows.n_columns, pitch = self.rows.pitch
        cdef Part* whole = self.part(0)
        cdef double entry
        for p in range(1, self.n_parts):
            whole.total += self.part(p).total
            add_scaled(whole.gradient, 1, self.part(p).gradient, self.n_gradient + self.n_curvature)
        if self.order >= GRADIENT:
            for a in range(n):
                gradient_out[a] = whole.gradient[a]
        if self.order == DIAGONAL:
            for a in range(n):
                curvature_out[a] = whole.curvature[a]
        elif self.order == MATRIX:
            for a in range(n):
                for b in range(a, n):
                    entry = whole.curvature[a * pitch + b]
                    if b > a and not self.rows.is_dense:
                        entry += whole.curvature[b * pitch + a]
                    curvature_out[a * n + b] = curvature_out[b * n + a] = entry
        return whole.total
