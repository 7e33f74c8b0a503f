# The row subproblem of dual ascent: the distribution q that is best for one row while all others stay as they are.
#
# A row's condition A is how far its own scores fall for each unit of probability that it gives to a label.

from libc.math cimport exp, fabs
from libc.stdint cimport int32_t
from common.simd cimport (
    EXP_FLOOR, LANES, first_lanes, if_less, lane_max, lane_sum, load, padded, prefetch_span, real, splat, store, vec,
    vec_abs, vec_exp, vec_max, vec_min,
)

cdef enum:
    MAX_NEWTON_STEPS = 40

# After a Newton step this short, what remains is of the order of its square.
cdef real SHORT_STEP = 0.15


ctypedef struct Outcome:
    real gain  # about twice the rise of the dual objective, per unit of row weight
    real curvature  # 1 − Σ q²


ctypedef struct PrefetchQueue:
    # The next row's weights, asked for a few at a time between sums. All at once, they would only queue.
    const real* weights
    const int32_t* columns
    Py_ssize_t left, pitch, at_a_time


cdef inline void prefetch_some(PrefetchQueue* queue) noexcept nogil:
    cdef Py_ssize_t e, count = min(queue.left, queue.at_a_time)
    for e in range(count):
        prefetch_span(queue.weights + queue.columns[e] * queue.pitch, queue.pitch * sizeof(real))
    queue.columns += count
    queue.left -= count


cdef inline Outcome solve_row(
    real* logs, real* scores, Py_ssize_t width, real condition, PrefetchQueue queue, real* scratch, real* changes_out
) noexcept nogil:
    """Solve log q + A·q = z + A·q_before − ν with Σ q = 1, by Newton's method in log q.

    The system is convex, so from the second step on every log q falls towards its solution. Its Jacobian is diagonal
    but for ν, whose change (`shift`) follows from two sums over the labels, `numerator` and `denominator`.
    """
    cdef Py_ssize_t v, k, n_vectors = padded(width) // LANES
    cdef real* masses = changes_out
    cdef real* before = scratch
    cdef real* inverses = before + padded(width)
    cdef real* residuals = inverses + padded(width)
    cdef real* first_residuals = residuals + padded(width)
    cdef vec one = splat(1), total = splat(0), numerator = total, denominator = total
    cdef vec mass, inverse, residual, change, moved, longest, shift
    cdef int _
    for v in range(n_vectors):
        k = v * LANES
        prefetch_some(&queue)
        mass, residual = vec_exp(load(logs + k)), load(logs + k) - load(scores + k)
        inverse = one / (one + condition * mass)
        store(before + k, mass)
        store(masses + k, mass)
        store(inverses + k, inverse)
        store(residuals + k, residual)
        store(first_residuals + k, residual)
        total, denominator = total + mass, denominator + mass * inverse
        numerator = numerator + mass * inverse * residual
    cdef vec scale_before = one / splat(lane_sum(total))
    for _ in range(MAX_NEWTON_STEPS):
        shift = (splat(lane_sum(total - numerator)) - one) / splat(lane_sum(denominator))
        longest, total, numerator, denominator = splat(0), splat(0), splat(0), splat(0)
        for v in range(n_vectors):
            k = v * LANES
            prefetch_some(&queue)
            change = (load(residuals + k) + shift) * load(inverses + k)
            moved = first_lanes(width - k, vec_min(load(logs + k) - change, splat(0)), 2 * EXP_FLOOR)
            mass = vec_exp(moved)
            # A label with almost no mass is solved exactly, however far it moves.
            longest = vec_max(
                longest, vec_abs(change) * vec_min(one, (one + condition) * vec_max(mass, load(masses + k)))
            )
            residual = moved - load(scores + k) + condition * (mass - load(before + k))
            inverse = one / (one + condition * mass)
            store(logs + k, moved)
            store(masses + k, mass)
            store(inverses + k, inverse)
            store(residuals + k, residual)
            total, denominator = total + mass, denominator + mass * inverse
            numerator = numerator + mass * inverse * residual
        if lane_max(longest) < SHORT_STEP:
            break
    cdef vec scale = one / splat(lane_sum(total)), gain = splat(0), curvature = gain, imbalance = gain
    for v in range(n_vectors):
        k = v * LANES
        prefetch_some(&queue)
        mass = load(masses + k) * scale
        change = mass - load(before + k) * scale_before
        store(before + k, mass)
        store(changes_out + k, change)
        gain, curvature = gain - change * (load(first_residuals + k) + shift), curvature + mass * (one - mass)
        imbalance = imbalance + change
    # A mass near 1 has lost the digits of a small change, which the other labels' changes still hold.
    imbalance = splat(lane_sum(imbalance))
    for v in range(n_vectors):
        k = v * LANES
        store(changes_out + k, load(changes_out + k) - if_less(splat(0.6), load(before + k), imbalance, splat(0)))
    return Outcome(lane_sum(gain), lane_sum(curvature))


cdef inline Outcome solve_binary_row(real* log_odds, real score, real condition, real* change_out) noexcept nogil:
    """Solve u + A·σ(u) = z + A·σ(u_before) for the log-odds u."""
    cdef double before = 1 / (1 + exp(min(-log_odds[0], 700.0)))
    cdef double shortfall = score - log_odds[0], target = score + condition * before
    # The left side is convex below 0 and concave above, so Newton's method is safe within the root's half.
    cdef double side = 1 if target > 0.5 * condition else -1
    cdef double step, u = log_odds[0], q = before
    cdef int _
    for _ in range(MAX_NEWTON_STEPS):
        step = (u + condition * q - target) / (1 + condition * q * (1 - q))
        u = <real>(side * max(side * (u - step), 0.0))
        q = 1 / (1 + exp(min(-u, 700.0)))
        if fabs(step) < SHORT_STEP:
            break
    log_odds[0], change_out[0] = u, q - before
    return Outcome((q - before) * shortfall, 2 * q * (1 - q))
