# A `Penalty` as kernels see it, one weight at a time.

from libc.math cimport INFINITY
from libc.stdint cimport uint8_t

ctypedef struct Prior:
    double l2, l1, mean, lower, upper

ctypedef struct Priors:
    const Prior* table
    const uint8_t* kinds  # each weight's row, if the table has a row for each kind
    Py_ssize_t n_penalised, step
    double ridge  # the L2 strength if there is no other term and it is the same for all weights; otherwise −1


cdef inline Priors priors_of(penalty) except *:
    """The caller keeps the penalty alive."""
    cdef const double[:, ::1] table = penalty.table
    cdef double ridge = table[0, 0] if penalty.is_uniform and penalty.is_smooth else -1
    cdef const uint8_t[::1] kinds = penalty.kinds
    cdef const uint8_t* first_kind = NULL
    if kinds is not None and kinds.shape[0]:
        first_kind = &kinds[0]
    return Priors(<const Prior*>&table[0, 0], first_kind, penalty.n_penalised, table.shape[0] > 1, ridge)


cdef inline Prior prior_at(Priors priors, Py_ssize_t j) noexcept nogil:
    if j >= priors.n_penalised:
        return Prior(0, 0, 0, -INFINITY, INFINITY)
    return priors.table[priors.kinds[j] if priors.kinds else j * priors.step]


cdef inline double clip(double value, double lower, double upper) noexcept nogil:
    return min(max(value, lower), upper)


cdef inline double shrink(double value, double amount) noexcept nogil:
    return value - clip(value, -amount, amount)
