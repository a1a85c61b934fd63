"""Rows as JSON arrays, so that one library call can turn thousands of them into lists.

    ["7","Ann",null,false]      by column: a text, NULL, or DEFAULT

Bytes that are not UTF-8 are copied as they are.
"""

from importer.kernels.jit import ByteGrid, Bytes, WordGrid, Words, inline, kernel
from importer.kernels.raw import (
    VECTOR_BYTES,
    bytes_below,
    bytes_equal,
    copy_vector,
    load8,
    store8,
    store64,
    trailing_zeros,
)
from importer.kernels.spans import DEFAULT, NULL, span_length, span_start

_OPEN, _CLOSE, _COMMA, _QUOTE, _BACKSLASH, _SPACE = b'[],"\\ '
_NULL, _FALSE, _ESCAPE = (int.from_bytes(word, "little") for word in (b"null", b"false", b"\\u00"))
_ESCAPE_BYTES = 6
_MOST_CELL_BYTES = 7  # Beside its text.


@kernel
def room_for_rows(spans: WordGrid, kinds: ByteGrid, columns: Words, chosen: Words) -> int:
    room = len(chosen) * len(columns) * _MOST_CELL_BYTES
    for column in columns:
        for row in chosen:
            if column >= 0 and kinds[column, row] < NULL:
                room += _ESCAPE_BYTES * span_length(spans[column, row])
    return room


@kernel
def write_rows(
    data: Bytes,
    spans: WordGrid,
    kinds: ByteGrid,
    columns: Words,
    chosen: Words,
    out: Bytes,
    ends: Words,
) -> None:
    """A column that is given as -1 counts as DEFAULT."""
    to = 0
    for number, row in enumerate(chosen):
        start = to
        for column in columns:
            store8(out, to, _COMMA)
            kind = kinds[column, row] if column >= 0 else DEFAULT
            if kind < NULL:
                to = _write_text(data, spans[column, row], out, to + 1)
            else:
                store64(out, to + 1, _NULL if kind == NULL else _FALSE)
                to += 5 if kind == NULL else 6
        store8(out, start, _OPEN)
        store8(out, to, _CLOSE)
        ends[number] = to = to + 1


@inline
def _write_text(data: Bytes, span: int, out: Bytes, to: int) -> int:
    store8(out, to, _QUOTE)
    at, end, to = span_start(span), span_start(span) + span_length(span), to + 1
    while at < end:
        special = bytes_below(data, at, _SPACE) | bytes_equal(data, at, _QUOTE)
        special |= bytes_equal(data, at, _BACKSLASH)
        plain = min(end - at, trailing_zeros(special | 1 << VECTOR_BYTES))
        copy_vector(out, to, data, at)
        at, to = at + plain, to + plain
        if at < end and plain < VECTOR_BYTES:
            high, low = load8(data, at) >> 4, load8(data, at) & 15
            store64(out, to, _ESCAPE | (0x30 + high) << 32 | (low + (0x30 if low < 10 else 0x57)) << 40)
            at, to = at + 1, to + _ESCAPE_BYTES
    store8(out, to, _QUOTE)
    return to + 1
