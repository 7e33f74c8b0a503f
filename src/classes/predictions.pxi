# Scores, probabilities or the best label of each row, written straight to the caller's array.
#
# Uses classes/passes.pxi, classes/rows.pxi.

from libc.math cimport fabs, log
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from common.arrays cimport int64_data
from common.simd cimport (
    LANES, add_scaled, exponentiate, lane_sum, largest_score, real, real_data, rescale, sigmoid, softplus, splat, store,
    vec,
)

cdef enum Output:
    SCORES
    PROBABILITIES
    LOG_PROBABILITIES
    BEST_LABELS
    BEST_SCORES
    SCORE_RANGES


cdef class Predictions(RowStep):
    cdef Output output
    cdef const real* intercepts
    cdef real* out
    cdef const int64_t* places
    cdef Py_ssize_t out_pitch

    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        cdef Py_ssize_t i
        cdef real* out = self.out + first * self.out_pitch
        cdef vec zero_if_finite = splat(0)
        if self.intercepts:
            for i in range(count):
                add_scaled(block + i * rows.stride, 1, self.intercepts, rows.width)
        i = 0
        while i < count * rows.stride:
            zero_if_finite = zero_if_finite + splat(0) * load_some(block + i, count * rows.stride - i)
            i += LANES
        if self.output == SCORES:
            for i in range(count):
                out = self.out + (self.places[first + i] if self.places else first + i) * self.out_pitch
                memcpy(out, block + i * rows.stride, rows.width * sizeof(real))
        elif rows.width == 1:
            self.two_labels(block, count, out)
        else:
            for i in range(count):
                self.many_labels(block + i * rows.stride, rows.width, out + i * self.out_pitch)
        return lane_sum(zero_if_finite)

    cdef void two_labels(self, const real* block, Py_ssize_t count, real* out) noexcept nogil:
        cdef real answers[2][LANES]
        cdef Py_ssize_t lane, i = 0
        cdef vec score
        if self.output >= BEST_LABELS:
            for i in range(count):
                if self.output == BEST_LABELS:
                    out[i] = block[i] > 0
                else:
                    out[i] = max(block[i], 0) if self.output == BEST_SCORES else fabs(block[i])
            return
        while i < count:
            score = load_some(block + i, count - i)
            if self.output == PROBABILITIES:
                store(answers[0], sigmoid(-score))
                store(answers[1], sigmoid(score))
            else:
                store(answers[0], -softplus(score))
                store(answers[1], -softplus(-score))
            for lane in range(min(<Py_ssize_t>LANES, count - i)):
                out[(i + lane) * self.out_pitch] = answers[0][lane]
                out[(i + lane) * self.out_pitch + 1] = answers[1][lane]
            i += LANES

    cdef void many_labels(self, real* scores, Py_ssize_t width, real* out) noexcept nogil:
        cdef real total, top = largest_score(scores, width)
        cdef Py_ssize_t k = 0
        if self.output == BEST_LABELS:
            while k < width - 1 and scores[k] != top:
                k += 1
            out[0] = k
        elif self.output == BEST_SCORES:
            out[0] = top
        elif self.output == SCORE_RANGES:
            rescale(scores, width, -1, scores)
            out[0] = top + largest_score(scores, width)
        elif self.output == PROBABILITIES:
            total = 1 / exponentiate(scores, width, top, scores)
            for k in range(width):
                out[k] = scores[k] * total
        else:
            for k in range(width):
                out[k] = scores[k] - top
            total = log(exponentiate(scores, width, top, scores))
            for k in range(width):
                out[k] -= total


def predict(ClassRows rows, weights, intercepts, int output, real[:, ::1] out, places=None):
    """Fill the first columns of `out`, and say whether every score was finite.

    `intercepts` may be None. Plain scores may go to other `places` than their rows'.
    """
    cdef real no_weights = 0
    cdef const real* weight_data = real_data(weights)
    cdef Predictions step = Predictions()
    if out.shape[0] == 0:
        return True
    step.output, step.intercepts = <Output>output, real_data(intercepts)
    step.out, step.out_pitch, step.places = &out[0, 0], out.shape[1], int64_data(places)
    if weight_data == NULL:
        weight_data = &no_weights
    return run_pass(rows, step, weight_data) == 0
