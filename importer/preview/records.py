"""What previews return. Names of tables are the target's, as `database.table`."""

from dataclasses import dataclass, field
from typing import Literal, Self

from importer.errors import ImporterError

SettingValue = str | bool | list[str]


@dataclass(frozen=True)
class Problem:
    place: str
    problem: str
    fix: str

    @classmethod
    def of(cls, error: ImporterError) -> Self:
        return cls(str(error.at or ""), error.problem, error.fix)

    def __str__(self) -> str:
        return str(ImporterError(self.problem, at=self.place, fix=self.fix))


@dataclass(frozen=True)
class PlacedFile:
    path: str
    size: int
    # An unplaced file would stop the job. A dump holds tables of its own.
    fate: Literal["data", "schema", "dump", "left_out", "unplaced"]
    table: str = ""
    reason: str = ""
    fix: str = ""


@dataclass(frozen=True)
class PlacedTable:
    name: str
    files: int
    size: int
    has_definition: bool


@dataclass(frozen=True)
class DumpedTable:
    database: str  # As the dump has them.
    table: str
    target: str  # Empty if the filter leaves it out.


@dataclass(frozen=True)
class Dump:
    path: str
    tables: list[DumpedTable]  # And views.
    is_complete: bool  # False if only its beginning was read.


@dataclass(frozen=True)
class SourcePreview:
    files: list[PlacedFile]  # The unplaced ones first.
    tables: list[PlacedTable]
    dumps: list[Dump]
    problems: list[Problem]  # Those that belong to no one file.
    is_complete: bool  # False if the source has more files than were listed.
    can_start: bool


@dataclass(frozen=True)
class Proposal:
    """A value for a setting that was not stated."""

    key: str  # Such as mydumper.csv.separator.
    value: SettingValue
    reason: str
    is_question: bool = False  # The sample allows other `choices`, so a person must confirm it.
    choices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class MappedField:
    name: str  # Empty where the file has no names.
    column: str  # Empty if it feeds none.


@dataclass(frozen=True)
class PreviewColumn:
    name: str
    type: str
    is_required: bool  # It is NOT NULL and has no default.
    fed_by: Literal["field", "constant", "default", "generated"]


@dataclass(frozen=True)
class Cell:
    state: Literal["value", "null", "default", "bad"]
    text: str = ""  # As the file has it, shortened.
    value: str = ""  # As it is read, if that is spelt otherwise.
    problem: str = ""
    fix: str = ""


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[Cell]  # One for each of the preview's columns.


@dataclass
class FilePreview:
    """Everything in it was read with the stated settings and the `proposals` together."""

    path: str
    format: str
    table: str
    proposals: list[Proposal] = field(default_factory=list)
    # Where the table is defined. It is "proposed" only if nothing else defines it.
    table_origin: Literal["target", "stated", "source", "proposed"] = "proposed"
    proposed_definition: str = ""  # A CREATE TABLE, to edit and submit as mydumper.target-definition.
    table_columns: list[str] = field(default_factory=list)  # What a field can be mapped to.
    fields: list[MappedField] = field(default_factory=list)
    # The file's own, if it does not fit the table.
    columns: list[PreviewColumn] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)  # The first rows, and then the first bad ones.
    rows_sampled: int = 0
    bad_rows: int = 0  # Among those sampled.
    remarks: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class ModeAdvice:
    mode: Literal["logical", "physical"]
    backend: Literal["tidb", "local"]  # The same, as a value of tikv-importer.backend.
    reasons: list[str]
    side_effects: list[str]
    is_physical_possible: bool
