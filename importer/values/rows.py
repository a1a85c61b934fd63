"""A batch rearranged into its table's columns, and the typed value of each cell."""

from dataclasses import replace

import numpy as np

from importer.errors import Place
from importer.formats.batch import Batch, Numbers
from importer.kernels.buffers import with_room
from importer.kernels.jit import ByteGrid, WordGrid, Words
from importer.kernels.spans import NULL, TEXT
from importer.target.table import ROW_ID, Table
from importer.values.row_kernels import arrange_cells, keep_cells


class Rows:
    """Cells by [column, row], reused from batch to batch. The grids may be longer than `count`.

    Once a column is cast, a cell that is neither NULL nor DEFAULT has two forms. `spans` holds text that a
    server reads as exactly the value, given the cell's kind; logical mode sends it. `words` holds the value
    as TiDB stores it:

        integers, YEAR, BIT      the number; an unsigned one in the same 64 bits
        ENUM, SET                the position from 1; the mask
        FLOAT, DOUBLE            the bits of a double
        DATE, DATETIME           year, month, day and time packed in TiDB's way
        TIMESTAMP                the same, in UTC
        TIME                     nanoseconds
        strings                  a span of the stored bytes
        DECIMAL, JSON, VECTOR    a span of TiDB's binary form (DECIMAL: with its precision and scale bytes)
    """

    batch: Batch
    ordinals: Words  # Each row's position in the batch as it was read.
    numbers: dict[int, Numbers]  # Columns that have no text. The cast spells one only if it must.

    def __init__(self, table: Table, slots: int = 0) -> None:
        """The table may end in hidden columns. Further `slots` hold what is derived from them."""
        self.table = table
        self._slots = max(slots, len(table.columns))
        self._fields: list[int | None] = []
        self.spans: WordGrid = np.empty((0, 0), np.int64)
        self.words: WordGrid = np.empty((0, 0), np.int64)
        self.kinds: ByteGrid = np.empty((0, 0), np.uint8)

    @property
    def count(self) -> int:
        return self.batch.count

    def arrange(self, batch: Batch) -> None:
        self.batch, self.ordinals, self.numbers = batch, batch.ordinals(), {}
        count, shape = batch.count, (self._slots, batch.count)
        self.spans, self.words = with_room(self.spans, *shape), with_room(self.words, *shape)
        self.kinds = with_room(self.kinds, *shape)
        hidden = self.table.columns[len(batch.columns.fields) :]
        self._fields = [*batch.columns.fields]
        self._fields += [batch.columns.row_id_field if column == ROW_ID else None for column in hidden]
        plan = [(-1 if field is None else field, field not in batch.numbers) for field in self._fields]
        arrange_cells(np.array(plan, np.int64), count, batch.spans, batch.kinds, self.spans, self.kinds)
        for column, text in batch.columns.constants.items():
            self.fill(column, slice(count), None if text is None else text.encode())
        if batch.numbers:
            fed = ((column, field) for column, field in enumerate(self._fields) if field in batch.numbers)
            self.numbers = {column: batch.numbers[field] for column, field in fed if field is not None}

    def keep(self, kept: Words) -> None:
        """Drop all other rows. The batch's own grids stay as they were read."""
        keep_cells(kept, len(self.table.columns), self.spans, self.words, self.kinds)
        self.batch = replace(self.batch, lines=self.batch.lines[kept], count=len(kept))
        self.ordinals = self.ordinals[kept]

    def fill(self, column: int, rows: slice | int | Words, text: bytes | None, kind: int = TEXT) -> None:
        """Give some cells of a column one value, yet to be cast."""
        self.kinds[column, rows] = NULL if text is None else kind
        self.spans[column, rows] = self.batch.arena.append(text or b"")

    def text(self, column: int, row: int) -> bytes | None:
        if self.kinds[column, row] >= NULL:
            return None
        return self.batch.arena.read(int(self.spans[column, row]))

    def place(self, row: int, column: int) -> Place:
        at, field = self.batch.place(row), self._fields[column]
        name = self.table.columns[column].name
        return Place(at.file, at.line, None if field is None else field + 1, name, at.unit)
