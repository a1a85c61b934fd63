"""Checking strings of characters and of bytes."""

from typing import NamedTuple

from importer.kernels.jit import Bytes, kernel, subroutine
from importer.kernels.raw import load8, move_bytes, store8
from importer.kernels.spans import BYTES, NUMBER, TEXT, bounds, make_span, peek
from importer.kernels.utf8 import read_character, skip_ascii
from importer.values.cells import MINUS, PLUS, POINT, RARE, SPACE, ZERO, Cells, begin_cast


class TextRules(NamedTuple):
    size: int
    counts_bytes: bool
    trims: bool
    takes_any_bytes: bool
    # The charset has the code points up to `max_code`, less those for which `lacked` has a 1.
    max_code: int
    lacked: Bytes


@kernel
def cast_text(cells: Cells, to: int, rules: TextRules) -> tuple[int, int]:
    data, given, marks = begin_cast(cells)
    for row in given:
        kind, mark = cells.kinds[row], 0
        at, end = bounds(cells.spans[row])
        while rules.trims and at < end and load8(data, end - 1) == SPACE:
            end -= 1
        length = end - at
        if skip_ascii(data, at, end) != end:
            characters = _count_characters(data, at, end, rules.max_code, rules.lacked)
            if characters < 0 and rules.takes_any_bytes:
                cells.kinds[row] = BYTES
            elif characters < 0 or (kind == BYTES and len(rules.lacked)):  # Such bytes would be in GBK.
                mark = RARE
            elif not rules.counts_bytes:
                length = characters
        if length > rules.size:
            mark = RARE
        elif kind == NUMBER and not mark:
            mark = _quote_number(cells, row)
        cells.spans[row] = cells.words[row] = make_span(at, end - at)
        cells.marks[row] = mark
        marks |= mark
    return marks, to


@subroutine
def _count_characters(data: Bytes, at: int, end: int, max_code: int, lacked: Bytes) -> int:
    """-1 if one is ill-formed or not in the charset."""
    count = end - at
    while at < end:
        if load8(data, at) < 0x80:
            at = skip_ascii(data, at, end)
            continue
        size, code = read_character(data, at, end)
        if size == 0 or code > max_code or (code < len(lacked) and lacked[code]):
            return -1
        at, count = at + size, count - size + 1
    return count


@kernel
def cast_bytes(cells: Cells, to: int, size: int, fills: bool) -> tuple[int, int]:
    data, given, marks = begin_cast(cells)
    for row in given:
        kind, mark = cells.kinds[row], 0
        at, end = bounds(cells.spans[row])
        if end - at > size:
            mark = RARE
        else:
            if kind == NUMBER:
                mark = _quote_number(cells, row)
            elif kind == TEXT and skip_ascii(data, at, end) != end:
                cells.kinds[row] = BYTES  # A server may refuse quoted text that is not UTF-8.
            if fills and end - at < size:
                move_bytes(data, to, data, at, end - at)
                for place in range(end - at, size):
                    store8(data, to + place, 0)
                at, end, to = to, to + size, to + size
            cells.words[row] = make_span(at, end - at)
        cells.marks[row] = mark
        marks |= mark
    return marks, to


@subroutine
def _quote_number(cells: Cells, row: int) -> int:
    """Make text of a bare number, unless it may be an integer like `007` or `+7`, which is stored as `7`."""
    at, end = bounds(cells.spans[row])
    sign = peek(cells.data, at, end)
    first = at + (sign == MINUS)
    if sign == PLUS or (
        peek(cells.data, first, end) == ZERO and end - at > 1 and peek(cells.data, first + 1, end) != POINT
    ):
        return RARE
    cells.kinds[row] = TEXT
    return 0
