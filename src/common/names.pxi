# A hash table from names, as bytes without a line feed, to their numbers.

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memchr, memcmp, memcpy

cdef extern from "common/simd.h":
    void prefetch(const void* address)

cdef struct Slot:
    # Where the name's text ends, after its newline. Zero marks a free slot.
    int64_t text_end
    uint32_t code
    int32_t number

cdef struct Token:
    const uint8_t* start
    Py_ssize_t length
    uint32_t code


cdef class Names:
    """Numbers the distinct names as they first appear. The seed keeps a file from crowding one part of the table."""

    cdef Slot* slots
    cdef char* text
    cdef Py_ssize_t n_slots, n_names, text_size, text_room
    cdef uint64_t seed

    def __cinit__(self, uint64_t seed):
        self.seed = seed
        self.resize(64)

    def __dealloc__(self):
        free(self.slots)
        free(self.text)

    def __len__(self):
        return self.n_names

    def to_bytes(self):
        """Each name in order, with a line feed after it."""
        return self.text[:self.text_size] if self.n_names else b""

    def add_lines(self, const uint8_t[::1] text):
        """Add the names of `to_bytes`."""
        cdef Py_ssize_t end, start = 0
        for end in range(text.shape[0]):
            if text[end] == c"\n":
                self.number_of(&text[start], end - start)
                start = end + 1

    def to_list(self):
        return self.text[:self.text_size - 1].decode("utf-8").split("\n") if self.n_names else []

    cdef int resize(self, Py_ssize_t n_slots) except -1:
        cdef Slot* slots = <Slot*>calloc(n_slots, sizeof(Slot))
        cdef Py_ssize_t old, new
        if slots == NULL:
            raise MemoryError("cannot allocate the table of names")
        for old in range(self.n_slots):
            if self.slots[old].text_end:
                new = self.slots[old].code & (n_slots - 1)
                while slots[new].text_end:
                    new = (new + 1) & (n_slots - 1)
                slots[new] = self.slots[old]
        free(self.slots)
        self.slots, self.n_slots = slots, n_slots
        return 0

    cdef inline int32_t number_of(self, const uint8_t* name, Py_ssize_t length) except -1:
        return self.look_up(name, length, hashed(name, length, self.seed), True)

    cdef int number_all(self, Token* tokens, Py_ssize_t n_tokens, int32_t* numbers_out, bint adds=True) except -1:
        """Unless it `adds` them, new names all get the next free number.

        A name's slot and its text are both far from the cache. In separate loops, the waits overlap.
        """
        cdef Py_ssize_t i, text_end, mask = self.n_slots - 1
        for i in range(n_tokens):
            tokens[i].code = hashed(tokens[i].start, tokens[i].length, self.seed)
            prefetch(self.slots + (tokens[i].code & mask))
        for i in range(n_tokens):
            text_end = self.slots[tokens[i].code & mask].text_end
            prefetch(<const void*>(<Py_ssize_t>self.text + text_end - 2))
        for i in range(n_tokens):
            numbers_out[i] = self.look_up(tokens[i].start, tokens[i].length, tokens[i].code, adds)
        return 0

    cdef inline int32_t look_up(self, const uint8_t* name, Py_ssize_t length, uint32_t code, bint adds) except -1:
        cdef Py_ssize_t start, place = code & (self.n_slots - 1)
        while self.slots[place].text_end:
            if self.slots[place].code == code:
                start = self.slots[place].text_end - 1 - length
                if start == 0 or (start > 0 and self.text[start - 1] == c"\n"):
                    if memcmp(self.text + start, name, length) == 0:
                        return self.slots[place].number
            place = (place + 1) & (self.n_slots - 1)
        return self.add(name, length, code, place) if adds else <int32_t>self.n_names

    cdef int32_t add(self, const uint8_t* name, Py_ssize_t length, uint32_t code, Py_ssize_t place) except -1:
        cdef Py_ssize_t size = self.text_size + length + 1
        cdef char* text
        if self.n_names == INT32_MAX:
            raise MemoryError(f"there can be at most {INT32_MAX:,} distinct names")
        if size > self.text_room:
            text = <char*>realloc(self.text, 2 * size)
            if text == NULL:
                raise MemoryError("cannot allocate the text of the names")
            self.text, self.text_room = text, 2 * size
        memcpy(self.text + self.text_size, name, length)
        self.text[size - 1] = c"\n"
        self.text_size = size
        self.slots[place] = Slot(size, code, self.n_names)
        self.n_names += 1
        if 2 * self.n_names > self.n_slots:
            self.resize(2 * self.n_slots)
        return self.n_names - 1


cdef inline uint64_t mixed(uint64_t code, uint64_t word) noexcept:
    code = (code ^ word) * 0x9E3779B97F4A7C15ULL
    code = (code ^ code >> 32) * 0xD6E8FEB86659FD93ULL
    return code ^ code >> 32


cdef inline uint32_t hashed(const uint8_t* name, Py_ssize_t length, uint64_t seed) noexcept:
    """The last word overlaps those before it, so that nothing past the name is read."""
    cdef uint64_t word, code = seed + length
    cdef uint32_t front, back
    cdef Py_ssize_t i = 0
    if length >= 8:
        while i < length - 8:
            memcpy(&word, name + i, 8)
            code, i = mixed(code, word), i + 8
        memcpy(&word, name + length - 8, 8)
    elif length >= 4:
        memcpy(&front, name, 4)
        memcpy(&back, name + length - 4, 4)
        word = <uint64_t>front << 32 | back
    else:
        word = name[0] << 16 | name[length // 2] << 8 | name[length - 1] if length else 0
    return <uint32_t>mixed(code, word)
