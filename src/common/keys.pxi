# Strings and predicates are known by 64-bit keys. Saved models hold such keys, so the mixing must never change.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from common.simd cimport prefetch

import numpy as np


cdef inline uint64_t mix(uint64_t key, uint64_t value) noexcept nogil:
    """The key of a sequence, from its last value and the key of the rest."""
    key = (key ^ value) * <uint64_t>0x9E3779B97F4A7C15ULL + 1
    key = (key ^ (key >> 32)) * <uint64_t>0xD6E8FEB86659FD93ULL
    return key ^ (key >> 29)


ctypedef struct Bucket:
    uint64_t key
    int32_t rank  # one more than the key's number, so that a zeroed bucket is empty
    int32_t count


ctypedef struct Buckets:
    Bucket* first
    uint64_t mask


cdef inline Bucket* bucket_for(Buckets buckets, uint64_t key) noexcept nogil:
    """The bucket that holds this key, or else the empty one where it belongs."""
    cdef uint64_t place = key & buckets.mask
    while buckets.first[place].key != key and buckets.first[place].rank:
        place = (place + 1) & buckets.mask
    return buckets.first + place


cdef inline void fetch_buckets(Buckets buckets, const uint64_t* keys, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        prefetch(buckets.first + (keys[k] & buckets.mask))


cdef class KeyTable:
    """Numbers keys from 0 in the order of their arrival, and counts them."""

    cdef Buckets buckets
    cdef object memory
    cdef Py_ssize_t size

    def __init__(self, const uint64_t[::1] keys=None):
        cdef Py_ssize_t k, n = 0 if keys is None else keys.shape[0]
        self.reserve(n)
        for k in range(n):
            self.add(keys[k])
        if self.size != n:
            raise ValueError("A key occurs twice.")

    cdef int reserve(self, Py_ssize_t more) except -1:
        """Make room for more keys. The table stays at most half full."""
        cdef Buckets old = self.buckets
        cdef uint64_t place, capacity = 16
        if old.first and 2 * <uint64_t>(self.size + more) <= old.mask:
            return 0
        if self.size + more >= 2**31 - 1:
            raise ValueError("The templates make over two thousand million predicates.")
        while capacity <= 2 * <uint64_t>(self.size + more):
            capacity *= 2
        # NumPy asks for huge pages, which suit reads at random.
        memory = np.zeros(capacity * sizeof(Bucket), np.uint8)
        cdef uint8_t[::1] view = memory
        self.buckets = Buckets(<Bucket*>&view[0], capacity - 1)
        if old.first:
            for place in range(old.mask + 1):
                if old.first[place].rank:
                    bucket_for(self.buckets, old.first[place].key)[0] = old.first[place]
        self.memory = memory
        return 0

    cdef inline int32_t add(self, uint64_t key) noexcept nogil:
        cdef Bucket* bucket = bucket_for(self.buckets, key)
        if not bucket.rank:
            self.size += 1
            bucket.key, bucket.rank = key, <int32_t>self.size
        bucket.count += 1
        return bucket.rank - 1

    def find(self, const uint64_t[:] keys):
        """Each key's number, or −1."""
        numbers = np.empty(keys.shape[0], np.int32)
        cdef int32_t[::1] found = numbers
        cdef Py_ssize_t k
        for k in range(keys.shape[0]):
            found[k] = bucket_for(self.buckets, keys[k]).rank - 1
        return numbers

    def contents(self):
        """The keys in order, and how often each was added."""
        keys, counts = np.empty(self.size, np.uint64), np.empty(self.size, np.int32)
        cdef uint64_t[::1] keys_out = keys
        cdef int32_t[::1] counts_out = counts
        cdef uint64_t place
        cdef Bucket bucket
        for place in range(self.buckets.mask + 1):
            bucket = self.buckets.first[place]
            if bucket.rank:
                keys_out[bucket.rank - 1], counts_out[bucket.rank - 1] = bucket.key, bucket.count
        return keys, counts


def renumber(int64_t[::1] starts, int32_t[::1] columns, const int32_t[::1] numbers):
    """Give each predicate its new number in place, and drop those numbered −1."""
    cdef Py_ssize_t i, e, first = 0, n = 0
    with nogil:
        for i in range(starts.shape[0] - 1):
            for e in range(first, starts[i + 1]):
                columns[e] = numbers[columns[e]]
            for e in range(first, starts[i + 1]):
                columns[n] = columns[e]
                n += columns[n] >= 0
            first, starts[i + 1] = starts[i + 1], n
