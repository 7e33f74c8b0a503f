# Sums over a tree, and the weights to start from.
#
# Uses common/scratch.pxi.

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy


def add_to_ancestors(const int32_t[::1] parents, double[::1] values):
    """Turn each node's value into the sum over its subtree. Parents come before their children."""
    cdef Py_ssize_t node
    for node in range(parents.shape[0] - 1, -1, -1):
        if parents[node] >= 0:
            values[parents[node]] += values[node]


def kneser_ney(tree, const double[::1] observed, const double[::1] totals, double discount, double[::1] weights_out):
    """Store the weights under which the model is interpolated Kneser-Ney with this discount, which is below 1."""
    cdef const int32_t[::1] parents = tree.parents
    cdef const int64_t[::1] starts = tree.starts
    cdef Py_ssize_t g, h, n_words = tree.n_words, n = parents.shape[0]
    cdef Scratch memory = Scratch(1, n * sizeof(double))
    # First what is left of each count when every extension counts once, and then the probability.
    cdef double* values = <double*>memory.part(0)
    cdef double total, kept, lower
    with nogil:
        memcpy(values, &observed[0], n * sizeof(double))
        for g in range(n_words, n):
            values[parents[g]] -= observed[g] - 1
        for h in range(totals.shape[0]):
            total, kept = totals[h], 0
            for g in range(starts[h], starts[h + 1]):
                total -= observed[g] - values[g]
                kept += max(values[g] - discount, 0.0)
            for g in range(starts[h], starts[h + 1]):
                lower = (total - kept) / total * (values[parents[g]] if h else 1.0 / n_words)
                values[g] = max(values[g] - discount, 0.0) / total + lower
                weights_out[g] = log(values[g] / lower)
