"""Finding the members of objects, a line each, and making cells of them.

A library has found the text to be a series of valid JSON objects, so these loops only look for where each
token ends. Values stay as they were written, and no number becomes a float.

    {"id": 7, "tag": "a\\tb"}      rows    0    0         1
    {"tag": null}                 keys    0    1         1       "id" is 0 and "tag" is 1
                                  values  7    "a\\tb"    null
"""

from typing import NamedTuple

from importer.kernels.jit import ByteGrid, Bytes, WordGrid, Words, inline, kernel, subroutine
from importer.kernels.json_strings import BACKSLASH, QUOTE, REFUSED, read_json_string
from importer.kernels.raw import (
    VECTOR_BYTES,
    bytes_below,
    bytes_equal,
    load8,
    load64,
    multiply_high,
    store8,
    trailing_zeros,
    wrapping_multiply,
)
from importer.kernels.spans import (
    DEFAULT,
    NULL,
    NUMBER,
    TEXT,
    bounds,
    compare_bytes,
    find_any,
    find_byte,
    make_span,
    span_length,
)

DISCARDED = -1  # In place of a column.
LEAST_MEMBER_BYTES = len('"":0,')

_LINE_FEED, _RETURN, _TAB, _SPACE, _COMMA, _ZERO = b"\n\r\t ,0"
_OPEN_ARRAY, _CLOSE_ARRAY, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"
_NULL, _TRUE, _FALSE = b"ntf"


class Members(NamedTuple):
    """Those of the first object, then those of the second."""

    rows: Words  # The object of each.
    keys: Words  # Spans, with escapes undone, until `number_keys` turns them into numbers.
    values: Words  # Spans of JSON.


@kernel
def measure_lines(data: Bytes, size: int, at_end: bool) -> tuple[int, int, int]:
    """The size of the whole lines, their number, and the number of those that are not blank."""
    at = lines = rows = 0
    while at < size:
        end = find_byte(data, at, size, _LINE_FEED)
        if end == size and not at_end:
            break
        at, lines, rows = min(end + 1, size), lines + 1, rows + (_skip_blanks(data, at, end) < end)
    return at, lines, rows


@kernel
def find_members(data: Bytes, size: int, to: int, line: int, lines: Words, out: Members) -> tuple[int, int]:
    """Fill in each object's line too. Returns the count of members and the new `to`.

    The count is REFUSED if an object lacks a line of its own, or a key is not UTF-8.
    """
    at, row, count = _skip_blanks(data, 0, size), 0, 0
    while at < size:
        if load8(data, at) != _LINE_FEED:
            lines[row] = line
            at = _skip_blanks(data, at + 1, size)
            while load8(data, at) == QUOTE:
                at, key, value, to = _read_member(data, at, size, to)
                if at == REFUSED:
                    return REFUSED, to
                out.rows[count], out.keys[count], out.values[count] = row, key, value
                count += 1
            if load8(data, at) != _CLOSE_OBJECT:
                return REFUSED, to
            at = _skip_blanks(data, at + 1, size)
            if at < size and load8(data, at) != _LINE_FEED:
                return REFUSED, to
            row += 1
        at = _skip_blanks(data, at + 1, size)
        line += 1
    return count, to


@inline
def _read_member(data: Bytes, at: int, size: int, to: int) -> tuple[int, int, int, int]:
    """Where the next token but a comma starts, the spans of the key and the value, and the new `to`."""
    at, key, to = read_json_string(data, at + 1, size, to)
    if at == REFUSED:
        return REFUSED, 0, 0, to
    colon = _skip_blanks(data, at, size)
    start = _skip_blanks(data, colon + 1, size)
    end = _skip_value(data, start, size)
    if (load8(data, colon) == _LINE_FEED) | (end <= start):  # The line ends before the member does.
        return REFUSED, 0, 0, to
    at = _skip_blanks(data, end, size)
    if load8(data, at) == _COMMA:
        at = _skip_blanks(data, at + 1, size)
    return at, key, make_span(start, end - start), to


@inline
def _skip_blanks(data: Bytes, at: int, end: int) -> int:
    while at < end:
        byte = load8(data, at)
        if byte > _SPACE or not (byte == _SPACE) | (byte == _RETURN) | (byte == _TAB):
            break
        at += 1
    return at


