"""Keys that compare like their values, and the values of index entries.

The kernel reads operands from `words` and `kinds` by [slot, row], appends one string of bytes a row at
data[used:], and leaves its span in `out`. It returns the new end, or NO_ROOM.
"""

from importer.kernels.jit import ByteGrid, Bytes, WordGrid, Words, inline, kernel
from importer.kernels.raw import byte_swap, load64, store8, store16, store64
from importer.kernels.spans import NULL, PADDING, copy_padded, make_span, span_length, span_start

NO_ROOM = -1

# The forms of a value. The number is its type byte in a key:
#   NULL 00 | "ab" 01 6162000000000000 f9 | -1 03 7fffffffffffffff | 1.0 05 bff0000000000000
STRING, SIGNED, UNSIGNED, FLOAT, DECIMAL, DURATION = 1, 3, 4, 5, 6, 7
# What else a key or an index value is made of. None has a type byte.
LITERAL = 16  # Up to eight bytes: the part's slot is their number.
ORDERED = 17  # A number, big-endian with the sign bit flipped.
BIG_ENDIAN = 18
SPAN = 19
SIZED_SPAN = 20  # With two bytes of length before it.
FILLED_SPAN = 21  # A count of zeros, the span, then those zeros, which bring it all to ten bytes.

# When a part is written. An index entry is distinct if the index is unique and none of its values is NULL.
ALWAYS, IF_DISTINCT, UNLESS_DISTINCT = range(3)

_SIGN = -(2**63)


@kernel
def join_parts(
    data: Bytes, used: int, words: WordGrid, kinds: ByteGrid, parts: WordGrid, distinct_by: Words, out: Words
) -> int:
    """`parts` has a row of (form, slot, literal, when) for each part."""
    room = len(data) - 2 * PADDING
    for row in range(len(out)):
        skipped = UNLESS_DISTINCT
        for slot in distinct_by:
            if kinds[slot, row] == NULL:
                skipped = IF_DISTINCT
        start = used
        for part in range(len(parts)):
            form, slot = parts[part, 0], parts[part, 1]
            if used > room:
                return NO_ROOM
            if parts[part, 3] == skipped:
                continue
            if form == LITERAL:
                store64(data, used, parts[part, 2])
                used += slot
                continue
            if form < LITERAL:
                null = kinds[slot, row] == NULL
                store8(data, used, 0 if null else form)
                used += 1
                if null:
                    continue
            word = words[slot, row]
            if form == STRING or form == DECIMAL or form >= SPAN:
                if used + 2 * span_length(word) > room:
                    return NO_ROOM
                used = _write_span(data, used, form, span_start(word), span_length(word))
            else:
                store64(data, used, byte_swap(comparable(form, word)))
                used += 8
        out[row] = make_span(start, used - start)
    return used


@inline
def comparable(form: int, word: int) -> int:
    if form == FLOAT:
        return word | _SIGN if word >= 0 or word == _SIGN else ~word  # -0.0 is not below zero.
    return word if form == UNSIGNED or form == BIG_ENDIAN else word ^ _SIGN


@inline
def _write_span(data: Bytes, to: int, form: int, start: int, length: int) -> int:
    if form == STRING:
        # Groups of eight bytes, each followed by ff less its padding. The last is never full.
        while length >= 8:
            store64(data, to, load64(data, start))
            store8(data, to + 8, 0xFF)
            to, start, length = to + 9, start + 8, length - 8
        store64(data, to, load64(data, start) & ((1 << 8 * length) - 1))
        store8(data, to + 8, 0xF7 + length)
        return to + 9
    zeros = max(0, 9 - length) if form == FILLED_SPAN else 0
    if form == FILLED_SPAN:
        store8(data, to, zeros)
        to += 1
    elif form == SIZED_SPAN:
        store16(data, to, byte_swap(length << 48))
        to += 2
    to = copy_padded(data, to, data, start, length)
    store64(data, to, 0)
    return to + zeros
