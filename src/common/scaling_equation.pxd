# The equation of GIS, IIS and SCGIS for one feature's step δ:
#
#     Σ_b a_b · exp(m_b · δ) − observed + l2 · (w + δ − mean) + l1 · sign(w + δ − mean) = 0
#
# Each m_b has the sign of its a_b, so the left side rises with δ.

from libc.math cimport INFINITY, exp, fabs, log
from common.prior cimport Prior, clip

ctypedef struct Buckets:
    const double* sums  # a, `step` apart
    const double* totals  # m
    Py_ssize_t count, step

ctypedef struct Powers:
    double delta, m, power
    double gap, known_gap, factor  # the last rise of m, and one for which exp(rise · δ) is known

cdef enum:
    LARGEST_EXPONENT = 600
    # Where the root is at infinity, go far enough to shrink the expectation by exp(−30).
    ENDLESS_EXPONENT = 30


cdef inline double next_power(Powers* powers, double m) noexcept nogil:
    """exp(m · δ). IIS's totals mostly rise by equal gaps, and then the last power times a factor is enough."""
    cdef double gap = m - powers.m
    if gap * powers.m > 0 and gap == powers.gap != powers.known_gap:
        powers.known_gap, powers.factor = gap, exp(gap * powers.delta)
    if gap * powers.m > 0 and gap == powers.known_gap:
        powers.power *= powers.factor
    else:
        powers.power = exp(m * powers.delta)
    powers.m, powers.gap = m, gap
    return powers.power


cdef inline double scaled_sum(Buckets buckets, double delta) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t b
    for b in range(buckets.count):
        total += buckets.sums[b * buckets.step] * exp(min(buckets.totals[b] * delta, <double>LARGEST_EXPONENT))
    return total


cdef inline double scaling_root(Buckets buckets, double l2, double constant, double guess) noexcept nogil:
    """The root of Σ a·exp(m·δ) + l2·δ + constant.

    Newton's method runs on log(positive terms) − log(negative terms), which is nearly straight however far off the
    root is. Without an L2 term Halley's correction spares a round. Bisection takes over when it leaves the bracket.
    """
    cdef double rising = 0, falling = 0, gentlest = INFINITY, m
    cdef Py_ssize_t b
    for b in range(buckets.count):
        if buckets.sums[b * buckets.step] != 0:
            m = buckets.totals[b]
            rising, falling, gentlest = max(rising, m), max(falling, -m), min(gentlest, fabs(m))
    if gentlest == INFINITY:
        return -constant / l2 if l2 > 0 else 0
    if l2 == 0 and falling == 0 and constant >= 0:
        return -ENDLESS_EXPONENT / gentlest
    if l2 == 0 and rising == 0 and constant <= 0:
        return ENDLESS_EXPONENT / gentlest
    if l2 == 0 and buckets.count == 1:
        return min(log(-constant / buckets.sums[0]), <double>LARGEST_EXPONENT) / buckets.totals[0]

    cdef double low = -LARGEST_EXPONENT / falling if falling else -INFINITY
    cdef double high = LARGEST_EXPONENT / rising if rising else INFINITY
    cdef double delta = guess if low < guess < high else 0
    cdef double last_step = 0, step, term, plus, minus, plus_slope, minus_slope, plus_bend, minus_bend, slope, bend
    cdef Powers powers
    cdef int _
    for _ in range(200):
        term = l2 * delta + constant
        plus, minus = max(term, 0.0), max(-term, 0.0)
        plus_slope, minus_slope = (l2 if term > 0 else 0), (0 if term > 0 else l2)
        plus_bend, minus_bend, powers = 0, 0, Powers(delta, 0, 1, 0, 0, 1)
        for b in range(buckets.count):
            term, m = buckets.sums[b * buckets.step], buckets.totals[b]
            if delta != 0 and term != 0:
                term *= next_power(&powers, m)
            if m > 0:
                plus, plus_slope, plus_bend = plus + term, plus_slope + m * term, plus_bend + m * m * term
            else:
                minus, minus_slope, minus_bend = minus - term, minus_slope + m * term, minus_bend - m * m * term
        if plus == minus:
            break
        if plus > minus:
            high = delta
        else:
            low = delta
        if plus > 1e-300 * minus and minus > 1e-300 * plus:
            plus_slope, minus_slope = plus_slope / plus, minus_slope / minus
            slope = plus_slope + minus_slope
            step = -log(plus / minus) / slope
            bend = step * (plus_bend / plus - minus_bend / minus - slope * (plus_slope - minus_slope)) / (2 * slope)
            if l2 == 0 and fabs(bend) < 0.5:
                step /= 1 + bend
                # What remains is of the order of the step's cube.
                if fabs(step) * max(rising, falling) < 1e-5:
                    return delta + step
        else:
            step = (minus - plus) / (plus_slope + minus_slope)
        if fabs(step) * max(rising, falling) < 1e-14 or (
            fabs(step) * max(rising, falling) < 1e-8 and fabs(step) * l2 < 1e-8 * min(plus, minus)
        ):
            return delta + step
        # Where the L2 term changes its sign the logarithms bend, and Newton's steps can swing to and fro for ever.
        if not low < delta + step < high or step * last_step < -0.5 * last_step * last_step:
            step = 0.5 * (low + high) - delta
        delta, last_step = delta + step, step
    return delta


cdef inline double scaled_weight(
    Buckets buckets, double observed, double weight, Prior prior, double guess
) noexcept nogil:
    """The weight after its step. The search starts from a guess at the step."""
    cdef double at_mean, constant = prior.l2 * (weight - prior.mean) - observed
    if prior.l1 > 0:
        at_mean = scaled_sum(buckets, prior.mean - weight) - observed
        if fabs(at_mean) <= prior.l1:
            return clip(prior.mean, prior.lower, prior.upper)
        constant += -prior.l1 if at_mean > 0 else prior.l1
    return clip(weight + scaling_root(buckets, prior.l2, constant, guess), prior.lower, prior.upper)
