"""Cells to the text of an INSERT: (1,'it''s',NULL,0xFF),(2,_binary'\\\\',DEFAULT,'')"""

from typing import NamedTuple

from importer.kernels.jit import ByteGrid, Bytes, WordGrid, Words, inline, kernel
from importer.kernels.raw import (
    VECTOR_BYTES,
    bytes_equal,
    copy_vector,
    load8,
    store8,
    store64,
    trailing_zeros,
)
from importer.kernels.spans import BYTES, DEFAULT, NULL, NUMBER, span_length, span_start

# How a column's TEXT cells are written.
QUOTED = 0
INTEGER = 1  # Bare where that reads the same, which spares the server a conversion.
DECIMAL = 2
BINARY = 3  # As _binary'...', and BYTES cells too: it is half the length of hex.

QUOTE, BACKSLASH = b"'\\"
_COMMA, _OPEN, _CLOSE, _MINUS, _PLUS, _POINT, _ZERO, _LOWER_A, _LOWER_E, _LOWER_X = b",()-+.0aex"
_NULL, _DEFAULT, _BINARY = (int.from_bytes(word, "little") for word in (b"NULL", b"DEFAULT", b"_binary"))

_CELL_OVERHEAD_BYTES = len("_binary'',")
_MAX_BARE_BYTES = 64  # A longer number is a double to the server.


class Cells(NamedTuple):
    data: Bytes
    spans: WordGrid
    kinds: ByteGrid
    columns: Words  # The positions of those that are sent.
    styles: Words  # One for each of `columns`.


@kernel
def widest_row_bytes(cells: Cells, count: int) -> int:
    """The most that any one row can take up."""
    widest = 0
    for row in range(count):
        size = 0
        for column in cells.columns:
            if cells.kinds[column, row] < NULL:
                size += span_length(cells.spans[column, row])
        widest = max(widest, size)
    return 2 * widest + _CELL_OVERHEAD_BYTES * len(cells.columns) + len("(),")


@kernel
def write_tuples(
    cells: Cells, first: int, stop: int, escape: int, out: Bytes, to: int, limit: int, ends: Words
) -> int:
    """Write rows from `first` while they end by `limit`, and at least one. Returns the next row.

    `ends` gets the end of each row's tuple. `escape` is BACKSLASH, or QUOTE if a backslash is ordinary.
    """
    for row in range(first, stop):
        store8(out, to, _OPEN)
        to += 1
        for index in range(len(cells.columns)):
            if index:
                store8(out, to, _COMMA)
                to += 1
            column = cells.columns[index]
            kind, span = int(cells.kinds[column, row]), cells.spans[column, row]
            to = _write_cell(out, to, cells.data, span, kind, cells.styles[index], escape)
        store8(out, to, _CLOSE)
        if to + 1 > limit and row > first:
            return row
        ends[row] = to + 1
        store8(out, to + 1, _COMMA)
        to += 2
    return stop


@inline
def _write_cell(out: Bytes, to: int, data: Bytes, span: int, kind: int, style: int, escape: int) -> int:
    if kind == NULL:
        store64(out, to, _NULL)
        return to + 4
    if kind == DEFAULT:
        store64(out, to, _DEFAULT)
        return to + 7
    at, size = span_start(span), span_length(span)
    if kind == NUMBER:
        if _copy_number(out, to, data, at, size):
            return to + size
    elif style == BINARY:
        store64(out, to, _BINARY)
        to += 7
    elif kind == BYTES:
        return _write_hex(out, to, data, at, size)
    elif style != QUOTED and _copy_plain_number(out, to, data, at, size, style == DECIMAL):
        return to + size
    return _write_quoted(out, to, data, at, at + size, escape)


@inline
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


@inline
def _copy_number(out: Bytes, to: int, data: Bytes, at: int, size: int) -> bool:
    """Whatever a format calls a number, only a number's characters go unquoted."""
    has_digit = False
    for offset in range(size):
        byte = load8(data, at + offset)
        if _is_digit(byte):
            has_digit = True
        elif not (byte in (_MINUS, _PLUS, _POINT) or (has_digit and byte | 0x20 == _LOWER_E)):
            return False
        store8(out, to + offset, byte)
    return has_digit


@inline
def _copy_plain_number(out: Bytes, to: int, data: Bytes, at: int, size: int, may_have_point: bool) -> bool:
    """Digits, perhaps after a minus and around one point."""
    if size == 0 or size > _MAX_BARE_BYTES or not _is_digit(load8(data, at + size - 1)):
        return False
    for offset in range(size):
        byte = load8(data, at + offset)
        if byte == _POINT and may_have_point:
            may_have_point = False
        elif not (_is_digit(byte) or (byte == _MINUS and offset == 0)):
            return False
        store8(out, to + offset, byte)
    return True


@inline
def _write_hex(out: Bytes, to: int, data: Bytes, at: int, size: int) -> int:
    """As 0xFF, since MariaDB never reads x'FF' as a number. Only the empty literal needs that form."""
    if size == 0:
        store8(out, to, _LOWER_X)
        return _write_quoted(out, to + 1, data, at, at, QUOTE)
    store8(out, to, _ZERO)
    store8(out, to + 1, _LOWER_X)
    for digit in range(2 * size):
        nibble = (load8(data, at + (digit >> 1)) >> (0 if digit & 1 else 4)) & 0xF
        store8(out, to + 2 + digit, nibble + (_ZERO if nibble < 10 else _LOWER_A - 10))
    return to + 2 + 2 * size


@inline
def _write_quoted(out: Bytes, to: int, data: Bytes, at: int, end: int, escape: int) -> int:
    """Quotes and backslashes are doubled. Every other byte may stand for itself."""
    store8(out, to, QUOTE)
    to += 1
    while at < end:
        copy_vector(out, to, data, at)
        found = bytes_equal(data, at, QUOTE) | bytes_equal(data, at, escape)
        plain, size = trailing_zeros(found), min(end - at, VECTOR_BYTES)
        if plain < size:
            size = plain + 1
            store8(out, to + size, load8(data, at + plain))
            to += 1
        at, to = at + size, to + size
    store8(out, to, QUOTE)
    return to + 1
