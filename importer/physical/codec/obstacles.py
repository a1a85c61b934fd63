"""Why a table cannot be encoded with certainty. Each reason completes "It goes by SQL, because ..."."""

import re

from importer.physical.codec.computed import ARRAY_CAST, Computed, positions_read_back
from importer.physical.codec.defaults import default_evaluator
from importer.physical.codec.partitions import is_understood
from importer.physical.codec.table_info import PUBLIC, ColumnInfo, TableInfo
from importer.target.session import Session, SqlError
from importer.target.table import Family

MAX_EXACT_MEMBERS = 53  # TiDB turns a SET into a number by way of a double.

_STRING = re.compile(r"(?:_utf8mb4)?'(?:[^'\\]|''|\\.)*'", re.IGNORECASE | re.DOTALL)
_CALL = re.compile(r"(\w+)\(")
# The functions whose result is the same all through a job.
_STEADY = re.compile(
    r"json_\w+|date_format|str_to_date|now|current_timestamp|current_date|upper|lower|concat|replace|cast"
    r"|substring_index|user|vec_from_text",
    re.IGNORECASE,
)
# Without their strings: JSON made of nothing that its text would misstate, such as 1.0 or a date.
_PLAIN_JSON = re.compile(r"(?:json_(?:object|array|quote)\(|true|false|null|[0-9]{1,18}\b|[-, )])+", re.I)
_EXTRACTED_JSON = re.compile(r"json_extract\(`(?:[^`]|``)+`[, ]+\)|`(?:[^`]|``)+`", re.IGNORECASE)


def find_obstacle(info: TableInfo) -> str | None:
    columns = info.columns
    read_back = [columns[position] for position in positions_read_back(info)]
    read_back += [column for column in columns if column.default_is_expr]
    is_exact = all(_reads_back_exactly(info, column) for column in read_back)
    has_checks = any(check.enforced for check in info.checks)
    obstacles = {
        "DDL is in progress on it": _is_being_altered(info),
        "it is a cached or temporary table": bool(info.cache_table_status or info.temp_table_type),
        "it has CHECK constraints, which only the server can test": has_checks,
        "it has a type that is unknown here": not all(map(_has_known_type, columns)),
        "it has a kind of index that is unknown here": _has_unknown_index(info),
        "it is partitioned in a way that is unknown here": not is_understood(info),
        "it has a default that differs from row to row": any(map(has_random_default, columns)),
        "the server cannot show exactly what it computes for it": not is_exact,
    }
    return next((reason for reason, applies in obstacles.items() if applies), None)


def find_server_obstacle(session: Session, database: str, info: TableInfo) -> str | None:
    """Tries the temporary tables that the encoder would need, if any."""
    defaults = [default_evaluator(database, column) for column in info.columns]
    try:
        for evaluator in filter(None, (Computed(database, info).evaluator, *defaults)):
            evaluator.probe(session)
    except SqlError as error:
        if error.connection_lost:
            raise
        need = "its expressions need a temporary table and the right to CREATE TEMPORARY TABLES"
        return f"{need}, and the server says: {error.problem.removesuffix('.')}"
    return None


def has_random_default(column: ColumnInfo) -> bool:
    if not column.default_is_expr:
        return False
    calls = _CALL.findall(_STRING.sub("", column.default or "")) or [column.default or ""]
    return not all(map(_STEADY.fullmatch, calls))


def _is_being_altered(info: TableInfo) -> bool:
    partition = info.partition
    if partition and (partition.ddl_state or partition.adding_definitions or partition.dropping_definitions):
        return True
    states = {info.state, *(index.state for index in info.all_indexes)}
    is_settled = states == {PUBLIC} and all(column.is_settled for column in info.columns)
    return bool(info.exchange_partition_info) or not is_settled


def _has_unknown_index(info: TableInfo) -> bool:
    return info.common_handle_version > 1 or any(
        index.inverted_index or index.full_text_index or index.condition or index.global_index_version
        for index in info.all_indexes
    )


def _has_known_type(column: ColumnInfo) -> bool:
    family = column.type.describe().family
    if column.type.is_array:
        return family != Family.OTHER and bool(ARRAY_CAST.fullmatch(column.expression))
    lacks_size = column.type.length < 0 or (family == Family.DECIMAL and column.type.decimals < 0)
    is_sized = family in (Family.CHAR, Family.VARCHAR, Family.DECIMAL, Family.BIT)
    return family != Family.OTHER and not (column.hidden and is_sized and lacks_size)


def _reads_back_exactly(info: TableInfo, column: ColumnInfo) -> bool:
    kind = column.type.describe()
    if column.type.is_array and (cast := ARRAY_CAST.fullmatch(column.expression)):
        # JSON that was read from text holds no dates or times, so such an array can only be empty.
        is_temporal = not kind.is_string and kind.family not in (Family.INTEGER, Family.DOUBLE)
        return not is_temporal or _is_extracted(info, column, cast[1])
    if kind.family == Family.JSON:
        is_plain = _PLAIN_JSON.fullmatch(_STRING.sub("", column.expression or column.default or ""))
        return bool(is_plain) or _is_extracted(info, column, column.expression)
    return kind.family != Family.SET or len(kind.members) <= MAX_EXACT_MEMBERS


def _is_extracted(info: TableInfo, column: ColumnInfo, expression: str) -> bool:
    """Whether the expression only picks a part of a JSON column that the source supplies."""
    sources = (info.columns[position] for position in info.positions_named(column.sources))
    is_supplied = all(not each.expression and each.type.describe().family == Family.JSON for each in sources)
    return is_supplied and bool(_EXTRACTED_JSON.fullmatch(_STRING.sub("", expression)))
