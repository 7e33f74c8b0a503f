# Hierarchical normalisers and expectations (Wu and Khudanpur 2000). For an n-gram g = (h, w), let g′ and h′ drop the
# oldest word, and let A(g) be exp of the summed weights of g and its suffixes:
#
#     Z(h) = Z(h′) + Σ_w [A(g) − A(g′)]                B(h) = count(h) / Z(h) + Σ B over the contexts one word longer
#     E(g) = A(g) · B(h) + X(g)                        X(g′) = Σ over its extensions g of [E(g) − A(g′) · B(h)]
#
# Contexts with different last words meet only at the unigrams. So a batch of them goes down and up while it is in the
# cache, and parts share nothing but their sums for the unigrams.
#
# Uses common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.math cimport exp, fabs, log
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset
from common.simd cimport LANES, load, store, vec_exp
from common.work cimport team, threads_for

# A normaliser this far below the largest one that it was derived from has lost digits, and is summed word by word.
cdef double CANCELLED = 1e-2

ctypedef struct Run:
    int64_t first, end  # contexts
    int64_t first_count

ctypedef struct Part:
    double log_sum, product  # Σ count · log Z is log_sum + log(product)
    double root_rate
    double* unigram_excesses
    uint8_t* is_taken


def exponentials(const double[::1] weights, double[::1] factors_out, int n_threads):
    cdef Py_ssize_t v, j, n = weights.shape[0], n_vectors = n // LANES
    n_threads = threads_for(4.0 * n, n_threads)
    for v in prange(n_vectors, nogil=True, num_threads=team(n_threads), schedule="static"):
        store(&factors_out[v * LANES], vec_exp(load(&weights[v * LANES])))
    for j in range(n_vectors * LANES, n):
        factors_out[j] = exp(weights[j])


