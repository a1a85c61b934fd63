"""CSV files as chunks and batches."""

from collections.abc import Iterator

from importer.errors import Place, SourceError
from importer.formats.batch import Batch, Chunk, Reading
from importer.formats.csv.layout import Beginning, read_head, sniff_layout
from importer.formats.csv.tokenizer import Tokenizer, layout_of, state_of
from importer.formats.text import Stretch, Window, cut_chunks, open_chunk
from importer.sources.columns import map_columns, names_row_id
from importer.sources.files import DataFile
from importer.sources.streams import open_text


class CsvReader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading

    def scan(self, file: DataFile) -> Iterator[Chunk]:
        reading, settings = self._reading, self._reading.settings
        source = settings.mydumper
        with open_text(
            reading.storage, file, source.data_character_set, source.data_invalid_char_replace
        ) as stream:
            window = Window(stream, file.path, reading.batch_bytes)
            beginning = sniff_layout(settings, read_head(settings, window), file, reading.table)
            for remark in beginning.remarks:
                reading.remark(f"{file.path}: {remark}")
            if beginning.layout.fields:
                yield from cut_chunks(reading, file, stream, window, self._stretches(window, beginning))

    def _stretches(self, window: Window, beginning: Beginning) -> Iterator[Stretch]:
        if beginning.offset:
            window.advance(beginning.offset, beginning.line)
        state, empty_rows = state_of(beginning.layout), 0
        tokenizer = Tokenizer(self._reading.settings, beginning.layout, fills_cells=False)
        # Elsewhere the cast refuses it. In one column, a value may well equal the name.
        all_text = all(
            column.type.is_string for column in self._reading.table.columns if not column.auto_increment
        )
        header = beginning.header if all_text and beginning.layout.fields > 1 else b""
        for stop in tokenizer.stops(window):
            if header and (line := tokenizer.find_row(window.arena, stop, header)):
                raise SourceError(
                    "This row repeats the header, as it does where files have been joined.",
                    at=Place(window.file, line),
                    fix="Remove the line. If it is data, set mydumper.csv.header-schema-match = false.",
                )
            empty_rows += stop.empty_rows
            yield Stretch(stop.size, stop.rows, state, names_row_id(beginning.layout.names))
        if empty_rows:
            fate = "are read as rows" if beginning.layout.empty_rows == "keep" else "are skipped"
            self._reading.remark(f"{window.file}: Lines with nothing in any field {fate} ({empty_rows:,}).")

    def read(self, chunk: Chunk) -> Iterator[Batch]:
        settings, path = self._reading.settings, chunk.file.path
        layout = layout_of(chunk.state)
        columns = map_columns(
            settings, self._reading.table, chunk.file, layout.names or layout.fields, Place(path)
        )
        tokenizer, first_row = Tokenizer(settings, layout), chunk.first_row
        grids = tokenizer.spans, tokenizer.kinds, tokenizer.lines
        with open_chunk(self._reading, chunk) as window:
            for stop in tokenizer.stops(window):
                if stop.rows:
                    batch = Batch(window.arena, *grids, stop.rows, first_row, columns, path, localized=True)
                    batch.extents, batch.misfits = tokenizer.extents, tokenizer.misfits(stop, path)
                    yield batch
                    first_row += stop.rows
