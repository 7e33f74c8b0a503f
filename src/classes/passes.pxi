# The one fused pass over the class-by-predicate layout: score a block of rows, let a `RowStep` turn the scores into
# amounts, and add the amounts to the sums of the rows' predicates.
#
# Uses classes/rows.pxi, common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset
from common.arrays cimport int32_data
from common.matrix cimport Matrix
from common.simd cimport LANES, add_scaled, load, real, real_data, splat, store, vec
from common.work cimport SIGNAL_WORK, part_start, team, threads_for

cdef enum:
    # Amounts wait in a table of this size for their owners.
    SHARED_BYTES = 1 << 19
    TURNS = 16


cdef class RowStep:
    """What a pass does between scores and sums."""

    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        """Change the block of `count` rows in place, and return their part of the pass's result."""
        return 0


cdef class LabelledStep(RowStep):
    """A step that knows each row's label and weight."""

    cdef object arrays
    cdef const int32_t* labels
    cdef const real* row_weights

    def __cinit__(self, labels, row_weights):
        self.arrays = (labels, row_weights)
        self.labels, self.row_weights = int32_data(labels), real_data(row_weights)


cdef double run_pass(
    ClassRows rows, RowStep step, const real* weights, real* sums_out=NULL, ClassRows target=None
) except? -1:
    """One pass. Without weights the step finds the block unset. `target` may hold other values to sum with."""
    if target is None:
        target = rows
    cdef int part, other, n_parts = rows.n_parts
    cdef Py_ssize_t size = target.size, row_bytes = rows.stride * sizeof(real)
    cdef bint shared = sums_out != NULL and n_parts > 1 and rows.owner_starts != NULL
    cdef bint private = sums_out != NULL and not shared
    cdef Py_ssize_t chunk_rows = <Py_ssize_t>(SIGNAL_WORK / rows.row_work)
    if shared:
        chunk_rows = min(chunk_rows, SHARED_BYTES // row_bytes)
    chunk_rows = (chunk_rows // (rows.block_rows * n_parts) + 1) * rows.block_rows * n_parts
    cdef Scratch blocks = (Scratch(1, chunk_rows * row_bytes) if shared
                           else Scratch(n_parts, max(rows.block_rows, <Py_ssize_t>LANES) * row_bytes))
    cdef Scratch rooms = Scratch(n_parts, max(rows.room_size, target.room_size) * sizeof(real))
    cdef Scratch copies = Scratch(n_parts - 1, size * sizeof(real) if private else 0)
    cdef Scratch results = Scratch(n_parts, sizeof(double))
    cdef Py_ssize_t start = 0, end
    cdef real* own_sums
    if sums_out:
        for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
            memset(sums_out + part_start(size, part, n_parts), 0,
                   (part_start(size, part + 1, n_parts) - part_start(size, part, n_parts)) * sizeof(real))
    while start < rows.n_rows:
        end = min(start + chunk_rows, rows.n_rows)
        # Work is dealt to parts, not threads, so the bits do not depend on how many threads really start.
        for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
            own_sums = NULL
            if private:
                own_sums = <real*>copies.part(part - 1) if part else sums_out
            (<double*>results.part(part))[0] += run_part(
                rows, step, weights, start, end, part, <real*>blocks.part(0 if shared else part), shared, target,
                own_sums, <real*>rooms.part(part),
            )
        if shared:
            for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
                add_shared(target, sums_out, start, end, <real*>blocks.part(0), part, <real*>rooms.part(part))
        PyErr_CheckSignals()
        start = end
    if private:
        for part in prange(n_parts, nogil=True, num_threads=team(threads_for(size * n_parts, n_parts))):
            start, end = part_start(size, part, n_parts), part_start(size, part + 1, n_parts)
            for other in range(n_parts - 1):
                add_scaled(sums_out + start, 1, <real*>copies.part(other) + start, end - start)
    return results.total(n_parts)


cdef double run_part(
    ClassRows rows, RowStep step, const real* weights, Py_ssize_t start, Py_ssize_t end, int part, real* blocks,
    bint shared, ClassRows target, real* sums, real* room,
) noexcept nogil:
    # Parts take runs of blocks in turn: several each, which evens out the work when long rows lie together, and
    # long ones, so that the processor does not fetch ahead into another part's rows.
    cdef Py_ssize_t run_blocks = max(1, (end - start) // (rows.block_rows * rows.n_parts * TURNS))
    cdef Py_ssize_t i, count, done = 0, first = start + part * run_blocks * rows.block_rows
    cdef double result = 0
    cdef real* block = blocks
    cdef Matrix matrix
    while first < end:
        count = min(rows.block_rows, end - first)
        if shared:
            block = blocks + (first - start) * rows.stride
        if weights:
            matrix = rows.rows_from(first, count, room)
            rows.score_block(weights, matrix, count, block)
        i = 0
        while i < count:
            result += step.apply(rows, block + i * rows.stride, first + i, min(rows.step_rows, count - i), part)
            i += rows.step_rows
        if sums:
            if weights == NULL or target is not rows:
                matrix = target.rows_from(first, count, room)
            target.add_block(sums, matrix, count, block, 0, target.n_predicates)
            target.add_intercepts(sums, count, block)
        done += 1
        first += rows.block_rows * (1 if done % run_blocks else 1 + (rows.n_parts - 1) * run_blocks)
    return result


cdef void add_shared(
    ClassRows rows, real* sums, Py_ssize_t start, Py_ssize_t end, const real* blocks, int part, real* room
) noexcept nogil:
    cdef Py_ssize_t count, first = start, low = rows.owner_starts[part], high = rows.owner_starts[part + 1]
    while first < end:
        count = min(rows.block_rows, end - first)
        rows.add_block(sums, rows.rows_from(first, count, room, low, high), count,
                       blocks + (first - start) * rows.stride, low, high)
        first += count
    if part == 0:
        rows.add_intercepts(sums, end - start, blocks)


cdef inline vec load_some(const real* source, Py_ssize_t available) noexcept nogil:
    """A vector from an array that may end sooner, with zeros past its end."""
    cdef real lanes[LANES]
    if available >= LANES:
        return load(source)
    store(lanes, splat(0))
    memcpy(lanes, source, available * sizeof(real))
    return load(lanes)


cdef inline vec label_signs(const int32_t* labels, Py_ssize_t available) noexcept nogil:
    """Of two labels, +1 for the first and −1 for the second: the sign that turns a score into the log-odds of error."""
    cdef real lanes[LANES]
    cdef Py_ssize_t i
    if available >= LANES:
        for i in range(LANES):
            lanes[i] = 1 - 2 * labels[i]
    else:
        for i in range(LANES):
            lanes[i] = 1 - 2 * labels[i] if i < available else 0
    return load(lanes)
