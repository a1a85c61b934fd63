"""Spells the ids that we assign, so that they are cast and checked like any other."""

from importer.kernels.jit import Bytes, Words, kernel
from importer.kernels.spans import make_span, write_digits

MAX_DIGITS = 20


@kernel
def spell_ids(data: Bytes, used: int, ids: Words, rows: Words, spans: Words) -> int:
    for position, row in enumerate(rows):
        end = write_digits(data, used, ids[position], 1)
        spans[row], used = make_span(used, end - used), end
    return used
