# The predicates of a word's history, as keys, and the training rows that they make.
#
# A stream has a number for each token, such as its class. An atom reads one stream some tokens back, and never past
# the start of the sentence. A template mixes its atoms into one key or, if it is a bag, gives a key for each.
#
# Uses common/keys.pxi, common/scratch.pxi.

from cpython.exc cimport PyErr_CheckSignals
from cython cimport final
from libc.stdint cimport int32_t, int64_t, uint64_t
from common.simd cimport prefetch

cpdef enum Limit:
    MAX_PREDICATES = 256
    # A key's bits from here up hold its template's number.
    TEMPLATE_SHIFT = 56


cdef enum:
    # Between two looks for Ctrl-C, and for room in the table of keys.
    COLLECTED_ROWS = 1024


@final
cdef class Histories:
    cdef const int32_t[:, ::1] streams, atoms
    cdef const int32_t[::1] depths, atom_starts, is_bag

    def __init__(self, streams, depths, atoms, atom_starts, is_bag):
        """`streams` has a row for each token, and `depths` counts the tokens since the start of its sentence."""
        self.streams, self.depths, self.atoms = streams, depths, atoms
        self.atom_starts, self.is_bag = atom_starts, is_bag

    cdef Py_ssize_t extract(self, Py_ssize_t position, uint64_t* keys_out) noexcept nogil:
        """Store the distinct keys of the token at this position, and return their number."""
        cdef Py_ssize_t t, a, k, first, n = 0, depth = self.depths[position]
        cdef uint64_t key
        for t in range(self.is_bag.shape[0]):
            key, first = t, n
            for a in range(self.atom_starts[t], self.atom_starts[t + 1]):
                key = mix(t if self.is_bag[t] else key,
                          self.streams[position - min(self.atoms[a, 1], depth), self.atoms[a, 0]])
                if self.is_bag[t] and self.atoms[a, 1] < depth:
                    keys_out[n], k = tagged(key, t), first
                    while keys_out[k] != keys_out[n]:
                        k += 1
                    n += k == n
            if not self.is_bag[t]:
                keys_out[n] = tagged(key, t)
                n += 1
        return n

    def collect(self, const int32_t[::1] positions, KeyTable predicates, int64_t[::1] starts_out,
                int32_t[::1] columns_out):
        """A sparse row of predicate numbers for each position."""
        cdef uint64_t keys[2][<int>Limit.MAX_PREDICATES]
        cdef Py_ssize_t i, k, first, n = 0, n_next = 0, n_rows = positions.shape[0]
        starts_out[0] = 0
        for first in range(0, n_rows, COLLECTED_ROWS):
            predicates.reserve(min(n_rows - first, COLLECTED_ROWS) * (columns_out.shape[0] // n_rows))
            with nogil:
                n_next = self.extract(positions[first], keys[first % 2])
                for i in range(first, min(first + COLLECTED_ROWS, n_rows)):
                    # The next row's buckets are on their way while this row's are used.
                    prefetch(&self.streams[positions[min(i + 4, n_rows - 1)], 0])
                    n, n_next = n_next, self.extract(positions[min(i + 1, n_rows - 1)], keys[1 - i % 2])
                    fetch_buckets(predicates.buckets, keys[1 - i % 2], n_next)
                    for k in range(n):
                        columns_out[starts_out[i] + k] = predicates.add(keys[i % 2][k])
                    starts_out[i + 1] = starts_out[i] + n
            PyErr_CheckSignals()


cdef inline uint64_t tagged(uint64_t key, uint64_t template) noexcept nogil:
    return key >> (64 - <int>Limit.TEMPLATE_SHIFT) | template << <int>Limit.TEMPLATE_SHIFT


def list_pairs(const int64_t[::1] starts, const int32_t[::1] columns, const int32_t[::1] labels,
               const int32_t[::1] by_label, int64_t[::1] ends, int32_t[::1] labels_out=None):
    """Advance each predicate's item of `ends` once for each label that it occurs with, storing the label there."""
    cdef Scratch scratch = Scratch(1, ends.shape[0] * sizeof(int32_t))
    cdef int32_t* labels_done = <int32_t*>scratch.part(0)
    cdef Py_ssize_t k, e, j
    cdef int32_t label
    with nogil:
        for k in range(by_label.shape[0]):
            label = labels[by_label[k]]
            prefetch(&columns[0] + starts[by_label[min(k + 2, by_label.shape[0] - 1)]])
            for e in range(starts[by_label[k]], starts[by_label[k] + 1]):
                prefetch(&ends[columns[e]])
                prefetch(labels_done + columns[e])
            for e in range(starts[by_label[k]], starts[by_label[k] + 1]):
                j = columns[e]
                if labels_done[j] <= label:
                    if labels_out is not None:
                        labels_out[ends[j]] = label
                    labels_done[j], ends[j] = label + 1, ends[j] + 1


def keys_at_node(const uint64_t[::1] keys, uint64_t node, uint64_t[::1] keys_out):
    """The keys under which a model holds these predicates' weights for the children of one node."""
    cdef Py_ssize_t k
    for k in range(keys.shape[0]):
        keys_out[k] = mix(keys[k], node)
