# Word classes by the exchange algorithm (Kneser and Ney 1993; Martin, Liermann and Ney 1998). With f(n) = n · log n,
# it raises the likelihood of a class bigram model,
#
#     Σ f(N(c, d)) − Σ f(N(c, ·)) − Σ f(N(·, d)),
#
# by moving one word at a time to its best class. Threads find the best classes of a batch of words against the same
# counts. Each move is then made only if it still gains, so the likelihood rises, and the same on any number of threads.
#
# Uses common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython cimport final
from cython.parallel cimport prange
from libc.math cimport log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset
from common.arrays cimport int32_data, int64_data
from common.work cimport team, threads_for

cdef enum:
    # f is looked up below this count.
    TABULATED = 1 << 16
    # The first batches hold the commonest words, whose moves change the most, so batches grow from the first size.
    FIRST_WORDS = 8
    MAX_BATCH_WORDS = 256

# A smaller gain may be rounding.
cdef double MIN_GAIN = 1e-6

ctypedef struct Neighbours:
    # CSR: the words on one side of each word, and how often they stand there.
    const int64_t* starts
    const int32_t* words
    const int32_t* counts

ctypedef struct Profile:
    # One word's neighbours on one side, by class. The word itself is left out.
    int32_t* counts
    int32_t* classes
    Py_ssize_t n_classes
    int32_t total

ctypedef struct Tallies:
    # A thread's own copy of the counts. Side 0 has N(c, d) in row d, and side 1 in row c.
    int32_t* pairs[2]
    int32_t* totals[2]
    int32_t* classes
    Profile profiles[2]
    int32_t repeats
    double* gains


