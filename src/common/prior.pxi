# A `Penalty` as kernels see it, one weight at a time.

ctypedef struct Prior:
    double l2, l1, mean, lower, upper


cdef class Priors:
    cdef const double[:, ::1] table
    cdef Py_ssize_t n_penalised, step
    # The L2 strength if there is no other term, and it is the same for all weights; otherwise −1.
    cdef double ridge

    def __init__(self, penalty):
        self.table, self.n_penalised = penalty.table, penalty.n_penalised
        self.step = self.table.shape[0] > 1
        self.ridge = self.table[0, 0] if penalty.is_uniform and penalty.is_smooth else -1

    cdef inline Prior at(self, Py_ssize_t j) noexcept nogil:
        if j >= self.n_penalised:
            return Prior(0, 0, 0, -INFINITY, INFINITY)
        return (<const Prior*>&self.table[0, 0])[j * self.step]


cdef inline double clip(double value, double lower, double upper) noexcept nogil:
    return min(max(value, lower), upper)


cdef inline double shrink(double value, double amount) noexcept nogil:
    return value - clip(value, -amount, amount)
