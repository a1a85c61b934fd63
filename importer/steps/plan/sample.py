"""Reads a table's first rows, to see whether they fit it and how large their pairs will be."""

import shutil
import uuid
from collections.abc import Sequence
from dataclasses import replace

from importer.errors import ImporterError
from importer.formats.batch import Chunk
from importer.formats.readers import open_reader
from importer.kernels.buffers import span_lengths
from importer.kernels.spans import NULL
from importer.sources.files import USUAL_COMPRESSION
from importer.sources.streams import open_text
from importer.steps.results import Estimate
from importer.steps.table_work import TableWork
from importer.target.table import Column, Family, KeyPart
from importer.values.caster import Caster
from importer.values.ids import id_column
from importer.values.rows import Rows

SAMPLE_BYTES = 2**16
# A decompressor reads ahead, so its ratio only shows over a longer stretch.
GLANCED_STORED_BYTES = 3 * 2**20
# Where space is short or the source is large, the ratio is measured far beyond that read-ahead.
LARGE_COMPRESSED_BYTES = 2**28
MEASURED_STORED_BYTES = 2**23
MAX_MEASURED_BLOCKS = 2**12  # Of SAMPLE_BYTES each, once unpacked.
PREFIX_BYTES = 11  # Of every key: the table's id and the kind of key.
FRAME_BYTES = 14  # Around each pair in scratch: its wire form and its origin.
NUMBER_BYTES = 9  # A number in a key.


def guess(source_bytes: int) -> Estimate:
    """For a table whose rows cannot be sampled."""
    return Estimate(source_bytes=source_bytes, record_bytes=2 * source_bytes)


class Sample:
    def __init__(self, work: TableWork, indexes: Sequence[Sequence[KeyPart]]) -> None:
        """`indexes` are the columns of each key but the primary one."""
        self._work, self._indexes = work, indexes
        self._is_dump = any(part.chunks is not None for part in work.plan.parts)
        self.problem: ImporterError | None = None
        self.estimate = guess(work.plan.source_bytes)

    def take(self) -> None:
        work = self._work
        part = next((part for part in work.plan.parts if part.size), None)
        if part is None:
            return
        short = (at for at, column in enumerate(work.plan.table.columns) if not _is_long(column))
        reading = replace(
            work.reading,
            pieces=work.context.scratch / f"sample-{uuid.uuid4().hex}",
            chunk_bytes=SAMPLE_BYTES,
            batch_bytes=min(work.reading.batch_bytes, SAMPLE_BYTES),
            remark=lambda _: None,  # The scan will make them.
            check=lambda: None,  # The context belongs to another thread.
            unspelt=frozenset(short if work.plan.mode == "physical" else ()),
        )
        try:
            reader = open_reader(reading, part.file)
            chunk = next(iter(part.chunks or reader.scan(part.file)), None)
            if chunk and (batch := next(reader.read(chunk), None)):
                rows = Rows(work.plan.table)
                rows.arrange(batch)
                self.estimate = self._extrapolate(rows, chunk)
                self._cast(rows)
        except ImporterError as error:
            self.problem = error
        finally:
            shutil.rmtree(reading.pieces, ignore_errors=True)

    def _cast(self, rows: Rows) -> None:
        table = rows.table
        if column := id_column(table):
            column.forget_nulls(rows)
        caster = Caster(table, self._work.sort_key, stored_forms=self._work.plan.mode == "physical")
        caster.cast(rows, self._work.rules(rows.batch), table.given_positions)

    def _extrapolate(self, rows: Rows, chunk: Chunk) -> Estimate:
        table = rows.table
        widths = [_mean_width(rows, position, column) for position, column in enumerate(table.columns)]

        def key_bytes(parts: Sequence[KeyPart]) -> float:
            # Strings in keys are padded to groups of eight bytes, each with a ninth.
            sizes = (0 if p.column is None else min(widths[p.column], p.prefix or 2**31) for p in parts)
            return sum(size * 9 / 8 + 5 if size > 8 else NUMBER_BYTES for size in sizes)

        primary = next((key.parts for key in table.unique_keys if key.name == "PRIMARY"), [KeyPart(None)])
        key = FRAME_BYTES + PREFIX_BYTES + key_bytes(primary)
        stored_bytes = self._stored_bytes(chunk)
        count = self._work.plan.source_bytes * chunk.rows / stored_bytes
        ratio = (chunk.end - chunk.start) / stored_bytes if chunk.file.compression else USUAL_COMPRESSION
        return Estimate(
            source_bytes=self._work.plan.source_bytes,
            record_bytes=int(count * (key + 6 + sum(width + 3 for width in widths))),
            entry_bytes=int(count * sum(key + NUMBER_BYTES + key_bytes(parts) for parts in self._indexes)),
            key_bytes=int(count * key),
            unpacked_bytes=int(ratio * self._bytes_unpacked_at_once()),
        )

    def _stored_bytes(self, chunk: Chunk) -> float:
        """The chunk's share of its file."""
        work = self._work
        settings = work.context.settings
        matters = settings.tikv_importer.disk_quota or work.plan.compressed_bytes > LARGE_COMPRESSED_BYTES
        is_cut_short = (
            chunk.end - chunk.start >= SAMPLE_BYTES and not self._is_dump
        )  # Else its share is true.
        if not (chunk.file.compression and work.plan.mode == "physical" and (matters or is_cut_short)):
            return max(1, chunk.source_bytes)
        source, block, size = settings.mydumper, bytearray(SAMPLE_BYTES), 0
        enough_bytes = MEASURED_STORED_BYTES if matters else GLANCED_STORED_BYTES
        # A SQL file may hold raw bytes, and is only unpacked.
        is_raw = chunk.file.format == "sql" and not source.data_character_set.startswith("utf-16")
        with open_text(
            work.reading.storage, chunk.file, "binary" if is_raw else source.data_character_set, "?"
        ) as stream:
            for _ in range(MAX_MEASURED_BLOCKS):
                size += (received := stream.readinto(block))
                if not received or stream.source_position >= enough_bytes:
                    break
            return (chunk.end - chunk.start) * stream.source_position / size

    def _bytes_unpacked_at_once(self) -> int:
        """A file is unpacked whole when its turn comes. Conflicts and a dump's tables need them all first."""
        plan = self._work.plan
        sizes = [part.size for part in plan.parts if part.file.compression]
        is_sifted = self._work.context.settings.conflict.is_resolved and plan.table.unique_keys
        return sum(sizes) if is_sifted or self._is_dump else max(sizes, default=0)


def _mean_width(rows: Rows, position: int, column: Column) -> float:
    """Of the column's stored values."""
    if position in rows.numbers:
        return 8
    given = rows.kinds[position, : rows.count] < NULL
    text = float(span_lengths(rows.spans[position, : rows.count][given]).sum()) / max(1, rows.count)
    return text if _is_long(column) else min(text, 8)


def _is_long(column: Column) -> bool:
    return column.type.is_string or column.type.family in (Family.JSON, Family.VECTOR, Family.OTHER)
