# A word's probability is the product of the choices on the way from the root of the tree of classes to its leaf.
#
# Words come back. So the mass of each choice is multiplied by (1 + heat · rarity) ^ power, where its heat is
# Σ rate · how often it was made in a window of the latest words. A window of length 0 is the sentence so far.
#
# Uses common/keys.pxi, common/scratch.pxi, language/histories.pxi.

from cython cimport final
from cython.parallel cimport prange
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset
from common.arrays cimport float_data, int32_data
from common.simd cimport LANES, exponentiate, largest_score, prefetch, prefetch_span
from common.work cimport part_start, team, threads_for

cdef enum:
    # About as many multiplications as one word takes.
    WORD_WORK = 5000

ctypedef struct Cache:
    int64_t* heat  # for each node, in whole numbers so that words leave it without a trace
    Py_ssize_t first, end  # it has seen the tokens between these positions


@final
cdef class Scorer:
    """Node 0 is the root. The children of a node are consecutive, and a pair's label counts from the first of them."""

    cdef KeyTable predicates
    cdef const int64_t[::1] pair_starts, windows, rates
    cdef const int32_t[::1] parents, child_starts, leaves
    cdef const int32_t* pair_labels
    cdef const float* weights
    cdef object arrays
    cdef const double[::1] rarities, powers
    cdef Py_ssize_t widest

    def __init__(self, tree, weights, cache):
        self.parents, self.child_starts, self.leaves = tree.parents, tree.child_starts, tree.leaves
        self.predicates, self.widest = KeyTable(weights.keys), tree.widest
        self.arrays, self.pair_starts = weights, weights.starts
        self.pair_labels, self.weights = int32_data(weights.labels), float_data(weights.values)
        self.windows, self.rates, self.rarities, self.powers = cache

    def log_probabilities(self, Histories histories, Py_ssize_t first, double[::1] out, int n_threads):
        """Of the tokens from `first` on. Stream 0 holds the words. A sentence start gets 0."""
        cdef int part, n_parts = threads_for(WORD_WORK * out.shape[0], n_threads)
        cdef Scratch scores = Scratch(n_parts, 2 * (self.widest + LANES) * sizeof(double)), heats = self.heats(n_parts)
        cdef Py_ssize_t start
        for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
            start = part_start(out.shape[0], part, n_parts)
            if start < out.shape[0]:
                self.score_run(histories, first + start, first + part_start(out.shape[0], part + 1, n_parts),
                               &out[start], <double*>scores.part(part), <int64_t*>heats.part(part))

    def choices(self, Histories histories, double[::1] logs_out):
        """For the last token, whatever it is: the log-probability of reaching each node."""
        cdef uint64_t keys[<int>Limit.MAX_PREDICATES]
        cdef Py_ssize_t node, child, position = histories.depths.shape[0] - 1, n = histories.extract(position, keys)
        cdef Scratch room = Scratch(1, 2 * (self.widest + LANES) * sizeof(double)), heats = self.heats(1)
        cdef double* scores = <double*>room.part(0)
        cdef Cache cache = self.empty_cache(histories, <int64_t*>heats.part(0), position)
        cdef double normaliser
        self.warm(histories, &cache, position)
        logs_out[0] = 0
        for node in range(self.parents.shape[0]):
            if self.child_starts[node] < self.child_starts[node + 1]:
                normaliser = self.score_children(node, keys, n, cache.heat, scores)
                for child in range(self.child_starts[node], self.child_starts[node + 1]):
                    logs_out[child] = logs_out[node] + scores[child - self.child_starts[node]] - normaliser

    cdef Scratch heats(self, int n_parts):
        return Scratch(n_parts, self.parents.shape[0] * sizeof(int64_t) if self.windows.shape[0] else 0)

    cdef Cache empty_cache(self, Histories histories, int64_t* heat, Py_ssize_t position) noexcept nogil:
        """At the start of a sentence, far enough back that every window fills by this position."""
        cdef Py_ssize_t k, first = position
        for k in range(self.windows.shape[0]):
            first = max(min(first, position - self.windows[k]), 0)
        return Cache(heat, first - histories.depths[first], first - histories.depths[first])

    cdef void warm(self, Histories histories, Cache* cache, Py_ssize_t position) noexcept nogil:
        """Move the windows up to this position."""
        cdef Py_ssize_t k, back, end
        for end in range(cache.end, position):
            for k in range(self.windows.shape[0]):
                self.count(histories, end, self.rates[k], cache.heat)
                if self.windows[k] and end - self.windows[k] >= cache.first:
                    self.count(histories, end - self.windows[k], -self.rates[k], cache.heat)
                elif self.windows[k] == 0 and histories.depths[end] == 0 and end > cache.first:
                    for back in range(histories.depths[end - 1]):
                        self.count(histories, end - 1 - back, -self.rates[k], cache.heat)
        cache.end = position

    cdef inline void count(self, Histories histories, Py_ssize_t position, int64_t rate, int64_t* heat) noexcept nogil:
        cdef Py_ssize_t node = self.leaves[histories.streams[position, 0]] if histories.depths[position] else 0
        while node:
            heat[node] += rate
            node = self.parents[node]

    cdef void score_run(
        self, Histories histories, Py_ssize_t start, Py_ssize_t end, double* out, double* scores, int64_t* heat
    ) noexcept nogil:
        cdef uint64_t keys[<int>Limit.MAX_PREDICATES]
        cdef Cache cache = self.empty_cache(histories, heat, start)
        cdef Py_ssize_t position, k, n, node, parent
        cdef double total
        for position in range(start, end):
            total = 0
            if histories.depths[position]:
                n, node = histories.extract(position, keys), self.leaves[histories.streams[position, 0]]
                parent = node
                while parent:
                    parent = self.parents[parent]
                    for k in range(n):
                        prefetch(self.predicates.buckets.first + (mix(keys[k], parent) & self.predicates.buckets.mask))
                self.warm(histories, &cache, position)
                while node:
                    parent = self.parents[node]
                    total -= self.score_children(parent, keys, n, heat, scores)
                    total, node = total + scores[node - self.child_starts[parent]], parent
            out[position - start] = total

    cdef double score_children(
        self, Py_ssize_t node, const uint64_t* keys, Py_ssize_t n, const int64_t* heat, double* scores
    ) noexcept nogil:
        """Return the logarithm of the normaliser. Working memory follows the scores."""
        cdef int32_t found[<int>Limit.MAX_PREDICATES]
        cdef Py_ssize_t k, pair, start, end, n_found = 0, first = self.child_starts[node]
        cdef Py_ssize_t width = self.child_starts[node + 1] - first
        cdef const int32_t* labels = self.pair_labels
        cdef const float* weights = self.weights
        cdef double top
        memset(scores, 0, width * sizeof(double))
        if width == 1:
            return 0
        for k in range(n):
            found[n_found] = bucket_for(self.predicates.buckets, mix(keys[k], node)).rank - 1
            prefetch(&self.pair_starts[found[n_found] + 1])
            n_found += found[n_found] >= 0
        for k in range(n_found):
            start, end = self.pair_starts[found[k]], self.pair_starts[found[k] + 1]
            prefetch_span(weights + start, (end - start) * sizeof(float))
            prefetch(labels + start if end - start < width else labels)
        for k in range(n_found):
            start, end = self.pair_starts[found[k]], self.pair_starts[found[k] + 1]
            if end - start == width:
                for pair in range(width):
                    scores[pair] += weights[start + pair]
            else:
                for pair in range(start, end):
                    scores[labels[pair]] += weights[pair]
        for k in range(width if self.windows.shape[0] else 0):
            if heat[first + k]:
                scores[k] += self.powers[first + k] * log(1 + heat[first + k] * self.rarities[first + k])
        top = largest_score(scores, width)
        return top + log(exponentiate(scores, width, top, scores + self.widest + LANES))
