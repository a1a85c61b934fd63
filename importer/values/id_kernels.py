"""Looks through a column of ids, and spells those that we assign, to be cast and checked like any other."""

from importer.kernels.jit import Bytes, Words, kernel
from importer.kernels.raw import is_below, shift_right
from importer.kernels.spans import DEFAULT, NULL, make_span, write_digits

MAX_DIGITS = 20


@kernel
def spell_ids(data: Bytes, used: int, ids: Words, rows: Words, spans: Words) -> int:
    for position, row in enumerate(rows):
        end = write_digits(data, used, ids[position], 1)
        spans[row], used = make_span(used, end - used), end
    return used


@kernel
def find_missing(words: Words, kinds: Bytes, zero_is_missing: bool, rows: Words) -> int:
    """Lists their rows, and returns their number."""
    count = 0
    for row in range(len(kinds)):
        if kinds[row] == DEFAULT or (zero_is_missing and words[row] == 0):
            rows[count], count = row, count + 1
    return count


@kernel
def greatest_counter(words: Words, kinds: Bytes, unsigned: bool, counter_bits: int) -> int:
    """To be read as unsigned. Negative ids do not count."""
    greatest, mask = 0, shift_right(-1, 64 - counter_bits)
    for row in range(len(kinds)):
        counter = words[row] & mask if (kinds[row] < NULL) & (unsigned | (words[row] > 0)) else 0
        greatest = counter if is_below(greatest, counter) else greatest
    return greatest
