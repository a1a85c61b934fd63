"""Opening a Parquet file, and decoding it a slice at a time on the calling thread."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa
import pyarrow._parquet as pq  # Its public module would load every cloud's client as well.

from importer.errors import Place, SourceError, UnsupportedError
from importer.formats.arrow_cells import Spelling, Values
from importer.formats.parquet.calendar import calendar_spelling
from importer.formats.parquet.short_decimals import hide_short_decimals, restore_decimals
from importer.sources.files import DataFile
from importer.sources.storage import Storage

SLICES_AT_ONCE = 3  # Arrow is faster while it stays with one column.
READ_BYTES = 2**19  # Buffered for each column.
MAX_SHARED_DICTIONARY_BYTES = 2**14  # Arrow copies a dictionary into every slice.


class ParquetFile:
    def __init__(self, source: BinaryIO) -> None:
        self._source = source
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

    def spelling(self, name: str) -> Spelling:
        return calendar_spelling(self.metadata.metadata or {}, self.is_int96(name))

    def slices(self, groups: range, names: Sequence[str], rows: int) -> "Slices":
        leaves = [leaf for name in names for leaf in self._leaves[name]]
        for column in map(self.metadata.schema.column, leaves):
            if column.converted_type == "INTERVAL":  # Arrow would give its twelve raw bytes.
                raise UnsupportedError(
                    f"the field {column.path!r} is an INTERVAL, which no column type holds"
                )
        twins = [leaf for name in names if self.is_int96(name) for leaf in self._leaves[name]]
        shared = [leaf for leaf in leaves if all(self._has_few_values(group, leaf) for group in groups)]
        decoders = [(self._open("us", hide_short_decimals(self.metadata), shared), leaves)]
        if twins:
            decoders.append((self._open("ns", self.metadata, shared), twins))
        return Slices(self.schema, decoders, groups, rows)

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
    """Consecutive rows of some row groups: their number, and their values by field name."""

    def __init__(
        self, schema: pa.Schema, decoders: list[tuple[pq.ParquetReader, list[int]]], groups: range, rows: int
    ) -> None:
        self._decimals = {field.name: field.type for field in schema if pa.types.is_decimal(field.type)}
        self._decoders = decoders
        self._groups = groups
        self.rows = rows

    def resize(self, rows: int) -> None:
        self.rows = rows
        for reader, _ in self._decoders:
            reader.set_batch_size(rows * SLICES_AT_ONCE)

    def __iter__(self) -> Iterator[tuple[int, dict[str, Values]]]:
        for group in self._groups:
            streams = [
                reader.iter_batches(self.rows, [group], leaves, use_threads=False)
                for reader, leaves in self._decoders
            ]
            for batch, *others in zip(*streams, strict=True):
                twins = _by_name(others[0]) if others else {}
                arrays = _by_name(batch)
                for name in arrays.keys() & self._decimals.keys():
                    arrays[name] = restore_decimals(arrays[name], self._decimals[name])
                yield from self._cut(batch.num_rows, arrays, twins)

    def _cut(
        self, total: int, arrays: dict[str, pa.Array], twins: dict[str, pa.Array]
    ) -> Iterator[tuple[int, dict[str, Values]]]:
        first = 0
        while left := total - first:
            count = left // max(1, round(left / self.rows))  # Evenly, so that no short one remains.
            own = {name: twin.slice(first, count) for name, twin in twins.items()}
            yield (
                count,
                {name: Values(array.slice(first, count), own.get(name)) for name, array in arrays.items()},
            )
            first += count


def _by_name(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    return dict(zip(batch.schema.names, batch.columns, strict=True))


@contextmanager
def open_parquet(storage: Storage, file: DataFile) -> Iterator[ParquetFile]:
    """Arrow's errors inside the block become errors that name the file."""
    with storage.open_seekable(file.path, version=file.version) as source:
        try:
            yield ParquetFile(source)
        except (pa.ArrowNotImplementedError, UnsupportedError) as error:
            raise UnsupportedError(
                f"This Parquet file uses a feature that cannot be read: {_reason(error)}.",
                at=Place(file.path),
                fix="Write it again with plain types, and Snappy or zstd compression.",
            ) from error
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise damaged(file.path, _reason(error)) from error


def damaged(path: str, reason: str) -> SourceError:
    return SourceError(
        f"This cannot be read as a Parquet file: {reason}.",
        at=Place(path),
        fix="It may be damaged, cut off or encrypted. Copy or export it again.",
    )


def _reason(error: Exception) -> str:
    return "".join(filter(str.isprintable, str(error).partition("\n")[0])).rstrip(". ")
