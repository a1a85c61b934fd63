"""One pass over a WriteRequest: check the order of its keys and fold its pairs into a checksum."""

import numpy as np
from numba import njit

LONGEST_PAIR_BYTES = 16 << 20
OK, MALFORMED, OUT_OF_ORDER = range(3)
# The slots of `totals`. The first four run on through a stream; the rest describe the last message.
PAIRS, BYTES, LONGEST_PAIR, LONGEST_VALUE, COMMIT_TS, FIRST_PAIR_AT, LAST_PAIR_AT = SLOTS = range(7)


@njit(inline="always")
def _varint(data, at):
    value = shift = 0
    while at < len(data):
        byte = np.int64(data[np.uint64(at)])
        value |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return value, at
    return -1, at


@njit(inline="always")
def _ascends(before, before_at, before_size, data, at, size):
    for offset in range(min(before_size, size)):
        left, right = before[np.uint64(before_at + offset)], data[np.uint64(at + offset)]
        if left != right:
            return left < right
    return before_size < size


@njit(inline="always")
def _xor(folded, to, data, at, size):
    for offset in range(size):  # Unsigned indexes spare the test for negative ones, so that this vectorizes.
        folded[np.uint64(to + offset)] ^= data[np.uint64(at + offset)]


# Not cached: the tests compile it with bounds checks, and a benchmark would then load that slower build.
@njit("i8(Array(u1, 1, 'C', True), i8, i8, Array(u1, 1, 'C', True), u1[::1], i8[::1])", nogil=True)
def fold_batch(data, at, end, previous_key, folded, totals):
    """XOR each pair in data[at:end] into the end of `folded`, as tests.simulator.keys.checksum explains."""
    #  batch: 08 commit_ts, then for each pair 12 size | 0a size key | 12 size value
    last_at, last_size = -1, 0
    totals[FIRST_PAIR_AT] = 0
    while at < end:
        field_at, tag = at, data[at]
        size, at = _varint(data, at + 1)
        if tag == 0x08:
            totals[COMMIT_TS] = size
            continue
        if tag != 0x12 or not 2 <= size <= min(end - at, len(folded)) or data[at] != 0x0A:
            return MALFORMED
        key_size, key_at = _varint(data, at + 1)
        at += size
        if not 8 <= key_size < at - key_at or data[key_at + key_size] != 0x12:
            return MALFORMED
        value_size, value_at = _varint(data, key_at + key_size + 1)
        if value_size < 0 or value_at + value_size != at:
            return MALFORMED
        if last_at < 0:
            totals[FIRST_PAIR_AT] = field_at
            if not _ascends(previous_key, 0, len(previous_key), data, key_at, key_size):
                return OUT_OF_ORDER
        elif not _ascends(data, last_at, last_size, data, key_at, key_size):
            return OUT_OF_ORDER
        last_at, last_size = key_at, key_size
        start = len(folded) - key_size - value_size
        _xor(folded, start, data, key_at, key_size)
        _xor(folded, start + key_size, data, value_at, value_size)
        for offset in range(8):
            folded[np.uint64(start + offset)] ^= 0xFF
        totals[PAIRS] += 1
        totals[BYTES] += key_size + value_size
        totals[LONGEST_PAIR] = max(totals[LONGEST_PAIR], key_size + value_size)
        totals[LONGEST_VALUE] = max(totals[LONGEST_VALUE], value_size)
        totals[LAST_PAIR_AT] = field_at
    return OK
