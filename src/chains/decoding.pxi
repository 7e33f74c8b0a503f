# A fitted chain's answers: marginals, and the best sequences by Viterbi's algorithm.
#
# Each next best sequence follows an earlier one from its end back to some token, takes another label there, and goes on
# by the best way to that label. So all of them come from Viterbi's one table (Lawler 1972).
#
# Uses chains/forward_backward.pxi, common/scratch.pxi.

from libc.math cimport isfinite
from libc.string cimport memcpy, memmove
from common.arrays cimport int32_data, int64_data
from common.matrix cimport Pairs, add_pair_scores
from common.simd cimport vec_max

ctypedef struct Detour:
    double score
    Py_ssize_t parent, token
    int32_t label


@final
cdef class Decoder:
    """Attribute j has the weights and labels from `pair_starts[j]` up to `pair_starts[j + 1]`."""

    cdef object arrays
    cdef Pairs pairs
    cdef const real* weights
    cdef Transitions transitions

    def __init__(self, pair_starts, pair_labels, weights, Transitions transitions):
        self.arrays, self.transitions = (pair_starts, pair_labels, weights), transitions
        self.weights = real_data(weights)
        self.pairs = Pairs(int64_data(pair_starts), int32_data(pair_labels), transitions.chain.n_labels)

    def decode(
        self, matrix, const int64_t[::1] starts, int n_threads, int32_t[:, ::1] paths_out, double[:, ::1] scores_out,
        double[::1] log_normalisers_out, double[:, ::1] marginals_out,
    ):
        """Return whether all scores were finite. Any output may be None, but marginals come with log Z.

        The paths have a row for each rank. Their scores have one for each sequence, with −∞ past its last path.
        """
        cdef const Chain* chain = &self.transitions.chain
        cdef Matrix rows = view_of(matrix)
        cdef Py_ssize_t s, t, start, length, longest = 0, n_sequences = starts.shape[0] - 1, n_unsound = 0
        cdef Py_ssize_t n = chain.n_labels, n_best = 0 if paths_out is None else paths_out.shape[0]
        cdef bint normalises = log_normalisers_out is not None, has_marginals = marginals_out is not None
        cdef int part, n_parts = threads_for(starts[n_sequences] * (n + 8.0) ** 2, n_threads)
        cdef Tables tables
        for s in range(n_sequences):
            longest = max(longest, starts[s + 1] - starts[s])
        cdef Scratch memory = Scratch(n_parts, tables_bytes(n, longest))
        cdef Scratch detours = Scratch(n_parts, (n_best + 1) * sizeof(Detour))
        for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
            tables = tables_in(memory.part(part), n, longest)
            for s in range(part_start(n_sequences, part, n_parts), part_start(n_sequences, part + 1, n_parts)):
                start = starts[s]
                length = starts[s + 1] - start
                if length == 0:
                    continue
                if not self.score(&rows, start, length, tables.scores):
                    n_unsound += 1
                    continue
                if n_best:
                    fill_best_scores(chain, tables.scores, length, tables.forward)
                    find_paths(
                        chain, tables.forward, length, n_best, <Detour*>detours.part(part), &paths_out[0, start],
                        paths_out.shape[1], &scores_out[s, 0],
                    )
                if normalises:
                    log_normalisers_out[s] = forward(chain, tables, length)
                if has_marginals:
                    backward(chain, tables, length, NULL)
                    for t in range(length):
                        memcpy(&marginals_out[start + t, 0], tables.marginals + t * chain.stride, n * sizeof(real))
        return not n_unsound

    cdef bint score(self, const Matrix* rows, Py_ssize_t start, Py_ssize_t length, real* scores) noexcept nogil:
        cdef Py_ssize_t t, e, stride = self.transitions.chain.stride
        cdef vec total = splat(0)
        memset(scores, 0, length * stride * sizeof(real))
        for e in range(rows.starts[start], rows.starts[start + length]):
            prefetch(self.weights + self.pairs.starts[rows.columns[e]])
            prefetch(self.pairs.labels + self.pairs.starts[rows.columns[e]])
        for t in range(length):
            add_pair_scores(self.pairs, self.weights, row_at(rows, start + t), scores + t * stride)
        for e in range(length * stride // LANES):
            total = total + load(scores + e * LANES) * load(scores + e * LANES)
        return isfinite(lane_sum(total))


cdef void fill_best_scores(const Chain* chain, const real* scores, Py_ssize_t length, real* best) noexcept nogil:
    """For each token and label, the score of the best sequence that ends there."""
    cdef Py_ssize_t t, v, j, n = chain.n_labels, stride = chain.stride
    cdef const real* before
    cdef const real* logs
    cdef vec even, odd
    memcpy(best, scores, stride * sizeof(real))
    for t in range(1, length):
        before = best + (t - 1) * stride
        for v in range(stride // LANES):
            logs = chain.logs + v * LANES
            even = splat(before[n - 1]) + load(logs + (n - 1) * stride)
            odd = even
            for j in range(n // 2):
                even = vec_max(even, splat(before[2 * j]) + load(logs + 2 * j * stride))
                odd = vec_max(odd, splat(before[2 * j + 1]) + load(logs + (2 * j + 1) * stride))
            store(best + t * stride + v * LANES, vec_max(even, odd) + load(scores + t * stride + v * LANES))


cdef inline double merit(
    const Chain* chain, const real* best, Py_ssize_t length, const int32_t* path, Py_ssize_t t, Py_ssize_t label
) noexcept nogil:
    """Of this label at token t, before the path's next one."""
    cdef double onward = chain.logs_into[path[t + 1] * chain.stride + label] if t + 1 < length else 0
    return best[t * chain.stride + label] + onward


cdef void find_paths(
    const Chain* chain, const real* best, Py_ssize_t length, Py_ssize_t n_best, Detour* detours, int32_t* paths,
    Py_ssize_t pitch, double* scores_out,
) noexcept nogil:
    """`detours` stays sorted, and its first entries are the paths found."""
    cdef Py_ssize_t rank = 0, t, k, place, n_detours = 1
    cdef int32_t* path
    cdef double top, score
    cdef Detour detour
    detours[0] = Detour(0, 0, length, 0)
    while rank < n_detours:
        detour, path = detours[rank], paths + rank * pitch
        if rank:
            memcpy(path, paths + detour.parent * pitch, length * sizeof(int32_t))
            path[detour.token] = detour.label
        for t in range(detour.token - 1, -1, -1):
            path[t], top = 0, merit(chain, best, length, path, t, 0)
            for k in range(1, chain.n_labels):
                score = merit(chain, best, length, path, t, k)
                if score > top:
                    path[t], top = <int32_t>k, score
            if t + 1 == length:
                detour.score = top
            for k in range(chain.n_labels if rank + 1 < n_best else 0):
                score = detour.score - (top - merit(chain, best, length, path, t, k))
                if k != path[t] and (n_detours < n_best or score > detours[n_best - 1].score):
                    place = n_detours
                    while place > rank + 1 and score > detours[place - 1].score:
                        place -= 1
                    memmove(detours + place + 1, detours + place, (n_detours - place) * sizeof(Detour))
                    detours[place], n_detours = Detour(score, rank, t, <int32_t>k), min(n_detours + 1, n_best)
        scores_out[rank] = detour.score
        rank += 1
