# One SCGIS sweep on threads, whatever the layout. `layouts/column_plan.py` cuts it into stages of two kinds.
#
# A long column is a stage of its own. Each part sums its own rows, every thread solves the same equations, and each
# part updates its own rows, which therefore stay in one cache. Short columns that share no row are dealt out whole.
#
# Uses common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport parallel
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset
from common.arrays cimport double_data, int32_data, int64_data
from common.matrix cimport Matrix, Row, row_at, view_of
from common.prior cimport Priors, priors_of
from common.scaling_equation cimport Buckets
from common.scaling_series cimport Equations, MAX_EQUATIONS, add_equations, solve_equations
from common.simd cimport add_scaled
from common.work cimport Barrier, part_start, team, team_size, thread_number, wait_for_team

cdef enum Stage:
    ON_ONE_THREAD
    BY_COLUMNS
    BY_ROWS

cdef enum:
    # Neighbouring columns' weights share cache lines, so a thread takes this many in a row.
    DEALT_COLUMNS = 8


cdef class ColumnSweep:
    """A layout says how a column is summed and how its steps change the cached probabilities.

    A column's sums are `stride` numbers for its positive values, and as many for its negative ones.
    """

    cdef object arrays
    cdef Matrix columns
    cdef const int64_t[::1] order, stage_starts, stages, pauses, row_starts
    cdef const int64_t* feature_starts
    cdef const int32_t* feature_places
    cdef const double* sizes
    cdef const double* observed
    cdef const double* weights
    cdef double* weights_out
    cdef double* cache
    cdef Priors priors
    cdef Py_ssize_t stride
    cdef int n_parts
    cdef Scratch part_sums, scratch, barrier

    def __init__(self, plan, observed, feature_starts, const int32_t[::1] feature_places, Py_ssize_t stride):
        """A column has a run of features, each with a place among its sums. Without places, they are 0, 1, 2, …"""
        self.arrays = plan, observed, feature_starts, feature_places
        self.columns, self.sizes, self.observed = view_of(plan.columns), double_data(plan.sizes), double_data(observed)
        self.order, self.stage_starts, self.stages = plan.order, plan.stage_starts, plan.stages
        self.pauses, self.row_starts, self.n_parts = plan.pauses, plan.row_starts, len(plan.row_starts) - 1
        self.feature_starts, self.feature_places = int64_data(feature_starts), int32_data(feature_places)
        self.stride = stride
        self.part_sums = Scratch(2 * self.n_parts, 3 * stride * sizeof(double))
        self.scratch, self.barrier = Scratch(self.n_parts, 3 * stride * sizeof(double)), Scratch(1, sizeof(Barrier))

    cdef void add_sums(self, Row column, double* sums) noexcept nogil:
        """Working memory for `stride` more numbers follows the sums."""

    cdef void apply(self, Row column, double size, double* steps) noexcept nogil:
        """`size` is the largest absolute value of the whole column."""

    def sweep(self, penalty, const double[::1] weights, double[::1] cache, double[::1] weights_out):
        """`cache` holds the probabilities at these weights, and is updated."""
        cdef Py_ssize_t k
        cdef int n_threads
        if weights.shape[0] == 0:
            return
        self.priors, self.cache = priors_of(penalty), &cache[0]
        self.weights, self.weights_out = &weights[0], &weights_out[0]
        for k in range(self.pauses.shape[0] - 1):
            n_threads = team(self.n_parts)
            with nogil, parallel(num_threads=n_threads):
                self.run_stages(self.pauses[k], self.pauses[k + 1])
            PyErr_CheckSignals()

    cdef void run_stages(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        """Each thread of the team runs this."""
        cdef int thread = thread_number(), n_threads = team_size()
        cdef Py_ssize_t stage, position, start, stop
        for stage in range(first, end):
            start, stop = self.stage_starts[stage], self.stage_starts[stage + 1]
            if stage > first and not self.stages[stage - 1] == self.stages[stage] == BY_ROWS:
                wait_for_team(<Barrier*>self.barrier.part(0))
            if self.stages[stage] == BY_ROWS:
                self.update_together(self.order[start], stage % 2 * self.n_parts, thread, n_threads)
            elif self.stages[stage] == BY_COLUMNS:
                start += thread * DEALT_COLUMNS
                while start < stop:
                    for position in range(start, min(start + DEALT_COLUMNS, stop)):
                        self.update_alone(self.order[position], thread)
                    start += n_threads * DEALT_COLUMNS
            elif thread == 0:
                for position in range(start, stop):
                    self.update_alone(self.order[position], thread)

    cdef void update_alone(self, Py_ssize_t j, int thread) noexcept nogil:
        cdef double* sums = <double*>self.scratch.part(thread)
        memset(sums, 0, 2 * self.stride * sizeof(double))
        self.add_sums(row_at(&self.columns, j), sums)
        if self.solve(j, sums, True):
            self.apply(row_at(&self.columns, j), self.sizes[j], sums + 2 * self.stride)

    cdef void update_together(self, Py_ssize_t j, int first_sums, int thread, int n_threads) noexcept nogil:
        """Stages take turns with two sets of sums, so a thread that is ahead overwrites none that are being read."""
        cdef int part, low = part_start(self.n_parts, thread, n_threads)
        cdef int high = part_start(self.n_parts, thread + 1, n_threads)
        cdef double* sums = <double*>self.scratch.part(thread)
        for part in range(low, high):
            memset(self.part_sums.part(first_sums + part), 0, 2 * self.stride * sizeof(double))
            self.add_sums(self.rows_of(j, part, part + 1), <double*>self.part_sums.part(first_sums + part))
        wait_for_team(<Barrier*>self.barrier.part(0))
        memset(sums, 0, 2 * self.stride * sizeof(double))
        for part in range(self.n_parts):
            add_scaled(sums, 1, <double*>self.part_sums.part(first_sums + part), 2 * self.stride)
        if self.solve(j, sums, thread == 0):
            self.apply(self.rows_of(j, low, high), self.sizes[j], sums + 2 * self.stride)

    cdef Row rows_of(self, Py_ssize_t j, int low, int high) noexcept nogil:
        """The entries of column j in the rows of these parts."""
        cdef Row column = row_at(&self.columns, j)
        cdef Py_ssize_t first = entries_before(column, self.row_starts[low])
        column.size = entries_before(column, self.row_starts[high]) - first
        column.columns += first
        if column.values:
            column.values += first
        return column

    cdef bint solve(self, Py_ssize_t j, double* sums, bint stores_weights) noexcept nogil:
        """Put the steps after the sums, and say whether there is one."""
        cdef Equations equations
        cdef double totals[2]
        cdef double moved[MAX_EQUATIONS]
        cdef Py_ssize_t k, n, place, first = self.feature_starts[j], end = self.feature_starts[j + 1]
        cdef Buckets buckets = Buckets(sums, &totals[0], 2 if self.columns.values else 1, self.stride)
        cdef bint any_moved = False
        totals[0], totals[1], equations.count = self.sizes[j], -self.sizes[j], 0
        memset(sums + 2 * self.stride, 0, self.stride * sizeof(double))
        while first < end:
            n = min(<Py_ssize_t>MAX_EQUATIONS, end - first)
            if self.feature_places:
                for k in range(first, first + n):
                    buckets.sums = sums + self.feature_places[k]
                    add_equations(&equations, buckets, 1)
            else:
                buckets.sums = sums + first - self.feature_starts[j]
                add_equations(&equations, buckets, n)
            solve_equations(&equations, first, self.priors, self.observed, self.weights, moved)
            for k in range(first, first + n):
                place = self.feature_places[k] if self.feature_places else k - self.feature_starts[j]
                sums[2 * self.stride + place] = moved[k - first] - self.weights[k]
                any_moved |= moved[k - first] != self.weights[k]
            if stores_weights:
                memcpy(self.weights_out + first, moved, n * sizeof(double))
            first += n
        return any_moved


cdef inline Py_ssize_t entries_before(Row column, int64_t row) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = column.size
    while low < high:
        middle = (low + high) // 2
        if column.columns[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low
