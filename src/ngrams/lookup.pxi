# Finding the stored contexts and n-grams in a text.

from libc.stdint cimport int32_t, int64_t, uint8_t
from common.arrays cimport int32_data


cdef inline Py_ssize_t find(const int32_t* keys, Py_ssize_t start, Py_ssize_t end, int32_t key) noexcept nogil:
    """Where the key is in a sorted range, or −1."""
    cdef Py_ssize_t half, n = end - start
    while n > 1:
        half = n // 2
        start += half if keys[start + half] <= key else 0
        n -= half
    return start if n and keys[start] == key else -1


def match(tree, const int32_t[::1] tokens, int32_t[::1] contexts_out, int32_t[::1] grams_out):
    """Store each token's longest context and longest n-gram. Those of a sentence start mean nothing."""
    cdef const int64_t[::1] starts = tree.starts, longer_starts = tree.longer.starts
    cdef const int32_t[::1] longer = tree.longer.contexts, context_parents = tree.context_parents
    cdef const int32_t* older_words = int32_data(tree.longer.words)
    cdef const int32_t* words = int32_data(tree.words)
    cdef int32_t sentence_start = tree.n_words
    cdef Py_ssize_t position, older, context, found
    with nogil:
        for position in range(tokens.shape[0]):
            context, older, found = 0, position - 1, -1
            while older >= 0:
                found = find(older_words, longer_starts[context], longer_starts[context + 1], tokens[older])
                if found < 0:
                    break
                context = longer[found]
                older = -1 if tokens[older] == sentence_start else older - 1
            contexts_out[position], found = context, -1
            while context and found < 0:
                found = find(words, starts[context], starts[context + 1], tokens[position])
                context = context_parents[context]
            grams_out[position] = found if found >= 0 else tokens[position] % sentence_start


def depths(const int32_t[::1] parents, uint8_t[::1] depths_out):
    """Store each node's distance from its root, up to 255. Parents come before their children."""
    cdef Py_ssize_t node
    for node in range(parents.shape[0]):
        depths_out[node] = 0 if parents[node] < 0 else min(depths_out[parents[node]] + 1, 255)
