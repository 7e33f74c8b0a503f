"""The scores of one dict of features, for callers that cannot batch their rows."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cython cimport final
from libc.stdint cimport int32_t, int64_t


@final
cdef class Scorer:
    """`columns` numbers the (name, value) predicates, and one more column after them is always on.

    Column j has the pairs `starts[j]` to `starts[j + 1]`, each with a label and a place in `weights`.
    """

    cdef dict columns
    cdef const int64_t[::1] starts, places
    cdef const int32_t[::1] labels
    cdef const double[::1] weights
    cdef Py_ssize_t n_labels

    def __init__(self, dict columns, starts, labels, places, weights, Py_ssize_t n_labels):
        self.columns, self.starts, self.labels, self.places = columns, starts, labels, places
        self.weights, self.n_labels = weights, n_labels

    cdef inline void add(self, Py_ssize_t column, double* scores) noexcept:
        cdef Py_ssize_t pair
        for pair in range(self.starts[column], self.starts[column + 1]):
            scores[self.labels[pair]] += self.weights[self.places[pair]]

    cdef double* new_scores(self, featureset) except NULL:
        # Hashing a user's value can run Python and so let another thread in: no buffer is shared between calls.
        cdef double* scores = <double*>PyMem_Malloc(self.n_labels * sizeof(double))
        cdef PyObject* column
        cdef Py_ssize_t label
        if scores == NULL:
            raise MemoryError
        for label in range(self.n_labels):
            scores[label] = 0
        try:
            for predicate in featureset.items():
                column = PyDict_GetItemWithError(self.columns, predicate)
                if column != NULL:
                    self.add(<object>column, scores)
        except BaseException:
            PyMem_Free(scores)
            raise
        self.add(self.starts.shape[0] - 2, scores)
        return scores

    def scores(self, featureset):
        cdef double* scores = self.new_scores(featureset)
        try:
            return [scores[label] for label in range(self.n_labels)]
        finally:
            PyMem_Free(scores)

    def best(self, featureset):
        """The first label with the highest score."""
        cdef double* scores = self.new_scores(featureset)
        cdef Py_ssize_t label, best = 0
        for label in range(1, self.n_labels):
            if scores[label] > scores[best]:
                best = label
        PyMem_Free(scores)
        return best
