# One pass over labelled sequences: score the tokens, run forward-backward, and add each token's amounts to the sums.
#
# Weights and sums are packed. An attribute with many labels has a whole row of `stride` numbers, which goes by vectors.
# Each pair of the others has a place of its own after those rows, and a token lists the places that it touches.
#
# Uses chains/forward_backward.pxi, common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from common.matrix cimport Matrix, Row, row_at, value_at, view_of
from common.simd cimport add_scaled, prefetch, scatter
from common.work cimport SIGNAL_WORK, part_start, team, threads_for

cdef enum Order:
    LOSS
    GRADIENT
    DIAGONAL

cdef enum:
    # Parts take turns of about this many tokens, which evens out their work.
    TURN_TOKENS = 2048


@final
cdef class Chains:
    cdef object arrays
    cdef Matrix by_row, by_place
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] labels, place_labels, places
    cdef Py_ssize_t n_labels, stride, size, longest
    cdef double token_work
    cdef int n_parts
    cdef Scratch packed, sums, tables

    def __init__(self, packing, matrices, starts, labels, Py_ssize_t n_labels, int n_threads):
        """`packing` has the `places` of the flat weights, and the `labels` of all places.

        The matrices list each token's rows and single places.
        """
        self.arrays = matrices
        self.by_row, self.by_place = view_of(matrices[0]), view_of(matrices[1])
        self.starts, self.labels, self.place_labels, self.places = starts, labels, packing.labels, packing.places
        self.n_labels, self.stride, self.size = n_labels, packing.stride, len(packing.labels)
        self.longest = np.diff(starts).max(initial=0)
        work = matrices[0].n_entries * self.stride + 8 * matrices[1].n_entries + 3 * len(labels) * (n_labels + 8) ** 2
        self.token_work = work / max(len(labels), 1)
        # Each part has its own copy of the sums, which its own work must pay for.
        self.n_parts = min(threads_for(work, n_threads), work // (16 * self.size + 1) + 1)
        self.packed = Scratch(1, self.size * sizeof(real))
        self.sums = Scratch(self.n_parts, self.size * sizeof(real))
        self.tables = Scratch(self.n_parts, tables_bytes(n_labels, self.longest))

    def run(self, const double[::1] weights, Transitions transitions, Order order, double[::1] sums_out):
        """Return the loss, and the pairs of labels' expected counts or variances. Store the same for the weights.

        A gradient has the observed counts taken off, but that of the pairs has not.
        """
        cdef Py_ssize_t j, first = 0, end, n = weights.shape[0], n_sequences = self.starts.shape[0] - 1
        cdef int part, other, n_parts = self.n_parts
        cdef real* packed = <real*>self.packed.part(0)
        cdef double total, chunk_tokens = n_parts * (SIGNAL_WORK / (self.token_work + 1))
        cdef Scratch losses = Scratch(n_parts, sizeof(double))
        pairs = np.zeros((n_parts, self.n_labels + 1, padded(self.n_labels)))
        cdef double[:, :, ::1] pair_sums = pairs
        for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
            for j in range(part_start(n, part, n_parts), part_start(n, part + 1, n_parts)):
                packed[self.places[j]] = weights[j]
            if order != LOSS:
                memset(self.sums.part(part), 0, self.size * sizeof(real))
        while first < n_sequences:
            end = first + 1
            while end < n_sequences and self.starts[end] - self.starts[first] < chunk_tokens:
                end += 1
            for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
                (<double*>losses.part(part))[0] += self.run_part(
                    &transitions.chain, order, first, end, part, &pair_sums[part, 0, 0]
                )
            PyErr_CheckSignals()
            first = end
        for j in prange(n if order != LOSS else 0, nogil=True, schedule="static", num_threads=team(n_parts)):
            total = 0
            for other in range(n_parts):
                total = total + (<real*>self.sums.part(other))[self.places[j]]
            sums_out[j] = total
        return losses.total(n_parts), pairs.sum(axis=0)[:self.n_labels, :self.n_labels]

    cdef double run_part(
        self, const Chain* chain, Order order, Py_ssize_t first, Py_ssize_t end, int part, double* pair_sums
    ) noexcept nogil:
        cdef Tables tables = tables_in(self.tables.part(part), self.n_labels, self.longest)
        cdef Py_ssize_t s, start, length, turn = 0, in_turn = 0
        cdef Py_ssize_t turn_tokens = min(TURN_TOKENS, (self.starts[end] - self.starts[first]) // (4 * self.n_parts))
        cdef double loss = 0
        for s in range(first, end):
            start, length = self.starts[s], self.starts[s + 1] - self.starts[s]
            if length and turn == part:
                loss -= self.score(chain, start, length, tables.scores)
                loss += forward(chain, tables, length)
                if order != LOSS:
                    backward(chain, tables, length, pair_sums)
                    if order == DIAGONAL:
                        take_variances(chain, tables, length, pair_sums)
                    self.add_up(order, start, length, chain.stride, tables.marginals, <real*>self.sums.part(part))
            in_turn += length
            if in_turn > turn_tokens:
                turn, in_turn = (turn + 1) % self.n_parts, 0
        return loss

    cdef double score(self, const Chain* chain, Py_ssize_t start, Py_ssize_t length, real* scores) noexcept nogil:
        """Store every label's, and return that of the right sequence."""
        cdef const real* weights = <real*>self.packed.part(0)
        cdef const int32_t* labels = &self.labels[start]
        cdef const int32_t* place_labels = &self.place_labels[0] if self.size else NULL
        cdef Py_ssize_t t, e, stride = chain.stride
        cdef double right = 0
        cdef Row row
        for e in range(self.by_place.starts[start], self.by_place.starts[start + length]):
            prefetch(weights + self.by_place.columns[e])
            prefetch(place_labels + self.by_place.columns[e])
        for t in range(length):
            row = row_at(&self.by_row, start + t)
            gather(weights, self.stride, stride, row.columns, row.values, row.size, scores + t * stride)
        for t in range(length):
            row = row_at(&self.by_place, start + t)
            for e in range(row.size):
                scores[t * stride + place_labels[row.columns[e]]] += value_at(row, e) * weights[row.columns[e]]
        for t in range(length):
            right += scores[t * stride + labels[t]]
            if t:
                right += chain.logs[labels[t - 1] * stride + labels[t]]
        return right

    cdef void add_up(
        self, Order order, Py_ssize_t start, Py_ssize_t length, Py_ssize_t stride, real* amounts, real* sums
    ) noexcept nogil:
        cdef const int32_t* place_labels = &self.place_labels[0] if self.size else NULL
        cdef Py_ssize_t t, e
        cdef real value
        cdef Row row
        for t in range(length if order == GRADIENT else 0):
            amounts[t * stride + self.labels[start + t]] -= 1
        for t in range(length):
            row = row_at(&self.by_row, start + t)
            if order == DIAGONAL and row.values:
                for e in range(row.size):
                    value = row.values[e]
                    add_scaled(sums + row.columns[e] * self.stride, value * value, amounts + t * stride, stride)
            else:
                scatter(sums, self.stride, stride, row.columns, row.values, row.size, amounts + t * stride)
        for t in range(length):
            row = row_at(&self.by_place, start + t)
            for e in range(row.size):
                value = value_at(row, e) * (value_at(row, e) if order == DIAGONAL else 1)
                sums[row.columns[e]] += value * amounts[t * stride + place_labels[row.columns[e]]]


cdef void take_variances(const Chain* chain, Tables tables, Py_ssize_t length, double* pair_sums) noexcept nogil:
    """Turn each marginal p into p · (1 − p). Those of the pairs stay p where the sums go by logarithms."""
    cdef Py_ssize_t at
    cdef vec p
    for at in range(length * chain.stride // LANES):
        p = load(tables.marginals + at * LANES)
        store(tables.marginals + at * LANES, p - p * p)
        if chain.is_scaled:
            p = load(tables.forward + at * LANES)
            store(tables.forward + at * LANES, flushed(p * p))
            p = load(tables.scores + at * LANES)
            store(tables.scores + at * LANES, flushed(p * p))
    if chain.is_scaled:
        add_pair_products(chain, tables, length, True, pair_sums)
