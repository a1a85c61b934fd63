"""TiDB's rows. The kernel is called as that of `form_kernels` is."""

from importer.kernels.jit import ByteGrid, Bytes, WordGrid, Words, inline, kernel
from importer.kernels.raw import (
    VECTOR_BYTES,
    byte_swap,
    bytes_equal,
    is_below,
    load8,
    store8,
    store16,
    store32,
    store64,
    trailing_zeros,
)
from importer.kernels.spans import NULL, PADDING, copy_padded, make_span, span_length, span_start
from importer.physical.codec.form_kernels import FLOAT, NO_ROOM, SPAN, UNSIGNED, comparable

BLOCK_ROWS = VECTOR_BYTES

# What `work` holds for each row of a block: first its measures, and then where its parts go on.
_VALUES, _NULLS, _SIZE, _LAST_ID = range(4)
_ID_AT, _NULL_AT, _END_AT, _FIRST, _TO, _IS_LARGE = range(6)
WORK_WORDS = 6


@kernel
def write_rows(
    data: Bytes, used: int, words: WordGrid, kinds: ByteGrid, fields: WordGrid, work: WordGrid, out: Words
) -> int:
    """Row format 2. `fields` has a row of (form, slot, column id, whether a NULL is listed), by id.

    | 80 | large | values | NULLs | ids: values, NULLs | end of each value | values   |
    | 80 | 00    | 0200   | 0100  | 02 04 03           | 0100 0400         | 07 616263 |   7, NULL, "abc"

    Ids take one byte and ends two, or four each if an id or an end would not fit.
    A block of rows is written column by column, so that one comparison finds a column's NULLs.
    """
    for first in range(0, len(out), BLOCK_ROWS):
        block = out[first : first + BLOCK_ROWS]
        for row in range(len(block)):
            work[row, _VALUES] = work[row, _NULLS] = work[row, _SIZE] = work[row, _LAST_ID] = 0
        for field in range(len(fields)):
            slot = fields[field, 1]
            _measure(fields[field], words[slot, first:], kinds[slot, first:], work, len(block))
        used = _begin_rows(data, used, work, block)
        if used == NO_ROOM:
            return NO_ROOM
        for field in range(len(fields)):
            slot = fields[field, 1]
            _write_field(data, fields[field], words[slot, first:], kinds[slot, first:], work, len(block))
    return used


@inline
def _sort_out(kinds: Bytes, count: int, lists_nulls: int) -> tuple[int, int]:
    """A bit for each of the block's rows that has a value, and for each whose NULL is listed."""
    every_row, nulls = (1 << count) - 1, 0
    if count == BLOCK_ROWS:
        nulls = bytes_equal(kinds, 0, NULL)
    else:
        for row in range(count):
            nulls |= (load8(kinds, row) == NULL) << row
    return every_row ^ nulls, nulls if lists_nulls else 0


@inline
def _next_row(rows: int) -> tuple[int, int]:
    """The lowest bit's position, and the other bits."""
    return trailing_zeros(rows) & BLOCK_ROWS - 1, rows & rows - 1


@inline
def _measure(field: Words, words: Words, kinds: Bytes, work: WordGrid, count: int) -> None:
    form, column_id = field[0], field[2]
    values, nulls = _sort_out(kinds, count, field[3])
    while values:
        row, values = _next_row(values)
        work[row, _SIZE] += _stored_size(form, words[row])
        work[row, _VALUES], work[row, _LAST_ID] = work[row, _VALUES] + 1, column_id
    while nulls:
        row, nulls = _next_row(nulls)
        work[row, _NULLS], work[row, _LAST_ID] = work[row, _NULLS] + 1, column_id


@inline
def _begin_rows(data: Bytes, used: int, work: WordGrid, out: Words) -> int:
    """Write each row's header, and turn its measures into positions."""
    for row in range(len(out)):
        values, nulls, size = work[row, _VALUES], work[row, _NULLS], work[row, _SIZE]
        large = work[row, _LAST_ID] > 0xFF or size > 0xFFFF
        id_bytes, end_bytes = (4, 4) if large else (1, 2)
        ends = used + 6 + (values + nulls) * id_bytes
        first = ends + values * end_bytes
        if first + size > len(data) - 2 * PADDING:
            return NO_ROOM
        store64(data, used, 0x80 | large << 8 | values << 16 | nulls << 32)
        work[row, _ID_AT], work[row, _NULL_AT] = used + 6, used + 6 + values * id_bytes
        work[row, _END_AT], work[row, _IS_LARGE] = ends, large
        work[row, _FIRST] = work[row, _TO] = first
        out[row] = make_span(used, first + size - used)
        used = first + size + VECTOR_BYTES  # What a copy may spoil.
    return used


@inline
def _write_field(data: Bytes, field: Words, words: Words, kinds: Bytes, work: WordGrid, count: int) -> None:
    form, column_id = field[0], field[2]
    values, nulls = _sort_out(kinds, count, field[3])
    while values:
        row, values = _next_row(values)
        word, to, id_at, end_at = words[row], work[row, _TO], work[row, _ID_AT], work[row, _END_AT]
        if form == SPAN:
            to = copy_padded(data, to, data, span_start(word), span_length(word))
        else:
            store64(data, to, byte_swap(comparable(form, word)) if form == FLOAT else word)
            to += _stored_size(form, word)
        if work[row, _IS_LARGE]:
            store32(data, id_at, column_id)
            store32(data, end_at, to - work[row, _FIRST])
            work[row, _TO], work[row, _ID_AT], work[row, _END_AT] = to, id_at + 4, end_at + 4
        else:
            store8(data, id_at, column_id)
            store16(data, end_at, to - work[row, _FIRST])
            work[row, _TO], work[row, _ID_AT], work[row, _END_AT] = to, id_at + 1, end_at + 2
    while nulls:
        row, nulls = _next_row(nulls)
        if work[row, _IS_LARGE]:
            store32(data, work[row, _NULL_AT], column_id)
        else:
            store8(data, work[row, _NULL_AT], column_id)
        work[row, _NULL_AT] += 4 if work[row, _IS_LARGE] else 1


@inline
def _stored_size(form: int, word: int) -> int:
    if form == SPAN:
        return span_length(word)
    if form == FLOAT:
        return 8
    bits = word if form == UNSIGNED else (word ^ word >> 63) << 1
    return 1 << (is_below(0xFF, bits) + is_below(0xFFFF, bits) + is_below(0xFFFFFFFF, bits))
