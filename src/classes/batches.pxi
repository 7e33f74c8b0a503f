# Dual ascent on dense rows with several scores, a batch at a time.
#
# The rows of a batch are solved against the same weights. Each part scores its own columns, solves some of the rows,
# and applies all the changes to its own columns. Rows whose steps agree overshoot together, so now and then a
# batch is scored again to measure that, which sets the size of the next ones.
#
# Uses classes/ascent.pxi, classes/blocks.pxi, classes/row_subproblem.pxi, common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport PyObject
from cython cimport final
from cython.parallel cimport parallel
from libc.math cimport exp
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset
from common.simd cimport add_scaled, dot, prefetch_span, real, rescale
from common.work cimport Barrier, SIGNAL_WORK, part_start, team, team_size, thread_number, wait_for_team

cdef enum:
    FIRST_BATCH = 16
    # BLAS copies the weights for each batch. At half of this, that is a tenth of a sweep on `embeddings`.
    MAX_BATCH = 256
    # One batch in this many is measured.
    PROBE_PERIOD = 8
    # Rows are told apart by this many marks. Two that share one end a batch early, as a repeated row must.
    N_MARKS = 1 << 15
    # The team is chosen anew after this many multiplications, a few milliseconds.
    CHUNK_WORK = SIGNAL_WORK // 16

# Batches grow until their rows' interference takes this fraction of their gain. `mnist-blurred`: 8 % more visits.
cdef double ALLOWED_OVERSHOOT = 0.15

ctypedef struct Tally:
    double gain
    # In a measured batch: its gain, and how much more its rows changed each other's scores than each had allowed for.
    double probed_gain, overshoot

ctypedef struct Pace:
    double batch_size
    Py_ssize_t n_batches


