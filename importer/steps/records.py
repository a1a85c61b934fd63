"""What the steps of both modes tell one another."""

from typing import Literal

from importer.formats.batch import Chunk
from importer.record import Record
from importer.sources.files import DataFile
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


class PhysicalPlan(Record):
    table_info: str  # JSON
    commit_ts: tuple[int, ...]  # Of each data engine, then of the index engine.
    region_bytes: int
    region_keys: int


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

    @property
    def source_bytes(self) -> int:
        return sum(part.size for part in self.parts)


class Scanned(Record):
    part: int
    rows: int


class Surveyed(Record):
    greatest_id: int


class ChunkDone(Record):
    rows: int
    adjustments: tuple[Adjustment, ...]
    greatest_id: int
    left_out: tuple[str, ...]  # Columns that took their default.
