# The scaling equations of several consecutive features, solved side by side.
#
# Most steps are short. With x = δ · max |m|, the sum of exponentials is then a polynomial in x to the last digit, whose
# root needs no exponential, logarithm or branch. A longer step goes to `scaled_weight`, which takes ten times as long.

from libc.math cimport copysign, fabs
from common.prior cimport Prior, Priors, clip, prior_at
from common.scaling_equation cimport Buckets, scaled_weight

cdef enum:
    N_TERMS = 10
    MAX_EQUATIONS = 32

ctypedef struct Equations:
    double coefficients[N_TERMS][MAX_EQUATIONS]
    double units[MAX_EQUATIONS]  # 1 / max |m|
    Buckets buckets[MAX_EQUATIONS]
    Py_ssize_t count


cdef inline bint is_short(double x) noexcept nogil:
    """Whether the terms that the series of exp(x) leaves out come to less than 1e-14 of x."""
    return fabs(x) <= 0.15


cdef inline void add_equations(Equations* equations, Buckets buckets, Py_ssize_t n) noexcept nogil:
    """For n features that share their buckets' totals, and whose sums lie side by side."""
    cdef Py_ssize_t b, k, lane, first = equations.count
    cdef double power, ratio, largest = 0
    cdef double sums[MAX_EQUATIONS]
    for b in range(buckets.count):
        largest = max(largest, fabs(buckets.totals[b]))
    for lane in range(n):
        equations.units[first + lane] = 1 / largest
        equations.buckets[first + lane] = Buckets(buckets.sums + lane, buckets.totals, buckets.count, buckets.step)
        for k in range(N_TERMS):
            equations.coefficients[k][first + lane] = 0
    for b in range(buckets.count if largest else 0):
        power, ratio = 1, buckets.totals[b] / largest
        for lane in range(n):
            sums[lane] = buckets.sums[b * buckets.step + lane]
        for k in range(N_TERMS):
            for lane in range(n):
                equations.coefficients[k][first + lane] += power * sums[lane]
            power *= ratio * (1.0 / (k + 1))
    equations.count += n


cdef inline void solve_equations(
    Equations* equations, Py_ssize_t first, Priors priors, const double* observed, const double* weights,
    double* moved_out,
) noexcept nogil:
    """The equations are those of the features from `first` on. Store their new weights, and empty `equations`."""
    cdef double roots[MAX_EQUATIONS]
    cdef double corrections[MAX_EQUATIONS]
    cdef Py_ssize_t k, lane, _, n = equations.count
    cdef double x, value, slope, offset, weight, moved
    cdef Prior prior
    for lane in range(n):
        prior = prior_at(priors, first + lane)
        offset, value = weights[first + lane] - prior.mean, equations.coefficients[0][lane] - observed[first + lane]
        if prior.l1 > 0:
            value += copysign(prior.l1, offset) if offset else -clip(value, -prior.l1, prior.l1)
        equations.coefficients[0][lane] = value + prior.l2 * offset
        equations.coefficients[1][lane] += prior.l2 * equations.units[lane]
    for lane in range(n):
        slope = 1 / equations.coefficients[1][lane]
        x = -equations.coefficients[0][lane] * slope
        roots[lane] = x - x * x * equations.coefficients[2][lane] * slope
    # That start is right to the second order, and each of Newton's steps doubles the digits.
    for _ in range(2):
        for lane in range(n):
            x, value, slope = roots[lane], equations.coefficients[N_TERMS - 1][lane], 0
            for k in range(N_TERMS - 2, -1, -1):
                slope = slope * x + value
                value = value * x + equations.coefficients[k][lane]
            corrections[lane] = value / slope
            roots[lane] = x - corrections[lane]
    for lane in range(n):
        prior, weight = prior_at(priors, first + lane), weights[first + lane]
        moved = weight + roots[lane] * equations.units[lane]
        # An empty feature has NaN here. The L1 term's sign was taken to stay as it is.
        if is_short(roots[lane]) and fabs(corrections[lane]) < 5e-7 and not (
            prior.l1 > 0 and weight != prior.mean and (weight > prior.mean) != (moved > prior.mean)
        ):
            moved_out[lane] = clip(moved, prior.lower, prior.upper)
        else:
            # Up to here the series is within a hundredth of the exponential.
            x = roots[lane] * equations.units[lane] if fabs(roots[lane]) < 3 else 0
            moved_out[lane] = scaled_weight(equations.buckets[lane], observed[first + lane], weight, prior, x)
    equations.count = 0
