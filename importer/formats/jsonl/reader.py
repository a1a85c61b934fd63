"""JSON Lines files as chunks and batches. Keys vary by line, so a batch's fields are the table's columns."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from importer.config import Settings
from importer.errors import Place, SourceError, UnsupportedError
from importer.formats.batch import Batch, Chunk, Reading, batch_rows
from importer.formats.jsonl.faults import not_utf8, refuse_array
from importer.formats.jsonl.lines import skip_byte_order_mark, whole_lines
from importer.formats.jsonl.object_kernels import DISCARDED, fill_cells
from importer.formats.jsonl.objects import Objects, read_objects
from importer.formats.text import Window, cut_chunks, open_chunk
from importer.kernels.buffers import staggered
from importer.kernels.jit import Words
from importer.kernels.spans import DEFAULT
from importer.sources.columns import ColumnMap, count_column_names, map_columns
from importer.sources.files import DataFile
from importer.sources.storage import Storage
from importer.sources.streams import TextStream, open_text
from importer.target.table import Family


class JsonLinesReader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def scan(self, file: DataFile) -> Iterator[Chunk]:
        reading = self._reading
        with open_lines(reading.settings, reading.storage, file, reading.batch_bytes) as (stream, window):
            yield from cut_chunks(reading, file, stream, window, whole_lines(window))

    def read(self, chunk: Chunk) -> Iterator[Batch]:
        path, first_row, keys = chunk.file.path, chunk.first_row, _Keys(self._reading, chunk.file)
        takes_json = np.array([c.type.family is Family.JSON for c in self._reading.table.columns], np.uint8)
        most_rows = min(batch_rows(len(takes_json)), chunk.rows)
        spans = np.zeros((len(takes_json), staggered(most_rows)), np.int64)
        kinds = np.empty(spans.shape, np.uint8)
        with open_chunk(self._reading, chunk) as window:
            arena = window.arena
            for objects in read_objects(window):
                columns, used = keys.columns_of(objects), arena.used
                for start in range(0, len(objects.lines), most_rows):
                    lines = objects.lines[start : start + most_rows]
                    members = objects.members_of(start, start + most_rows)
                    kinds[:, : len(lines)] = DEFAULT
                    arena.used = used  # What was appended for the last batch is spent.
                    data = arena.reserve(window.size)  # For strings with escapes.
                    done, arena.used = fill_cells(
                        data, used, members, start, columns, takes_json, spans, kinds
                    )
                    if done < len(members.keys):
                        key, row = members.keys[done], members.rows[done] - start
                        at = Place(path, int(lines[row]))
                        if kinds[columns[key], row] == DEFAULT:
                            raise not_utf8("A string here", at)
                        raise keys.fed_twice(objects.keys[key], at)
                    yield Batch(arena, spans, kinds, lines, len(lines), first_row, keys.column_map, path)
                    first_row += len(lines)


@contextmanager
def open_lines(
    settings: Settings, storage: Storage, file: DataFile, step_bytes: int
) -> Iterator[tuple[TextStream, Window]]:
    source = settings.mydumper
    with open_text(storage, file, source.data_character_set, source.data_invalid_char_replace) as stream:
        window = Window(stream, file.path, step_bytes)
        skip_byte_order_mark(window)
        refuse_array(window.head(step_bytes), file.path)
        yield stream, window


class _Keys:
    """Finds each key's column by the rules of a header, when the key is first seen."""

    def __init__(self, reading: Reading, file: DataFile) -> None:
        self._settings, self._file = reading.settings, file
        # Whether a column may be left out is judged for each row, where its default is filled in.
        columns = tuple(replace(column, nullable=True) for column in reading.table.columns)
        self._table = replace(reading.table, columns=columns)
        self._columns: dict[str, int] = {}
        constants = self._constants()
        fed = (None if column.generated or i in constants else i for i, column in enumerate(columns))
        self.column_map = ColumnMap(tuple(fed), constants)

    def columns_of(self, objects: Objects) -> Words:
        for key, line in zip(objects.keys, objects.key_lines, strict=True):
            if key not in self._columns:
                self._columns[key] = self._find(key, Place(self._file.path, line))
        return np.array([self._columns[key] for key in objects.keys], np.int64)

    def fed_twice(self, key: str, at: Place) -> SourceError:
        return SourceError(
            f"Column {self._table.columns[self._columns[key]].name} is fed by two keys.",
            at=at,
            fix=f"Remove {key!r} or the other.",
        )

    def _constants(self) -> dict[int, str | None]:
        try:
            constants = dict(self._map((), Place(self._file.path)).constants)
        except SourceError as error:
            raise UnsupportedError(
                "The keys of JSON Lines have no position, so by-position cannot map them.",
                at=Place(self._file.path),
                fix="Use rename and skip in [[mydumper.columns]].",
            ) from error
        for name in self._file.constants:
            with suppress(SourceError):  # Skipping a key of this name leaves the folder's value in force.
                constants |= self._map((name,), Place(self._file.path)).constants
        return constants

    def _find(self, key: str, at: Place) -> int:
        if not count_column_names(self._settings, self._table, [key]):
            raise SourceError(
                f"{self._table.name} has no column for the key {key[:80]!r}.",
                at=at,
                fix="Add the column, or use rename or skip in [[mydumper.columns]].",
            )
        found = self._map((key,), at)
        if found.row_id_field is not None:
            raise UnsupportedError(
                "Row ids cannot be taken from JSON Lines.",
                at=at,
                fix=f"Discard {key!r} with skip in [[mydumper.columns]].",
            )
        return found.fields.index(0) if 0 in found.fields else DISCARDED

    def _map(self, keys: tuple[str, ...], at: Place) -> ColumnMap:
        return map_columns(self._settings, self._table, self._file, keys, at)