@final
cdef class BatchAscent(RowStates):
    cdef list block_list
    cdef Scratch block_table, scratch, tallies, changes, marks, barrier
    cdef PyObject** blocks
    cdef int n_parts
    cdef Pace pace

    def __init__(self, ClassRows rows, row_weights, squared_norms, weights, logs, curvatures, terms, int n_parts):
        super().__init__(rows, row_weights, squared_norms, weights, logs, curvatures, terms)
        self.n_parts, self.pace = n_parts, Pace(FIRST_BATCH, 0)
        self.block_list = [ColumnBlock(rows, weights, terms, part, n_parts, MAX_BATCH) for part in range(n_parts)]
        self.block_table = Scratch(1, n_parts * sizeof(PyObject*))
        self.blocks = <PyObject**>self.block_table.part(0)
        for part, block in enumerate(self.block_list):
            self.blocks[part] = <PyObject*>block
        self.scratch = Scratch(n_parts, 6 * rows.stride * sizeof(real))
        self.tallies, self.marks = Scratch(n_parts, sizeof(Tally)), Scratch(n_parts, N_MARKS // 8)
        self.changes, self.barrier = Scratch(1, MAX_BATCH * rows.stride * sizeof(real)), Scratch(1, sizeof(Barrier))

    def ascend(self, const int64_t[::1] order, real damping):
        """As `Ascent.ascend`."""
        cdef Py_ssize_t start, n = order.shape[0]
        cdef Py_ssize_t chunk_rows = <Py_ssize_t>(CHUNK_WORK / self.rows.row_work) + 2 * MAX_BATCH
        cdef int part, n_threads
        cdef Pace pace
        self.damping = damping
        for part in range(self.n_parts):
            (<Tally*>self.tallies.part(part)).gain = 0
        try:
            for start in range(0, n, chunk_rows):
                pace, n_threads = self.pace, team(self.n_parts)
                with nogil, parallel(num_threads=n_threads):
                    self.sweep(&order[start], min(chunk_rows, n - start), pace)
                PyErr_CheckSignals()
        finally:
            self.store_intercepts()
        return self.tallies.total(self.n_parts)

    cdef void sweep(self, const int64_t* order, Py_ssize_t n, Pace pace) noexcept nogil:
        """Each thread of the team runs this, for the parts that fall to it."""
        cdef int part, thread = thread_number()
        cdef int low = part_start(self.n_parts, thread, team_size())
        cdef int high = part_start(self.n_parts, thread + 1, team_size())
        cdef Barrier* barrier = <Barrier*>self.barrier.part(0)
        cdef Py_ssize_t count
        cdef bint is_probed
        while n:
            count = distinct_rows(order, min(<Py_ssize_t>pace.batch_size, n), <uint8_t*>self.marks.part(thread))
            is_probed = pace.n_batches % PROBE_PERIOD == 0
            for part in range(low, high):
                self.score(part, order, count)
            wait_for_team(barrier)
            for part in range(low, high):
                self.solve_some(part, order, count, is_probed)
            wait_for_team(barrier)
            for part in range(low, high):
                self.apply(part, count)
                if is_probed:
                    (<Tally*>self.tallies.part(part)).overshoot += self.response(part, order, count)
            if is_probed:
                wait_for_team(barrier)
                pace.batch_size = self.resized(pace.batch_size)
            order, n, pace.n_batches = order + count, n - count, pace.n_batches + 1
        if thread == 0:
            self.pace = pace

    cdef void score(self, int part, const int64_t* batch, Py_ssize_t count) noexcept nogil:
        """The first part also has the intercepts."""
        cdef Py_ssize_t t
        for t in range(part_start(count, part, self.n_parts), part_start(count, part + 1, self.n_parts)):
            self.fetch_state(batch[t], batch[t])
        (<ColumnBlock>self.blocks[part]).fetch(batch, count)
        (<ColumnBlock>self.blocks[part]).score(count)
        for t in range(count if part == 0 else 0):
            self.add_intercepts((<ColumnBlock>self.blocks[0]).scores + t * self.rows.stride)

    cdef void solve_some(self, int part, const int64_t* batch, Py_ssize_t count, bint is_probed) noexcept nogil:
        cdef Py_ssize_t t, stride = self.rows.stride
        cdef Py_ssize_t first = part_start(count, part, self.n_parts), end = part_start(count, part + 1, self.n_parts)
        cdef real* scores = <real*>self.scratch.part(part)
        cdef real* changes
        cdef const real* part_scores
        cdef Tally* tally = <Tally*>self.tallies.part(part)
        cdef double gain = 0, allowed = 0
        cdef int other
        for t in range(first, end):
            memset(scores, 0, stride * sizeof(real))
            for other in range(self.n_parts):
                part_scores = (<ColumnBlock>self.blocks[other]).scores
                # Another core's cache can be as far away as memory.
                prefetch_span(part_scores + min(t + 2, end - 1) * stride, stride * sizeof(real))
                add_scaled(scores, 1, part_scores + t * stride, stride)
            gain += self.solve(batch[t], scores, PrefetchQueue(NULL, NULL, 0, 0, 0), scores + stride)
            changes = <real*>self.changes.part(0) + t * stride
            rescale(scores + stride, stride, -self.row_weights[batch[t]], changes)
            if is_probed:
                allowed += self.own_rate(batch[t]) * dot(changes, changes, stride)
        tally.gain += gain
        if is_probed:
            tally.probed_gain, tally.overshoot = gain, -allowed

    cdef void apply(self, int part, Py_ssize_t count) noexcept nogil:
        cdef const real* changes = <real*>self.changes.part(0)
        cdef Py_ssize_t t
        (<ColumnBlock>self.blocks[part]).apply(count, changes)
        for t in range(count if part == 0 else 0):
            self.move_intercepts(1, changes + t * self.rows.stride)

    cdef double response(self, int part, const int64_t* batch, Py_ssize_t count) noexcept nogil:
        """Σ change · (the score now − the score before), through this part's columns."""
        cdef const real* changes = <real*>self.changes.part(0)
        cdef const real* scores = (<ColumnBlock>self.blocks[part]).scores
        cdef double before = products(changes, scores, count * self.rows.stride)
        self.score(part, batch, count)
        return products(changes, scores, count * self.rows.stride) - before

    cdef double resized(self, double batch_size) noexcept nogil:
        cdef double gain = self.tallies.total(self.n_parts, 1), overshoot = self.tallies.total(self.n_parts, 2)
        if not gain > 0:
            return batch_size
        # Past 1 the batch has lost more than it gained. Under a prox the rows allow for more than happens.
        batch_size *= exp(0.5 * (ALLOWED_OVERSHOOT - min(max(overshoot / gain, -0.5), 3.0)))
        return min(batch_size, <double>MAX_BATCH) if batch_size > 1 else 1


cdef inline double products(const real* a, const real* b, Py_ssize_t n) noexcept nogil:
    """In double precision, since two such sums nearly cancel."""
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(n):
        total += <double>a[k] * b[k]
    return total


cdef inline Py_ssize_t distinct_rows(const int64_t* order, Py_ssize_t most, uint8_t* marks) noexcept nogil:
    """How many of the first rows surely differ. The marks are bits, which it leaves cleared."""
    cdef Py_ssize_t t, count = 0
    cdef size_t mark
    while count < most:
        mark = <size_t>order[count] % N_MARKS
        if marks[mark // 8] >> mark % 8 & 1:
            break
        marks[mark // 8] |= 1 << mark % 8
        count += 1
    for t in range(count):
        marks[<size_t>order[t] % N_MARKS // 8] = 0
    return count