@inline
def _skip_value(data: Bytes, at: int, end: int) -> int:
    byte = load8(data, at)
    if byte == QUOTE:
        return _skip_string(data, at + 1, end)
    if (byte == _OPEN_ARRAY) | (byte == _OPEN_OBJECT):
        return _skip_nested(data, at, end)
    while at < end:
        found = bytes_equal(data, at, _COMMA) | bytes_equal(data, at, _CLOSE_OBJECT)
        if found := found | bytes_below(data, at, _SPACE + 1):
            return at + trailing_zeros(found)
        at += VECTOR_BYTES
    return REFUSED


@inline
def _skip_string(data: Bytes, at: int, end: int) -> int:
    while True:
        at = find_any(data, at, end, QUOTE, QUOTE, BACKSLASH, BACKSLASH)
        if at == end or load8(data, at) == QUOTE:
            return at + 1
        at += 2


@subroutine
def _skip_nested(data: Bytes, at: int, end: int) -> int:
    depth = 0
    while at < end and load8(data, at) != _LINE_FEED:
        byte = load8(data, at)
        at = _skip_string(data, at + 1, end) if byte == QUOTE else at + 1
        depth += (byte == _OPEN_ARRAY) | (byte == _OPEN_OBJECT)
        depth -= (byte == _CLOSE_ARRAY) | (byte == _CLOSE_OBJECT)
        if depth == 0:
            return at
    return REFUSED


@kernel
def number_keys(data: Bytes, members: Members, seed: int, slots: Words, distinct: WordGrid) -> int:
    """Number the keys in order of appearance. Returns their count, or REFUSED if an object repeats one.

    `slots` is a hash table of zeros, whose length is a power of two above the count of members.
    `distinct` gets each key's span, its first row and its last.
    """
    spans, first_rows, last_rows, count = distinct[0], distinct[1], distinct[2], 0
    last_slot = len(slots) - 1
    for member in range(len(members.keys)):
        key, row = members.keys[member], members.rows[member]
        slot = _hash(data, key, seed) & last_slot
        while slots[slot] and compare_bytes(data, key, data, spans[slots[slot] - 1]):
            slot = (slot + 1) & last_slot
        if not slots[slot]:
            spans[count], first_rows[count], last_rows[count] = key, row, -1
            slots[slot] = count = count + 1
        number = slots[slot] - 1
        if last_rows[number] == row:
            return REFUSED
        members.keys[member], last_rows[number] = number, row
    return count


@inline
def _hash(data: Bytes, span: int, seed: int) -> int:
    (at, end), code = bounds(span), span_length(span)
    while at < end:
        word = code ^ (load64(data, at) << 8 * max(0, at + 8 - end))  # Without what follows the key.
        at, code = at + 8, wrapping_multiply(word, seed) ^ multiply_high(word, seed)
    return code


@kernel
def fill_cells(
    data: Bytes,
    to: int,
    members: Members,
    first_row: int,
    columns: Words,
    takes_json: Bytes,
    spans: WordGrid,
    kinds: ByteGrid,
) -> tuple[int, int]:
    """`columns` has that of each key, and `kinds` starts as DEFAULT. Returns the members done, and `to`.

    It stops at a member whose cell is taken, or whose string has escapes and is not UTF-8.
    """
    store8(data, to, _ZERO)
    store8(data, to + 1, _ZERO + 1)
    digits, to = to, to + 2
    for member in range(len(members.keys)):
        column, row = columns[members.keys[member]], members.rows[member] - first_row
        if column == DISCARDED:
            continue
        if kinds[column, row] != DEFAULT:
            return member, to
        span, kind = members.values[member], TEXT
        at, end = bounds(span)
        byte = load8(data, at)
        if byte == _NULL:
            kind = NULL
        elif takes_json[column] | (byte == _OPEN_ARRAY) | (byte == _OPEN_OBJECT):
            pass
        elif (byte == _TRUE) | (byte == _FALSE):
            span, kind = make_span(digits + (byte == _TRUE), 1), NUMBER
        elif byte != QUOTE:
            kind = NUMBER
        elif find_byte(data, at, end, BACKSLASH) == end:
            span = make_span(at + 1, end - at - 2)
        else:
            at, span, to = read_json_string(data, at + 1, end, to)
            if at == REFUSED:
                return member, to
        spans[column, row], kinds[column, row] = span, kind
    return len(members.keys), to
