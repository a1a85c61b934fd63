"""The `[mydumper]` section: where the data is and how to read it."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from importer.config.rules import ColumnRule, FileRule, IgnoreColumns
from importer.config.types import GIB, KIB, LocalPath, Location, Section, Size, Strings, Text, spelled

SYSTEM_DATABASES = (
    "mysql",
    "sys",
    "INFORMATION_SCHEMA",
    "PERFORMANCE_SCHEMA",
    "METRICS_SCHEMA",
    "INSPECTION_SCHEMA",
)
ENGINE_BYTES = 100 * GIB

Calendar = Literal["legacy", "proleptic"]

_CHARSET_ALIASES = {
    "": "binary",
    "utf8": "utf8mb4",
    "utf-8": "utf8mb4",
    "latin-1": "latin1",
    "iso-8859-1": "latin1",
    "cp1252": "windows-1252",
    "utf16": "utf-16",
    "utf16le": "utf-16le",
    "utf16be": "utf-16be",
}
DataCharset = Literal[
    "binary", "utf8mb4", "ascii", "gbk", "gb18030", "latin1", "windows-1252", "utf-16", "utf-16le", "utf-16be"
]
UNCONVERTED_CHARSETS = ("binary", "utf8mb4", "ascii")
SchemaCharset = Literal["auto", "utf8mb4", "gb18030", "gbk", "latin1", "windows-1252", "binary"]
_TARGET_TABLE = re.compile(r"(?:`((?:[^`]|``)+)`|([^.`]+))\.(?:`((?:[^`]|``)+)`|([^`]+))")


class Csv(Section):
    """The dialect of CSV and TSV files."""

    separator: str = Field(
        ",",
        min_length=1,
        description="What stands between fields. Unstated, semicolons, tabs and bars are detected too.",
    )
    delimiter: str = Field('"', description="The quote around a field. Empty means that none is quoted.")
    terminator: str = Field("", description="What ends a row. Empty means a line break.")
    header: bool = Field(True, description="The first row names the columns.")
    header_schema_match: bool = Field(True, description="Map fields by the header's names, not by position.")
    null: Strings = Field(("\\N",), description="The spellings of NULL: one, or a list.")
    not_null: bool = Field(False, description="No field is NULL, whatever `null` says.")
    quoted_null_is_text: bool = Field(False, description="A quoted field is text even if it spells NULL.")
    escaped_by: str = Field("\\", description="The escape character. Empty turns escapes off.")
    backslash_escape: bool = Field(
        True,
        description="`false` makes the backslash an ordinary character. Unstated, a doubtful escape, as in "
        "`C:\\temp`, stops the job.",
    )
    trim_last_separator: bool = Field(False, description="Rows end with a separator that starts no field.")
    empty_rows: Annotated[Literal["keep", "skip"] | None, spelled()] = Field(
        None,
        description="`keep` or `skip` a row with nothing in any field. Unstated, it depends on the table.",
    )
    date_order: Annotated[Literal["ymd", "dmy", "mdy"] | None, spelled()] = Field(
        None, description="`ymd`, `dmy` or `mdy`, for dates such as `03/04/05`. Unstated, they are refused."
    )
    decimal_mark: Literal[".", ","] | None = Field(
        None, description="`.` or `,`, for numbers such as `1.234,50`. Unstated, they are refused."
    )

    @property
    def escape(self) -> str:
        """The escape character in force, or "". On backslash, a stated `backslash-escape` decides."""
        if self.escaped_by in ("", "\\") and "backslash_escape" in self.model_fields_set:
            return "\\" if self.backslash_escape else ""
        return self.escaped_by

    @field_validator("null")
    @classmethod
    def _no_spelling_means_empty(cls, spellings: tuple[str, ...]) -> tuple[str, ...]:
        return spellings or ("",)

    @field_validator("separator", "terminator")
    @classmethod
    def _refuse_unread_escapes(cls, mark: str) -> str:
        if re.fullmatch(r"\W?(\\[trn])+", mark):
            raise ValueError(f'Between single quotes, a backslash is no escape. Write "{mark}"')
        return mark

    @model_validator(mode="after")
    def _check(self) -> Self:
        separator, quote, escape = self.separator, self.delimiter, self.escape
        if len(escape.encode()) > 1:
            raise ValueError("escaped-by must be one ASCII character, or empty")
        if quote and (separator.startswith(quote) or quote.startswith(separator)):
            raise ValueError(
                "Neither of separator and delimiter may start with the other. "
                "The separator stands between fields, and the delimiter is the quote around one"
            )
        if separator == self.terminator:
            raise ValueError("separator and terminator must differ")
        if escape and escape in (separator, quote, self.terminator):
            raise ValueError(
                "The escape character cannot also be the separator, delimiter or terminator. "
                "Doubled quotes are always understood, so set escaped-by = ''"
            )
        return self


class Mydumper(Section):
    """The source."""

    data_source_dir: Location = Field("", repr=False, description="A folder, a file or a storage URI.")
    schema_source_dir: Location = Field("", repr=False, description="A second location, of schema files.")
    confine_to: LocalPath = Field(
        "",
        description="A folder that no local path or link may leave. It also bars the machine's own cloud "
        "identity. The service sets it on every job.",
    )
    target_table: str = Field("", description="`db.table`: every data file goes there, whatever its name.")
    target_definition: str = Field(
        "", description="A `CREATE TABLE` for `target-table`, used if it is missing. It creates nothing else."
    )
    create_missing_tables: bool = Field(
        False, description="Create a table that has no definition from the look of its data."
    )
    sheet: str = Field(
        "", description="The sheet to read from `.xlsx` files. Unstated: the only one with data."
    )
    parquet_calendar: Annotated[Calendar | None, spelled()] = Field(
        None,
        description="`legacy` or `proleptic`, for dates before 1583 in a Hive file that does not say. "
        "Unstated, they are refused.",
    )
    filter: Strings = Field(
        ("*.*", *(f"!{name}.*" for name in SYSTEM_DATABASES)),
        description="The tables to import. The last rule that matches decides.",
    )
    case_sensitive: bool = Field(False, description="Filters, routes and table rules heed case.")
    default_file_rules: bool | None = Field(
        None, description="Use the built-in file names too. Unstated: only without `[[mydumper.files]]`."
    )
    character_set: Annotated[SchemaCharset, spelled(_CHARSET_ALIASES | {"": "auto"})] = Field(
        "auto", description="The encoding of schema files. `auto` is UTF-8, or else GB18030."
    )
    data_character_set: Annotated[DataCharset, spelled(_CHARSET_ALIASES)] = Field(
        "binary", description="The encoding of text data files. `binary` converts nothing."
    )
    data_invalid_char_replace: str | None = Field(
        None, description="What stands in for bytes that cannot be decoded. Unstated, they are an error."
    )
    max_region_size: Size | None = Field(
        None,
        gt=0,
        description="The size of a chunk of a large file. Unstated: 1 to 64 MiB, by the table's size.",
    )
    source_id: Text = Field("", description="The input of `[routes.extract-source]`.")
    strict_format: bool = False
    read_block_size: Size = 64 * KIB
    batch_size: Annotated[Size, AfterValidator(lambda size: size or ENGINE_BYTES)] = Field(
        ENGINE_BYTES, description="Source bytes for each data engine of physical mode. 0 means the default."
    )
    batch_import_ratio: float = 0.75
    no_schema: bool = False
    csv: Csv = Csv()
    files: tuple[FileRule, ...] = ()
    columns: tuple[ColumnRule, ...] = ()
    ignore_columns: tuple[IgnoreColumns, ...] = ()

    @property
    def target_name(self) -> tuple[str, str] | None:
        """`target-table` as a database and a table."""
        if not (match := _TARGET_TABLE.fullmatch(self.target_table)):
            return None
        return (match[1] or match[2]).replace("``", "`"), (match[3] or match[4]).replace("``", "`")

    @model_validator(mode="after")
    def _check_target_definition(self) -> Self:
        if self.target_definition and not self.target_table:
            raise ValueError("target-definition defines the table that target-table names, so set that too")
        return self

    @field_validator("target_table")
    @classmethod
    def _check_target_table(cls, name: str) -> str:
        if name and not _TARGET_TABLE.fullmatch(name):
            raise ValueError('Name the database too, as in "shop.orders"')
        return name
