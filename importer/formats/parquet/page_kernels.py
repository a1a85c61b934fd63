"""The values in a Parquet page, as words. Its bytes end in PADDING spare ones."""

from importer.kernels.jit import ConstBytes, ConstWords, Words, inline, kernel
from importer.kernels.raw import byte_swap, is_below, load8, load64
from importer.kernels.spans import PADDING

MAX_INDEX_BITS = 32

# Where `read_runs` has got to. All are 0 at first.
_NEXT_RUN, _BIT, _STEP, _LEFT = range(4)
PLACE_WORDS = 4


@kernel
def read_big_endian(data: ConstBytes, width: int, words: Words) -> bool:
    """Signed numbers of up to 8 bytes each. False if there are too few."""
    if len(words) * width > len(data) - PADDING:
        return False
    for row in range(len(words)):
        words[row] = byte_swap(load64(data, row * width)) >> 64 - 8 * width
    return True


@kernel
def read_runs(data: ConstBytes, bits: int, place: Words, table: ConstWords, words: Words) -> bool:
    """Look up the next indices of so many bits. False if there are too few, or one is out of range.

    A run starts with a varint. An odd one counts groups of 8 packed indices, and an even one repeats of one:

        | 03 | 88 c6 fa | 0a | 07 |    0 to 7, in 3 bits each from the lowest on; then 7, five times
    """
    size, limit, done = len(data) - PADDING, min(len(table), 1 << bits), 0
    while done < len(words):
        if not place[_LEFT] and not _begin_run(data, size, bits, place):
            return False
        bit, step, run = place[_BIT], place[_STEP], words[done : done + place[_LEFT]]
        mask = (1 << (step or bits + 7 & -8)) - 1  # A repeated index fills whole bytes.
        for row in range(len(run)):
            index = load64(data, bit >> 3) >> (bit & 7) & mask
            if not is_below(index, limit):
                return False
            run[row], bit = table[index], bit + step
        place[_BIT], place[_LEFT], done = bit, place[_LEFT] - len(run), done + len(run)
    return True


def are_all_read(data: ConstBytes, place: Words) -> bool:
    """All but what fills up a last group of 8."""
    return bool(place[_NEXT_RUN] >= len(data) - PADDING and place[_LEFT] < (8 if place[_STEP] else 1))


@inline
def _begin_run(data: ConstBytes, size: int, bits: int, place: Words) -> bool:
    at, header = place[_NEXT_RUN], 0
    for shift in range(0, 35, 7):
        if at >= size:
            return False
        byte, at = load8(data, at), at + 1
        header |= (byte & 0x7F) << shift
        if byte < 0x80:
            count, is_packed = header >> 1, header & 1
            place[_NEXT_RUN] = at + (count * bits if is_packed else bits + 7 >> 3)
            place[_BIT], place[_STEP], place[_LEFT] = 8 * at, bits * is_packed, count << 3 * is_packed
            return count > 0 and place[_NEXT_RUN] <= size
    return False
