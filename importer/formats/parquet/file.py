"""Opening a Parquet file, and decoding it a slice at a time on the calling thread."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import BinaryIO

import pyarrow as pa
import pyarrow._parquet as pq  # Its public module would load every cloud's client as well.

from importer.config.source import Calendar
from importer.errors import Place, SourceError, UnsupportedError
from importer.formats.arrow_cells import Spelling, Values
from importer.formats.parquet.calendar import Footer, calendar_spelling
from importer.formats.parquet.pages import UnusualPageError
from importer.formats.parquet.short_decimals import ShortDecimals, is_short
from importer.sources.files import DataFile
from importer.sources.storage import Storage

READ_BYTES = 2**19  # Buffered for each column.
MAX_SHARED_DICTIONARY_BYTES = 2**14  # Arrow copies a dictionary into every slice.

Slice = tuple[int, dict[str, Values]]


class ParquetFile:
    def __init__(self, source: BinaryIO, path: str) -> None:
        self._source, self._path = source, path
        reader = self._open("us")
        self.metadata = reader.metadata
        self.schema = reader.schema_arrow
        self._leaves: dict[str, list[int]] = {name: [] for name in self.schema.names}
        for leaf, path in enumerate(reader.column_paths):
            self._leaves[path[0]].append(leaf)

    def is_int96(self, name: str) -> bool:
        return any(self.metadata.schema.column(leaf).physical_type == "INT96" for leaf in self._leaves[name])

    def is_instant(self, name: str) -> bool:
        kind = self.schema.field(name).type
        return pa.types.is_timestamp(kind) and (kind.tz is not None or self.is_int96(name))

    def spelling(self, name: str, calendar: Calendar | None) -> Spelling:
        return calendar_spelling(self._footer, self.is_int96(name), calendar)

    @cached_property
    def _footer(self) -> Footer:
        root = str(self.metadata.schema).split("\n")[1]  # Arrow shows the root's name nowhere else.
        return Footer(self.metadata.metadata or {}, root.endswith(" hive_schema {"), self._path)

    def slices(self, groups: range, names: Sequence[str], rows: int) -> "Slices":
        for column in map(self.metadata.schema.column, self.leaves_of(names)):
            if column.converted_type == "INTERVAL":  # Arrow would give its twelve raw bytes.
                raise UnsupportedError(
                    f"the field {column.path!r} is an INTERVAL, which no column type holds"
                )
        return Slices(self, groups, names, rows)

    def leaves_of(self, names: Iterable[str]) -> list[int]:
        return [leaf for name in names for leaf in self._leaves[name]]

    def is_short_decimal(self, name: str) -> bool:
        kind = self.schema.field(name).type
        return pa.types.is_decimal(kind) and is_short(self.metadata.schema.column(self._leaves[name][0]))

    def short_decimals(self, group: int, name: str) -> ShortDecimals:
        [leaf] = self._leaves[name]
        chunk = self.metadata.row_group(group).column(leaf)
        return ShortDecimals(self._source, self.metadata.schema.column(leaf), chunk, READ_BYTES)

    def decoder(self, int96_unit: str, groups: range, names: Sequence[str]) -> pq.ParquetReader:
        leaves = self.leaves_of(names)
        shared = [leaf for leaf in leaves if all(self._has_few_values(group, leaf) for group in groups)]
        return self._open(int96_unit, self.metadata, shared)

    def _open(
        self, int96_unit: str, metadata: pq.FileMetaData | None = None, shared: Sequence[int] = ()
    ) -> pq.ParquetReader:
        reader = pq.ParquetReader()
        reader.open(
            self._source,
            metadata=metadata,
            read_dictionary=shared,
            buffer_size=READ_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit=int96_unit,
            page_checksum_verification=True,
            arrow_extensions_enabled=True,
        )
        return reader

    def _has_few_values(self, group: int, leaf: int) -> bool:
        """Whether a column of strings is stored as short indices into a small dictionary."""
        column, name = self.metadata.row_group(group).column(leaf), self.metadata.schema.column(leaf).name
        return bool(
            column.physical_type == "BYTE_ARRAY"
            and column.path_in_schema == name
            and column.has_dictionary_page
            and not any(encoding.startswith("DELTA") for encoding in column.encodings)
            and column.data_page_offset - column.dictionary_page_offset <= MAX_SHARED_DICTIONARY_BYTES
            and column.total_uncompressed_size <= 2 * column.num_values
        )


class Slices:
    """Consecutive rows of some row groups: their number, and their values by field name.

    At an unusual page of short decimals, Arrow starts the group again with all columns, less the rows done.
    """

    def __init__(self, file: ParquetFile, groups: range, names: Sequence[str], rows: int) -> None:
        self._file, self._groups, self._names, self.rows = file, groups, names, rows
        self._int96 = list(filter(file.is_int96, names))
        self._decoders = [file.decoder("us", groups, names)]
        if self._int96:
            self._decoders.append(file.decoder("ns", groups, self._int96))

    def resize(self, rows: int) -> None:
        self.rows = rows
        for decoder in self._decoders:
            decoder.set_batch_size(rows)

    def __iter__(self) -> Iterator[Slice]:
        # Arrow counts the rows, so it keeps a column at least.
        short = list(filter(self._file.is_short_decimal, self._names))[: len(self._names) - 1]
        for group in self._groups:
            done = 0
            try:
                columns = {name: self._file.short_decimals(group, name) for name in short}
                for count, values in self._by_arrow(group, [n for n in self._names if n not in columns]):
                    yield count, values | {name: Values(each.take(count)) for name, each in columns.items()}
                    done += count
                for column in columns.values():
                    column.finish()
            except UnusualPageError:
                yield from self._by_arrow(group, self._names, skipped=done)

    def _by_arrow(self, group: int, names: Sequence[str], skipped: int = 0) -> Iterator[Slice]:
        streams = [
            decoder.iter_batches(self.rows, [group], self._file.leaves_of(own), use_threads=False)
            for decoder, own in zip(self._decoders, (names, self._int96), strict=False)
        ]
        for batch, *others in zip(*streams, strict=True):
            if skipped < batch.num_rows:
                arrays, twins = _by_name(batch, skipped), _by_name(others[0], skipped) if others else {}
                values = {name: Values(array, twins.get(name)) for name, array in arrays.items()}
                yield batch.num_rows - skipped, values
            skipped = max(0, skipped - batch.num_rows)


def _by_name(batch: pa.RecordBatch, first_row: int) -> dict[str, pa.Array]:
    return dict(zip(batch.schema.names, batch.slice(first_row).columns, strict=True))


@contextmanager
def open_parquet(storage: Storage, file: DataFile) -> Iterator[ParquetFile]:
    """Arrow's errors inside the block become errors that name the file."""
    with storage.open_seekable(file.path, version=file.version) as source:
        try:
            yield ParquetFile(source, file.path)
        except (pa.ArrowNotImplementedError, UnsupportedError) as error:
            raise UnsupportedError(
                f"This Parquet file uses a feature that cannot be read: {_reason(error)}.",
                at=Place(file.path),
                fix="Write it again with plain types, and Snappy or zstd compression.",
            ) from error
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            if "Lz4" in str(error):
                raise UnsupportedError(
                    "A page is damaged, or is a large one in Hadoop's old form of LZ4, which cannot be read.",
                    at=Place(file.path),
                    fix="Write the file again with Snappy, zstd or lz4_raw compression.",
                ) from error
            raise damaged(file.path, _reason(error)) from error


def damaged(path: str, reason: str) -> SourceError:
    return SourceError(
        f"This cannot be read as a Parquet file: {reason}.",
        at=Place(path),
        fix="It may be damaged, cut off or encrypted. Copy or export it again.",
    )


def _reason(error: Exception) -> str:
    return "".join(filter(str.isprintable, str(error).partition("\n")[0])).rstrip(". ")
