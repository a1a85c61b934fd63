"""Pairs in the wire form of `WriteBatch.pairs`, so that what is sorted can be sent as it is.

| 12 | length | 0a | length | key | 12 | length | value |     The lengths are protobuf varints.

A buffer of them has `starts`, one longer than the pairs, and the span of each key in `keys`.
"""

from importer.kernels.jit import Bytes, WordGrid, Words, inline, kernel
from importer.kernels.raw import byte_swap, is_below, load8, load64, prefetch, store8
from importer.kernels.spans import copy_padded, make_span, span_length, span_start

MAX_FRAME_BYTES = 18  # What the wire form adds to a pair, at most.
_PREFETCH_PAIRS = 12


@kernel
def frame_pairs(
    source: Bytes, keys: Words, values: Words, out: Bytes, starts: Words, out_keys: Words
) -> None:
    """Writes from out[starts[0]]."""
    to = starts[0]
    for pair in range(len(keys)):
        key_size, value_size = span_length(keys[pair]), span_length(values[pair])
        size = 2 + _varint_bytes(key_size) + key_size + _varint_bytes(value_size) + value_size
        to = _write_header(out, _write_header(out, to, 0x12, size), 0x0A, key_size)
        out_keys[pair] = make_span(to, key_size)
        to = copy_padded(out, to, source, span_start(keys[pair]), key_size)
        to = copy_padded(
            out, _write_header(out, to, 0x12, value_size), source, span_start(values[pair]), value_size
        )
        starts[pair + 1] = to


@kernel
def find_pairs(data: Bytes, starts: Words, keys: Words) -> None:
    at = starts[0] = 0
    for pair in range(len(keys)):
        size, body = _read_header(data, at)
        key_size, key = _read_header(data, body)
        keys[pair] = make_span(key, key_size)
        at = starts[pair + 1] = body + size


@kernel
def measure_framed(starts: Words, chosen: Words) -> int:
    size = 0
    for pair in chosen:
        size += starts[pair + 1] - starts[pair]
    return size


@kernel
def gather_pairs(data: Bytes, grid: WordGrid, order: Words, out: Bytes, out_grid: WordGrid) -> None:
    """The grids hold starts, keys and origins."""
    to = out_grid[0, 0] = 0
    for position, pair in enumerate(order):
        ahead = order[min(position + _PREFETCH_PAIRS, len(order) - 1)]
        prefetch(data, grid[0, ahead])
        prefetch(data, grid[0, ahead + 1] - 1)
        at = grid[0, pair]
        out_grid[1, position] = grid[1, pair] + make_span(to - at, 0)
        out_grid[2, position] = grid[2, pair]
        to = out_grid[0, position + 1] = copy_padded(out, to, data, at, grid[0, pair + 1] - at)


@kernel
def find_disorder(data: Bytes, keys: Words) -> int:
    """The position of the first key that is not above the one before it, or -1."""
    for pair in range(1, len(keys)):
        if compare_keys(data, keys[pair - 1], keys[pair], 0) >= 0:
            return pair
    return -1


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
