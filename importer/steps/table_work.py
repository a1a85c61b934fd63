"""What a step needs to work on one table: its plan, its files and a session."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import accumulate, chain
from pathlib import Path

from importer.config import Settings
from importer.errors import SourceError
from importer.formats.batch import BATCH_BYTES, Batch, Chunk, Reading
from importer.formats.readers import open_reader, read_file
from importer.physical.codec.weights import Weights
from importer.sources.files import USUAL_COMPRESSION
from importer.sources.prefetch import prefetching
from importer.sources.storage import is_remote, open_source
from importer.steps.results import Part, Scanned, TablePlan
from importer.steps.step import Context
from importer.target.collation import compared_parts, is_verbatim, sort_keys
from importer.target.pool import borrow
from importer.target.session import Row, Session, connect
from importer.values.rules import CastRules

MIB = 2**20
# (least, most, chunks to aim for). A logical chunk is smaller, as the server takes far longer over it.
_CHUNK_BYTES = {
    "logical": (1 * MIB, 32 * MIB, 64),
    "physical": (4 * MIB, 64 * MIB, 16),
    "check": (4 * MIB, 64 * MIB, 16),
}
TRANSACTION_BYTES = 1 * MIB  # Of source. In logical mode, each batch is one.
BATCH_BYTES_PER_COLUMN = 12 * 2**10  # A batch of a wide table needs enough rows to be worth its calls.
MOSTLY_PYTHON_BYTES = 2**16  # Of a file.
ROW_BITS = 40  # An origin is a part's number, then the row's number within it.
MAX_CACHED_JOBS = 16


@lru_cache(MAX_CACHED_JOBS)
def _weights_of(job_key: str) -> dict[str, Weights]:
    """By collation, so that a job's steps learn them once."""
    return {}


def table_folder(scratch: Path, table: int) -> Path:
    return scratch / f"table-{table}"


@lru_cache(64)
def _tiny_files_lock(job_key: str) -> threading.Lock:
    return threading.Lock()


class TableWork:
    def __init__(self, context: Context, table: int, plan: TablePlan | None = None) -> None:
        self.context, self.number = context, table
        [self.plan] = [plan] if plan else context.results(TablePlan, table)
        self.folder = table_folder(context.scratch, table)

    @cached_property
    def reading(self) -> Reading:
        context, source = self.context, self.context.settings.mydumper
        least, most, chunks = _CHUNK_BYTES[self.plan.mode]
        size = self.plan.source_bytes + (USUAL_COMPRESSION - 1) * self.plan.compressed_bytes
        most = min(most, self.plan.physical.engine_bytes) if self.plan.physical else most
        chunk_bytes = source.max_region_size or min(max(least, size // chunks), most)
        usual_bytes = TRANSACTION_BYTES if self.plan.mode == "logical" else BATCH_BYTES
        return Reading(
            context.settings,
            open_source(context.settings),
            self.plan.table,
            self.folder / f"pieces-{context.token}",
            chunk_bytes,
            min(chunk_bytes, max(usual_bytes, BATCH_BYTES_PER_COLUMN * len(self.plan.table.columns))),
            remark=lambda message: context.log("warning", message),
            check=context.check,
        )

    def tiny_turn(self, sizes: Sequence[int]) -> AbstractContextManager[object]:
        """Work on tiny local files is nearly all Python, and costs double if threads do it at once."""
        are_tiny = len(sizes) > 1 and sum(sizes) <= MOSTLY_PYTHON_BYTES * len(sizes)
        takes_turn = are_tiny and not is_remote(self.context.settings)
        return _tiny_files_lock(self.context.job_key) if takes_turn else nullcontext()

    @contextmanager
    def reading_ahead(self, parts: Sequence[Part]) -> Iterator[Reading]:
        """For one step's files. If it has several, they are small."""
        if len(parts) == 1 or not is_remote(self.context.settings):
            yield self.reading
            return
        files = [part.file for part in parts if part.chunks is None]
        with prefetching(self.reading.storage, files) as storage:
            yield replace(self.reading, storage=storage)

    def connect(self, batch: Batch | None = None) -> Session:
        """A session that reads values as `rules` does."""
        rules = (batch.time_zone, batch.sql_mode) if batch else (None, None)
        now = self.context.created_at.replace(microsecond=0)
        return connect(self.context.settings, time_zone=rules[0], sql_mode=rules[1], now=now)

    def borrow(self, batch: Batch | None = None) -> Session:
        """The same, from the pool. Its variables must be left as they are."""
        context, rules = self.context, (batch.time_zone, batch.sql_mode) if batch else ()
        return borrow(context.settings, context.job_key, context.created_at.replace(microsecond=0), *rules)

    def query_table(self, session: Session, sql: str) -> list[Row]:
        """Run a statement that reads the whole table. Unless that is small, a pause or a cancel ends it."""
        return session.query(sql) if self.plan.is_small else session.query_while(self.context.check, sql)

    def rules(self, batch: Batch) -> CastRules:
        csv, plan = self.context.settings.mydumper.csv, self.plan
        sql_mode, time_zone = batch.sql_mode or plan.sql_mode, batch.time_zone or plan.time_zone
        return CastRules.of(sql_mode, time_zone, csv.date_order, csv.decimal_mark, batch.localized)

    def sort_key(self, collation: str, text: bytes) -> bytes:
        return _ask_weights(self.context.settings, self.context.job_key, collation, [text])[0]

    def weights(self, collation: str) -> Weights:
        known = _weights_of(self.context.job_key)
        if collation not in known:
            known[collation] = Weights(
                collation, partial(_ask_weights, self.context.settings, self.context.job_key)
            )
        return known[collation]

    def read_chunk(self, chunk: Chunk, reading: Reading | None = None) -> Iterator[Batch]:
        """Without its followers."""
        rows = 0
        for batch in open_reader(reading or self.reading, chunk.file).read(chunk):
            rows += batch.count
            yield batch
        if rows != chunk.rows:
            problem = f"The file changed during the import: {chunk.rows:,} rows have become {rows:,}."
            raise SourceError(
                problem, at=chunk.file.path, fix="Empty the table, and import a file that is complete."
            )

    def read_part(self, number: int) -> Iterator[Batch]:
        """Read a file again from its start, for the rare steps that need more than a chunk."""
        part = self.plan.parts[number]
        if part.chunks is None:
            yield from read_file(replace(self.reading, remark=lambda _: None), part.file)
        for chunk in part.chunks or ():
            yield from self.read_chunk(chunk)

    def rows_before(self, part: int) -> int:
        """Raises NotYet until the table's files are scanned."""
        return self._first_rows[part]

    @property
    def rows_scanned(self) -> int:
        return self._first_rows[-1]

    @cached_property
    def _first_rows(self) -> list[int]:
        scans = sorted(self.context.results(Scanned, self.number), key=lambda scan: scan.first_part)
        return [0, *accumulate(chain.from_iterable(scan.rows for scan in scans))]


def _ask_weights(settings: Settings, job_key: str, collation: str, texts: Sequence[bytes]) -> list[bytes]:
    if is_verbatim(collation):  # Not worth a login.
        return compared_parts(collation, texts)
    with borrow(settings, job_key, None) as session:
        return sort_keys(session, collation, texts)
