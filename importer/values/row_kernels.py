"""Moves the cells of a batch."""

from importer.kernels.jit import ByteGrid, Bytes, WordGrid, Words, inline, kernel
from importer.kernels.raw import VECTOR_BYTES, bytes_below, count_ones, move_bytes, trailing_zeros
from importer.kernels.spans import DEFAULT, NULL

FEW_GIVEN = 8  # Of a vector of cells. More are copied at once, with the spans of the NULLs between them.


@kernel
def keep_cells(kept: Words, columns: int, spans: WordGrid, words: WordGrid, kinds: ByteGrid) -> None:
    """`kept` ascends, so each cell moves towards the front."""
    for column in range(columns):
        for to, row in enumerate(kept):
            spans[column, to], words[column, to] = spans[column, row], words[column, row]
            kinds[column, to] = kinds[column, row]


@kernel
def arrange_cells(
    fields: WordGrid, count: int, spans: WordGrid, kinds: ByteGrid, out_spans: WordGrid, out_kinds: ByteGrid
) -> None:
    """`fields` has for each column its field, or -1, and whether that has spans."""
    for column in range(len(fields)):
        field, own_spans, own_kinds = fields[column, 0], out_spans[column], out_kinds[column]
        if field < 0:
            own_kinds[:count] = DEFAULT
            continue
        move_bytes(own_kinds, 0, kinds[field], 0, count)
        if fields[column, 1]:
            _copy_given(spans[field], own_kinds[:count], own_spans)


@inline
def _copy_given(spans: Words, kinds: Bytes, out: Words) -> None:
    whole = len(kinds) - len(kinds) % VECTOR_BYTES
    for first in range(0, whole, VECTOR_BYTES):
        given, block, own = bytes_below(kinds, first, NULL), spans[first:], out[first:]
        if count_ones(given) > FEW_GIVEN:
            for row in range(VECTOR_BYTES):
                own[row] = block[row]
            continue
        while given:
            own[trailing_zeros(given)] = block[trailing_zeros(given)]
            given &= given - 1
    for row in range(whole, len(kinds)):
        out[row] = spans[row]
