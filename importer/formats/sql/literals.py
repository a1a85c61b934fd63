"""SQL literals, for the tuple kernel.

The text is data[:size], and zeros follow it, which end every word and number. A value that differs from its
spelling is written at data[used:], where the caller leaves as much room as the text takes. The readers
return where the literal ends, its kind, its span, and the new `used`.
"""

from typing import NamedTuple

from importer.kernels.jit import Bytes, inline, subroutine
from importer.kernels.raw import VECTOR_BYTES, bytes_above, bytes_equal, load8, load64, store8, trailing_zeros
from importer.kernels.spans import (
    BYTES,
    DEFAULT,
    NULL,
    NUMBER,
    TEXT,
    copy_padded,
    find_any,
    make_span,
    unescape_byte,
)

UNDECODED = 5  # A kind of cell that stays in this package: a string in the file's own character set.
NO_LITERAL = -1

Literal = tuple[int, int, int, int]


class Syntax(NamedTuple):
    backslash_escapes: bool
    ansi_quotes: bool  # Double quotes hold names, not strings.
    double_byte: bool  # As in GBK, where a character's second byte may equal a backslash.
    string_kind: int
    converted_kind: int  # Of a string inside CONVERT(... USING utf8mb4).


_CASE_BITS = 0x2020202020202020


def _key(word: bytes) -> int:
    return int.from_bytes(bytes(byte | 0x20 for byte in word), "little")


_NULL, _TRUE, _FALSE, _DEFAULT = _key(b"null"), _key(b"true"), _key(b"false"), _key(b"default")
_CONVERT, _USING, _BINARY, _NATIONAL = _key(b"convert"), _key(b"using"), _key(b"_binary"), _key(b"n")
_UTF8, _UTF8MB3, _UTF8MB4 = _key(b"utf8"), _key(b"utf8mb3"), _key(b"utf8mb4")
_AS_UTF8, _AS_UTF8MB3, _AS_UTF8MB4 = _key(b"_utf8"), _key(b"_utf8mb3"), _key(b"_utf8mb4")
_QUOTE, _DOUBLE_QUOTE, _BACKSLASH, _PERCENT, _UNDERSCORE, _DOLLAR = b"'\"\\%_$"
_PLUS, _MINUS, _POINT, _SLASH, _STAR, _HASH, _BANG, _SPACE, _LF, _CR = b"+-./*#! \n\r"
_ZERO, _NINE, _ONE, _A, _B, _E, _F, _X, _Z, _CAPITAL_M = b"091abefxzM"
OPEN, CLOSE, COMMA, SEMICOLON = b"(),;"


@inline
def is_space(byte: int) -> bool:
    return byte == _SPACE or 0x09 <= byte <= _CR


@inline
def is_word_byte(byte: int) -> bool:
    if byte <= _NINE:
        return byte >= _ZERO or byte == _DOLLAR
    return _A <= byte | 0x20 <= _Z or byte == _UNDERSCORE or byte >= 0x80


@inline
def skip_blank(data: Bytes, at: int, size: int) -> int:
    """Pass white space and comments, but neither a version comment nor one that is not closed."""
    byte = load8(data, at)
    if byte > _HASH and byte != _MINUS and byte != _SLASH:
        return at
    return _skip_blank(data, at, size)


@subroutine
def _skip_blank(data: Bytes, at: int, size: int) -> int:
    while True:
        byte, second, third = load8(data, at), load8(data, at + 1), load8(data, at + 2)
        if is_space(byte):
            at += 1
        elif byte == _HASH or (byte == _MINUS and second == _MINUS and third <= _SPACE):
            at = find_any(data, at, size, _LF, _CR, _LF, _CR)
        elif byte == _SLASH and second == _STAR:
            if third == _BANG or (third == _CAPITAL_M and load8(data, at + 3) == _BANG):
                return at
            end = at + 2
            while end < size and not (load8(data, end) == _STAR and load8(data, end + 1) == _SLASH):
                end += 1
            if end >= size:
                return at
            at = end + 2
        else:
            return at


@inline
def read_literal(data: Bytes, at: int, size: int, used: int, syntax: Syntax) -> Literal:
    """The commonest spellings are read in place. A string that is not closed ends at `size`."""
    byte = load8(data, at)
    if _opens_string(byte, syntax):
        end = _find_special(data, at + 1, size, byte, syntax.double_byte)
        if load8(data, end) == byte and load8(data, end + 1) != byte:
            return end + 1, syntax.string_kind, make_span(at + 1, end - at - 1), used
        return _read_string(data, at, size, used, syntax)
    end = _skip_number(data, at)
    if end > at and not is_word_byte(load8(data, end)):
        return end, NUMBER, make_span(at, end - at), used
    return _read_word(data, at, size, used, syntax)


@inline
def _opens_string(byte: int, syntax: Syntax) -> bool:
    return byte == _QUOTE or (byte == _DOUBLE_QUOTE and not syntax.ansi_quotes)


@inline
def _find_special(data: Bytes, at: int, size: int, quote: int, double_byte: bool) -> int:
    while at < size:
        found = bytes_equal(data, at, quote) | bytes_equal(data, at, _BACKSLASH)
        if double_byte:
            found |= bytes_above(data, at, 0x80)
        if found:
            return min(at + trailing_zeros(found), size)
        at += VECTOR_BYTES
    return size


