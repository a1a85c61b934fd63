"""The two byte forms of TiDB's pairs: keys that compare like their values, and rows.

Both kernels read operands from `words` and `kinds` by [slot, row], append one string of bytes a row at
data[used:], and leave its span in `out`. They return the new end, or NO_ROOM.
"""

from importer.kernels.jit import ByteGrid, Bytes, WordGrid, Words, inline, kernel
from importer.kernels.raw import byte_swap, is_below, load64, store8, store16, store32, store64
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
                store64(data, used, byte_swap(_comparable(form, word)))
                used += 8
        out[row] = make_span(start, used - start)
    return used


@inline
def _comparable(form: int, word: int) -> int:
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


@kernel
def write_rows(data: Bytes, used: int, words: WordGrid, kinds: ByteGrid, fields: WordGrid, out: Words) -> int:
    """Row format 2. `fields` has a row of (form, slot, column id, whether a NULL is listed), by id.

    | 80 | large | values | NULLs | ids: values, NULLs | end of each value | values   |
    | 80 | 00    | 0200   | 0100  | 02 04 03           | 0100 0400         | 07 616263 |   7, NULL, "abc"

    Ids take one byte and ends two, or four each if an id or an end would not fit.
    """
    for row in range(len(out)):
        values = nulls = size = last_id = 0
        for field in range(len(fields)):
            form, slot = fields[field, 0], fields[field, 1]
            if kinds[slot, row] != NULL:
                values, last_id = values + 1, fields[field, 2]
                size += _stored_size(form, words[slot, row])
            elif fields[field, 3]:
                nulls, last_id = nulls + 1, fields[field, 2]
        large = last_id > 0xFF or size > 0xFFFF
        id_bytes, end_bytes = (4, 4) if large else (1, 2)
        value_id = used + 6
        null_id = value_id + values * id_bytes
        end = null_id + nulls * id_bytes
        first = to = end + values * end_bytes
        if to + size > len(data) - PADDING:
            return NO_ROOM
        store64(data, used, 0x80 | large << 8 | values << 16 | nulls << 32)
        for field in range(len(fields)):
            form, slot = fields[field, 0], fields[field, 1]
            if kinds[slot, row] != NULL:
                word = words[slot, row]
                if form == SPAN:
                    to = copy_padded(data, to, data, span_start(word), span_length(word))
                else:
                    store64(data, to, byte_swap(_comparable(form, word)) if form == FLOAT else word)
                    to += _stored_size(form, word)
                if large:
                    store32(data, value_id, fields[field, 2])
                    store32(data, end, to - first)
                else:
                    store8(data, value_id, fields[field, 2])
                    store16(data, end, to - first)
                value_id, end = value_id + id_bytes, end + end_bytes
            elif fields[field, 3]:
                if large:
                    store32(data, null_id, fields[field, 2])
                else:
                    store8(data, null_id, fields[field, 2])
                null_id += id_bytes
        out[row] = make_span(used, to - used)
        used = to
    return used


@inline
def _stored_size(form: int, word: int) -> int:
    if form == SPAN:
        return span_length(word)
    if form == FLOAT:
        return 8
    bits = word if form == UNSIGNED else (word ^ word >> 63) << 1
    return 1 << (is_below(0xFF, bits) + is_below(0xFFFF, bits) + is_below(0xFFFFFFFF, bits))
