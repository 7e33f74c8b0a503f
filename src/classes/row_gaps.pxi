# What the schedule of dual ascent asks about each row: its part of the duality gap, and its norm.
#
# Uses classes/passes.pxi, classes/rows.pxi, common/scratch.pxi.

from cython.parallel cimport prange
from libc.math cimport log
from libc.string cimport memcpy
from common.matrix cimport Row
from common.simd cimport (
    LANES, dot, exponentiate, first_lanes, lane_sum, largest_score, load, real, real_data, sigmoid, softplus, splat,
    store, vec, vec_exp,
)
from common.work cimport team


cdef class RowGaps(LabelledStep):
    cdef const real* logs
    cdef real* gaps_out
    cdef Scratch scratch

    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        if rows.width == 1:
            return self.two_labels(block, first, count)
        cdef Py_ssize_t i, v, width = rows.width, stride = rows.stride
        cdef real* masses = <real*>self.scratch.part(part)
        cdef real normalisers[STEP_ROWS]
        cdef real* scores
        cdef const real* logs
        cdef real top, scale
        cdef vec q, log_q, total, divergence
        cdef double loss = 0
        for i in range(count):
            scores = block + i * stride
            top = largest_score(scores, width)
            normalisers[i] = top + log(exponentiate(scores, width, top, masses))
            loss += self.row_weights[first + i] * (normalisers[i] - scores[self.labels[first + i]])
        for i in range(count):
            scores, logs = block + i * stride, self.logs + (first + i) * stride
            total, divergence = splat(0), splat(0)
            for v in range(stride // LANES):
                log_q = load(logs + v * LANES)
                q = vec_exp(log_q)
                total = total + q
                divergence = divergence + q * first_lanes(
                    width - v * LANES, log_q - (load(scores + v * LANES) - normalisers[i]), 0
                )
            scale = lane_sum(total)
            self.gaps_out[first + i] = self.row_weights[first + i] * (lane_sum(divergence) / scale - log(scale))
        return loss

    cdef double two_labels(self, real* block, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef vec sign, weight, score, log_odds, row_loss, loss = splat(0)
        cdef Py_ssize_t i = 0
        while i < count:
            sign = label_signs(self.labels + first + i, count - i)
            weight = load_some(self.row_weights + first + i, count - i)
            score = sign * load_some(block + i, count - i)
            log_odds = sign * load_some(self.logs + first + i, count - i)
            row_loss = softplus(score)
            loss = loss + weight * row_loss
            store(block + i, weight * (sigmoid(log_odds) * (log_odds - score) + row_loss - softplus(log_odds)))
            i += LANES
        memcpy(self.gaps_out + first, block, count * sizeof(real))
        return lane_sum(loss)


def row_gaps(ClassRows rows, labels, row_weights, weights, logs, gaps_out):
    """Return the loss, and store each row's part of the duality gap, s · KL(q ‖ p)."""
    cdef RowGaps step = RowGaps(labels, row_weights)
    step.logs, step.gaps_out = real_data(logs), <real*>real_data(gaps_out)
    step.scratch = Scratch(rows.n_parts, rows.stride * sizeof(real))
    return run_pass(rows, step, real_data(weights))


def squared_norms(ClassRows rows, real[::1] norms_out):
    cdef Py_ssize_t i
    cdef Row row
    rows.require_own_precision()
    for i in prange(rows.n_rows, nogil=True, num_threads=team(rows.n_parts), schedule="static"):
        row = rows.row(i)
        norms_out[i] = dot(row.values, row.values, row.size) if row.values else row.size
