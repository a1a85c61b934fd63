"""The rows of INSERT statements. The scan and the read run the same loop, so they cannot disagree."""

from typing import NamedTuple

from importer.formats.sql.literals import (
    CLOSE,
    COMMA,
    NO_LITERAL,
    OPEN,
    SEMICOLON,
    Syntax,
    is_space,
    is_word_byte,
    read_literal,
    skip_blank,
)
from importer.kernels.jit import ByteGrid, Bytes, ConstBytes, WordGrid, Words, inline, kernel
from importer.kernels.raw import VECTOR_BYTES, bytes_equal, count_ones, load8, load64

#  INSERT INTO t VALUES (1,'a') , (2,'b') ;
# ^ BETWEEN            ^ FIRST_ROW       ^ AFTER_ROW
#                    AFTER_ROW ^ ^ NEXT_ROW
BETWEEN, FIRST_ROW, NEXT_ROW, AFTER_ROW = range(4)

# Why the kernel stopped, and what its `detail` then is.
OTHER_TEXT = 0  # Between statements, before something other than the known head.
FULL = 1
OTHER_WIDTH = 2  # The number of values in the next row.
UNREADABLE = 3  # The position of what is wrong, or is cut by the end of the text.


class Cursor(NamedTuple):
    at: int
    line: int
    phase: int


class Grids(NamedTuple):
    """Where cells go. A scan keeps none, and has them all written to row 0."""

    spans: WordGrid
    kinds: ByteGrid
    lines: Words
    keep: bool


class Shape(NamedTuple):
    head: ConstBytes  # The last statement up to VALUES. A statement that repeats it needs no Python.
    width: int  # The number of values in a row, or -1 to have the kernel count them.
    max_width: int


@kernel
def read_tuples(
    data: Bytes, size: int, used: int, cursor: Cursor, syntax: Syntax, shape: Shape, grids: Grids, row: int
) -> tuple[int, int, int, int, int, int, int, int]:
    """Read whole rows into the grids from `row` on.

    Returns the reason to stop, its detail, the next row, the end of the last one, `used` and a new cursor.
    """
    at, line, phase = cursor
    counted = row_end = at
    while True:
        if phase == AFTER_ROW:
            stop, detail = UNREADABLE, skip_blank(data, at, size)
            byte = load8(data, detail)
            if byte != COMMA and byte != SEMICOLON:
                break
            at, phase = detail + 1, NEXT_ROW if byte == COMMA else BETWEEN
        if phase == BETWEEN:
            while is_space(load8(data, at)):
                at += 1
            if not _repeats(data, at, size, shape.head):
                stop, detail = OTHER_TEXT, 0
                break
            at, phase = at + len(shape.head), FIRST_ROW

        stop, detail = UNREADABLE, skip_blank(data, at, size)
        if load8(data, detail) != OPEN:
            break
        at = detail
        slot = row if grids.keep else 0
        if slot == len(grids.lines):
            stop = FULL
            break
        width, end, used_after = _read_tuple(data, at, size, used, syntax, shape, grids, slot)
        if width < 0 or width != shape.width:
            stop, detail = (UNREADABLE, end) if width < 0 else (OTHER_WIDTH, width)
            break
        line, counted = line + _count_lines(data, counted, at), at
        grids.lines[slot] = line
        at, row_end, phase, row, used = end, end, AFTER_ROW, row + 1, used_after
    return stop, detail, row, row_end, used, at, line + _count_lines(data, counted, at), phase


@inline
def _read_tuple(
    data: Bytes, at: int, size: int, used: int, syntax: Syntax, shape: Shape, grids: Grids, slot: int
) -> tuple[int, int, int]:
    """Returns the number of values, the tuple's end and `used`; or -1 and the place of the trouble."""
    at = skip_blank(data, at + 1, size)
    if load8(data, at) == CLOSE:
        return 0, at + 1, used
    width = 0
    while True:
        end, kind, span, used = read_literal(data, at, size, used, syntax)
        if kind == NO_LITERAL:
            return -1, at, used
        if width < shape.width:
            grids.spans[width, slot] = span
            grids.kinds[width, slot] = kind
        width += 1
        end = skip_blank(data, end, size)
        byte = load8(data, end)
        if byte == CLOSE or width > shape.max_width:
            return width, end + 1, used
        if byte != COMMA:
            return -1, at if end < size else size, used
        at = skip_blank(data, end + 1, size)


@inline
def _repeats(data: Bytes, at: int, size: int, head: ConstBytes) -> bool:
    length = len(head)
    if length < 8 or at + length >= size:
        return False
    differences = load64(data, at + length - 8) ^ load64(head, length - 8)
    for offset in range(0, length - 8, 8):
        differences |= load64(data, at + offset) ^ load64(head, offset)
    return differences == 0 and not is_word_byte(load8(data, at + length))


@inline
def _count_lines(data: Bytes, at: int, end: int) -> int:
    count = 0
    while end - at > VECTOR_BYTES:
        count += count_ones(bytes_equal(data, at, 0x0A))
        at += VECTOR_BYTES
    return count + count_ones(bytes_equal(data, at, 0x0A) & ((1 << end - at) - 1))
