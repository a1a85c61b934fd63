"""A table's structure, as far as casting, SQL statements and key encoding need it."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


class TableName(NamedTuple):
    database: str
    table: str

    @property
    def sql(self) -> str:
        return f"{quote_name(self.database)}.{quote_name(self.table)}"

    def __str__(self) -> str:
        return f"{self.database}.{self.table}"


class Family(StrEnum):
    """Types that are read and stored alike. BINARY, VARBINARY and BLOB have the charset `binary`."""

    INTEGER = "integer"
    FLOAT = "float"
    DOUBLE = "double"
    DECIMAL = "decimal"
    BIT = "bit"
    YEAR = "year"
    DATE = "date"
    DATETIME = "datetime"
    TIMESTAMP = "timestamp"
    TIME = "time"
    CHAR = "char"
    VARCHAR = "varchar"
    TEXT = "text"
    ENUM = "enum"
    SET = "set"
    JSON = "json"
    VECTOR = "vector"
    OTHER = "other"  # Not a TiDB type (GEOMETRY, UUID, INET6): only the server can judge its values.


@dataclass(frozen=True)
class ColumnType:
    family: Family
    # INTEGER: its width in bytes. DECIMAL, FLOAT(M,D), DOUBLE(M,D): digits. BIT: bits. CHAR, VARCHAR:
    # characters. TEXT: bytes. VECTOR: dimensions. 0 where the type states none.
    size: int = 0
    scale: int = 0  # Digits after the point, of a number or of a second.
    unsigned: bool = False
    charset: str = "binary"
    collation: str = "binary"
    members: tuple[str, ...] = ()

    @property
    def is_string(self) -> bool:
        return self.family in (Family.CHAR, Family.VARCHAR, Family.TEXT)

    @property
    def is_text(self) -> bool:
        return self.is_string and self.charset != "binary"

    def __str__(self) -> str:
        """The type as SQL spells it, without its charset."""
        binary = self.charset == "binary"
        match self.family:
            case Family.INTEGER:
                name = _INTEGER_NAMES[self.size]
            case Family.TEXT:
                name = _TEXT_PREFIXES.get(self.size, "") + ("BLOB" if binary else "TEXT")
            case Family.CHAR | Family.VARCHAR:
                name = f"{self.family.upper().replace('CHAR', 'BINARY' if binary else 'CHAR')}({self.size})"
            case Family.DECIMAL | Family.FLOAT | Family.DOUBLE if self.size:
                name = f"{self.family.upper()}({self.size},{self.scale})"
            case _:
                detail = self.size or self.scale
                name = self.family.upper() + (f"({detail})" if detail else "")
        return f"{name} UNSIGNED" if self.unsigned else name


_INTEGER_NAMES = {1: "TINYINT", 2: "SMALLINT", 3: "MEDIUMINT", 4: "INT", 8: "BIGINT"}
_TEXT_PREFIXES = {2**8 - 1: "TINY", 2**24 - 1: "MEDIUM", 2**32 - 1: "LONG"}


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    nullable: bool = True
    auto_increment: bool = False
    has_default: bool = False  # It states a default other than NULL.
    generated: bool = False


# TiDB's key for the rows of a table that has no clustered key.
ROW_ID = Column("_tidb_rowid", ColumnType(Family.INTEGER, 8), nullable=False)


@dataclass(frozen=True)
class KeyPart:
    column: int | None  # A position in `Table.columns`; None for an expression.
    prefix: int | None = None


@dataclass(frozen=True)
class UniqueKey:
    name: str  # PRIMARY for the primary key.
    parts: tuple[KeyPart, ...]


@dataclass(frozen=True)
class AutoRandom:
    """The column's values are a sign bit if it is signed, then the shard, then a counter."""

    column: int
    shard_bits: int
    range_bits: int = 64


@dataclass(frozen=True)
class Table:
    name: TableName
    columns: tuple[Column, ...]  # In the order of SELECT *.
    unique_keys: tuple[UniqueKey, ...] = ()
    auto_random: AutoRandom | None = None

    @cached_property
    def column_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def given_positions(self) -> list[int]:
        """Of the columns whose values a source can give: all but the generated ones."""
        return [position for position, column in enumerate(self.columns) if not column.generated]
