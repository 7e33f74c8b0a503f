# Dual coordinate ascent. Each row keeps a distribution q over the labels, stored as log q (for two labels, as the
# log-odds), and the weights move by −rate · s · x ⊗ Δq whenever it changes. Rows must be padded to whole vectors.

cdef extern from "classes/across.h" nogil:
    void dot_each(const real* table, Py_ssize_t pitch, Py_ssize_t height, const real* row, Py_ssize_t n, real* out)

cdef enum:
    MAX_NEWTON_STEPS = 40
    # Weights beyond this size are worth fetching ahead.
    CACHED_BYTES = 1 << 20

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
    real* logs, real* scores, Py_ssize_t width, real stiffness, PrefetchQueue queue, real* scratch, real* changes_out
) noexcept nogil:
    """Solve log q + A·q = z + A·q_before − ν with Σ q = 1, by Newton's method in log q.

    The system is convex, so from the second step on every log q falls towards its solution.
    """
    cdef Py_ssize_t v, k, n_vectors = padded(width) // LANES
    cdef real* masses = changes_out
    cdef real* before = scratch
    cdef real* gives = before + padded(width)
    cdef real* excesses = gives + padded(width)
    cdef real* pulls = excesses + padded(width)
    cdef vec one = splat(1), total = splat(0), pull = total, slack = total
    cdef vec mass, give, excess, change, moved, longest, shift
    cdef int _
    for v in range(n_vectors):
        k = v * LANES
        prefetch_some(&queue)
        mass, excess = vec_exp(load(logs + k)), load(logs + k) - load(scores + k)
        give = one / (one + stiffness * mass)
        store(before + k, mass)
        store(masses + k, mass)
        store(gives + k, give)
        store(excesses + k, excess)
        store(pulls + k, excess)
        total, pull, slack = total + mass, pull + mass * give * excess, slack + mass * give
    cdef vec scale, scale_before = one / splat(lane_sum(total))
    for _ in range(MAX_NEWTON_STEPS):
        shift = (splat(lane_sum(total - pull)) - one) / splat(lane_sum(slack))
        longest, total, pull, slack = splat(0), splat(0), splat(0), splat(0)
        for v in range(n_vectors):
            k = v * LANES
            prefetch_some(&queue)
            change = (load(excesses + k) + shift) * load(gives + k)
            moved = first_lanes(width - k, vec_min(load(logs + k) - change, splat(0)), 2 * EXP_FLOOR)
            mass = vec_exp(moved)
            # A label with almost no mass is solved exactly, however far it moves.
            longest = vec_max(
                longest, vec_abs(change) * vec_min(one, (one + stiffness) * vec_max(mass, load(masses + k)))
            )
            excess = moved - load(scores + k) + stiffness * (mass - load(before + k))
            give = one / (one + stiffness * mass)
            store(logs + k, moved)
            store(masses + k, mass)
            store(gives + k, give)
            store(excesses + k, excess)
            total, pull, slack = total + mass, pull + mass * give * excess, slack + mass * give
        if lane_max(longest) < SHORT_STEP:
            break
    scale, pull, total, slack = one / splat(lane_sum(total)), splat(0), splat(0), splat(0)
    for v in range(n_vectors):
        k = v * LANES
        prefetch_some(&queue)
        mass = load(masses + k) * scale
        change = mass - load(before + k) * scale_before
        store(gives + k, mass)
        store(changes_out + k, change)
        pull, total, slack = pull - change * (load(pulls + k) + shift), total + mass * (one - mass), slack + change
    # A mass near 1 has lost the digits of a small change, which the other labels' changes still hold.
    slack = splat(lane_sum(slack))
    for v in range(n_vectors):
        k = v * LANES
        store(changes_out + k, load(changes_out + k) - if_less(splat(0.6), load(gives + k), slack, splat(0)))
    return Outcome(lane_sum(pull), lane_sum(total))


cdef inline Outcome solve_binary_row(real* log_odds, real score, real stiffness, real* change_out) noexcept nogil:
    """Solve u + A·σ(u) = z + A·σ(u_before) for the log-odds u."""
    cdef double before = 1 / (1 + exp(min(-log_odds[0], 700.0)))
    cdef double pull = score - log_odds[0], target = score + stiffness * before
    # The left side is convex below 0 and concave above, so Newton's method is safe within the root's half.
    cdef double side = 1 if target > 0.5 * stiffness else -1
    cdef double step, u = log_odds[0], q = before
    cdef int _
    for _ in range(MAX_NEWTON_STEPS):
        step = (u + stiffness * q - target) / (1 + stiffness * q * (1 - q))
        u = <real>(side * max(side * (u - step), 0.0))
        q = 1 / (1 + exp(min(-u, 700.0)))
        if fabs(step) < SHORT_STEP:
            break
    log_odds[0], change_out[0] = u, q - before
    return Outcome((q - before) * pull, 2 * q * (1 - q))


