"""Moves the cells of a batch."""

from importer.kernels.jit import ByteGrid, WordGrid, Words, kernel
from importer.kernels.raw import move_bytes
from importer.kernels.spans import DEFAULT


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
        for row in range(count if fields[column, 1] else 0):
            own_spans[row] = spans[field, row]
