# The Hessian of the loss, Σ sᵢ · xᵢxᵢᵀ ⊗ (diag pᵢ − pᵢpᵢᵀ): its products and its diagonal.
#
# Uses classes/passes.pxi, classes/rows.pxi.

from libc.string cimport memcpy
from common.simd cimport (
    LANES, exponentiate, if_less, lane_sum, largest_score, load, real, real_data, rescale, sigmoid, splat, store, vec,
)


cdef class HessianProduct(LabelledStep):
    cdef const real* table

    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        cdef Py_ssize_t i, v, stride = rows.stride
        cdef const real* p
        cdef real* changes
        cdef vec weighted
        cdef real mean
        if rows.width == 1:
            for i in range(count):
                block[i] *= self.row_weights[first + i] * self.table[first + i]
            return 0
        for i in range(count):
            p, changes, weighted = self.table + (first + i) * stride, block + i * stride, splat(0)
            for v in range(stride // LANES):
                weighted = weighted + load(p + v * LANES) * load(changes + v * LANES)
            mean, weighted = lane_sum(weighted), splat(0)
            # Removing the mean twice keeps the digits of a label whose probability is near 1.
            for v in range(stride // LANES):
                store(changes + v * LANES, load(changes + v * LANES) - mean)
                weighted = weighted + load(p + v * LANES) * load(changes + v * LANES)
            mean = lane_sum(weighted)
            for v in range(stride // LANES):
                store(changes + v * LANES,
                      self.row_weights[first + i] * load(p + v * LANES) * (load(changes + v * LANES) - mean))
        return 0


def hessian_product(ClassRows rows, row_weights, table, direction, product_out):
    """`table` is as `variances` leaves it."""
    cdef HessianProduct step = HessianProduct(None, row_weights)
    step.table = real_data(table)
    run_pass(rows, step, real_data(direction), <real*>real_data(product_out))


cdef class Variances(LabelledStep):
    cdef real* table_out

    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        cdef Py_ssize_t i = 0, v, stride = rows.stride
        cdef real* p
        cdef vec score, others, mass
        if rows.width == 1:
            while i < count:
                score = load_some(block + i, count - i)
                store(block + i, sigmoid(score) * sigmoid(-score))
                i += LANES
        else:
            for i in range(count):
                p = block + i * stride
                rescale(p, rows.width, 1 / exponentiate(p, rows.width, largest_score(p, rows.width), p), p)
        if self.table_out:
            memcpy(self.table_out + first * stride, block, count * stride * sizeof(real))
        for i in range(count):
            p = block + i * stride
            if rows.width == 1:
                p[0] *= self.row_weights[first + i]
            else:
                # For a probability near 1, the sum of the others has the digits that 1 − p has lost.
                others = splat(0)
                for v in range(stride // LANES):
                    others = others + if_less(load(p + v * LANES), splat(0.75), load(p + v * LANES), splat(0))
                others = splat(lane_sum(others))
                for v in range(stride // LANES):
                    mass = load(p + v * LANES)
                    store(p + v * LANES,
                          self.row_weights[first + i] * mass * if_less(mass, splat(0.75), splat(1) - mass, others))
        return 0


def variances(ClassRows rows, row_weights, weights, ClassRows target=None, sums_out=None, table_out=None):
    """Sum s·p·(1 − p) by feature, with the values of `target`.

    The table gets each row's probabilities or, where two labels share a score, their product.
    """
    cdef Variances step = Variances(None, row_weights)
    step.table_out = <real*>real_data(table_out)
    run_pass(rows, step, real_data(weights), <real*>real_data(sums_out), target)