cdef inline vec shrunk(vec value, real threshold) noexcept nogil:
    return value - vec_min(vec_max(value, splat(-threshold)), splat(threshold))


cdef class Ascent:
    """The rows' distributions and the weights that follow them. Scores use the weights shrunk by `threshold`."""

    cdef Rows rows
    cdef Scratch scratch
    cdef const real[::1] row_weights, squared_norms
    cdef real[::1] weights, logs, curvatures
    cdef real rate, intercept_rate, threshold, damping
    # During a sweep over dense rows, the weights lie here, label by label.
    cdef real* by_label
    cdef Py_ssize_t max_fetched
    cdef float prefetch_fraction

    def __init__(self, Rows rows, row_weights, squared_norms, weights, logs, curvatures):
        self.rows, self.row_weights, self.squared_norms = rows, row_weights, squared_norms
        self.weights, self.logs, self.curvatures = weights, logs, curvatures
        self.scratch = Scratch(1, 6 * padded(rows.width) * sizeof(real))
        if rows.size * sizeof(real) > CACHED_BYTES and rows.starts and rows.pair_starts == NULL:
            self.max_fetched = CACHED_BYTES // 16 // (rows.pitch * sizeof(real))
            self.prefetch_fraction = LANES / (3.0 * padded(rows.width))

    def ascend(self, const int64_t[::1] order, real rate, real intercept_rate, real threshold, real damping):
        """Give each row in `order`, in turn, its best distribution. Return about twice the dual objective's rise.

        A `damping` above 1 shortens the steps, by taking each row to have that many times its curvature.
        """
        cdef Py_ssize_t position, start, n = order.shape[0]
        cdef Py_ssize_t chunk_rows = <Py_ssize_t>(SIGNAL_WORK / (4 * self.rows.row_work)) + 1
        cdef double gain = 0
        self.rate, self.intercept_rate, self.threshold, self.damping = rate, intercept_rate, threshold, damping
        cdef bint turned = self.rows.starts == NULL and self.rows.width > 1 and threshold == 0
        cdef Scratch turning = Scratch(1, turned * self.rows.width * padded(self.rows.n_predicates) * sizeof(real))
        self.by_label = NULL
        if turned:
            self.by_label = <real*>turning.part(0)
            self.turn(False)
        try:
            for start in range(0, n, chunk_rows):
                with nogil:
                    for position in range(start, min(start + chunk_rows, n)):
                        if position + 8 < n:
                            self.fetch_ahead(order[position + 8], order[position + 4])
                        gain += self.visit(order[position], order[min(position + 1, n - 1)])
                PyErr_CheckSignals()
        finally:
            if turned:
                self.turn(True)
        return gain

    cdef void turn(self, bint back) noexcept nogil:
        cdef Py_ssize_t j, k, d = self.rows.n_predicates
        for j in range(d):
            for k in range(self.rows.width):
                if back:
                    self.weights[j * self.rows.pitch + k] = self.by_label[k * padded(d) + j]
                else:
                    self.by_label[k * padded(d) + j] = self.weights[j * self.rows.pitch + k]

    cdef inline void fetch_ahead(self, Py_ssize_t far, Py_ssize_t near) noexcept nogil:
        """Rows come in random order, so memory is asked for in stages, each as its address becomes known."""
        cdef Row row = self.rows.row(near)
        prefetch(&self.row_weights[far])
        prefetch(&self.squared_norms[far])
        prefetch(&self.curvatures[far])
        prefetch_span(&self.logs[near * self.rows.stride], self.rows.stride * sizeof(real))
        if self.rows.starts:
            prefetch(self.rows.starts + far)
            prefetch_span(row.columns, min(row.size, 256) * sizeof(int32_t))
        if row.values:
            prefetch_span(row.values, min(row.size, 1024) * sizeof(real))

    cdef inline PrefetchQueue queue_for(self, Py_ssize_t i) noexcept nogil:
        cdef Row row = self.rows.row(i)
        cdef Py_ssize_t size = min(row.size, self.max_fetched)
        cdef int at_a_time = <int>(size * self.prefetch_fraction) + 1
        return PrefetchQueue(&self.weights[0], row.columns, size, self.rows.pitch, at_a_time)

    cdef inline double visit(self, Py_ssize_t i, Py_ssize_t following) noexcept nogil:
        cdef Py_ssize_t k, width = self.rows.width, pitch = self.rows.pitch
        cdef real* weights = &self.weights[0]
        cdef real* intercepts = weights + self.rows.first_intercept
        cdef real* scores = <real*>self.scratch.part(0)
        cdef real* changes = scores + padded(width)
        cdef real row_weight = self.row_weights[i]
        cdef real stiffness = self.damping * row_weight * (self.rate * self.squared_norms[i] + self.intercept_rate)
        cdef Row row = self.rows.row(i)
        cdef Outcome outcome
        if self.by_label:
            store(scores + pitch - LANES, splat(0))
            dot_each(self.by_label, padded(row.size), width, row.values, row.size, scores)
        elif self.threshold:
            self.score_shrunk(row, scores)
        else:
            self.rows.score_row(weights, row, scores)
        if self.rows.has_intercept:
            add_scaled(scores, 1, intercepts, pitch)
        if width == 1:
            outcome = solve_binary_row(&self.logs[i], scores[0], stiffness, changes)
        else:
            outcome = solve_row(&self.logs[i * self.rows.stride], scores, width, stiffness,
                                self.queue_for(following), changes + padded(width), changes)
        if self.rows.has_intercept:
            add_scaled(intercepts, -self.intercept_rate * row_weight, changes, pitch)
        if width == 1:
            changes[0] *= -self.rate * row_weight
        else:
            rescale(changes, width, -self.rate * row_weight, changes)
        if self.by_label:
            for k in range(width):
                add_scaled(self.by_label + k * padded(row.size), changes[k], row.values, row.size)
        else:
            self.rows.add_row(weights, row, changes)
        self.curvatures[i] = row_weight * outcome.curvature
        return row_weight * outcome.gain

    cdef void score_shrunk(self, Row row, real* scores_out) noexcept nogil:
        cdef Py_ssize_t e, v, pair, column, pitch = self.rows.pitch
        cdef const real* weights = &self.weights[0]
        cdef real value, threshold = self.threshold
        cdef vec total
        if pitch > 1 and self.rows.pair_starts == NULL:
            for v in range(pitch // LANES):
                total = splat(0)
                for e in range(row.size):
                    value = row.values[e] if row.values else 1
                    total = total + value * shrunk(load(weights + row.columns[e] * pitch + v * LANES), threshold)
                store(scores_out + v * LANES, total)
            return
        memset(scores_out, 0, self.rows.stride * sizeof(real))
        for e in range(row.size):
            value, column = row.values[e] if row.values else 1, row.columns[e]
            if pitch == 1:
                scores_out[0] += value * shrink(weights[column], threshold)
            else:
                for pair in range(self.rows.pair_starts[column], self.rows.pair_starts[column + 1]):
                    scores_out[self.rows.pair_labels[pair]] += value * shrink(weights[pair], threshold)


ctypedef struct Move:
    real threshold, momentum, pull


cdef void move_vectors(
    Move move, real* weights, real* iterate, real* centre, Py_ssize_t n_vectors, double* totals
) noexcept nogil:
    cdef Py_ssize_t v, k, start = 0
    cdef vec w, old, drift, advance, squares, sizes, drifts, agreements
    while start < n_vectors:
        # Short runs, so that single precision loses no small term.
        squares, sizes, drifts, agreements = splat(0), splat(0), splat(0), splat(0)
        for v in range(start, min(start + 64, n_vectors)):
            k = v * LANES
            w, old = shrunk(load(weights + k), move.threshold), load(centre + k)
            drift, advance = w - old, w - load(iterate + k)
            squares, sizes = squares + w * w, sizes + vec_abs(w)
            drifts, agreements = drifts + drift * drift, agreements + drift * advance
            store(iterate + k, w)
            w = w + move.momentum * advance
            store(centre + k, w)
            store(weights + k, load(weights + k) + move.pull * (w - old))
        totals[0] += lane_sum(squares)
        totals[1] += lane_sum(sizes)
        totals[2] += lane_sum(drifts)
        totals[3] += lane_sum(agreements)
        start += 64


def move_centre(real[::1] weights, real[::1] iterate, real[::1] centre, real threshold, real momentum, real pull,
                int n_threads):
    """One step of the accelerated proximal point method.

    The new iterate w is the shrunk weights; the centre goes to w + momentum · (w − the old iterate); the weights follow
    it by the share `pull`. Return ‖w‖², ‖w‖₁, ‖w − old centre‖² and (w − old centre) · (w − old iterate).
    """
    cdef Py_ssize_t first, k, n_vectors = weights.shape[0] // LANES, whole = n_vectors * LANES
    cdef int part, n_parts = threads_for(weights.shape[0], n_threads)
    cdef Scratch sums = Scratch(n_parts, 4 * sizeof(double))
    cdef Move move = Move(threshold, momentum, pull)
    cdef real rest[3][LANES]
    if whole:
        for part in prange(n_parts, nogil=True, num_threads=n_parts):
            first = share_start(n_vectors, part, n_parts)
            move_vectors(move, &weights[0] + first * LANES, &iterate[0] + first * LANES, &centre[0] + first * LANES,
                         share_start(n_vectors, part + 1, n_parts) - first, <double*>sums.part(part))
    memset(rest, 0, sizeof(rest))
    for k in range(whole, weights.shape[0]):
        rest[0][k - whole], rest[1][k - whole], rest[2][k - whole] = weights[k], iterate[k], centre[k]
    move_vectors(move, rest[0], rest[1], rest[2], 1, <double*>sums.part(0))
    for k in range(whole, weights.shape[0]):
        weights[k], iterate[k], centre[k] = rest[0][k - whole], rest[1][k - whole], rest[2][k - whole]
    return sums.total(n_parts, 0), sums.total(n_parts, 1), sums.total(n_parts, 2), sums.total(n_parts, 3)


cdef class RowGaps(LabelledStep):
    cdef const real* logs
    cdef real* gaps_out
    cdef Scratch scratch

    cdef double apply(self, Rows rows, real* block, Py_ssize_t first, Py_ssize_t count, int part) noexcept nogil:
        if rows.width == 1:
            return self.two_labels(block, first, count)
        cdef Py_ssize_t i, v, width = rows.width, stride = rows.stride
        cdef real* masses = <real*>self.scratch.part(part)
        cdef real normalisers[BLOCK_ROWS]
        cdef real* scores
        cdef const real* logs
        cdef real top, scale
        cdef vec q, log_q, total, divergence
        cdef double loss = 0
        for i in range(count):
            scores = block + i * stride
            top = largest_score(scores, width)
            normalisers[i] = top + log(exponentiate(scores, width, top, masses))
            loss += self.row_weights[first + i] * (normalisers[i] - scores[self.labels[first + i]])
        for i in range(count):
            scores, logs = block + i * stride, self.logs + (first + i) * stride
            total, divergence = splat(0), splat(0)
            for v in range(stride // LANES):
                log_q = load(logs + v * LANES)
                q = vec_exp(log_q)
                total = total + q
                divergence = divergence + q * first_lanes(
                    width - v * LANES, log_q - (load(scores + v * LANES) - normalisers[i]), 0
                )
            scale = lane_sum(total)
            self.gaps_out[first + i] = self.row_weights[first + i] * (lane_sum(divergence) / scale - log(scale))
        return loss

    cdef double two_labels(self, real* block, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef vec sign, weight, score, log_odds, row_loss, loss = splat(0)
        cdef Py_ssize_t i = 0
        while i < count:
            sign = label_signs(self.labels + first + i, count - i)
            weight = load_some(self.row_weights + first + i, count - i)
            score = sign * load_some(block + i, count - i)
            log_odds = sign * load_some(self.logs + first + i, count - i)
            row_loss = softplus(score)
            loss = loss + weight * row_loss
            store(block + i, weight * (sigmoid(log_odds) * (log_odds - score) + row_loss - softplus(log_odds)))
            i += LANES
        memcpy(self.gaps_out + first, block, count * sizeof(real))
        return lane_sum(loss)


def row_gaps(Rows rows, labels, row_weights, weights, logs, gaps_out):
    """Return the loss, and store each row's part of the duality gap, s · KL(q ‖ p)."""
    cdef RowGaps step = RowGaps(labels, row_weights)
    step.logs, step.gaps_out = real_data(logs), <real*>real_data(gaps_out)
    step.scratch = Scratch(rows.n_parts, rows.stride * sizeof(real))
    return rows.run(step, real_data(weights))


def squared_norms(Rows rows, real[::1] norms_out):
    cdef Py_ssize_t i
    cdef Row row
    for i in prange(rows.n_rows, nogil=True, num_threads=rows.n_parts, schedule="static"):
        row = rows.row(i)
        norms_out[i] = dot(row.values, row.values, row.size) if row.values else row.size