@final
cdef class Exchange:
    cdef object arrays
    cdef Neighbours sides[2]
    cdef Py_ssize_t n_words, n_classes
    cdef int n_parts
    cdef Scratch table, tallies, counts, gains
    cdef const double* entropies

    def __init__(self, following, preceding, const int32_t[::1] classes, Py_ssize_t n_classes, int n_threads):
        """The first two hold the starts, words and counts of the bigrams, by their first word and by their second."""
        cdef Py_ssize_t n, side, word, k = n_classes
        cdef int part
        self.arrays, self.n_words, self.n_classes = (following, preceding), classes.shape[0], n_classes
        for side, (starts, words, counts) in enumerate(self.arrays):
            self.sides[side] = Neighbours(int64_data(starts), int32_data(words), int32_data(counts))
        self.n_parts = min(threads_for(len(following[1]) * k / 8, n_threads), MAX_BATCH_WORDS // FIRST_WORDS)
        self.table = Scratch(1, TABULATED * sizeof(double))
        for n in range(1, TABULATED):
            (<double*>self.table.part(0))[n] = n * log(n)
        self.entropies = <double*>self.table.part(0)
        self.tallies, self.gains = Scratch(self.n_parts, sizeof(Tallies)), Scratch(self.n_parts, k * sizeof(double))
        self.counts = Scratch(self.n_parts, (2 * k * (k + 3) + self.n_words) * sizeof(int32_t))
        cdef Tallies* tallies
        cdef int32_t* room
        for part in range(self.n_parts):
            tallies, room = <Tallies*>self.tallies.part(part), <int32_t*>self.counts.part(part)
            for side in range(2):
                tallies.pairs[side], tallies.totals[side] = room, room + k * k
                tallies.profiles[side] = Profile(room + k * (k + 1), room + k * (k + 2), 0, 0)
                room += k * (k + 3)
            tallies.classes, tallies.gains = room, <double*>self.gains.part(part)
            memcpy(tallies.classes, &classes[0], self.n_words * sizeof(int32_t))
            for side in range(2):
                for word in range(self.n_words):
                    for n in range(self.sides[side].starts[word], self.sides[side].starts[word + 1]):
                        tallies.pairs[side][classes[self.sides[side].words[n]] * k + classes[word]] += (
                            self.sides[side].counts[n]
                        )
                        tallies.totals[side][classes[word]] += self.sides[side].counts[n]

    def sweep(self, int32_t[::1] classes_out):
        """Offer a move to each word, and return the rise of the log-likelihood."""
        cdef int32_t best[MAX_BATCH_WORDS]
        cdef Py_ssize_t n, i, first = 0
        cdef int part, n_parts = self.n_parts
        cdef Scratch rises = Scratch(n_parts, sizeof(double))
        cdef Tallies* tallies
        while first < self.n_words:
            n = min(FIRST_WORDS + first // 8, <Py_ssize_t>MAX_BATCH_WORDS, self.n_words - first)
            for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
                i = part
                while i < n:
                    best[i] = self.best_class(<Tallies*>self.tallies.part(part), first + i)
                    i = i + n_parts
            for part in prange(n_parts, nogil=True, num_threads=team(n_parts)):
                tallies = <Tallies*>self.tallies.part(part)
                for i in range(n):
                    if best[i] != tallies.classes[first + i]:
                        (<double*>rises.part(part))[0] += self.try_move(tallies, first + i, best[i])
            first += n
            PyErr_CheckSignals()
        memcpy(&classes_out[0], (<Tallies*>self.tallies.part(0)).classes, self.n_words * sizeof(int32_t))
        return rises.total(1)

    cdef int32_t best_class(self, Tallies* tallies, Py_ssize_t word) noexcept nogil:
        cdef int32_t c, own = tallies.classes[word], best = own
        self.take_out(tallies, word)
        self.find_gains(tallies, 0, self.n_classes)
        for c in range(self.n_classes):
            if tallies.gains[c] > tallies.gains[best] + MIN_GAIN:
                best = c
        self.count(tallies, own, 1)
        return best

    cdef double try_move(self, Tallies* tallies, Py_ssize_t word, int32_t target) noexcept nogil:
        cdef int32_t own = tallies.classes[word]
        self.take_out(tallies, word)
        self.find_gains(tallies, own, own + 1)
        self.find_gains(tallies, target, target + 1)
        if tallies.gains[target] > tallies.gains[own] + MIN_GAIN:
            tallies.classes[word] = target
        self.count(tallies, tallies.classes[word], 1)
        return tallies.gains[tallies.classes[word]] - tallies.gains[own]

    cdef void take_out(self, Tallies* tallies, Py_ssize_t word) noexcept nogil:
        """Fill the word's profiles, and remove it from the counts."""
        cdef Py_ssize_t side, n, c
        cdef Profile* profile
        cdef Neighbours neighbours
        tallies.repeats = 0
        for side in range(2):
            profile, neighbours = &tallies.profiles[side], self.sides[side]
            for n in range(profile.n_classes):
                profile.counts[profile.classes[n]] = 0
            profile.n_classes = profile.total = 0
            for n in range(neighbours.starts[word], neighbours.starts[word + 1]):
                c = tallies.classes[neighbours.words[n]]
                profile.total += neighbours.counts[n]
                if neighbours.words[n] == word:
                    tallies.repeats = neighbours.counts[n]
                    continue
                if profile.counts[c] == 0:
                    profile.classes[profile.n_classes] = c
                    profile.n_classes += 1
                profile.counts[c] += neighbours.counts[n]
        self.count(tallies, tallies.classes[word], -1)

    cdef void count(self, Tallies* tallies, Py_ssize_t c, int32_t sign) noexcept nogil:
        """Add the word of the profiles to class c, or take it away."""
        cdef Py_ssize_t side, n, d, k = self.n_classes
        cdef Profile profile
        for side in range(2):
            profile = tallies.profiles[side]
            for n in range(profile.n_classes):
                d = profile.classes[n]
                tallies.pairs[side][d * k + c] += sign * profile.counts[d]
                tallies.pairs[1 - side][c * k + d] += sign * profile.counts[d]
            tallies.pairs[side][c * k + c] += sign * tallies.repeats
            tallies.totals[side][c] += sign * profile.total

    cdef void find_gains(self, Tallies* tallies, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
        """What the word of the profiles would add to the likelihood in each class of this range."""
        cdef Py_ssize_t side, n, c, k = self.n_classes
        cdef const int32_t* row
        cdef double* gains = tallies.gains
        cdef int32_t count, after, before
        memset(gains + low, 0, (high - low) * sizeof(double))
        for side in range(2):
            for n in range(tallies.profiles[side].n_classes):
                c = tallies.profiles[side].classes[n]
                row, count = tallies.pairs[side] + c * k, tallies.profiles[side].counts[c]
                for c in range(low, high):
                    gains[c] += self.rise(row[c], count)
            for c in range(low, high):
                gains[c] -= self.rise(tallies.totals[side][c], tallies.profiles[side].total)
        # N(c, c) gains from both sides at once.
        for c in range(low, high):
            count = tallies.pairs[0][c * k + c]
            after, before = tallies.profiles[0].counts[c], tallies.profiles[1].counts[c]
            if before or tallies.repeats:
                gains[c] += self.rise(count + after, before + tallies.repeats) - self.rise(count, before)

    cdef inline double rise(self, int64_t count, int64_t more) noexcept nogil:
        """f(count + more) − f(count)"""
        if count + more < TABULATED:
            return self.entropies[count + more] - self.entropies[count]
        return (count + more) * log(count + more) - (self.entropies[count] if count < TABULATED else count * log(count))
