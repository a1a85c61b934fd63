"""Cells as kernels see them: a kind, and a span of bytes in an arena.

A span is one word, `start << 32 | length`. Every byte buffer ends in PADDING spare bytes, so a kernel may
read or write a whole vector past the last byte that it means to.
"""

from importer.kernels.jit import Bytes, inline
from importer.kernels.raw import (
    VECTOR_BYTES,
    bytes_equal,
    copy_vector,
    divide,
    load8,
    load64,
    move_bytes,
    store8,
    trailing_zeros,
)

PADDING = 2 * VECTOR_BYTES

# The kinds of cell. The server reads the first three differently: '5' is 53 to a BIT column, and 5 is 5.
TEXT = 0
NUMBER = 1  # A bare SQL number, or a number from a typed file, spelt in decimal.
BYTES = 2  # The bytes that a hex, bit or _binary literal stands for.
NULL = 3
DEFAULT = 4  # Left out, or the SQL word DEFAULT.


@inline
def make_span(start: int, length: int) -> int:
    return start << 32 | length


@inline
def span_start(span: int) -> int:
    return span >> 32


@inline
def span_length(span: int) -> int:
    return span & 0xFFFFFFFF


@inline
def bounds(span: int) -> tuple[int, int]:
    return span_start(span), span_start(span) + span_length(span)


@inline
def peek(data: Bytes, at: int, end: int) -> int:
    return load8(data, at) if at < end else -1


@inline
def compare_bytes(left: Bytes, left_span: int, right: Bytes, right_span: int) -> int:
    """Negative, 0 or positive, as the left bytes sort before, with or after the right ones."""
    shared = min(span_length(left_span), span_length(right_span))
    for done in range(0, shared, 8):
        differences = load64(left, span_start(left_span) + done) ^ load64(
            right, span_start(right_span) + done
        )
        first = done + (trailing_zeros(differences) >> 3)
        if differences and first < shared:
            return load8(left, span_start(left_span) + first) - load8(right, span_start(right_span) + first)
    return span_length(left_span) - span_length(right_span)


@inline
def copy_padded(out: Bytes, to: int, data: Bytes, at: int, size: int) -> int:
    """Copy to a place that does not overlap, spoiling up to a vector beyond it. Returns the copy's end."""
    if size <= VECTOR_BYTES:
        copy_vector(out, to, data, at)
    else:
        move_bytes(out, to, data, at, size)
    return to + size


@inline
def find_any(data: Bytes, at: int, end: int, a: int, b: int, c: int, d: int) -> int:
    """The position of the first of four bytes in data[at:end], or `end`."""
    while at < end:
        found = bytes_equal(data, at, a) | bytes_equal(data, at, b)
        found |= bytes_equal(data, at, c) | bytes_equal(data, at, d)
        if found:
            return min(at + trailing_zeros(found), end)
        at += VECTOR_BYTES
    return end


@inline
def find_byte(data: Bytes, at: int, end: int, byte: int) -> int:
    return find_any(data, at, end, byte, byte, byte, byte)


@inline
def write_digits(out: Bytes, to: int, number: int, least_digits: int) -> int:
    """Spell an unsigned number, with leading zeros up to `least_digits`. Returns the end."""
    digits, rest = 1, divide(number, 10)
    while rest:
        digits, rest = digits + 1, divide(rest, 10)
    end = to + max(digits, least_digits)
    for at in range(end - 1, to - 1, -1):
        rest = divide(number, 10)
        store8(out, at, 0x30 + ((number - rest * 10) & 0xF))
        number = rest
    return end


@inline
def unescape_byte(byte: int) -> int:
    """What a byte stands for after a backslash, in SQL strings and in MySQL-style CSV."""
    if byte == 0x6E:  # n
        return 0x0A
    if byte == 0x72:  # r
        return 0x0D
    if byte == 0x74:  # t
        return 0x09
    if byte == 0x30:  # 0
        return 0x00
    if byte == 0x62:  # b
        return 0x08
    return 0x1A if byte == 0x5A else byte  # Z
