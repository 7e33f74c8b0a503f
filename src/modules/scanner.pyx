"""Lines of names, with or without values, turned into the arrays of a CSR matrix with no Python object per token."""

from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport NAN, isfinite
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memchr, memcmp, memcpy

cdef extern from "common/simd.h":
    void prefetch(const void* address)

cdef enum:
    BATCH = 128
    # Whole numbers of up to this many digits are exact in a double, and so is their power of ten.
    EXACT_DIGITS = 15
    LONGEST_NUMBER = 400

cdef enum ValueStyle:
    NO_VALUES
    AFTER_COLON
    AFTER_EQUALS
    NEXT_TOKEN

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
        return self.look_up(name, length, hashed(name, length, self.seed))

    cdef int number_all(self, Token* tokens, Py_ssize_t n_tokens, int32_t* numbers_out) except -1:
        """A name's slot and its text are both far from the cache. In separate loops, the waits overlap."""
        cdef Py_ssize_t i, text_end, mask = self.n_slots - 1
        for i in range(n_tokens):
            tokens[i].code = hashed(tokens[i].start, tokens[i].length, self.seed)
            prefetch(self.slots + (tokens[i].code & mask))
        for i in range(n_tokens):
            text_end = self.slots[tokens[i].code & mask].text_end
            prefetch(<const void*>(<Py_ssize_t>self.text + text_end - 2))
        for i in range(n_tokens):
            numbers_out[i] = self.look_up(tokens[i].start, tokens[i].length, tokens[i].code)
        return 0

    cdef inline int32_t look_up(self, const uint8_t* name, Py_ssize_t length, uint32_t code) except -1:
        cdef Py_ssize_t start, place = code & (self.n_slots - 1)
        while self.slots[place].text_end:
            if self.slots[place].code == code:
                start = self.slots[place].text_end - 1 - length
                if start == 0 or (start > 0 and self.text[start - 1] == c"\n"):
                    if memcmp(self.text + start, name, length) == 0:
                        return self.slots[place].number
            place = (place + 1) & (self.n_slots - 1)
        return self.add(name, length, code, place)

    cdef int32_t add(self, const uint8_t* name, Py_ssize_t length, uint32_t code, Py_ssize_t place) except -1:
        cdef Py_ssize_t size = self.text_size + length + 1
        cdef char* text
        if self.n_names == INT32_MAX:
            raise MemoryError(f"a file can hold at most {INT32_MAX:,} distinct names")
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
        word = name[0] << 16 | name[length // 2] << 8 | name[length - 1]
    return <uint32_t>mixed(code, word)


cdef inline bint is_blank(uint8_t byte) noexcept:
    return byte <= c" "


cdef inline const uint8_t* token_start(const uint8_t* at, const uint8_t* end) noexcept:
    while at < end and is_blank(at[0]):
        at += 1
    return at


cdef inline const uint8_t* token_end(const uint8_t* at, const uint8_t* end) noexcept:
    while at < end and not is_blank(at[0]):
        at += 1
    return at


cdef inline double parsed(const uint8_t* start, const uint8_t* end) except? -1:
    """The nearest double, or NaN for what is not a number. Short decimals need only one exact division."""
    cdef const uint8_t* at = start + (start < end and (start[0] == c"-" or start[0] == c"+"))
    cdef double digits = 0, scale = 1, step = 1
    cdef int n_digits = 0
    while at < end and n_digits < EXACT_DIGITS:
        if c"0" <= at[0] <= c"9":
            digits, scale, n_digits = digits * 10 + (at[0] - c"0"), scale * step, n_digits + 1
        elif at[0] == c"." and step == 1:
            step = 10
        else:
            break
        at += 1
    if not n_digits:
        return NAN
    if at < end:
        return parsed_slowly(start, end)
    return -digits / scale if start[0] == c"-" else digits / scale


cdef double parsed_slowly(const uint8_t* start, const uint8_t* end) except? -1:
    cdef char text[LONGEST_NUMBER + 1]
    cdef char* stop
    cdef double value
    if end - start > LONGEST_NUMBER:
        return NAN
    memcpy(text, start, end - start)
    text[end - start] = 0
    value = PyOS_string_to_double(text, &stop, NULL)
    return value if stop == text + (end - start) else NAN


def scan(bytes text, str label_place, str value_style, Names labels, Names names, int64_t[:, ::1] rows_out,
         int32_t[::1] columns_out, double[::1] values_out):
    """Read whole lines of UTF-8, and return the numbers of rows and entries.

    A row of `rows_out` gets the line's index, its label's number and its count of entries; there must be one for
    each line. The other two need a place for every second byte. A bad token raises ValueError(line index, token).
    """
    cdef ValueStyle style = <ValueStyle><int>("none", "colon", "equals", "pairs").index(value_style)
    cdef bint label_is_first = label_place == "first", label_is_last = label_place == "last"
    cdef uint8_t mark = c":" if style == AFTER_COLON else c"="
    cdef const uint8_t* next_line = text
    cdef const uint8_t* text_end = next_line + len(text)
    cdef const uint8_t* at
    cdef const uint8_t* end
    cdef const uint8_t* name
    cdef const uint8_t* name_end
    cdef Py_ssize_t line = -1, n_rows = 0, n_entries = 0, first_entry
    cdef int32_t label = 0
    cdef double value
    cdef Token[BATCH] tokens
    while next_line < text_end:
        at, end = next_line, <const uint8_t*>memchr(next_line, c"\n", text_end - next_line)
        if end == NULL:
            end = text_end
        next_line, line, first_entry = end + 1, line + 1, n_entries
        at = token_start(at, end)
        if at == end:
            continue
        if label_is_first:
            name, at = at, token_end(at, end)
            label = labels.number_of(name, at - name)
        elif label_is_last:
            while is_blank((end - 1)[0]):
                end -= 1
            name_end = end
            while end > at and not is_blank((end - 1)[0]):
                end -= 1
            label = labels.number_of(end, name_end - end)
        while True:
            name = token_start(at, end)
            if name == end:
                break
            at = name_end = token_end(name, end)
            if style == NEXT_TOKEN:
                at = token_end(token_start(at, end), end)
                value = parsed(token_start(name_end, at), at)
            elif style != NO_VALUES:
                name_end -= 1
                while name_end > name and name_end[0] != mark:
                    name_end -= 1
                value = parsed(name_end + 1, at) if name_end > name else NAN
                if style == AFTER_EQUALS and value != value:
                    name_end, value = at, 1
            if style != NO_VALUES:
                if not isfinite(value):
                    raise ValueError(line, (<const char*>name)[:at - name].decode("utf-8"))
                values_out[n_entries] = value
            tokens[n_entries % BATCH] = Token(name, name_end - name, 0)
            n_entries += 1
            if n_entries % BATCH == 0:
                names.number_all(tokens, BATCH, &columns_out[n_entries - BATCH])
        rows_out[n_rows, 0], rows_out[n_rows, 1], rows_out[n_rows, 2] = line, label, n_entries - first_entry
        n_rows += 1
    names.number_all(tokens, n_entries % BATCH, &columns_out[n_entries - n_entries % BATCH])
    return n_rows, n_entries
