"""Strings in a one- or two-byte character set to UTF-8."""

from importer.formats.sql.literals import UNDECODED
from importer.kernels.jit import Bytes, ConstWords, Words, kernel
from importer.kernels.raw import load8, store32
from importer.kernels.spans import make_span, span_length, span_start

MAX_GROWTH = 3


@kernel
def decode_cells(
    data: Bytes, used: int, spans: Words, kinds: Bytes, first_row: int, characters: ConstWords
) -> tuple[int, int]:
    """Rewrite UNDECODED cells at data[used:]. Returns the first row that it could not do, and `used`.

    `characters` maps a byte, or `first << 8 | second`, to `length << 32 | UTF-8`, or to 0 if it is unknown.
    """
    for row in range(first_row, len(spans)):
        if kinds[row] != UNDECODED:
            continue
        at, to = span_start(spans[row]), used
        end = at + span_length(spans[row])
        while at < end:
            character = characters[load8(data, at)]
            if character == 0 and at + 1 < end:
                character = characters[load8(data, at) << 8 | load8(data, at + 1)]
                at += 1
            if character == 0:
                return row, used
            store32(data, to, character)
            at, to = at + 1, to + (character >> 32)
        spans[row] = make_span(used, to - used)
        used = to
    return len(spans), used
