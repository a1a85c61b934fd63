"""A Parquet file's row groups as chunks, and their values as batches."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from importer.errors import Place
from importer.formats.arrow_cells import Cells, Spelling
from importer.formats.batch import Batch, Chunk, Numbers, Reading
from importer.formats.parquet.file import ParquetFile, damaged, open_parquet
from importer.kernels.buffers import Arena, span_lengths, with_room
from importer.kernels.jit import ByteGrid, WordGrid
from importer.kernels.spans import NULL
from importer.sources.columns import ColumnMap, map_columns
from importer.sources.files import DataFile
from importer.target.table import ColumnType, Family

# A footer does not tell how large the values are once decoded, so batches start small and adapt.
FIRST_BATCH_ROWS = 16
MAX_BATCH_GROWTH = 32
SAMPLED_ROWS = 64
FEW_ROWS = 10_000
ARENA_BATCHES = 6  # Later stages append several times a batch's own bytes.
CELL_BYTES = 4  # Beyond its text.


class ParquetReader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._arena = Arena()
        self._spans: WordGrid = np.empty((0, 0), np.int64)
        self._kinds: ByteGrid = np.empty((0, 0), np.uint8)

    def scan(self, file: DataFile) -> Iterator[Chunk]:
        with open_parquet(self._reading.storage, file) as parquet:
            columns = self._map_columns(parquet, file)
            _, time_zone = self._choose_spellings(parquet, columns)
            metadata = parquet.metadata
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        total_rows = sum(group.num_rows for group in groups)
        if total_rows != metadata.num_rows or any(group.num_rows < 0 for group in groups):
            raise damaged(file.path, "its footer gives row counts that disagree")
        start = first_row = rows = size = 0
        for end, group in enumerate(groups, start=1):
            self._reading.check()
            rows, size = rows + group.num_rows, size + group.total_byte_size
            if rows and (size >= self._reading.chunk_bytes or end == len(groups)):
                before, through = (file.size * row // total_rows for row in (first_row, first_row + rows))
                yield Chunk(
                    file=file,
                    start=start,
                    end=end,
                    first_row=first_row,
                    first_line=first_row + 1,
                    rows=rows,
                    source_bytes=through - before,
                    state=time_zone or "",
                    has_row_ids=columns.row_id_field is not None,
                )
                start, first_row, rows, size = end, first_row + rows, 0, 0

    def read(self, chunk: Chunk) -> Iterator[Batch]:
        path, first_row, end_row = chunk.file.path, chunk.first_row, chunk.first_row + chunk.rows
        with open_parquet(self._reading.storage, chunk.file) as parquet:
            names, columns = parquet.schema.names, self._map_columns(parquet, chunk.file)
            spellings, time_zone = self._choose_spellings(parquet, columns)
            unspelt = {columns.fields[position] for position in self._reading.unspelt}
            wanted = [names[field] for field in spellings]
            if chunk.rows > FEW_ROWS:  # All at once, as growing would copy it again and again.
                self._arena.reserve(ARENA_BATCHES * self._reading.batch_bytes)
            slices = parquet.slices(range(chunk.start, chunk.end), wanted, FIRST_BATCH_ROWS)
            for count, values in slices:
                if first_row + count > end_row:
                    raise damaged(path, "it holds more rows than its footer says")
                self._clear(len(names), count)
                numbers = {}
                for field, spelling in spellings.items():
                    cells = Cells(self._arena, self._spans[field, :count], self._kinds[field, :count])
                    if field in unspelt and (found := cells.leave_unspelt(values[names[field]], spelling)):
                        numbers[field] = found
                    else:
                        cells.fill(values[names[field]], spelling)
                fitting_rows = self._rows_that_fit(sorted(spellings.keys() - numbers.keys()), numbers, count)
                slices.resize(min(slices.rows * MAX_BATCH_GROWTH, fitting_rows))
                lines = np.arange(first_row + 1, first_row + count + 1)
                grids = (self._arena, self._spans, self._kinds)
                batch = Batch(*grids, lines, count, first_row, columns, path, "row", time_zone=time_zone)
                batch.numbers = numbers
                yield batch
                first_row += count
        if first_row != end_row:
            raise damaged(path, "it holds fewer rows than its footer says")

    def _map_columns(self, parquet: ParquetFile, file: DataFile) -> ColumnMap:
        reading, names = self._reading, tuple(parquet.schema.names)
        return map_columns(reading.settings, reading.table, file, names, Place(file.path))

    def _choose_spellings(
        self, parquet: ParquetFile, columns: ColumnMap
    ) -> tuple[dict[int, Spelling], str | None]:
        """The spelling of each field that some column takes, and the zone of the batches.

        Instants are spelt in UTC, and a DATETIME column keeps that. A TIMESTAMP column must be told: by the
        batch's zone where that is right for all of them, or else by an offset on each value.
        """
        names, table = parquet.schema.names, self._reading.table
        targets: dict[int, ColumnType] = {}
        instants: list[bool] = []
        for position, (column, field) in enumerate(zip(table.columns, columns.fields, strict=True)):
            is_timestamp = column.type.family is Family.TIMESTAMP
            if position in columns.constants:
                if is_timestamp:
                    instants.append(False)
            elif field is not None:
                targets[field] = column.type
                if is_timestamp:
                    instants.append(parquet.is_instant(names[field]))
        if columns.row_id_field is not None:
            targets[columns.row_id_field] = ColumnType(Family.INTEGER, 8)
        all_utc = bool(instants) and all(instants)
        spellings = {
            field: replace(
                parquet.spelling(names[field], self._reading.settings.mydumper.parquet_calendar),
                as_bytes=_takes_bytes(target),
                with_offset=target.family is Family.TIMESTAMP and not all_utc,
            )
            for field, target in sorted(targets.items())
        }
        return spellings, "+00:00" if all_utc else None

    def _clear(self, fields: int, count: int) -> None:
        self._arena.used = 0
        self._spans = with_room(self._spans, fields, count)
        self._kinds = with_room(self._kinds, fields, count)
        self._kinds[:, :count] = NULL

    def _rows_that_fit(self, fields: list[int], numbers: dict[int, Numbers], count: int) -> int:
        """Judged by the last batch. Rows that share a dictionary's text are larger than the arena shows."""
        sample = span_lengths(self._spans[fields, : count : count // SAMPLED_ROWS + 1])
        shared = (int(span_lengths(each.dictionary[0]).max()) for each in numbers.values() if each.dictionary)
        row_bytes = max(self._arena.used // count, int(sample.sum()) // sample.shape[1] + sum(shared))
        return max(1, self._reading.batch_bytes // (row_bytes + CELL_BYTES * len(self._spans) + 1))


def _takes_bytes(target: ColumnType) -> bool:
    """Hive and Impala store text as plain bytes, and a numeric column would read '12' in bytes as 0x3132."""
    return target.family is Family.BIT or (target.is_string and not target.is_text)
