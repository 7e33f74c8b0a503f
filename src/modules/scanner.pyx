"""Lines of names, with or without values, turned into the arrays of a CSR matrix with no Python object per token."""

from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport NAN, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memchr, memcpy

include "common/names.pxi"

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
