"""Tokens as python-crfsuite takes them, as the arrays of a CSR matrix; and the (attribute, label) pairs in those."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from cython cimport final
from libc.math cimport fabs
from common.arrays cimport double_data

from collections.abc import Iterable, Mapping

import numpy as np

include "common/names.pxi"

cdef enum:
    # Names are looked up this many at a time.
    BATCH = 128
    # No UTF-8 has this byte, so it can stand for a line feed, which ends a name in the table.
    LINE_FEED_STAND_IN = 0xFF
    MAX_DEPTH = 32

cdef double LARGEST_VALUE = 1e100


cdef class Buffer:
    """Bytes that grow at the end."""

    cdef bytearray memory
    cdef char* data
    cdef Py_ssize_t size, room

    def __cinit__(self):
        self.memory = bytearray()

    cdef inline char* extend(self, Py_ssize_t n_bytes) except NULL:
        if self.size + n_bytes >= self.room:
            self.memory += bytes(max(n_bytes + 256, min(self.room, 1 << 20)))
            self.data, self.room = self.memory, len(self.memory)
        self.size += n_bytes
        return self.data + self.size - n_bytes

    cdef array(self, dtype):
        return np.frombuffer(self.memory, dtype, self.size // np.dtype(dtype).itemsize)


@final
cdef class Encoder:
    """If it `learns`, new names join the table, and an entry whose value is 0 is kept, as ~column."""

    cdef Names names
    cdef bint learns, has_values
    cdef Buffer text, prefix, starts, columns, values
    cdef Py_ssize_t n_waiting, n_entries
    cdef Py_ssize_t ends[BATCH]
    cdef double amounts[BATCH]

    def __init__(self, Names names, bint learns):
        self.names, self.learns = names, learns
        self.text, self.prefix, self.starts, self.columns, self.values = [Buffer() for _ in range(5)]
        (<int64_t*>self.starts.extend(8))[0] = 0

    @property
    def n_tokens(self):
        return self.starts.size // 8 - 1

    def add_sequence(self, tokens):
        for token in tokens:
            if isinstance(token, (str, bytes)):
                raise ValueError(f"it is the string {token!r}, but a token is a dict of features or a list of names.")
            self.add_group(token, 0)
            (<int64_t*>self.starts.extend(8))[0] = self.n_entries

    def finish(self):
        """The starts, columns and values, of which None means ones. Unknown names share a column after the table's."""
        self.look_up()
        values = self.values.array(float) if self.has_values else None
        return self.starts.array(np.int64), self.columns.array(np.int32), values

    cdef int add_group(self, group, int depth) except -1:
        if type(group) is dict:
            for key, value in (<dict>group).items():
                self.add_item(key, value, depth)
        elif type(group) is not list and isinstance(group, Mapping):
            for key, value in group.items():
                self.add_item(key, value, depth)
        elif type(group) is list or isinstance(group, Iterable):
            for name in sorted(group) if isinstance(group, (set, frozenset)) else group:
                self.write_name(name)
                self.end_entry(1)
        else:
            raise ValueError(f"it is {group!r}, but a token is a dict of features or a list of names.")
        return 0

    cdef int add_item(self, key, value, int depth) except -1:
        cdef Py_ssize_t size
        cdef double amount
        if isinstance(value, (str, bytes)):
            self.write_name(key)
            self.text.extend(1)[0] = c":"
            write_text(self.text, value)
            return self.end_entry(1)
        if value is True or value is False or isinstance(value, (float, int)) or not isinstance(value, Iterable):
            try:
                amount = 1 if value is True else 0 if value is False else value
            except (TypeError, OverflowError):
                raise ValueError(f"{key!r} is {value!r}; expected a string, a number, a dict or a list.") from None
            if not fabs(amount) <= LARGEST_VALUE:
                raise ValueError(f"{key!r} is {value!r}; expected a finite number, at most {LARGEST_VALUE:g} in size.")
            if amount == 0 and not self.learns:
                return 0
            self.write_name(key)
            return self.end_entry(amount)
        if depth == MAX_DEPTH:
            raise ValueError("its dicts are nested too deeply.")
        size = self.prefix.size
        write_text(self.prefix, key)
        self.prefix.extend(1)[0] = c":"
        self.add_group(value, depth + 1)
        self.prefix.size = size
        return 0

    cdef inline int write_name(self, name) except -1:
        if self.prefix.size:
            memcpy(self.text.extend(self.prefix.size), self.prefix.data, self.prefix.size)
        return write_text(self.text, name)

    cdef inline int end_entry(self, double amount) except -1:
        self.ends[self.n_waiting], self.amounts[self.n_waiting] = self.text.size, amount
        self.n_waiting += 1
        self.n_entries += 1
        return self.look_up() if self.n_waiting == BATCH else 0

    cdef int look_up(self) except -1:
        cdef Token tokens[BATCH]
        cdef Py_ssize_t i, n = self.n_waiting, n_before = self.n_entries - n
        cdef int32_t* columns = <int32_t*>self.columns.extend(4 * n)
        cdef uint8_t* text = <uint8_t*>self.text.data
        cdef double* values
        for i in range(self.text.size if n and memchr(text, c"\n", self.text.size) else 0):
            text[i] = LINE_FEED_STAND_IN if text[i] == c"\n" else text[i]
        for i in range(n):
            tokens[i].start = text + (self.ends[i - 1] if i else 0)
            tokens[i].length = text + self.ends[i] - tokens[i].start
        self.names.number_all(tokens, n, columns, self.learns)
        for i in range(n):
            if self.amounts[i] == 0:
                columns[i] = ~columns[i]
            elif self.amounts[i] != 1 and not self.has_values:
                self.has_values = True
                self.values.extend(8 * n_before)
                self.values.array(float)[:] = 1
        if self.has_values:
            values = <double*>self.values.extend(8 * n)
            memcpy(values, self.amounts, 8 * n)
        self.n_waiting = self.text.size = 0
        return 0


