# Σ hᵢ·xᵢxᵢᵀ, with a 1 appended to each x. A classifier's Hessian is made of such blocks.
#
# Uses classes/rows.pxi, common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.math cimport sqrt
from common.matrix cimport Matrix, Row, add_half_square, row_at, value_at
from common.simd cimport Factor, add_product, add_scaled, real, real_data
from common.work cimport SIGNAL_WORK, part_start, team

cdef enum:
    # Dense rows are copied, this many at a time, into panels that are one tile wide and stay in the cache.
    PANEL_ROWS = 128
    PANEL = 12
    # Threads keep a matrix each, up to this size in all.
    MAX_GRAM_BYTES = 1 << 28


cdef inline Row row_in(ClassRows rows, Py_ssize_t i, real* room) noexcept nogil:
    cdef Matrix matrix = rows.rows_from(i, 1, room)
    return row_at(&matrix, 0)


cdef void add_sparse_squares(
    ClassRows rows, const real* row_weights, Py_ssize_t start, Py_ssize_t end, real* gram, Py_ssize_t pitch,
    real* room,
) noexcept nogil:
    cdef Py_ssize_t i, e, d = rows.n_predicates
    cdef Row row
    for i in range(start, end):
        row = row_in(rows, i, room)
        add_half_square(gram, pitch, row_weights[i], row)
        for e in range(row.size):
            gram[row.columns[e] * pitch + d] += row_weights[i] * value_at(row, e)
        gram[d * pitch + d] += row_weights[i]


cdef inline void spread_over_panels(Row row, real scale, real* place) noexcept nogil:
    cdef Py_ssize_t panel, j, n_whole = row.size // PANEL
    for panel in range(n_whole):
        for j in range(PANEL):
            place[j] = scale * row.values[panel * PANEL + j]
        place += PANEL * PANEL_ROWS
    for j in range(row.size % PANEL):
        place[j] = scale * row.values[n_whole * PANEL + j]
    place[row.size % PANEL] = scale


cdef void add_dense_squares(
    ClassRows rows, const real* row_weights, Py_ssize_t start, Py_ssize_t end, real* gram, Py_ssize_t pitch,
    real* panels, real* room,
) noexcept nogil:
    cdef Py_ssize_t i, a, b, count
    while start < end:
        count = min(<Py_ssize_t>PANEL_ROWS, end - start)
        for i in range(count):
            spread_over_panels(row_in(rows, start + i, room), sqrt(row_weights[start + i]), panels + i * PANEL)
        for a in range(pitch // PANEL):
            for b in range(a + 1):
                add_product(Factor(panels + a * PANEL * PANEL_ROWS, PANEL, count, 1, PANEL),
                            panels + b * PANEL * PANEL_ROWS, PANEL, PANEL, gram + (a * pitch + b) * PANEL, pitch)
        start += count


def half_gram(ClassRows rows, row_weights, real[:, ::1] gram_out):
    """Each pair of columns is counted on one side of the diagonal only."""
    cdef const real* weights = real_data(row_weights)
    cdef bint is_dense = rows.matrix.starts == NULL
    cdef Py_ssize_t j, first, last, count, start = 0, size = gram_out.shape[0]
    cdef Py_ssize_t pitch = (size + PANEL - 1) // PANEL * PANEL, n_bytes = pitch * pitch * sizeof(real)
    cdef int part, n_parts = min(rows.n_parts, MAX_GRAM_BYTES // n_bytes + 1)
    cdef Py_ssize_t chunk_rows = <Py_ssize_t>(SIGNAL_WORK / (rows.row_work / rows.stride) ** 2)
    chunk_rows += n_parts * (PANEL_ROWS if is_dense else 1)
    cdef Scratch copies = Scratch(n_parts, n_bytes)
    cdef Scratch panels = Scratch(n_parts, is_dense * PANEL_ROWS * pitch * sizeof(real))
    cdef Scratch rooms = Scratch(n_parts, rows.room_size * sizeof(real))
    cdef real* room
    while start < rows.n_rows:
        count = min(chunk_rows, rows.n_rows - start)
        for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
            first, last = start + part_start(count, part, n_parts), start + part_start(count, part + 1, n_parts)
            room = <real*>rooms.part(part)
            if is_dense:
                add_dense_squares(
                    rows, weights, first, last, <real*>copies.part(part), pitch, <real*>panels.part(part), room
                )
            else:
                add_sparse_squares(rows, weights, first, last, <real*>copies.part(part), pitch, room)
        PyErr_CheckSignals()
        start += count
    gram_out[:, :] = 0
    for part in range(n_parts):
        for j in range(size):
            add_scaled(&gram_out[j, 0], 1, <real*>copies.part(part) + j * pitch, j + 1 if is_dense else size)
