"""JSON Lines files as chunks and batches. Keys vary by line, so a batch's fields are the table's columns."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from importer.config import Settings
from importer.errors import Place, SourceError, UnsupportedError
from importer.formats.batch import Batch, Chunk, Reading
from importer.formats.jsonl.lines import append_all, skip_byte_order_mark, whole_lines
from importer.formats.jsonl.objects import Objects, count_rows, parse_objects, refuse_array
from importer.formats.text import Stretch, Window, cut_chunks, open_chunk
from importer.kernels.buffers import Arena, span_starts
from importer.kernels.jit import Bytes, Words
from importer.kernels.spans import DEFAULT, NULL, NUMBER, TEXT, make_span
from importer.sources.columns import ColumnMap, count_column_names, map_columns
from importer.sources.files import DataFile
from importer.sources.storage import Storage
from importer.sources.streams import TextStream, open_text
from importer.target.table import Family

DISCARDED = -1
# Parsed members take some thirty times the room of their text, which would spoil the processor's cache.
BATCH_SHARE = 4

_QUOTE, _BACKSLASH, _TRUE, _FALSE = b'"\\tf'
_KIND_BY_FIRST_BYTE = np.full(256, TEXT, np.uint8)
_KIND_BY_FIRST_BYTE[list(b"-0123456789tf")] = NUMBER
_KIND_BY_FIRST_BYTE[ord("n")] = NULL


class JsonLinesReader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def scan(self, file: DataFile) -> Iterator[Chunk]:
        reading = self._reading
        with open_lines(reading.settings, reading.storage, file, reading.batch_bytes) as (stream, window):
            stretches = (Stretch(len(text), count_rows(text), "") for text in whole_lines(window))
            yield from cut_chunks(reading, file, stream, window, stretches)

    def read(self, chunk: Chunk) -> Iterator[Batch]:
        reading, path, first_row = self._reading, chunk.file.path, chunk.first_row
        keys, arena = _Keys(reading, chunk.file), Arena()
        takes_json = np.array([column.type.family is Family.JSON for column in reading.table.columns])
        with open_chunk(
            replace(reading, batch_bytes=reading.batch_bytes // BATCH_SHARE + 1), chunk
        ) as window:
            for text in whole_lines(window):
                objects = parse_objects(text, path, window.line)
                if not (count := len(objects.lines)):
                    continue
                columns = keys.columns_of(objects)
                kept = columns != DISCARDED
                spans = np.zeros((len(takes_json), count), np.int64)
                kinds = np.full(spans.shape, DEFAULT, np.uint8)
                cells = (columns * count + objects.rows)[kept]
                member_spans, member_kinds = _spell(objects, kept & ~takes_json[columns], arena)
                spans.put(cells, member_spans[kept])
                kinds.put(cells, member_kinds[kept])
                if np.count_nonzero(kinds != DEFAULT) < len(cells):
                    raise keys.fed_twice(objects, columns)
                yield Batch(arena, spans, kinds, objects.lines, count, first_row, keys.column_map, path)
                first_row += count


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


def _spell(objects: Objects, unwrapped: NDArray[np.bool_], arena: Arena) -> tuple[Words, Bytes]:
    """The cell of each member. Those that are not `unwrapped` stay JSON, as nested values always do."""
    arena.used = 0
    spans = append_all(arena, objects.values)
    starts = span_starts(spans)
    first_bytes = arena.data[starts]
    kinds = _KIND_BY_FIRST_BYTE[first_bytes]
    kinds[~unwrapped & (kinds == NUMBER)] = TEXT
    is_string, is_escaped = unwrapped & (first_bytes == _QUOTE), np.zeros(len(spans), bool)
    is_escaped[starts.searchsorted(np.flatnonzero(arena.data[: arena.used] == _BACKSLASH), "right") - 1] = (
        True
    )
    spans += is_string * (make_span(1, 0) - 2)
    escaped = np.flatnonzero(is_string & is_escaped)
    spans[escaped] = append_all(arena, objects.strings(escaped))
    spans[unwrapped & (first_bytes == _TRUE)] = arena.append(b"1")
    spans[unwrapped & (first_bytes == _FALSE)] = arena.append(b"0")
    return spans, kinds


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
        for key in dict.fromkeys(objects.keys):
            if key not in self._columns:
                self._columns[key] = self._find(key, objects.place(objects.keys.index(key)))
        return np.fromiter(map(self._columns.__getitem__, objects.keys), np.int64, len(objects.keys))

    def fed_twice(self, objects: Objects, columns: Words) -> SourceError:
        firsts: dict[tuple[int, int], int] = {}
        cells = enumerate(zip(objects.rows.tolist(), columns.tolist(), strict=True))
        member = next(i for i, cell in cells if cell[1] != DISCARDED and firsts.setdefault(cell, i) != i)
        return SourceError(
            f"Column {self._table.columns[columns[member]].name} is fed by two keys.",
            at=objects.place(member),
            fix=f"Remove {objects.keys[member]!r} or the other.",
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
