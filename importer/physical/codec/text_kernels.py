"""What an index does to text before it stores it: cut it to a prefix, trim it and weigh it."""

from importer.kernels.jit import Bytes, Words, inline, kernel
from importer.kernels.raw import VECTOR_BYTES, copy_vector, load8, store8, store32
from importer.kernels.spans import NULL, PADDING, make_span, span_length, span_start
from importer.physical.codec.form_kernels import NO_ROOM

REPLACEMENT = 0xFFFD
# A character's entry in a table of weights: its weights, then in the last byte their length + 1, or 0.
ENTRY_BYTES = VECTOR_BYTES


@kernel
def cut_prefixes(
    data: Bytes, used: int, spans: Words, kinds: Bytes, size: int, by_bytes: bool, out: Words
) -> int:
    for row in range(len(out)):
        start, length = span_start(spans[row]), span_length(spans[row])
        out[row] = spans[row]
        if kinds[row] == NULL or length <= size:
            continue
        if by_bytes:
            out[row] = make_span(start, size)
            continue
        if used + 4 * size > len(data) - PADDING:
            return NO_ROOM
        at, to, characters = start, used, 0
        while at < start + length and characters < size:
            character, width = _decode(data, at, start + length)
            if character == REPLACEMENT:  # Only latin1 holds stray bytes, and a cut replaces them.
                store32(data, to, 0xBDBFEF)
                to += 3
            else:
                for byte in range(width):
                    store8(data, to + byte, load8(data, at + byte))
                to += width
            at, characters = at + width, characters + 1
        if at < start + length:
            out[row], used = make_span(used, to - used), to
    return used


@kernel
def trim_spaces(data: Bytes, used: int, spans: Words, kinds: Bytes, counts_only: bool, out: Words) -> int:
    """Leaves the span without its trailing spaces, or their number."""
    for row in range(len(out)):
        spaces = 0
        if kinds[row] != NULL:
            length = span_length(spans[row])
            last = span_start(spans[row]) + length - 1
            while spaces < length and load8(data, last - spaces) == 0x20:
                spaces += 1
        out[row] = spaces if counts_only else spans[row] - spaces
    return used


@kernel
def weigh(
    data: Bytes, used: int, spans: Words, kinds: Bytes, weights: Bytes, stop: int, unknown: Words, out: Words
) -> tuple[int, int]:
    """Join each character's weights, up to the character `stop`.

    Also returns how many characters it put in `unknown`; unless none, the result is of no use.
    """
    unknowns = 0
    for row in range(len(out)):
        if kinds[row] == NULL:
            continue
        start, at = used, span_start(spans[row])
        end = at + span_length(spans[row])
        while at < end:
            character, width = _decode(data, at, end)
            if character == stop:
                break
            if used > len(data) - 2 * PADDING:
                return NO_ROOM, 0
            size = load8(weights, (character + 1) * ENTRY_BYTES - 1) - 1
            if size >= 0:
                copy_vector(data, used, weights, character * ENTRY_BYTES)
                used += size
            elif unknowns < len(unknown):
                unknown[unknowns] = character
                unknowns += 1
            at += width
        out[row] = make_span(start, used - start)
    return used, unknowns


@inline
def _decode(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """A UTF-8 character and its bytes. A stray byte is one REPLACEMENT."""
    lead = load8(data, at)
    if lead < 0x80:
        return lead, 1
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0xC2 or lead > 0xF4 or at + width > end:
        return REPLACEMENT, 1
    character = lead & 0x7F >> width
    for byte in range(1, width):
        if load8(data, at + byte) & 0xC0 != 0x80:
            return REPLACEMENT, 1
        character = character << 6 | load8(data, at + byte) & 0x3F
    too_long = character < (0x80 if width == 2 else 0x800 if width == 3 else 0x10000)
    if too_long or 0xD800 <= character < 0xE000 or character > 0x10FFFF:
        return REPLACEMENT, 1
    return character, width
