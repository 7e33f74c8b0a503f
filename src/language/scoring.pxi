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
    DEPTH = 3

ctypedef struct Runs:
    # The pairs that a word's predicates have at one node.
    int32_t starts[<int>Limit.MAX_PREDICATES]
    int32_t sizes[<int>Limit.MAX_PREDICATES]
    Py_ssize_t node, count

ctypedef struct Cache:
    int64_t* heat  # for each node, in whole numbers so that words leave it without a trace
    Py_ssize_t first, end  # it has seen the tokens between these positions


@final
cdef class Scorer:
    """Node 0 is the root. The children of a node are consecutive, and a pair's label counts from the first of them."""

    cdef KeyTable predicates
    cdef const int64_t[::1] windows, rates
    cdef const int32_t[::1] parents, child_starts, leaves
    cdef const int32_t* pair_labels
    cdef const float* weights
    cdef object arrays
    cdef const double[::1] rarities, powers
    cdef Py_ssize_t widest

    def __init__(self, tree, weights, cache):
        self.parents, self.child_starts, self.leaves = tree.parents, tree.child_starts, tree.leaves
        self.predicates, self.widest = KeyTable(weights.keys), tree.widest
        self.arrays, self.pair_labels, self.weights = weights, int32_data(weights.labels), float_data(weights.values)
        self.windows, self.rates, self.rarities, self.powers = cache
        if len(weights.values) >= 2**31 - 1:
            raise ValueError("A language model with features can have at most two thousand million weights.")
        # Each bucket gets its run's start and size in place of a rank and a count, which saves a wait for memory.
        cdef const int64_t[::1] starts = weights.starts
        cdef Bucket* bucket
        cdef uint64_t place
        for place in range(self.predicates.buckets.mask + 1):
            bucket = self.predicates.buckets.first + place
            if bucket.rank:
                bucket.rank, bucket.count = starts[bucket.rank - 1] + 1, starts[bucket.rank] - starts[bucket.rank - 1]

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
        cdef Runs runs
        cdef double normaliser
        self.warm(histories, &cache, position)
        logs_out[0] = 0
        for node in range(self.parents.shape[0]):
            if self.child_starts[node] < self.child_starts[node + 1]:
                self.find_runs(node, keys, n, &runs)
                normaliser = self.score_children(&runs, cache.heat, scores)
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
        cdef Py_ssize_t node = self.leaf_at(histories, position)
        while node:
            heat[node] += rate
            node = self.parents[node]

    cdef void score_run(
        self, Histories histories, Py_ssize_t start, Py_ssize_t end, double* out, double* scores, int64_t* heat
    ) noexcept nogil:
        """Each word's buckets are asked for while the word before it is scored."""
        cdef uint64_t keys[<int>Limit.MAX_PREDICATES]
        cdef Runs runs[DEPTH]
        cdef Cache cache = self.empty_cache(histories, heat, start)
        cdef Py_ssize_t position, level, node, n = self.fetch_buckets(histories, start, keys)
        cdef double total
        for position in range(start, end):
            node = self.leaf_at(histories, position)
            for level in range(DEPTH if node else 0):
                node = self.parents[node]
                self.find_runs(node, keys, n, &runs[level])
            n = self.fetch_buckets(histories, min(position + 1, end - 1), keys)
            self.warm(histories, &cache, position)
            total, node = 0, self.leaf_at(histories, position)
            for level in range(DEPTH if node else 0):
                total -= self.score_children(&runs[level], heat, scores)
                total, node = total + scores[node - self.child_starts[runs[level].node]], runs[level].node
            out[position - start] = total

    cdef inline Py_ssize_t leaf_at(self, Histories histories, Py_ssize_t position) noexcept nogil:
        """The root, for a sentence start."""
        return self.leaves[histories.streams[position, 0]] if histories.depths[position] else 0

    cdef Py_ssize_t fetch_buckets(self, Histories histories, Py_ssize_t position, uint64_t* keys_out) noexcept nogil:
        cdef Py_ssize_t k, node = self.leaf_at(histories, position), n = histories.extract(position, keys_out)
        cdef Buckets buckets = self.predicates.buckets
        while node:
            node = self.parents[node]
            for k in range(n):
                prefetch(buckets.first + (mix(keys_out[k], node) & buckets.mask))
        return n

    cdef void find_runs(self, Py_ssize_t node, const uint64_t* keys, Py_ssize_t n, Runs* runs) noexcept nogil:
        cdef Py_ssize_t k, count = 0, width = self.child_starts[node + 1] - self.child_starts[node]
        cdef const Bucket* bucket
        for k in range(n if width > 1 else 0):
            bucket = bucket_for(self.predicates.buckets, mix(keys[k], node))
            runs.starts[count], runs.sizes[count] = bucket.rank - 1, bucket.count
            count += bucket.rank != 0
        for k in range(count):
            prefetch_span(self.weights + runs.starts[k], runs.sizes[k] * sizeof(float))
            prefetch(self.pair_labels + (runs.starts[k] if runs.sizes[k] < width else 0))
        runs.node, runs.count = node, count

    cdef double score_children(self, const Runs* runs, const int64_t* heat, double* scores) noexcept nogil:
        """Return the logarithm of the normaliser. Working memory follows the scores."""
        cdef Py_ssize_t k, pair, first = self.child_starts[runs.node], width = self.child_starts[runs.node + 1] - first
        cdef const int32_t* labels
        cdef const float* weights
        cdef double top
        memset(scores, 0, width * sizeof(double))
        for k in range(runs.count):
            labels, weights = self.pair_labels + runs.starts[k], self.weights + runs.starts[k]
            if runs.sizes[k] == width:
                for pair in range(width):
                    scores[pair] += weights[pair]
            else:
                for pair in range(runs.sizes[k]):
                    scores[labels[pair]] += weights[pair]
        for k in range(width if self.windows.shape[0] else 0):
            if heat[first + k]:
                scores[k] += self.powers[first + k] * log(1 + heat[first + k] * self.rarities[first + k])
        top = largest_score(scores, width)
        return top + log(exponentiate(scores, width, top, scores + self.widest + LANES))
