"""What the steps of both modes tell one another."""

from functools import cached_property
from typing import Literal

from importer.conflicts.sightings import Sightings
from importer.formats.batch import Chunk
from importer.record import Record
from importer.sources.files import DataFile
from importer.steps.step import UnfinishedJob
from importer.target.table import Table, TableName
from importer.values.adjustments import Adjustment

Mode = Literal["logical", "physical", "check"]


class Part(Record):
    """One file's rows for one table."""

    file: DataFile
    size: int  # Its share of the stored file.
    chunks: tuple[Chunk, ...] | None = None  # Known already, where a dump of many tables was taken apart.


class JobPlan(Record):
    tables: tuple[TableName, ...]
    files: dict[str, str]  # Each path's size and version, or the hash of its text.


class Estimate(Record):
    """What a table's pairs will take in scratch, judged by its first rows."""

    source_bytes: int = 0
    record_bytes: int = 0
    entry_bytes: int = 0  # Of its indexes.
    key_bytes: int = 0  # Of the records' keys alone.
    unpacked_bytes: int = 0  # Of the compressed files that are in scratch at once. Pairs take their place.

    @property
    def whole_bytes(self) -> int:
        """The peak with one data engine."""
        return max(self.record_bytes + self.entry_bytes, self.unpacked_bytes)

    @property
    def lasting_bytes(self) -> int:
        """The most that lies beside the one of several data engines that is being written."""
        return max(self.entry_bytes + self.key_bytes, self.unpacked_bytes)


class PhysicalPlan(Record):
    table_info: str  # JSON
    commit_ts: tuple[int, ...]  # Of each data engine, then of the index engine.
    region_bytes: int
    region_keys: int
    engine_bytes: int  # Of source, for each data engine.
    waits_its_turn: bool = False  # Under a disk quota, one table is imported at a time.

    @property
    def data_engines(self) -> int:
        return len(self.commit_ts) - 1


class TablePlan(Record):
    table: Table
    mode: Mode
    parts: tuple[Part, ...]  # In source order.
    sql_mode: str
    time_zone: str
    is_new: bool  # This job created it.
    server_id: int = 0  # TiDB's id for the table, which changes when it is truncated or made anew.
    greatest_id: int = 0  # Among the rows that it had before.
    marker_database: str = ""  # In logical mode.
    physical: PhysicalPlan | None = None
    # Whether the files are first read to find their conflicts, and how much of each row is then cast.
    sifting: Literal["keys", "rows"] | None = None
    had_rows: bool = False
    unfinished_job: UnfinishedJob | None = None  # One that left some of those rows.
    has_foreign_keys: bool = False
    records_on_target: bool = True  # Conflicts and bad rows go to Lightning's tables too.
    is_small: bool = False  # All its steps run as one.
    is_reduced: bool = False  # Its TTL or some indexes are to be restored.

    @property
    def is_from_dump(self) -> bool:
        """Some of its rows are in pieces that the job's plan has cut from a dump."""
        return any(part.chunks is not None for part in self.parts)

    @cached_property
    def source_bytes(self) -> int:
        return sum(part.size for part in self.parts)

    @cached_property
    def compressed_bytes(self) -> int:
        return sum(part.size for part in self.parts if part.file.compression)


class Scanned(Record):
    first_part: int
    rows: tuple[int, ...]  # Of that part and those that follow it.
    later_chunks: dict[int, list[Chunk]] = {}  # By data engine, for those that were not open yet.
    has_row_ids: bool = False


class Surveyed(Record):
    greatest_id: int


class SurveyedRowIds(Record):
    greatest_id: int


class ChunkDone(Record):
    rows: int = 0  # All that it has, the rejected and the lost among them.
    rejected: int = 0
    lost: int = 0
    sightings: Sightings | None = None  # Its rows that the record of a conflict will show.
    adjustments: tuple[Adjustment, ...] = ()
    greatest_id: int = 0
    left_out: tuple[str, ...] = ()  # Columns that took their default.
