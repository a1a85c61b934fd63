"""Moves the cells of a batch."""

from importer.kernels.jit import ByteGrid, WordGrid, Words, kernel


@kernel
def keep_cells(kept: Words, columns: int, spans: WordGrid, words: WordGrid, kinds: ByteGrid) -> None:
    """`kept` ascends, so each cell moves towards the front."""
    for column in range(columns):
        for to, row in enumerate(kept):
            spans[column, to], words[column, to] = spans[column, row], words[column, row]
            kinds[column, to] = kinds[column, row]
