"""A stable radix sort of keys, from the most significant bit, on eight bytes of them at a time.

Keys share long prefixes and differ in a few bits, so each pass starts at the first bit in which its keys
differ at all.
"""

from importer.kernels.jit import Bytes, WordGrid, Words, inline, kernel
from importer.kernels.raw import is_below, leading_zeros, shift_right
from importer.kernels.spans import span_length
from importer.physical.engine.pair_kernels import compare_keys, key_word

RADIX_BITS = 11
SMALL_GROUP = 16  # Sorted by insertion.
WORK_ROWS = 5


@kernel
def sort_keys(data: Bytes, keys: Words, work: WordGrid, counts: Words) -> tuple[int, int]:
    """Leaves the order in work[0]. `work` is a little longer than `keys`, and `counts` has 2**RADIX_BITS.

    Returns the positions of two equal keys, or the same number twice.
    """
    twins = 0, 0
    order, words, moved_order, moved_words, stack = work[0], work[1], work[2], work[3], work[4]
    for pair in range(len(keys)):
        order[pair], words[pair] = pair, key_word(data, keys[pair], 0)
    # Groups on the stack are large and disjoint, so there is room for their three numbers each.
    stack[0], stack[1], stack[2], height = 0, len(keys), 0, 3
    while height:
        height -= 3
        low, high, depth = stack[height], stack[height + 1], stack[height + 2]
        varying, ascends = _survey(words, low, high)
        while not (varying or ascends):
            depth += 8
            longest = 0
            for at in range(low, high):
                words[at] = key_word(data, keys[order[at]], depth)
                longest = max(longest, span_length(keys[order[at]]))
            if longest <= depth:
                break
            varying, ascends = _survey(words, low, high)
        if ascends:
            continue
        if not varying:
            twins = order[low], order[low + 1]
            continue

        bits = min(RADIX_BITS, 64 - leading_zeros(high - low))
        shift, mask = max(0, 64 - leading_zeros(varying) - bits), (1 << bits) - 1
        for digit in range(mask + 1):
            counts[digit] = 0
        for at in range(low, high):
            counts[shift_right(words[at], shift) & mask] += 1
            moved_order[at], moved_words[at] = order[at], words[at]
        start = low
        for digit in range(mask + 1):
            start, counts[digit] = start + counts[digit], start
        for at in range(low, high):
            digit = shift_right(moved_words[at], shift) & mask
            to = counts[digit]
            order[to], words[to], counts[digit] = moved_order[at], moved_words[at], to + 1

        for digit in range(mask + 1):
            end = counts[digit]
            if end - low > SMALL_GROUP:
                stack[height], stack[height + 1], stack[height + 2] = low, end, depth
                height += 3
            elif end - low > 1:
                twins = _insertion_sort(data, keys, order, words, low, end, depth, twins)
            low = end
    return twins


@inline
def _survey(words: Words, low: int, high: int) -> tuple[int, bool]:
    """The bits in which the words differ, and whether each is above the one before."""
    varying, ascends = 0, True
    for at in range(low + 1, high):
        varying |= words[at] ^ words[low]
        ascends &= is_below(words[at - 1], words[at])
    return varying, ascends


@inline
def _insertion_sort(
    data: Bytes,
    keys: Words,
    order: Words,
    words: Words,
    low: int,
    high: int,
    depth: int,
    twins: tuple[int, int],
) -> tuple[int, int]:
    for at in range(low + 1, high):
        pair, word, to = order[at], words[at], at
        while to > low and not is_below(words[to - 1], word):
            if words[to - 1] == word:
                comparison = compare_keys(data, keys[order[to - 1]], keys[pair], depth + 8)
                twins = (order[to - 1], pair) if comparison == 0 else twins
                if comparison <= 0:
                    break
            order[to], words[to] = order[to - 1], words[to - 1]
            to -= 1
        order[to], words[to] = pair, word
    return twins
