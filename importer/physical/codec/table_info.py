"""TiDB's own description of a table, as its status port serves it. Keys are made from these ids."""

import re
from base64 import b64decode
from collections.abc import Iterable
from enum import IntEnum
from typing import Annotated, Any, TypeVar

from pydantic import AliasPath, BaseModel, BeforeValidator, ConfigDict, Field

from importer.target.table import (
    ROW_ID,
    AutoRandom,
    Column,
    ColumnType,
    Family,
    KeyPart,
    Table,
    TableName,
    UniqueKey,
)

PUBLIC = 5  # The state of whatever no DDL is working on.

_NOT_NULL, _PRIMARY_KEY, _UNSIGNED, _AUTO_INCREMENT, _NULLS_BARRED = 1, 2, 32, 512, 2**20
_INTEGER_BYTES = {1: 1, 2: 2, 9: 3, 3: 4, 8: 8}
_TEXT_BYTES = {249: 2**8 - 1, 252: 2**16 - 1, 250: 2**24 - 1, 251: 2**32 - 1}
_FAMILIES = {
    **dict.fromkeys(_INTEGER_BYTES, Family.INTEGER),
    **dict.fromkeys(_TEXT_BYTES, Family.TEXT),
    4: Family.FLOAT,
    5: Family.DOUBLE,
    7: Family.TIMESTAMP,
    10: Family.DATE,
    11: Family.TIME,
    12: Family.DATETIME,
    13: Family.YEAR,
    15: Family.VARCHAR,
    16: Family.BIT,
    225: Family.VECTOR,
    245: Family.JSON,
    246: Family.DECIMAL,
    247: Family.ENUM,
    248: Family.SET,
    253: Family.VARCHAR,
    254: Family.CHAR,
}

_NAME_OR_STRING = re.compile(r"`((?:[^`]|``)+)`|'(?:[^'\\]|\\.)*'", re.DOTALL)

T = TypeVar("T")
Several = Annotated[tuple[T, ...], BeforeValidator(lambda items: items or ())]  # Go writes none as null.


def _names_in(expression: str) -> list[str]:
    """TiDB puts each column of an expression in backquotes."""
    return list(
        dict.fromkeys(name.replace("``", "`") for name in _NAME_OR_STRING.findall(expression) if name)
    )


