# From Python's strings to numbers. Equal tokens share a type, and each view of a type, such as a suffix, has a key.
#
# Uses common/scratch.pxi, common/keys.pxi.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

import unicodedata

cdef extern from "Python.h":
    Py_ssize_t PyUnicode_GetLength(object text) except -1
    Py_UCS4* PyUnicode_AsUCS4(object text, Py_UCS4* buffer, Py_ssize_t size, int copy_null) except NULL


cpdef enum Spelling:
    EXACT, LOWER, PREFIX, SUFFIX, SHAPE, LENGTH


cdef enum:
    # What a view of no token at all gives. No string has this key.
    NOTHING = 0
    TEXT_SEED = 0x5EED5EED
    LONGEST_LENGTH = 12


ctypedef struct Letter:
    uint32_t lower, shape


# Filled as characters are met, since the limited API does not classify them.
cdef Letter[0x110000] letters


cdef int learn_letter(uint32_t code) except -1:
    character = chr(code)
    category = unicodedata.category(character)
    shape = {"Lu": "X", "Lt": "X", "Ll": "x"}.get(category) or {"L": "o", "M": "o", "N": "d"}.get(category[0])
    letters[code] = Letter(ord(character.lower()[0]), ord(shape or character) + 1)
    return 0


def number_tokens(list sentences, int32_t[::1] types_out):
    """Store each token's type, and return the types in order. A token that is a list counts as a tuple."""
    cdef dict numbers = {}
    cdef Py_ssize_t position = 0
    for sentence in sentences:
        for token in sentence:
            if type(token) is not str and isinstance(token, (list, np.ndarray)):
                token = tuple(token)
            number = numbers.get(token)
            if number is None:
                number = numbers[token] = len(numbers)
            if position == types_out.shape[0]:
                raise ValueError("A sentence has more items than its length says.")
            types_out[position] = number
            position += 1
    if position != types_out.shape[0]:
        raise ValueError("A sentence has fewer items than its length says.")
    return list(numbers)


cdef inline uint64_t spell(const uint32_t* codes, Py_ssize_t n, int32_t spelling, Py_ssize_t size) noexcept nogil:
    cdef uint64_t key = TEXT_SEED
    cdef Py_ssize_t k, first = 0
    if spelling == Spelling.EXACT:
        for k in range(n):
            key = mix(key, codes[k])
    elif spelling == Spelling.SHAPE:
        for k in range(n):
            if k == 0 or letters[codes[k]].shape != letters[codes[k - 1]].shape:
                key = mix(key, letters[codes[k]].shape)
    elif spelling == Spelling.LENGTH:
        key = mix(key, min(n, <Py_ssize_t>LONGEST_LENGTH))
    elif size <= n:
        if spelling == Spelling.PREFIX:
            n = size
        elif spelling == Spelling.SUFFIX:
            first = n - size
        for k in range(first, n):
            key = mix(key, letters[codes[k]].lower)
    return key


def spell_views(list strings, const int32_t[:, ::1] views, uint64_t[:, ::1] table_out):
    """Store keys in a row for each string. A view is a row of: its column in the table, a `Spelling`, a size."""
    # An accent is the same whether or not it is a character of its own.
    strings = [string if string.isascii() else unicodedata.normalize("NFC", string) for string in strings]
    cdef Py_ssize_t row, v, k, n, longest = max(map(len, strings), default=0)
    cdef Scratch scratch = Scratch(1, longest * sizeof(uint32_t))
    cdef uint32_t* codes = <uint32_t*>scratch.part(0)
    for row in range(len(strings)):
        n = PyUnicode_GetLength(strings[row])
        PyUnicode_AsUCS4(strings[row], <Py_UCS4*>codes, longest, 0)
        for k in range(n):
            if not letters[codes[k]].shape:
                learn_letter(codes[k])
        for v in range(views.shape[0]):
            table_out[row, views[v, 0]] = spell(codes, n, views[v, 1], views[v, 2])


ctypedef struct Sentence:
    const int32_t* types
    int32_t length
    const uint64_t* table
    Py_ssize_t n_views, no_type


cdef class Text:
    """Sentences end to end. `table` has a row of keys for each type, and a last row of zeros for no token."""

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] types
    cdef const uint64_t[:, ::1] table
    cdef Py_ssize_t n_sentences, longest

    def __init__(self, starts, types, table):
        self.starts, self.types, self.table = starts, types, table
        self.n_sentences, self.longest = len(starts) - 1, np.diff(starts).max(initial=0)

    cdef inline Sentence sentence(self, Py_ssize_t s) noexcept nogil:
        return Sentence(&self.types[self.starts[s]], <int32_t>(self.starts[s + 1] - self.starts[s]),
                        &self.table[0, 0], self.table.shape[1], self.table.shape[0] - 1)