cdef inline int write_text(Buffer buffer, text) except -1:
    cdef Py_ssize_t length
    cdef const char* start
    if not isinstance(text, str):
        if not isinstance(text, bytes):
            raise ValueError(f"{text!r} stands where a name belongs. Names are strings, and each number needs a key.")
        text = text.decode()
    start = PyUnicode_AsUTF8AndSize(text, &length)
    memcpy(buffer.extend(length), start, length)
    return 0


def count_pairs(
    const int64_t[::1] starts, const int32_t[::1] columns, values, const int64_t[::1] tokens, int64_t[::1] places,
    int32_t[::1] columns_out, double[::1] sums_out,
):
    """List the attributes of these tokens with the sums of their values, and return how many there are.

    `places` has −1 for every attribute, before and after.
    """
    cdef const double* amounts = double_data(values)
    cdef Py_ssize_t i, e, n = 0
    cdef int32_t column
    with nogil:
        for i in range(tokens.shape[0]):
            for e in range(starts[tokens[i]], starts[tokens[i] + 1]):
                column = columns[e] if columns[e] >= 0 else ~columns[e]
                if places[column] < 0:
                    places[column], columns_out[n], sums_out[n] = n, column, 0
                    n += 1
                sums_out[places[column]] += amounts[e] if amounts else columns[e] >= 0
        for i in range(n):
            places[columns_out[i]] = -1
    return n


def spread(
    const int64_t[::1] starts, const int32_t[::1] columns, values, const int32_t[:, ::1] runs, int64_t[::1] starts_out,
    int32_t[::1] columns_out, values_out,
):
    """Replace each entry by a run of columns, given by its first and its length. Negative columns give none.

    It returns the number of new entries, and without outputs does no more.
    """
    cdef const double* amounts = double_data(values)
    cdef double* amounts_out = <double*>double_data(values_out)
    cdef Py_ssize_t i, e, k, n = 0
    if starts_out is None:
        for e in range(columns.shape[0]):
            n += runs[columns[e], 1] if columns[e] >= 0 else 0
        return n
    with nogil:
        starts_out[0] = 0
        for i in range(starts.shape[0] - 1):
            for e in range(starts[i], starts[i + 1]):
                for k in range(runs[columns[e], 1] if columns[e] >= 0 else 0):
                    columns_out[n] = runs[columns[e], 0] + <int32_t>k
                    if amounts_out:
                        amounts_out[n] = amounts[e]
                    n += 1
            starts_out[i + 1] = n
    return n


def mean_squares(const int32_t[::1] columns, const double[::1] values, Py_ssize_t n_columns):
    """Of each column's values, but for its zeros."""
    totals = np.zeros((n_columns, 2))
    cdef double[:, ::1] sums = totals
    cdef Py_ssize_t e
    with nogil:
        for e in range(columns.shape[0]):
            if columns[e] >= 0:
                sums[columns[e], 0] += values[e] * values[e]
                sums[columns[e], 1] += 1
    return totals[:, 0] / np.maximum(totals[:, 1], 1)