cdef class Sweeps:
    """The recursion on one tree. It leaves A in `masses` and Z in `normalisers`, for the contexts that it visits."""

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] words, parents, owners, context_parents
    cdef double[::1] masses, normalisers, memory
    cdef double* excesses  # X
    cdef double* rates  # B
    cdef double* peaks  # going down, the largest Z that this one was derived from
    cdef double* shared_rates  # going up, in the same memory: B, or 0 for a context that was summed word by word
    cdef Py_ssize_t n_words

    def __init__(self, tree, masses_out, normalisers_out, memory):
        """`memory` has a number for each n-gram and two for each context, which last for one run."""
        self.starts, self.words, self.parents, self.owners = tree.starts, tree.words, tree.parents, tree.owners
        self.context_parents, self.n_words = tree.context_parents, tree.n_words
        self.masses, self.normalisers = masses_out, normalisers_out
        self.memory = memory
        self.excesses = &self.memory[0]
        self.rates = self.excesses + self.words.shape[0]
        self.peaks = self.shared_rates = self.rates + self.context_parents.shape[0]

    def run(self, visit, const double[::1] factors, double[::1] expected=None):
        """Return Σ count · log Z, and add E to `expected`. The caller has stored the unigrams' masses."""
        cdef const int64_t[:, ::1] run_table = visit.runs
        cdef const Run* runs = <const Run*>&run_table[0, 0] if run_table.shape[0] else <const Run*>NULL
        cdef const int64_t[::1] batches = visit.batch_starts, part_starts = visit.part_starts
        cdef const double[::1] counts = visit.counts
        cdef int number, n_parts = part_starts.shape[0] - 1
        cdef Scratch parts = Scratch(n_parts, sizeof(Part) + self.n_words * (sizeof(double) + 1))
        cdef Part* part
        cdef Py_ssize_t batch, run, word
        cdef bint goes_up = expected is not None
        cdef double root = self.sum_unigrams()
        self.normalisers[0] = self.peaks[0] = root
        for number in prange(n_parts, nogil=True, num_threads=team(n_parts)):
            part = <Part*>parts.part(number)
            part.product = 1
            part.unigram_excesses = <double*>(part + 1)
            part.is_taken = <uint8_t*>(part.unigram_excesses + self.n_words)
            for batch in range(part_starts[number], part_starts[number + 1]):
                for run in range(batches[batch], batches[batch + 1]):
                    self.descend(runs[run], &factors[0], &counts[runs[run].first_count], part)
                if goes_up:
                    for run in range(batches[batch + 1] - 1, batches[batch] - 1, -1):
                        self.ascend(runs[run], &expected[0], part)
        cdef double log_sum = counts[0] * log(root), rate = counts[0] / root
        for number in range(n_parts):
            part = <Part*>parts.part(number)
            log_sum, rate = log_sum + part.log_sum + log(part.product), rate + part.root_rate
            if goes_up:
                for word in range(self.n_words):
                    expected[word] += part.unigram_excesses[word]
        if goes_up:
            for word in range(self.n_words):
                expected[word] += self.masses[word] * rate
        PyErr_CheckSignals()
        return log_sum

    cdef double sum_unigrams(self) noexcept nogil:
        """With Kahan's correction: every other normaliser inherits this one's error."""
        cdef double total = 0, lost = 0, term, following
        cdef Py_ssize_t word
        for word in range(self.n_words):
            term = self.masses[word] - lost
            following = total + term
            lost, total = (following - total) - term, following
        return total

    cdef void descend(self, Run run, const double* factors, const double* counts, Part* part) noexcept nogil:
        cdef const int32_t* parents = &self.parents[0]
        cdef const int32_t* owners = &self.owners[0]
        cdef double* masses = &self.masses[0]
        cdef double* normalisers = &self.normalisers[0]
        cdef Py_ssize_t g, h, parent, first = self.starts[run.first], end = self.starts[run.end]
        cdef double inherited, normaliser, peak, count, product = part.product, log_sum = 0
        memset(normalisers + run.first, 0, (run.end - run.first) * sizeof(double))
        memset(self.excesses + first, 0, (end - first) * sizeof(double))
        for g in range(first, end):
            inherited = masses[parents[g]]
            masses[g] = inherited * factors[g]
            normalisers[owners[g]] += inherited * (factors[g] - 1)
        for h in range(run.first, run.end):
            parent, count = self.context_parents[h], counts[h - run.first]
            normaliser, peak = normalisers[h] + normalisers[parent], fabs(self.peaks[parent])
            self.peaks[h] = max(peak, normaliser)
            if normaliser < CANCELLED * peak:
                normaliser = self.word_by_word(h, 0, part)
                # The sign tells `ascend` to do the same.
                self.peaks[h] = -normaliser
            normalisers[h], self.rates[h] = normaliser, count / normaliser
            # Most contexts occur once, and a product is far cheaper than a logarithm.
            if count <= 1 and 1e-100 < normaliser < 1e100:
                product *= count * normaliser + (1 - count)
                if not 1e-200 < product < 1e200:
                    log_sum, product = log_sum + log(product), 1
            else:
                log_sum += count * log(normaliser)
        part.log_sum, part.product = part.log_sum + log_sum, product

    cdef void ascend(self, Run run, double* expected, Part* part) noexcept nogil:
        cdef const int32_t* parents = &self.parents[0]
        cdef const int32_t* owners = &self.owners[0]
        cdef const double* masses = &self.masses[0]
        cdef double* excesses = self.excesses
        cdef double* rates = self.rates
        cdef double* shared_rates = self.shared_rates
        cdef double* targets[2]
        cdef Py_ssize_t g, h, parent, n_words = self.n_words
        cdef double rate, expectation
        targets[0], targets[1] = excesses, part.unigram_excesses
        for h in range(run.end - 1, run.first - 1, -1):
            parent, rate = self.context_parents[h], rates[h]
            if self.peaks[h] < 0:
                self.word_by_word(h, rate, part)
                rate = 0
            shared_rates[h] = rate
            if parent:
                rates[parent] += rate
            else:
                part.root_rate += rate
        for g in range(self.starts[run.end] - 1, self.starts[run.first] - 1, -1):
            h, parent = owners[g], parents[g]
            expectation = masses[g] * rates[h] + excesses[g]
            expected[g] += expectation
            targets[parent < n_words][parent] += expectation - masses[parent] * shared_rates[h]

    cdef double word_by_word(self, Py_ssize_t context, double rate, Part* part) noexcept nogil:
        """Return Z. Given B as `rate`, credit each word that the context lacks to its longest n-gram."""
        cdef Py_ssize_t g, h = context
        cdef double total = 0
        memset(part.is_taken, 0, self.n_words)
        while h >= 0:
            for g in range(self.starts[h], self.starts[h + 1]):
                if not part.is_taken[self.words[g]]:
                    part.is_taken[self.words[g]] = True
                    total += self.masses[g]
                    if h != context:
                        (self.excesses if h else part.unigram_excesses)[g] += rate * self.masses[g]
            h = self.context_parents[h]
        return total
