# The loss, Σ sᵢ · (−log p(yᵢ|xᵢ)), with the model's expectations or their excess over the observed totals.
#
# Uses classes/passes.pxi, classes/rows.pxi.

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset
from common.simd cimport (
    EXP_FLOOR, LANES, exponentiate, lane_sum, largest_score, real, real_data, rescale, sigmoid, softplus, splat, store,
    vec,
)


cdef class Expectations(LabelledStep):
    cdef bint minus_observed
    cdef real* table_out

    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        cdef double loss
        if rows.width == 1:
            loss = self.two_labels(block, first, count)
        else:
            loss = self.many_labels(block, first, count, rows.width, rows.stride)
        if self.table_out:
            memcpy(self.table_out + first * rows.stride, block, count * rows.stride * sizeof(real))
        return loss

    cdef double two_labels(self, real* block, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef vec sign, weight, score, loss = splat(0)
        cdef Py_ssize_t i = 0
        while i < count:
            sign = label_signs(self.labels + first + i, count - i)
            weight = load_some(self.row_weights + first + i, count - i)
            score = load_some(block + i, count - i)
            loss = loss + weight * softplus(sign * score)
            if self.minus_observed:
                store(block + i, weight * sign * sigmoid(sign * score))
            else:
                store(block + i, weight * sigmoid(score))
            i += LANES
        return lane_sum(loss)

    cdef double many_labels(
        self, real* block, Py_ssize_t first, Py_ssize_t count, Py_ssize_t width, Py_ssize_t stride
    ) noexcept nogil:
        cdef real tops[STEP_ROWS]
        cdef real own_scores[STEP_ROWS]
        cdef real others[STEP_ROWS]
        cdef const int32_t* labels = self.labels + first
        cdef const real* weights = self.row_weights + first
        cdef double own, excess, loss = 0
        cdef real scale
        cdef Py_ssize_t i
        # One stage at a time over the block: the rows overlap in the pipeline, which a row's own stages cannot.
        for i in range(count):
            tops[i] = largest_score(block + i * stride, width)
            # The other labels are summed apart. Beside a probability near 1, they would lose their digits.
            own_scores[i], block[i * stride + labels[i]] = block[i * stride + labels[i]] - tops[i], -INFINITY
        for i in range(count):
            others[i] = exponentiate(block + i * stride, width, tops[i], block + i * stride)
        for i in range(count):
            own = 1 if own_scores[i] == 0 else exp(own_scores[i]) if own_scores[i] > EXP_FLOOR else 0
            scale, excess = weights[i] / (own + others[i]), own - 1 + others[i]
            rescale(block + i * stride, width, scale, block + i * stride)
            block[i * stride + labels[i]] = scale * (-others[i] if self.minus_observed else own)
            loss += weights[i] * (quick_log1p(excess) - own_scores[i])
        return loss


cdef inline double quick_log1p(double x) noexcept nogil:
    return x * (1 - x * (0.5 - x * (1 / 3.0 - x * (0.25 - 0.2 * x)))) if x < 1e-3 else log(1 + x)


def expectations(ClassRows rows, labels, row_weights, weights, sums_out, bint minus_observed, table_out=None):
    """Return the loss. Where not None, fill the sums, and the table with what each row adds to them."""
    cdef Expectations step = Expectations(labels, row_weights)
    step.minus_observed = minus_observed
    step.table_out = <real*>real_data(table_out)
    return run_pass(rows, step, real_data(weights), <real*>real_data(sums_out))


cdef class Observed(LabelledStep):
    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        cdef Py_ssize_t i
        memset(block, 0, count * rows.stride * sizeof(real))
        for i in range(count):
            if rows.width == 1:
                block[i] = self.labels[first + i] * self.row_weights[first + i]
            else:
                block[i * rows.stride + self.labels[first + i]] = self.row_weights[first + i]
        return 0


def observed(ClassRows rows, labels, row_weights, sums_out):
    run_pass(rows, Observed(labels, row_weights), NULL, <real*>real_data(sums_out))
