"""The contract between the steps of a job and whatever runs them.

A job starts as one step, and steps add further steps. Each belongs to the job, to a table, or to one
engine of a table. A step is ready once no step of a lower rank is unfinished in an overlapping scope: the
job overlaps everything, and a table overlaps its engines. The job has succeeded when every step is done.

A step may run twice, or be killed at any point, so it is idempotent and hands its result to later steps
only by returning it.
"""

from abc import abstractmethod
from collections.abc import Sequence
from datetime import datetime
from enum import IntEnum
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

from importer.config import Settings
from importer.conflicts.losses import Conflict, Reject
from importer.record import Record
from importer.target.findings import Finding
from importer.target.table import TableName
from importer.values.adjustments import Adjustment


class Phase(IntEnum):
    PLAN = 1
    SCHEMA = 2
    PREPARE = 3
    SCAN = 4
    LOAD = 5
    ENCODE = 6
    SORT = 7
    SPLIT = 8
    INGEST = 9
    REBASE = 10
    VERIFY = 11
    ANALYZE = 12
    FINISH = 13


class Progress(Record):
    """How far one step has come. A table's progress is the sum over its steps."""

    done_bytes: int = 0  # Adds up to the table's source bytes; physical mode earns half by encoding.
    rows_read: int = 0
    rows_imported: int = 0


class Receipt(Record):
    """What became of one table, once it is verified."""

    mode: Literal["logical", "physical", "check"]
    rows_read: int
    rows_imported: int
    rows_rejected: int = 0
    rows_lost: int = 0  # To a conflict.
    checksum: str = ""
    next_id: int | None = None
    adjustments: tuple[Adjustment, ...] = ()


class UnfinishedJob(NamedTuple):
    key: str
    label: str  # What a person can find it by.
    has_verified_table: bool = False
    is_cancelled: bool = False


class NotYet(Exception):  # noqa: N818
    """The step needs results of a lower rank that do not exist yet. It runs again once they do."""


class Interrupted(Exception):  # noqa: N818
    """The job was paused or cancelled, or the step has passed to another worker."""


Result = TypeVar("Result", bound=Record)


class Context(Protocol):
    """A running step's view of its job."""

    @property
    def settings(self) -> Settings: ...

    @property
    def job_key(self) -> str:
        """32 hex digits that no other job has, in any installation."""

    @property
    def task_id(self) -> int:
        """The job's number in Lightning's error tables."""

    @property
    def revision(self) -> int:
        """It grows whenever the job resumes."""

    @property
    def created_at(self) -> datetime:
        """The job's CURRENT_TIMESTAMP."""

    @property
    def token(self) -> str:
        """Hex digits unique to this attempt at the step, for naming its scratch files."""

    @property
    def scratch(self) -> Path:
        """The job's own folder. Steps create it; the runner removes it when the job cannot resume."""

    def add(self, *steps: "Step[Any]") -> None:
        """Add steps at once and durably. A step whose `identity` the job has already is skipped."""

    def add_tables(self, tables: Sequence[tuple[TableName, int]]) -> None:
        """Declare the job's tables with their source bytes. `Step.table` is a position in this list."""

    def results(
        self, kind: type[Result], table: int | None = None, engine: int | None = None
    ) -> list[Result]:
        """The results of one type, of the job, a table or an engine, in the order their steps were added.

        Raises NotYet if a step that gives such a result is unfinished.
        """

    def report(self, progress: Progress) -> None:
        """Replace this step's progress, then `check`. Cheap enough to call for every batch."""

    def check(self, *, fresh: bool = False) -> None:
        """Raise Interrupted if the step must stop. Unless `fresh`, the answer may be a second old."""

    def log(self, level: Literal["info", "warning"], message: str) -> None:
        """Add a line to the job's report."""

    def record_checks(self, findings: Sequence[Finding]) -> None:
        """Store what the prechecks found, whether or not the job goes on."""

    def unfinished_job(self, name: TableName, server_id: int) -> UnfinishedJob | None:
        """Another job on record that has not finished, and whose rows may still be in a table."""

    def settle(self, table: int, receipt: Receipt) -> None:
        """Record what became of a table, once this step is recorded as done."""

    def count_conflicts(self, table: int, count: int) -> int:
        """State how many conflicts a table has so far. Returns the number in all the job's tables."""

    def record_conflicts(self, table: int, conflicts: Sequence[Conflict]) -> None:
        """One whose number the table has already is skipped."""

    def record_rejects(self, table: int, rejects: Sequence[Reject]) -> int:
        """One whose origin the table has already is skipped. Returns the number in all the job's tables."""

    def begin_ingest(self, table: int) -> None:
        """Record durably that a table is about to be unusable, which it stays until it is settled."""

    def hold_import_mode(self, cluster_id: int) -> None:
        """Record durably that the job is about to put a cluster into import mode.

        From then on the runner renews the mode, and ends it once no running job holds that cluster.
        """

    def discard(self, path: Path) -> None:
        """Remove a scratch file or folder once this step is recorded as done."""


STEP_KINDS: dict[str, "type[Step[Any]]"] = {}


class Step(Record, Generic[Result]):
    phase: ClassVar[Phase]
    result_type: ClassVar[type[Record]] = Record
    # An eager step is ready as soon as it is added, until it raises NotYet.
    eager: ClassVar[bool] = False

    table: int | None = None
    engine: int | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        STEP_KINDS[cls.__name__] = cls

    @property
    def rank(self) -> int:
        return self.phase * 100

    @property
    def label(self) -> str:
        """What tells this step from others of its kind and scope, such as a file's name."""
        return ""

    @property
    def identity(self) -> str:
        return f"{type(self).__name__}/{self.table}/{self.engine}/{self.rank}/{self.label}"

    @property
    def known_result(self) -> Result | None:
        """A step that a plan adds with its result is done as soon as that plan is."""
        return None

    def is_heavy(self, settings: Settings) -> bool:
        """Whether it computes at length, and so is worth a process of its own on a large host."""
        return False

    @abstractmethod
    def run(self, context: Context) -> Result: ...

    def following(self, result: Result) -> Sequence["Step[Any]"]:
        """Steps that are added as the result is recorded, so that the job has both or neither."""
        return ()


class TableStep(Step[Result]):
    table: int
