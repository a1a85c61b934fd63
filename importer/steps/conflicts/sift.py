"""A chunk's first reading, which adds its keys to the ledger."""

from contextlib import ExitStack, closing
from typing import ClassVar

from importer.config import Settings
from importer.conflicts.existing import TIME_ZONE, ExistingRows, lookup_obstacle
from importer.conflicts.keys import LedgerKeys
from importer.conflicts.sightings import SightingWriter
from importer.formats.batch import Chunk
from importer.kernels.jit import Words
from importer.physical.codec.defaults import Defaults
from importer.physical.codec.table_info import TableInfo
from importer.physical.engine.buffer import Sorter
from importer.physical.engine.ranges import RegionSize
from importer.physical.engine.writer import RunWriter
from importer.steps.conflicts.results import Sifted
from importer.steps.step import Context, Phase, Progress
from importer.steps.table_work import TableWork
from importer.steps.typed_rows import ChunkStep, TypedRows
from importer.target.session import Session, connect
from importer.values.rows import Rows

SEARCH_RANGE = RegionSize(size=32 * 2**20, keys=2**19)  # What one step searches for equal keys.


def ledger_writer(work: TableWork) -> closing[RunWriter]:
    path = work.folder / "keys" / work.context.token
    return closing(RunWriter(path, SEARCH_RANGE, Sorter(), repeats=True))


def sift_step(table: int, engine: int, part: int, chunk: Chunk) -> "SiftChunk":
    return SiftChunk(table=table, for_engine=engine, part=part, chunk=chunk)


class SiftChunk(ChunkStep[Sifted]):
    phase: ClassVar[Phase] = Phase.SCAN
    result_type = Sifted

    for_engine: int  # It belongs to the whole table, but its rows will go to this data engine.

    @property
    def rank(self) -> int:
        return super().rank + 1

    def is_heavy(self, settings: Settings) -> bool:
        return True

    def run(self, context: Context) -> Sifted:
        work = TableWork(context, self.table)
        plan, keys = work.plan, LedgerKeys(work.plan.table, work.weights)
        columns = keys.columns if plan.sifting == "keys" else None
        typed = TypedRows(work, plan.table, stored_forms=True, slots=keys.slots, columns=columns)
        defaults = _defaults(work)
        with ExitStack() as stack:
            if not plan.had_rows:  # Or it would mostly wait for the target.
                stack.enter_context(work.tiny_turn(self.chunk.member_bytes))
            ledger, existing = stack.enter_context(ledger_writer(work)), None
            if plan.had_rows:
                session = stack.enter_context(connect(context.settings, time_zone=TIME_ZONE))
                existing = _Existing(work, session, keys, ledger)
            for rows in typed.sift(self):
                if defaults:
                    defaults.fill(rows, only=keys.columns)
                for number, pairs in keys.compute(rows):
                    if existing:
                        existing.look_up(rows, number, pairs.rows)
                    pairs.rows = rows.ordinals[pairs.rows]
                    ledger.add(number, pairs, rows.batch.origin, unique=True)
                context.report(self._progress(typed.count) if plan.mode == "check" else Progress())
            return Sifted(
                part=self.part,
                engine=self.for_engine,
                chunk=self.chunk,
                done=typed.outcome(),
                ledger=ledger.finish(),
                existing=existing.sightings.finish() if existing else None,
                obstacles=tuple(keys.obstacles),
            )

    def _progress(self, rows: int) -> Progress:
        return Progress(done_bytes=self.chunk.bytes_of(rows), rows_read=rows)


def _defaults(work: TableWork) -> Defaults | None:
    """Only physical mode knows their values."""
    if not work.plan.physical:
        return None
    return Defaults(
        TableInfo.model_validate_json(work.plan.physical.table_info), work, work.context.created_at
    )


class _Existing:
    """Adds to the ledger those rows of the table that share a key with the chunk's."""

    def __init__(self, work: TableWork, session: Session, keys: LedgerKeys, ledger: RunWriter) -> None:
        self._table, self._session, self._keys, self._ledger = work.plan.table, session, keys, ledger
        self._rows = ExistingRows(self._table, keys, work.sort_key)
        self.sightings = SightingWriter(work.folder / "rows" / work.context.token)

    def look_up(self, rows: Rows, number: int, chosen: Words) -> None:
        key = self._table.unique_keys[number]
        if obstacle := lookup_obstacle(self._table, key):
            self._keys.obstacles.add(f"the table holds rows and {obstacle}")
            return
        for found in self._rows.fetch(self._session, rows, key, chosen):
            origins, keys = self._rows.identify(found)
            self.sightings.add_cells(origins, found, TIME_ZONE)
            pairs = dict(keys)[number]
            pairs.rows = origins[pairs.rows]
            self._ledger.add(("existing", number), pairs, 0, unique=True)
