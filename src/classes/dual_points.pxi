# Any distribution q per row gives a dual point:  loss(w) ≥ Σ s·H(q) + w · Σ s·x ⊗ (q − onehot(y)).
#
# It is feasible only if its gradient is zero along the unpenalised intercepts. To make it so, each row trades mass
# between an anchor label a and every other label k, in the amount q_a · q_k · (shift_k − shift_a). The label totals are
# linear in the shifts, so the first pass collects that system and the second applies its solution.
#
# Uses classes/expectations.pxi, classes/passes.pxi, classes/rows.pxi, common/scratch.pxi.

from libc.math cimport INFINITY, exp, log
from libc.string cimport memcpy
from common.simd cimport (
    LANES, add_scaled, exponentiate, first_lanes, lane_max, lane_sum, largest_score, load, padded, real, real_data,
    rescale, sigmoid, softplus, splat, store, vec, vec_abs, vec_max,
)


cdef class Distributions(LabelledStep):
    """Reads q from the scores of the pass, or from a table of log q in either precision."""

    cdef const float* single_logs
    cdef const double* double_logs
    cdef Py_ssize_t logs_stride, n_labels, padding, only_anchor
    cdef Scratch scratch

    cdef prepare(self, ClassRows rows, logs, Py_ssize_t only_anchor):
        cdef const float[:, ::1] singles
        cdef const double[:, ::1] doubles
        self.n_labels, self.only_anchor = max(rows.width, 2), only_anchor
        self.padding = padded(self.n_labels)
        self.scratch = Scratch(rows.n_parts, 3 * self.padding * sizeof(real))
        if logs is None:
            return
        self.logs_stride = logs.shape[1]
        if logs.itemsize == sizeof(float):
            singles = logs
            self.single_logs = &singles[0, 0]
        else:
            doubles = logs
            self.double_logs = &doubles[0, 0]

    cdef inline real read(self, ClassRows rows, const real* scores, Py_ssize_t i, real* logs, real* q) noexcept nogil:
        """Fill q and `logs`, both padded with zeros, and return the Z for which q = exp(logs) / Z."""
        cdef Py_ssize_t k
        cdef real top, total
        if self.single_logs:
            widen(self.single_logs + i * self.logs_stride, rows.width, logs)
        else:
            memcpy(logs, self.double_logs + i * self.logs_stride if self.double_logs else scores,
                   rows.width * sizeof(real))
        top = largest_score(logs, self.n_labels)
        total = exponentiate(logs, self.n_labels, top, q)
        rescale(q, self.n_labels, 1 / total, q)
        for k in range(self.padding // LANES):
            store(logs + k * LANES, first_lanes(self.n_labels - k * LANES, load(logs + k * LANES) - top, 0))
        return total

    cdef inline vec log_odds(self, const real* scores, Py_ssize_t i, Py_ssize_t available) noexcept nogil:
        """Of two labels, in several rows from row i on."""
        cdef real lanes[LANES]
        cdef Py_ssize_t lane, place
        if not (self.single_logs or self.double_logs):
            return load_some(scores, available)
        for lane in range(LANES):
            place = (i + min(lane, available - 1)) * self.logs_stride
            lanes[lane] = self.single_logs[place] if self.single_logs else self.double_logs[place]
        return load(lanes)

    cdef inline Py_ssize_t anchor(self, Py_ssize_t i) noexcept nogil:
        return self.labels[i] if self.only_anchor < 0 else self.only_anchor


cdef class TradeSystem(Distributions):
    cdef Scratch systems

    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        cdef real* logs = <real*>self.scratch.part(part)
        cdef real* q = logs + self.padding
        cdef real* excess = <real*>self.systems.part(part)
        cdef Py_ssize_t i, anchor
        if rows.width == 1:
            return self.two_labels(block, first, count, excess)
        for i in range(first, first + count):
            self.read(rows, block + (i - first) * rows.stride, i, logs, q)
            anchor = self.anchor(i)
            add_scaled(excess + (1 + (anchor if self.only_anchor < 0 else 0)) * self.padding,
                       self.row_weights[i] * q[anchor], q, self.padding)
            q[self.labels[i]] -= 1
            add_scaled(excess, self.row_weights[i], q, self.padding)
        return 0

    cdef double two_labels(self, const real* block, Py_ssize_t first, Py_ssize_t count, real* system) noexcept nogil:
        """Both anchors give the same trade, so all of it is listed under one."""
        cdef vec sign, weight, error_odds, error, excess = splat(0), trades = splat(0)
        cdef Py_ssize_t i = 0
        while i < count:
            sign = label_signs(self.labels + first + i, count - i)
            weight = load_some(self.row_weights + first + i, count - i)
            error_odds = sign * self.log_odds(block + i, first + i, count - i)
            error = weight * sigmoid(error_odds)
            excess, trades = excess + sign * error, trades + error * sigmoid(-error_odds)
            i += LANES
        system[0] -= lane_sum(excess)
        system[1] += lane_sum(excess)
        system[self.padding + (self.only_anchor != 1)] += lane_sum(trades)
        return 0


def trade_system(ClassRows rows, labels, row_weights, weights, logs, Py_ssize_t only_anchor, real[:, ::1] system_out):
    """Add each label's excess to row 0 of the system, and Σ s·q_a·q_k to a row per anchor.

    A row's anchor is its label if `only_anchor` is negative.
    """
    cdef TradeSystem step = TradeSystem(labels, row_weights)
    cdef Py_ssize_t part, line
    step.prepare(rows, logs, only_anchor)
    step.systems = Scratch(rows.n_parts, system_out.shape[0] * step.padding * sizeof(real))
    run_pass(rows, step, real_data(weights))
    for part in range(rows.n_parts):
        for line in range(system_out.shape[0]):
            add_scaled(&system_out[line, 0], 1, <real*>step.systems.part(part) + line * step.padding, step.n_labels)


cdef class DualPoint(Distributions):
    cdef real* shifts

    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        cdef real* logs = <real*>self.scratch.part(part)
        cdef real* q = logs + self.padding
        cdef Py_ssize_t i, v, anchor
        cdef real total, anchor_mass, paid
        cdef vec ratio, trade, trades, surprise
        cdef double entropy = 0
        if rows.width == 1:
            return self.two_labels(block, first, count)
        for i in range(first, first + count):
            total = self.read(rows, block + (i - first) * rows.stride, i, logs, q)
            anchor = self.anchor(i)
            anchor_mass, trades, surprise = q[anchor], splat(0), splat(0)
            # H(q′) = −Σ q′·log q − KL(q′ ‖ q), and χ² bounds the divergence without another logarithm.
            for v in range(self.padding // LANES):
                ratio = load(self.shifts + v * LANES) - self.shifts[anchor]
                trade = load(q + v * LANES) * ratio
                trades = trades + trade
                trade = anchor_mass * trade
                store(q + v * LANES, load(q + v * LANES) + trade)
                surprise = surprise + load(q + v * LANES) * load(logs + v * LANES) + anchor_mass * trade * ratio
            paid = lane_sum(trades)
            q[anchor] -= anchor_mass * paid
            entropy += self.row_weights[i] * (
                log(total) - lane_sum(surprise) + anchor_mass * paid * (logs[anchor] - paid)
            )
            q[self.labels[i]] -= 1
            rescale(q, rows.width, self.row_weights[i], block + (i - first) * rows.stride)
        return entropy

    cdef double two_labels(self, real* block, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef vec sign, weight, error_odds, error, ratio, trade, entropy = splat(0)
        cdef Py_ssize_t i = 0
        while i < count:
            sign = label_signs(self.labels + first + i, count - i)
            weight = load_some(self.row_weights + first + i, count - i)
            error_odds = sign * self.log_odds(block + i, first + i, count - i)
            error = sigmoid(error_odds)
            ratio = sign * splat(self.shifts[1] - self.shifts[0])
            trade = error * sigmoid(-error_odds) * ratio
            error = error + trade
            entropy = entropy + weight * (softplus(error_odds) - error * error_odds - trade * ratio)
            store(block + i, weight * sign * error)
            i += LANES
        return lane_sum(entropy)


def dual_point(ClassRows rows, labels, row_weights, weights, logs, Py_ssize_t only_anchor, const real[::1] shifts,
               gradient_out):
    """Return the dual point's constant and store its gradient. The shifts must span at most 1."""
    cdef DualPoint step = DualPoint(labels, row_weights)
    step.prepare(rows, logs, only_anchor)
    cdef Scratch padded_shifts = Scratch(1, step.padding * sizeof(real))
    step.shifts = <real*>padded_shifts.part(0)
    memcpy(step.shifts, &shifts[0], step.n_labels * sizeof(real))
    return run_pass(rows, step, real_data(weights), <real*>real_data(gradient_out))


cdef class Disagreements(Distributions):
    cdef double* out

    cdef double apply(self, ClassRows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        cdef real* logs = <real*>self.scratch.part(part)
        cdef real* q = logs + self.padding
        cdef real* p = q + self.padding
        cdef Py_ssize_t i, v, label
        cdef real top, own, others, scale
        cdef vec largest
        cdef double loss = 0
        if rows.width == 1:
            return self.two_labels(block, first, count)
        for i in range(first, first + count):
            self.read(rows, NULL, i, logs, q)
            label = self.labels[i]
            memcpy(p, block + (i - first) * rows.stride, rows.width * sizeof(real))
            top = largest_score(p, self.n_labels)
            # As in `Expectations`, the other labels are summed apart.
            own, p[label] = p[label] - top, -INFINITY
            others = exponentiate(p, self.n_labels, top, p)
            p[label] = 1 if own == 0 else exp(own)
            loss += self.row_weights[i] * (quick_log1p(p[label] - 1 + others) - own)
            scale, largest = 1 / (p[label] + others), splat(0)
            for v in range(self.padding // LANES):
                largest = vec_max(largest, vec_abs(scale * load(p + v * LANES) - load(q + v * LANES)))
            self.out[i] = lane_max(largest)
        return loss

    cdef double two_labels(self, real* block, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef vec sign, score, loss = splat(0)
        cdef Py_ssize_t i = 0
        while i < count:
            sign, score = label_signs(self.labels + first + i, count - i), load_some(block + i, count - i)
            loss = loss + load_some(self.row_weights + first + i, count - i) * softplus(sign * score)
            store(block + i, vec_abs(sigmoid(score) - sigmoid(self.log_odds(NULL, first + i, count - i))))
            i += LANES
        memcpy(self.out + first, block, count * sizeof(real))
        return lane_sum(loss)


def disagreements(ClassRows rows, labels, row_weights, weights, logs, double[::1] differences_out):
    """Return the loss, and store the most that each row's probabilities differ from those in the table of logs."""
    cdef Disagreements step = Disagreements(labels, row_weights)
    step.prepare(rows, logs, -1)
    step.out = &differences_out[0]
    return run_pass(rows, step, real_data(weights))
