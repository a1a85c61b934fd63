"""What every format yields: chunks of a file, and batches of cells from a chunk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np

from importer.config import Settings
from importer.errors import Place, SourceError
from importer.kernels.buffers import Arena
from importer.kernels.jit import ByteGrid, Bytes, ConstWords, WordGrid, Words
from importer.record import Record
from importer.sources.columns import ColumnMap
from importer.sources.files import DataFile
from importer.sources.storage import Storage
from importer.target.table import Table

BATCH_BYTES = 2**21  # Enough to be worth the Python between its kernels, yet within the processor's cache.
MAX_ROW_BYTES = 120 * 2**20
MAX_FIELDS = 4096  # No table has more columns.
BATCH_CELLS, MAX_BATCH_CELLS, WORTHWHILE_ROWS = 2**18, 2**22, 3000


def batch_rows(fields: int) -> int:
    """The grids stay small when fields are short, yet hold enough rows to be worth a call for each column."""
    return min(max(BATCH_CELLS, WORTHWHILE_ROWS * fields), MAX_BATCH_CELLS) // fields


class Chunk(Record):
    """Whole rows of one file, which can be read without the rest."""

    file: DataFile
    start: int  # Bytes of the file or of its piece; row groups in Parquet.
    end: int
    piece: str | None = None  # The scratch file that holds these rows, if the source cannot be sought.
    first_row: int  # The number of rows before it in the file.
    first_line: int
    rows: int
    source_bytes: int  # Its share of the stored file, for progress.
    state: str = (
        ""  # What holds at `start`: a header, a dialect, a column list, and any time zone or SQL mode.
    )
    has_row_ids: bool = False  # A field is named _tidb_rowid.
    # Tiny files are not worth a step each. These are the table's next files, whole and in the same state.
    followers: tuple["Chunk", ...] = ()

    @property
    def members(self) -> tuple["Chunk", ...]:
        return self, *self.followers

    @cached_property
    def total_rows(self) -> int:
        return sum(member.rows for member in self.members)

    @property
    def member_bytes(self) -> list[int]:
        return [member.source_bytes for member in self.members]

    @cached_property
    def total_bytes(self) -> int:
        return sum(self.member_bytes)

    def bytes_of(self, rows: int) -> int:
        """The source bytes that so many rows stand for."""
        return self.total_bytes * rows // self.total_rows


class Numbers(NamedTuple):
    """A field as a typed file holds it. Its cells have their kinds, but no spans until they are spelt."""

    values: ConstWords
    scale: int | None  # The digits that lie after the point. None: they are days since 1970.
    has_nulls: bool
    spell: Callable[[Words, Bytes], None]  # Fills the spans and the kinds that it is given.
    dictionary: tuple[Words, Bytes] | None = None  # The spans and kinds of the cells that `values` index.


@dataclass
class Batch:
    """Cells by [field, row]. The grids may be longer than `count`, and the next batch overwrites them.

    The span of a NULL or a DEFAULT may hold anything.
    """

    arena: Arena  # Later stages append to it.
    spans: WordGrid
    kinds: ByteGrid
    lines: Words
    count: int
    first_row: int  # The number of rows before it in the file.
    columns: ColumnMap
    file: str
    unit: str = "line"
    # Whether a person's locale may have spelt its numbers and dates, as in CSV files and sheets.
    localized: bool = False
    # What the file itself states, which outranks the job's defaults.
    time_zone: str | None = None
    sql_mode: str | None = None
    extents: Words | None = None  # The span of each row's own text, in a CSV file.
    # Rows that max-error may tolerate although they have no cells, which are all NULL.
    misfits: dict[int, SourceError] = field(default_factory=dict)
    numbers: dict[int, Numbers] = field(default_factory=dict)  # By field, for some of `Reading.unspelt`.
    file_origin: int = 0  # Where its file starts in the numbering of all the table's rows.

    @property
    def origin(self) -> int:
        return self.file_origin + self.first_row

    def with_fields(self, spans: WordGrid, kinds: ByteGrid, columns: ColumnMap, rows: Words) -> Self:
        """Other cells for some of its rows. Nothing that is keyed by its own fields or rows carries over."""
        own = replace(
            self, spans=spans, kinds=kinds, columns=columns, lines=self.lines[rows], count=len(rows)
        )
        own.numbers, own.misfits, own.extents = {}, {}, None
        return own

    def ordinals(self) -> Words:
        """What each row adds to `origin`."""
        return np.arange(self.count)

    def place(self, row: int) -> Place:
        return Place(self.file, int(self.lines[row]), unit=self.unit)


@dataclass(frozen=True)
class Reading:
    """What a reader works with. The rows that it yields depend on neither size."""

    settings: Settings
    storage: Storage
    table: Table
    pieces: Path  # A scratch folder of this scan's own, made when first needed.
    chunk_bytes: int
    batch_bytes: int
    remark: Callable[[str], None]  # Reports a decision that the user should know of.
    check: Callable[[], None]  # Raises if the job is to stop; a scan calls it as it goes.
    unspelt: frozenset[int] = frozenset()  # The columns whose text nobody needs, if they can be cast without.

    def piece_path(self, file: DataFile, number: int) -> Path:
        return self.pieces / f"{blake2b(file.path.encode(), digest_size=16).hexdigest()}-{number}.piece"


class Reader(Protocol):
    def __init__(self, reading: Reading) -> None: ...

    def scan(self, file: DataFile) -> Iterator[Chunk]:
        """Cut a file into chunks, each as soon as it is found. The same file gives the same chunks."""

    def read(self, chunk: Chunk) -> Iterator[Batch]:
        """The chunk's rows. The same chunk gives the same batches."""
