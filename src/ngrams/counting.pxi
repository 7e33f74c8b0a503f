# Counting, depth first. The events of a context stay sorted by their word, so each n-gram is one run of them, and a
# stable split by the next older word gives the events of the longer contexts.
#
# Uses common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy

ctypedef struct Event:
    int32_t position, word, gram, older

cdef enum:
    FEW_EVENTS = 24


cdef int compare_words(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>a)[0] - (<const int32_t*>b)[0]


cdef class Counter:
    """Fills the arrays of a tree. `tokens` holds sentences that each open with the word `n_words`.

    The arrays for n-grams and for contexts are equally long. `count` raises OverflowError if they are too short.
    """

    cdef const int32_t[::1] tokens
    cdef const int64_t[::1] min_counts
    cdef int32_t[::1] words, parents, owners, counts, context_words, context_parents, deepest
    cdef Event* spare
    cdef int32_t* tallies
    cdef int32_t* seen
    cdef int32_t n_words
    cdef readonly Py_ssize_t n_grams, n_contexts

    def __init__(self, tokens, n_words, min_counts, grams_out, contexts_out, deepest_out):
        self.tokens, self.n_words, self.min_counts, self.deepest = tokens, n_words, min_counts, deepest_out
        self.words, self.parents, self.owners, self.counts = grams_out
        self.context_words, self.context_parents = contexts_out

    def count(self):
        cdef Py_ssize_t position, word, n = 0
        cdef Scratch lists = Scratch(2, self.tokens.shape[0] * sizeof(Event))
        cdef Scratch tables = Scratch(2, (self.n_words + 1) * sizeof(int32_t))
        cdef Event* events = <Event*>lists.part(0)
        self.spare, self.tallies, self.seen = <Event*>lists.part(1), <int32_t*>tables.part(0), <int32_t*>tables.part(1)
        for word in range(self.n_words):
            self.words[word], self.parents[word], self.owners[word], self.counts[word] = word, -1, 0, 0
        self.context_words[0], self.context_parents[0] = -1, -1
        self.n_grams, self.n_contexts = self.n_words, 1
        for position in range(self.tokens.shape[0]):
            word = self.tokens[position]
            self.deepest[position] = 0
            if word != self.n_words:
                events[n] = Event(position, word, word, word)
                self.counts[word] += 1
                n += 1
        if self.min_counts.shape[0] > 1:
            self.sort_by_older(events, n)
            self.extend(events, n, 0, 1)

    cdef int extend(self, Event* events, Py_ssize_t n, Py_ssize_t parent, Py_ssize_t length) except -1:
        """Add the contexts of this length that end in `parent`, each followed by its own extensions."""
        cdef Py_ssize_t i, start = 0, end, context
        for i in range(n):
            events[i].older = self.tokens[events[i].position - length]
        self.sort_by_older(events, n)
        while start < n:
            end = start + 1
            while end < n and events[end].older == events[start].older:
                end += 1
            context = self.n_contexts
            if self.add_grams(events + start, end - start, self.min_counts[length]):
                self.context_words[context], self.context_parents[context] = events[start].older, parent
                self.n_contexts += 1
                for i in range(start, end):
                    self.deepest[events[i].position] = context
                if length + 1 < self.min_counts.shape[0] and events[start].older != self.n_words:
                    self.extend(events + start, end - start, context, length + 1)
            if length == 1:
                PyErr_CheckSignals()
            start = end
        return 0

    cdef Py_ssize_t add_grams(self, Event* events, Py_ssize_t n, int64_t min_count) except -1:
        """Add the n-grams of the next context, and return their number."""
        cdef Py_ssize_t i, start = 0, end, gram = self.n_grams, before = self.n_grams
        while start < n:
            end = start + 1
            while end < n and events[end].word == events[start].word:
                end += 1
            if end - start >= min_count:
                if gram == self.words.shape[0]:
                    raise OverflowError
                self.words[gram], self.parents[gram] = events[start].word, events[start].gram
                self.owners[gram], self.counts[gram] = self.n_contexts, end - start
                for i in range(start, end):
                    events[i].gram = gram
                gram += 1
            start = end
        self.n_grams = gram
        return gram - before

    cdef void sort_by_older(self, Event* events, Py_ssize_t n) noexcept nogil:
        """A stable sort whose cost does not grow with the vocabulary."""
        cdef Py_ssize_t i, j, n_seen = 0
        cdef int32_t total = 0, tally
        cdef Event moved
        if n <= FEW_EVENTS:
            for i in range(1, n):
                moved, j = events[i], i
                while j and events[j - 1].older > moved.older:
                    events[j] = events[j - 1]
                    j -= 1
                events[j] = moved
            return
        for i in range(n):
            if not self.tallies[events[i].older]:
                self.seen[n_seen] = events[i].older
                n_seen += 1
            self.tallies[events[i].older] += 1
        qsort(self.seen, n_seen, sizeof(int32_t), compare_words)
        for j in range(n_seen):
            tally = self.tallies[self.seen[j]]
            self.tallies[self.seen[j]] = total
            total += tally
        for i in range(n):
            self.spare[self.tallies[events[i].older]] = events[i]
            self.tallies[events[i].older] += 1
        memcpy(events, self.spare, n * sizeof(Event))
        for j in range(n_seen):
            self.tallies[self.seen[j]] = 0
