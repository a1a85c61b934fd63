"""Text to ENUM, SET and BIT."""

from typing import NamedTuple

from importer.kernels.jit import Bytes, Words, inline, kernel, subroutine
from importer.kernels.raw import byte_swap, is_below, load64, shift_right
from importer.kernels.spans import (
    BYTES,
    NUMBER,
    TEXT,
    bounds,
    compare_bytes,
    find_byte,
    make_span,
    write_digits,
)
from importer.values.cells import COMMA, RARE, READ_AS_BYTES, ZERO, Cells, begin_cast, skip_digits
from importer.values.numerals import read_truth, read_unsigned

MAX_BIT_DIGITS = 20


class Members(NamedTuple):
    """A hash table with open addressing."""

    data: Bytes
    spans: Words
    slots: Words  # A member's position from 1, or 0. Their count is a power of two, and some are free.


@inline
def hash_name(data: Bytes, at: int, end: int) -> int:
    code = 0
    for place in range(at, end):
        code = (code * 131 + int(data[place])) & 0xFFFFFFFF
    return code


@kernel
def cast_members(cells: Cells, to: int, members: Members, is_set: bool) -> tuple[int, int]:
    data, given, marks = begin_cast(cells)
    for row in given:
        if cells.kinds[row] != TEXT:
            mark = RARE
        else:
            at, end = bounds(cells.spans[row])
            word, mark, is_done = 0, 0, is_set and at == end
            while not is_done:
                stop = find_byte(data, at, end, COMMA) if is_set else end
                position = _find_member(data, at, stop, members)
                if position == 0:
                    mark = RARE
                    break
                word |= 1 << (position - 1) if is_set else position
                at, is_done = stop + 1, stop == end
            cells.words[row] = word
        cells.marks[row] = mark
        marks |= mark
    return marks, to


@subroutine
def _find_member(data: Bytes, at: int, end: int, members: Members) -> int:
    slot = hash_name(data, at, end)
    while True:
        position = int(members.slots[slot & (len(members.slots) - 1)])
        if position == 0:
            return 0
        if compare_bytes(data, make_span(at, end - at), members.data, members.spans[position - 1]) == 0:
            return position
        slot += 1


@kernel
def cast_bits(cells: Cells, to: int, high: int, guarded: bool, localized: bool) -> tuple[int, int]:
    """`high` is read as unsigned. Each value is respelt as a bare number, which every server reads alike."""
    data, given, marks = begin_cast(cells)
    for row in given:
        kind, mark = cells.kinds[row], 0
        at, end = bounds(cells.spans[row])
        size, fits, word = end - at, end - at <= 8, 0
        is_digits = kind != BYTES and size > 0 and skip_digits(data, at, end) == end
        if kind == NUMBER or (is_digits and guarded and is_below(high, ZERO)):
            fits, word = read_unsigned(data, at, end)
        elif kind == TEXT and localized and high == 1 and read_truth(data, at, end) >= 0:
            word = read_truth(data, at, end)
        elif fits and size:
            word = shift_right(byte_swap(load64(data, at)), 64 - 8 * size)
            mark = READ_AS_BYTES if is_digits and guarded else 0
        if fits and not is_below(high, word):
            stop = write_digits(data, to, word, 1)
            cells.spans[row], cells.kinds[row], cells.words[row] = make_span(to, stop - to), NUMBER, word
            to = stop
        else:
            mark = RARE
        cells.marks[row] = mark
        marks |= mark
    return marks, to
