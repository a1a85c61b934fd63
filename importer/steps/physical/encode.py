"""A chunk to sorted runs of records and of index entries."""

from contextlib import closing
from typing import ClassVar

from importer.config import Settings
from importer.physical.codec.checksum import ChecksumTaker
from importer.physical.codec.encoder import Encoder
from importer.physical.codec.table_info import TableInfo
from importer.physical.engine.buffer import Sorter
from importer.physical.engine.writer import encoding_turns
from importer.steps.physical.results import Encoded
from importer.steps.physical.work import PhysicalWork
from importer.steps.step import Context, Phase, Progress
from importer.steps.typed_rows import ChunkStep, TypedRows
from importer.values.ids import IdColumn


class EncodeChunk(ChunkStep[Encoded]):
    phase: ClassVar[Phase] = Phase.ENCODE
    result_type = Encoded

    def is_heavy(self, settings: Settings) -> bool:
        return True

    def run(self, context: Context) -> Encoded:
        work = PhysicalWork(context, self.table)
        info, name = work.info, work.plan.table.name
        encoder = Encoder(name.database, info, work, context.created_at)
        checksum, sorter = ChecksumTaker(), Sorter()
        row_id, table = _row_id_column(info), info.describe(name, hidden=True)
        typed = TypedRows(
            work,
            table,
            stored_forms=True,
            slots=encoder.slots,
            row_id=row_id,
            text_columns=encoder.text_columns,
        )
        with (
            encoding_turns,
            work.tiny_turn(self.chunk.member_bytes),
            closing(encoder),
            work.explaining_clashes(),
            work.writer("records", self.engine, sorter) as records,
            work.writer("entries", None, sorter) as entries,
            work.writer("ledger", None, sorter) as ledger,
        ):
            for rows in typed.read(self):
                origin = rows.batch.origin
                for stream, pairs in encoder.encode(rows, typed.reject_and_count):
                    pairs.rows = rows.ordinals[pairs.rows]
                    checksum.add(pairs)
                    is_record = stream is encoder.streams[0]
                    writer = records if is_record else entries
                    writer.add(stream, pairs, origin, unique=bool(stream.unique_key))
                    if is_record and work.physical.data_engines > 1:
                        ledger.add(stream, pairs.without_values(), origin, unique=True)
                done_bytes = self.chunk.bytes_of(typed.count) // 2
                context.report(Progress(done_bytes=done_bytes, rows_read=typed.count))
            spills = {"records": records.finish(), "entries": entries.finish(), "ledger": ledger.finish()}
        done = typed.outcome()  # It may wait for the disk, so not during the turn.
        return Encoded(
            done=done.model_copy(update={"adjustments": done.adjustments + encoder.adjustments}),
            source_bytes=self.chunk.total_bytes,
            checksum=checksum.result(),
            greatest_row_id=typed.greatest[row_id] if row_id else 0,
            **spills,
        )


def _row_id_column(info: TableInfo) -> IdColumn | None:
    if not info.has_row_id:
        return None
    return IdColumn(len(info.all_columns), 63 - info.shard_row_id_bits, info.shard_row_id_bits)
