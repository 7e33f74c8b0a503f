# The penalty's part in the objective, in the bound, and in the choice of a direction.
#
# Uses common/scratch.pxi.

from cython.parallel cimport prange
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy
from common.arrays cimport double_data
from common.prior cimport Prior, Priors, clip, prior_at, priors_of, shrink
from common.simd cimport add_scaled, dot
from common.work cimport part_start, team, threads_for


cdef inline double penalty_at(Prior prior, double weight) noexcept nogil:
    return (0.5 * prior.l2 * fabs(weight - prior.mean) + prior.l1) * fabs(weight - prior.mean)


cdef inline double pseudo_gradient_at(Prior prior, double weight, double gradient) noexcept nogil:
    """The subgradient of least size: zero for a weight that a kink or a bound rightly holds."""
    cdef double smooth_part = gradient + prior.l2 * (weight - prior.mean)
    cdef double leftward = smooth_part + (prior.l1 if weight > prior.mean else -prior.l1)
    cdef double rightward = smooth_part + (-prior.l1 if weight < prior.mean else prior.l1)
    return (max(leftward, 0.0) if weight > prior.lower else 0) + (min(rightward, 0.0) if weight < prior.upper else 0)


cdef double sum_of_squares(const double* values, Py_ssize_t n, int n_threads) except? -1:
    cdef int part, n_parts = threads_for(n, n_threads)
    cdef Scratch sums = Scratch(n_parts, sizeof(double))
    cdef Py_ssize_t first
    for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
        first = part_start(n, part, n_parts)
        (<double*>sums.part(part))[0] = dot(values + first, values + first, part_start(n, part + 1, n_parts) - first)
    return sums.total(n_parts)


def penalty_value(penalty, const double[::1] weights, const double[::1] gradient=None,
                  double[::1] pseudo_gradient_out=None):
    """Return the penalty. Given the loss's gradient, also store the objective's least subgradient."""
    cdef Priors priors = priors_of(penalty)
    cdef Py_ssize_t j, first, end, n = weights.shape[0]
    cdef int part, n_parts = threads_for(n, penalty.n_threads)
    cdef bint with_gradient = gradient is not None
    cdef Scratch sums = Scratch(n_parts, sizeof(double))
    cdef double total
    if priors.ridge >= 0:
        for part in prange(n_parts if with_gradient and n else 0, nogil=True, num_threads=team(n_parts)):
            first, end = part_start(n, part, n_parts), part_start(n, part + 1, n_parts)
            memcpy(&pseudo_gradient_out[first], &gradient[first], (end - first) * sizeof(double))
            add_scaled(&pseudo_gradient_out[first], priors.ridge, &weights[first],
                       max(min(end, priors.n_penalised) - first, 0))
        if priors.ridge == 0:
            return 0.0
        return priors.ridge / 2 * sum_of_squares(double_data(weights), priors.n_penalised, penalty.n_threads)
    for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
        total = 0
        for j in range(part_start(n, part, n_parts), part_start(n, part + 1, n_parts)):
            total = total + penalty_at(prior_at(priors, j), weights[j])
            if with_gradient:
                pseudo_gradient_out[j] = pseudo_gradient_at(prior_at(priors, j), weights[j], gradient[j])
        (<double*>sums.part(part))[0] = total
    return sums.total(n_parts)


cdef inline double lowest_value(Prior prior, double gradient) noexcept nogil:
    """The least of gradient·w + penalty(w), given that it is finite."""
    cdef double best = prior.mean
    if prior.l2 > 0:
        best -= shrink(gradient, prior.l1) / prior.l2
    elif gradient > prior.l1 and prior.lower > -INFINITY:
        best = prior.lower
    elif gradient < -prior.l1 and prior.upper < INFINITY:
        best = prior.upper
    best = clip(best, prior.lower, prior.upper)
    return gradient * best + penalty_at(prior, best)


def lowest_sum(penalty, const double[::1] gradient, double scale):
    """The least of scale·gradient·w + penalty(w) over the penalised weights, for a scale within `safe_scale`."""
    cdef Priors priors = priors_of(penalty)
    cdef Py_ssize_t j, n = priors.n_penalised
    cdef int part, n_parts = threads_for(n, penalty.n_threads)
    cdef Scratch sums = Scratch(n_parts, sizeof(double))
    cdef double total
    # Under a weaker prior, a gradient whose square underflows could still count.
    if priors.ridge > 1e-30:
        return -scale * scale / (2 * priors.ridge) * sum_of_squares(double_data(gradient), n, penalty.n_threads)
    for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
        total = 0
        for j in range(part_start(n, part, n_parts), part_start(n, part + 1, n_parts)):
            total = total + lowest_value(prior_at(priors, j), scale * gradient[j])
        (<double*>sums.part(part))[0] = total
    return sums.total(n_parts)


def safe_scale(penalty, const double[::1] gradient):
    """The largest factor up to 1 at which the gradient overcomes no L1 term that stands alone."""
    cdef Priors priors = priors_of(penalty)
    cdef double scale = 1
    cdef Prior prior
    cdef Py_ssize_t j
    with nogil:
        for j in range(priors.n_penalised):
            prior = prior_at(priors, j)
            if scale * fabs(gradient[j]) > prior.l1 and prior.l2 == 0:
                if prior.lower == -INFINITY if gradient[j] > 0 else prior.upper == INFINITY:
                    scale = prior.l1 / fabs(gradient[j])
    return scale


def step_within_orthant(penalty, const double[::1] weights, const double[::1] pseudo_gradient,
                        const double[::1] direction, double length, double[::1] weights_out):
    """Move along the direction, but stop each weight at its bounds and at the kink of its L1 term."""
    cdef Priors priors = priors_of(penalty)
    cdef int n_threads = threads_for(weights.shape[0], penalty.n_threads)
    cdef Py_ssize_t j
    cdef double moved, side
    cdef Prior prior
    for j in prange(weights.shape[0], nogil=True, num_threads=team(n_threads), schedule="static"):
        prior = prior_at(priors, j)
        moved = weights[j] + length * direction[j]
        side = weights[j] - prior.mean if weights[j] != prior.mean else -pseudo_gradient[j]
        if prior.l1 > 0 and side * (moved - prior.mean) <= 0:
            moved = prior.mean
        weights_out[j] = clip(moved, prior.lower, prior.upper)


def largest_pseudo_gradient(penalty, const double[::1] weights, const double[::1] gradient):
    """The size of the largest entry of the objective's least subgradient."""
    cdef Priors priors = priors_of(penalty)
    cdef Py_ssize_t j, n = weights.shape[0]
    cdef int part, n_parts = threads_for(n, penalty.n_threads)
    cdef Scratch results = Scratch(n_parts, sizeof(double))
    cdef double largest
    for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
        largest = 0
        for j in range(part_start(n, part, n_parts), part_start(n, part + 1, n_parts)):
            if priors.ridge >= 0 and j < priors.n_penalised:
                largest = max(largest, fabs(gradient[j] + priors.ridge * weights[j]))
            else:
                largest = max(largest, fabs(pseudo_gradient_at(prior_at(priors, j), weights[j], gradient[j])))
        (<double*>results.part(part))[0] = largest
    return max([(<double*>results.part(part))[0] for part in range(n_parts)])