class _Info(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class FieldType(_Info):
    code: int = Field(alias="Tp")
    flags: int = Field(alias="Flag")
    length: int = Field(alias="Flen")
    decimals: int = Field(alias="Decimal")
    charset: str = Field(alias="Charset")
    collation: str = Field(alias="Collate")
    members: Several[str] = Field(alias="Elems")
    is_array: bool = Field(False, alias="Array")

    def describe(self) -> ColumnType:
        family = _FAMILIES.get(self.code, Family.OTHER)
        size, scale = max(self.length, 0), max(self.decimals, 0)
        match family:
            case Family.INTEGER | Family.TEXT:
                size, scale = (_INTEGER_BYTES | _TEXT_BYTES)[self.code], 0
            case Family.FLOAT | Family.DOUBLE:
                size = size if self.decimals >= 0 else 0
            case Family.CHAR | Family.VARCHAR | Family.BIT | Family.VECTOR:
                scale = 0
            case Family.DATETIME | Family.TIMESTAMP | Family.TIME:
                size = 0
            case _ if family != Family.DECIMAL:
                size = scale = 0
        numeric = family in (Family.INTEGER, Family.FLOAT, Family.DOUBLE, Family.DECIMAL)
        unsigned = numeric and bool(self.flags & _UNSIGNED)
        return ColumnType(family, size, scale, unsigned, self.charset, self.collation, self.members)


class ColumnInfo(_Info):
    id: int
    name: str = Field(validation_alias=AliasPath("name", "O"))
    offset: int
    type: FieldType
    state: int
    hidden: bool
    version: int
    default: str | None
    default_bit: str | None
    default_is_expr: bool
    origin_default: str | None
    expression: str = Field(alias="generated_expr_string")
    stored: bool = Field(alias="generated_stored")

    @property
    def is_primary(self) -> bool:
        return bool(self.type.flags & _PRIMARY_KEY)

    @property
    def sources(self) -> list[str]:
        """The columns that it is generated from."""
        return _names_in(self.expression)

    @property
    def is_virtual(self) -> bool:
        return bool(self.expression) and not self.stored

    @property
    def is_settled(self) -> bool:
        return self.state == PUBLIC and not self.type.flags & _NULLS_BARRED

    @property
    def default_bytes(self) -> bytes | None:
        if self.default_bit is not None:
            return b64decode(self.default_bit)
        return None if self.default is None else self.default.encode()

    def describe(self) -> Column:
        return Column(
            self.name,
            self.type.describe(),
            nullable=not self.type.flags & _NOT_NULL,
            auto_increment=bool(self.type.flags & _AUTO_INCREMENT),
            has_default=self.default is not None,
            generated=bool(self.expression),
        )


class IndexColumn(_Info):
    offset: int
    length: int

    @property
    def prefix(self) -> int | None:
        return self.length if self.length >= 0 else None


class IndexInfo(_Info):
    id: int
    name: str = Field(validation_alias=AliasPath("idx_name", "O"))
    columns: Several[IndexColumn] = Field(alias="idx_cols")
    state: int
    is_unique: bool
    is_primary: bool
    is_invisible: bool = False
    is_global: bool = False
    vector_index: Any = None
    # Kinds of index that later versions have, and whose entries may differ.
    inverted_index: Any = None
    full_text_index: Any = None
    condition: str = Field("", alias="condition_expr_string")
    global_index_version: int = 0


class PartitionKind(IntEnum):
    NONE = 0
    RANGE = 1
    HASH = 2
    LIST = 3
    KEY = 4


class PartitionDefinition(_Info):
    id: int
    less_than: Several[str]
    in_values: Several[tuple[str, ...]]

    @property
    def bounds(self) -> tuple[tuple[str, ...], ...]:
        """Its limit or its listed values, each as SQL text for each column."""
        return (self.less_than,) if self.less_than else self.in_values


class PartitionName(_Info):
    name: str = Field(alias="O")


class PartitionInfo(_Info):
    kind: int = Field(alias="type")
    expression: str = Field(alias="expr")
    columns: Several[PartitionName]
    enable: bool
    definitions: Several[PartitionDefinition]
    adding_definitions: Several[Any] = ()
    dropping_definitions: Several[Any] = ()
    ddl_state: int = 0

    @property
    def sources(self) -> list[str]:
        return [column.name for column in self.columns] or _names_in(self.expression)


class CheckInfo(_Info):
    name: str = Field(validation_alias=AliasPath("constraint_name", "O"))
    enforced: bool


class TtlInfo(_Info):
    enable: bool


class TableInfo(_Info):
    id: int
    version: int
    state: int
    all_columns: Several[ColumnInfo] = Field(alias="cols")
    all_indexes: Several[IndexInfo] = Field(alias="index_info")
    checks: Several[CheckInfo] = Field((), alias="constraint_info")
    pk_is_handle: bool
    is_common_handle: bool
    common_handle_version: int
    auto_id_cache: int
    shard_row_id_bits: int = Field(alias="ShardRowIDBits")
    auto_random_bits: int
    auto_random_range_bits: int = 0
    partition: PartitionInfo | None
    ttl_info: TtlInfo | None = None
    cache_table_status: int = 0
    temp_table_type: int = 0
    exchange_partition_info: Any = None

    @property
    def columns(self) -> list[ColumnInfo]:
        """Those of SELECT *, then the hidden ones of expression indexes. Positions refer to this order."""
        return sorted(self.all_columns, key=lambda column: (column.hidden, column.offset))

    @property
    def indexes(self) -> list[IndexInfo]:
        """Those that have entries of their own."""
        clustered = self.clustered_index
        return [index for index in self.all_indexes if index is not clustered and index.vector_index is None]

    @property
    def clustered_index(self) -> IndexInfo | None:
        return next((index for index in self.all_indexes if index.is_primary and self.is_common_handle), None)

    @property
    def has_row_id(self) -> bool:
        return not (self.pk_is_handle or self.is_common_handle)

    @property
    def integer_handle(self) -> int | None:
        """The position of the column that is the handle. The hidden row id comes after all others."""
        if self.pk_is_handle:
            return next(position for position, column in enumerate(self.columns) if column.is_primary)
        return len(self.all_columns) if self.has_row_id else None

    @property
    def partitions(self) -> PartitionInfo | None:
        return self.partition if self.partition and self.partition.enable else None

    @property
    def physical_ids(self) -> list[int]:
        return [self.id, *(part.id for part in (self.partitions.definitions if self.partitions else ()))]

    @property
    def structure(self) -> object:
        """All that decides the bytes of its pairs."""
        return self.all_columns, self.all_indexes, self.partition, self.shard_row_id_bits

    def position(self, part: IndexColumn) -> int:
        return next(position for position, column in enumerate(self.columns) if column.offset == part.offset)

    def positions_named(self, names: Iterable[str]) -> list[int]:
        positions = {column.name.lower(): position for position, column in enumerate(self.columns)}
        return [positions[name.lower()] for name in names if name.lower() in positions]

    def unique_key(self, index: IndexInfo | None) -> UniqueKey:
        """The key that an index enforces, or with None the handle's."""
        if index := index or self.clustered_index:
            return UniqueKey(index.name, tuple(KeyPart(self.position(c), c.prefix) for c in index.columns))
        return UniqueKey(ROW_ID.name if self.has_row_id else "PRIMARY", (KeyPart(self.integer_handle),))

    def describe(self, name: TableName, *, hidden: bool = False) -> Table:
        """The table as SQL shows it or, with `hidden`, with every column that its pairs are made from."""
        columns = [column.describe() for column in self.columns if hidden or not column.hidden]
        columns += [ROW_ID] if hidden and self.has_row_id else []
        keys = [] if self.has_row_id else [self.unique_key(None)]
        keys += [self.unique_key(index) for index in self.indexes if index.is_unique]
        auto_random = None
        if self.auto_random_bits and (first := keys[0].parts[0].column) is not None:
            auto_random = AutoRandom(first, self.auto_random_bits, self.auto_random_range_bits or 64)
        return Table(name, tuple(columns), tuple(keys), auto_random)