@subroutine
def _read_string(data: Bytes, at: int, size: int, used: int, syntax: Syntax) -> Literal:
    quote, to = load8(data, at), used
    at += 1
    while at < size:
        special = _find_special(data, at, size, quote, syntax.double_byte)
        to = copy_padded(data, to, data, at, special - at)
        byte, following = load8(data, special), load8(data, special + 1)
        at = special + 2
        if byte == quote:
            if following != quote:
                return special + 1, syntax.string_kind, make_span(used, to - used), to
        elif byte == _BACKSLASH and syntax.backslash_escapes:
            if following in (_PERCENT, _UNDERSCORE):
                at -= 1
            else:
                byte = unescape_byte(following)
        elif 0x80 < byte < 0xFF and 0x40 <= following < 0xFF:
            store8(data, to, byte)
            byte, to = following, to + 1
        else:
            at -= 1
        store8(data, to, byte)
        to += 1
    return size, syntax.string_kind, 0, used


@inline
def _skip_digits(data: Bytes, at: int) -> int:
    while _ZERO <= load8(data, at) <= _NINE:
        at += 1
    return at


@inline
def _skip_sign(data: Bytes, at: int) -> int:
    byte = load8(data, at)
    return at + ((byte == _MINUS) | (byte == _PLUS))


@inline
def _skip_number(data: Bytes, at: int) -> int:
    start = _skip_sign(data, at)
    end = _skip_digits(data, start)
    if load8(data, end) == _POINT:
        start, end = start + 1, _skip_digits(data, end + 1)
    if end == start:
        return at
    if load8(data, end) | 0x20 == _E:
        exponent = _skip_sign(data, end + 1)
        if _ZERO <= load8(data, exponent) <= _NINE:
            return _skip_digits(data, exponent)
    return end


@subroutine
def _word(data: Bytes, at: int) -> tuple[int, int]:
    """The end and the key of a word of up to eight bytes, in any case. A longer word has the key 0."""
    length = 0
    while length <= 8 and is_word_byte(load8(data, at + length)):
        length += 1
    key = load64(data, at) | _CASE_BITS
    if length < 8:
        key &= (1 << 8 * length) - 1
    return at + length, key if length <= 8 else 0


@subroutine
def _read_word(data: Bytes, at: int, size: int, used: int, syntax: Syntax) -> Literal:
    end, key = _word(data, at)
    if key == _NULL:
        return end, NULL, 0, used
    if key == _DEFAULT:
        return end, DEFAULT, 0, used
    if key in (_TRUE, _FALSE):
        store8(data, used, _ONE if key == _TRUE else _ZERO)
        return end, NUMBER, make_span(used, 1), used + 1
    if key != _CONVERT:
        return _read_introduced(data, at, size, used, syntax)

    end = _skip_blank(data, end, size)
    if load8(data, end) != OPEN:
        return at, NO_LITERAL, 0, used
    end, kind, span, used = _read_introduced(data, _skip_blank(data, end + 1, size), size, used, syntax)
    end, using = _word(data, _skip_blank(data, end, size))
    end, key = _word(data, _skip_blank(data, end, size))
    end = _skip_blank(data, end, size)
    is_utf8 = key in (_UTF8MB4, _UTF8MB3, _UTF8)
    if kind == NO_LITERAL or using != _USING or not is_utf8 or load8(data, end) != CLOSE:
        return at, NO_LITERAL, 0, used
    return end + 1, syntax.converted_kind if kind == UNDECODED else TEXT, span, used


@subroutine
def _read_introduced(data: Bytes, at: int, size: int, used: int, syntax: Syntax) -> Literal:
    """A string, hex or bit literal, perhaps after the name of its character set."""
    end, key = _word(data, at)
    stated = NO_LITERAL
    if key == _NATIONAL and load8(data, end) == _QUOTE:
        stated, at = TEXT, end
    elif key in (_BINARY, _AS_UTF8MB4, _AS_UTF8MB3, _AS_UTF8):
        stated, at = BYTES if key == _BINARY else TEXT, _skip_blank(data, end, size)
    if _opens_string(load8(data, at), syntax):
        end, kind, span, used = _read_string(data, at, size, used, syntax)
    else:
        end, kind, span, used = _read_digits(data, at, used)
    return end, kind if NO_LITERAL in (stated, kind) else stated, span, used


@inline
def _hex_value(byte: int) -> int:
    if _ZERO <= byte <= _NINE:
        return byte - _ZERO
    return (byte | 0x20) - _A + 10 if _A <= byte | 0x20 <= _F else 16


@subroutine
def _read_digits(data: Bytes, at: int, used: int) -> Literal:
    """x'1F', 0x1F, b'101' or 0b101. Zeros on the left fill the first byte."""
    quoted = load8(data, at + 1) == _QUOTE
    letter = load8(data, at) | 0x20 if quoted else load8(data, at + 1)
    if not (quoted or load8(data, at) == _ZERO) or letter not in (_X, _B):
        return at, NO_LITERAL, 0, used
    digit_bits = 4 if letter == _X else 1
    start = end = at + 2
    while _hex_value(load8(data, end)) >> digit_bits == 0:
        end += 1
    bits = (end - start) * digit_bits
    if (load8(data, end) != _QUOTE or (letter == _X and bits & 7 != 0)) if quoted else bits == 0:
        return at, NO_LITERAL, 0, used
    to, byte = used, 0
    for digit in range(start, end):
        byte = (byte << digit_bits | _hex_value(load8(data, digit))) & 0xFF
        bits -= digit_bits
        if bits & 7 == 0:
            store8(data, to, byte)
            to += 1
    return end + quoted, BYTES, make_span(used, to - used), to
