"""Scaling states by their levels' factors, and adding them up by level: the passes of iterative proportional fitting.

States come in runs of equal length. `levels[m, r]` is the level in margin m of run r's first state. Along a run the
level stays the same, or rises by one if `rises[m]`. The levels of all margins are numbered together, in order.
"""

from cython cimport final
from cython.parallel cimport prange
from libc.math cimport fabs, log
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset
from common.simd cimport LANES, lane_sum, load, splat, store, vec
from common.work cimport part_start, team, threads_for

include "common/scratch.pxi"

cdef enum:
    # So many states stay in the nearest cache while every margin visits them.
    TILE = 1024
    # Beside the sums of all mass, those at the lower and at the upper bounds.
    N_SUMS = 3
    # A logarithm takes as long as this many multiplications.
    LOG_WORK = 20

# The most that one step may multiply a level by, or divide it. A level whose mass has underflowed would ask for more.
cdef double MAX_FACTOR = 1e30


cdef struct Runs:
    # Some runs, as one margin sees them.
    const int32_t* levels
    Py_ssize_t count, length
    bint rises


cdef struct Pass:
    const double* source
    double* masses
    const double* factors
    Py_ssize_t first_scaled, end_scaled, first_summed, end_summed, n_sums


# Runs are often short, and a loop that the compiler vectorises spends longer on setting out than on ten numbers.
cdef void scale(Runs runs, const double* factors, const double* source, double* masses) noexcept nogil:
    cdef Py_ssize_t r, v, j, n = runs.length
    cdef const double* own
    cdef vec factor
    if n == 1:
        for r in range(runs.count):
            masses[r] = source[r] * factors[runs.levels[r]]
        return
    for r in range(runs.count):
        own = factors + runs.levels[r]
        if runs.rises:
            for v in range(n // LANES):
                store(masses + v * LANES, load(source + v * LANES) * load(own + v * LANES))
        else:
            factor = splat(own[0])
            for v in range(n // LANES):
                store(masses + v * LANES, load(source + v * LANES) * factor)
        for j in range(n - n % LANES, n):
            masses[j] = source[j] * own[j * runs.rises]
        source += n
        masses += n


cdef void add_up(Runs runs, const double* masses, double* sums) noexcept nogil:
    cdef Py_ssize_t r, v, j, n = runs.length
    cdef double* own
    cdef vec total
    if n == 1:
        for r in range(runs.count):
            sums[runs.levels[r]] += masses[r]
        return
    for r in range(runs.count):
        own = sums + runs.levels[r]
        if runs.rises:
            for v in range(n // LANES):
                store(own + v * LANES, load(own + v * LANES) + load(masses + v * LANES))
        else:
            total = splat(0)
            for v in range(n // LANES):
                total = total + load(masses + v * LANES)
            own[0] += lane_sum(total)
        for j in range(n - n % LANES, n):
            own[j * runs.rises] += masses[j]
        masses += n


@final
cdef class Margins:
    cdef const int32_t[:, ::1] levels
    cdef const int64_t[::1] starts
    cdef const uint8_t[::1] rises
    cdef const double[:, ::1] bounds
    cdef Py_ssize_t run, tile_runs, n_levels
    cdef bint has_bounds
    cdef int n_parts
    cdef Scratch copies, tiles

    def __init__(self, table, int n_threads):
        """The table's `starts` has each margin's first level. Its `bounds` are None, or two for each state."""
        self.levels, self.starts, self.rises, self.run = table.levels, table.starts, table.rises, table.run
        self.has_bounds, self.bounds = table.bounds is not None, table.bounds
        self.tile_runs, self.n_levels = TILE // self.run + 1, table.starts[len(table.starts) - 1]
        cdef Py_ssize_t n_entries = self.levels.shape[0] * self.levels.shape[1] * self.run
        # Every part but the first has its own copy of the sums, which its own entries must pay for.
        self.n_parts = min(threads_for(n_entries, n_threads), n_entries // (2 * self.n_levels) + 1)
        self.copies = Scratch(self.n_parts - 1, (N_SUMS if self.has_bounds else 1) * self.n_levels * sizeof(double))
        self.tiles = Scratch(self.n_parts, self.has_bounds * N_SUMS * self.tile_runs * self.run * sizeof(double))

    cdef inline Runs runs_of(self, Py_ssize_t margin, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        return Runs(&self.levels[margin, first], count, self.run, self.rises[margin])

    def scale_and_sum(
        self, const double[::1] source, const double[::1] factors, scaled, summed, double[::1] masses_out,
        double[:, ::1] sums_out,
    ):
        """Multiply the source by the factors of the `scaled` range of margins, then sum by the levels of the `summed`.

        The sums are of the masses within their bounds. With three rows they include those at each bound.
        """
        cdef Pass job = Pass(
            &source[0], NULL, NULL, scaled.start, scaled.stop, summed.start, summed.stop, sums_out.shape[0]
        )
        if len(scaled):
            job.masses, job.factors = &masses_out[0], &factors[0]
        cdef Py_ssize_t first = self.starts[job.first_summed], count = self.starts[job.end_summed] - first
        cdef Py_ssize_t level, row, other, end
        cdef int part
        cdef double* sums
        for part in prange(self.n_parts, nogil=True, num_threads=team(self.n_parts)):
            sums = <double*>self.copies.part(part - 1) if part else &sums_out[0, 0]
            for row in range(job.n_sums):
                memset(sums + row * self.n_levels + first, 0, count * sizeof(double))
            self.run_part(job, part, sums)
        cdef int n_adders = threads_for(count * (self.n_parts - 1), self.n_parts)
        for part in prange(n_adders, nogil=True, num_threads=team(n_adders)):
            end = first + part_start(count, part + 1, n_adders)
            for other in range(self.n_parts - 1):
                for row in range(job.n_sums):
                    sums = <double*>self.copies.part(other) + row * self.n_levels
                    for level in range(first + part_start(count, part, n_adders), end):
                        sums_out[row, level] += sums[level]

    cdef void run_part(self, Pass job, int part, double* sums) noexcept nogil:
        cdef Py_ssize_t m, row, count, at, room = self.tile_runs * self.run
        cdef Py_ssize_t first = part_start(self.levels.shape[1], part, self.n_parts)
        cdef Py_ssize_t end = part_start(self.levels.shape[1], part + 1, self.n_parts)
        cdef const double* masses
        while first < end:
            count, at = min(self.tile_runs, end - first), first * self.run
            masses = job.source + at
            for m in range(job.first_scaled, job.end_scaled):
                scale(self.runs_of(m, first, count), job.factors, masses, job.masses + at)
                masses = job.masses + at
            if self.has_bounds:
                self.clip(masses, at, count * self.run, <double*>self.tiles.part(part), room)
                masses = <double*>self.tiles.part(part)
            for m in range(job.first_summed, job.end_summed):
                for row in range(job.n_sums):
                    add_up(self.runs_of(m, first, count), masses + row * room, sums + row * self.n_levels)
            first += count

    cdef void clip(
        self, const double* masses, Py_ssize_t at, Py_ssize_t n, double* out, Py_ssize_t room
    ) noexcept nogil:
        cdef const double* least = &self.bounds[0, at]
        cdef const double* most = &self.bounds[1, at]
        cdef Py_ssize_t s
        cdef double p
        for s in range(n):
            p = min(max(masses[s], least[s]), most[s])
            out[s] = p
            out[room + s] = p if p == least[s] else 0
            out[2 * room + s] = p if p == most[s] else 0


def find_factors(
    const double[::1] targets, const double[:, :] sums, double[::1] factors_out, double[::1] weights, int n_threads
):
    """Each level's factor, whose logarithm is added to its weight. `sums` is as from `scale_and_sum`."""
    cdef Py_ssize_t level
    n_threads = threads_for(LOG_WORK * targets.shape[0], n_threads)
    for level in prange(targets.shape[0], nogil=True, schedule="static", num_threads=team(n_threads)):
        if sums.shape[0] == N_SUMS:
            factors_out[level] = factor_for(targets[level], sums[0, level], sums[1, level], sums[2, level])
        else:
            factors_out[level] = factor_for(targets[level], sums[0, level], 0, 0)
        weights[level] += log(factors_out[level])


cdef inline double factor_for(double target, double whole, double at_lower, double at_upper) noexcept nogil:
    """Mass at the bound that the step moves towards stays. The rest changes by at most the factor: no overshoot."""
    cdef double fixed = at_lower if target < whole else at_upper
    if target == whole:
        return 1
    if fixed >= min(target, whole):
        fixed = 0
    return min(max((target - fixed) / max(whole - fixed, 1e-300), 1 / MAX_FACTOR), MAX_FACTOR)


def relative_error(const double[::1] targets, const double[::1] sums):
    cdef Py_ssize_t level
    cdef double error = 0
    with nogil:
        for level in range(targets.shape[0]):
            # Written so that a NaN enters, and few levels need a division.
            if not fabs(sums[level] - targets[level]) <= error * targets[level]:
                error = fabs(sums[level] - targets[level]) / max(targets[level], 1e-300)
                if error != error:
                    break
    return error
