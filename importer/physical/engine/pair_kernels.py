"""Pairs in the wire form of `WriteBatch.pairs`, so that what is sorted can be sent as it is.

| origin | 12 | length | 0a | length | key | 12 | length | value |     The lengths are protobuf varints.

Only the pairs of a unique key have an origin, of ORIGIN_BYTES, little-endian. A buffer of them has `starts`,
one longer than the pairs, and the span of each key in `keys`.
"""

from importer.kernels.jit import Bytes, Words, inline, kernel
from importer.kernels.raw import byte_swap, is_below, load8, load64, move_bytes, prefetch, store8, store64
from importer.kernels.spans import copy_padded, make_span, span_length, span_start

ORIGIN_BYTES = 8
MAX_FRAME_BYTES = ORIGIN_BYTES + 18  # What this form adds to a pair, at most.
_PREFETCH_PAIRS = 12


@kernel
def frame_pairs(
    source: Bytes,
    keys: Words,
    values: Words,
    rows: Words,
    first_origin: int,
    origin_bytes: int,
    out: Bytes,
    starts: Words,
    out_keys: Words,
    first: int,
) -> None:
    """Appends after pair number `first`."""
    to = starts[first]
    for pair in range(len(keys)):
        key_size, value_size = span_length(keys[pair]), span_length(values[pair])
        size = 2 + _varint_bytes(key_size) + key_size + _varint_bytes(value_size) + value_size
        store64(out, to, first_origin + rows[pair])
        to = _write_header(out, _write_header(out, to + origin_bytes, 0x12, size), 0x0A, key_size)
        out_keys[first + pair] = make_span(to, key_size)
        to = copy_padded(out, to, source, span_start(keys[pair]), key_size)
        to = copy_padded(
            out, _write_header(out, to, 0x12, value_size), source, span_start(values[pair]), value_size
        )
        starts[first + pair + 1] = to


@kernel
def find_stragglers(data: Bytes, keys: Words, out: Words) -> int:
    """List the keys that are not above all before them. Returns their number, or -1 if `out` is too short."""
    count, greatest = 0, keys[0]
    for pair in range(1, len(keys)):
        if compare_keys(data, greatest, keys[pair], 0) < 0:
            greatest = keys[pair]
        elif count == len(out):
            return -1
        else:
            out[count], count = pair, count + 1
    return count


@kernel
def find_pairs(data: Bytes, origin_bytes: int, starts: Words, keys: Words) -> None:
    """From data[starts[0]] on."""
    for pair in range(len(keys)):
        keys[pair], starts[pair + 1] = read_pair(data, starts[pair] + origin_bytes)


@kernel
def gather_pairs(
    data: Bytes, starts: Words, order: Words, first: int, out: Bytes, to: int, room: int
) -> tuple[int, int]:
    """Copy the pairs order[first:] while they fit the room. Returns where both have ended."""
    stop, last = to + room, len(order) - 1
    at, head = starts[order[first]], first
    while first <= last and order[first] - order[head] == first - head:  # Neighbours take one copy.
        if to + starts[order[first] + 1] - at > stop:
            break
        first += 1
    size = starts[order[head] + first - head] - at
    move_bytes(out, to, data, at, size)
    to += size
    for position in range(first, len(order)):
        ahead = order[min(position + _PREFETCH_PAIRS, last)]
        prefetch(data, starts[ahead])
        prefetch(data, starts[ahead + 1] - 1)
        at, end = starts[order[position]], starts[order[position] + 1]
        if to + end - at > stop:
            return position, to
        to = copy_padded(out, to, data, at, end - at)
    return len(order), to


@inline
def read_pair(data: Bytes, at: int) -> tuple[int, int]:
    """The span of the key, and the pair's end. `at` is past any origin."""
    size, body = _read_header(data, at)
    key_size, key = _read_header(data, body)
    return make_span(key, key_size), body + size


@inline
def compare_keys(data: Bytes, left: int, right: int, depth: int) -> int:
    """Compare from `depth` on. No key of a table is the start of another, so zero padding decides nothing."""
    while depth < span_length(left) or depth < span_length(right):
        left_word, right_word = key_word(data, left, depth), key_word(data, right, depth)
        if left_word != right_word:
            return -1 if is_below(left_word, right_word) else 1
        depth += 8
    return 0


@inline
def key_word(data: Bytes, key: int, depth: int) -> int:
    """Eight bytes of a key as an unsigned number, with zeros past its end."""
    remaining = span_length(key) - depth
    if remaining <= 0:
        return 0
    word = byte_swap(load64(data, span_start(key) + depth))
    return word if remaining >= 8 else word & -1 << 64 - 8 * remaining


@inline
def _varint_bytes(number: int) -> int:
    return 1 + (number >= 1 << 7) + (number >= 1 << 14) + (number >= 1 << 21) + (number >= 1 << 28)


@inline
def _write_header(out: Bytes, to: int, tag: int, size: int) -> int:
    store8(out, to, tag)
    while size >= 0x80:
        to += 1
        store8(out, to, size | 0x80)
        size >>= 7
    store8(out, to + 1, size)
    return to + 2


@inline
def _read_header(data: Bytes, at: int) -> tuple[int, int]:
    size = shift = 0
    while True:
        at += 1
        size |= (load8(data, at) & 0x7F) << shift
        shift += 7
        if load8(data, at) < 0x80:
            return size, at + 1
