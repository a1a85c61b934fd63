"""The system tables in which TiDB differs from MariaDB. They are kept as ordinary tables in MariaDB."""

from . import columns as c
from . import render

HOME = "metrics_schema"  # The name of one of TiDB's own system databases, so that listings show nothing odd.
OWNER = "TABLE_SCHEMA TABLE_NAME"
# A name that ends in # is a number.
TABLES = {
    "TABLES": f"{OWNER} TABLE_TYPE ENGINE TABLE_ROWS# DATA_LENGTH# AUTO_INCREMENT# TABLE_COLLATION "
    "CREATE_OPTIONS TABLE_COMMENT TIDB_TABLE_ID# TIDB_ROW_ID_SHARDING_INFO TIDB_PK_TYPE",
    "COLUMNS": f"{OWNER} COLUMN_NAME ORDINAL_POSITION# COLUMN_DEFAULT IS_NULLABLE DATA_TYPE "
    "CHARACTER_MAXIMUM_LENGTH# CHARACTER_OCTET_LENGTH# NUMERIC_PRECISION# NUMERIC_SCALE# DATETIME_PRECISION# "
    "CHARACTER_SET_NAME COLLATION_NAME COLUMN_TYPE COLUMN_KEY EXTRA COLUMN_COMMENT GENERATION_EXPRESSION",
    "STATISTICS": f"{OWNER} NON_UNIQUE INDEX_NAME SEQ_IN_INDEX# COLUMN_NAME SUB_PART# "
    "INDEX_TYPE IS_VISIBLE Expression",
    "PARTITIONS": f"{OWNER} PARTITION_NAME PARTITION_ORDINAL_POSITION# PARTITION_METHOD PARTITION_EXPRESSION "
    "PARTITION_DESCRIPTION TIDB_PARTITION_ID#",
    "CLUSTER_INFO": "TYPE INSTANCE STATUS_ADDRESS VERSION",
    "TIDB_SERVERS_INFO": "DDL_ID",
    "CLUSTER_CONFIG": "Type Instance Name Value",
}
PER_TABLE = ("TABLES", "COLUMNS", "STATISTICS", "PARTITIONS")
CHARACTER_BYTES = {"utf8mb4": 4, "utf8": 3, "gbk": 2}


def setup_statements():
    yield f"CREATE DATABASE {HOME} COLLATE utf8mb4_general_ci"
    for name, fields in TABLES.items():
        columns = (
            f"`{f[:-1]}` BIGINT UNSIGNED" if f.endswith("#") else f"`{f}` TEXT" for f in fields.split()
        )
        key = ", KEY (TABLE_NAME(64))" * (name in PER_TABLE)
        yield f"CREATE TABLE {HOME}.{name} ({', '.join(columns)}{key}) ENGINE=MyISAM"
    yield "CREATE TABLE mysql.tidb (VARIABLE_NAME VARCHAR(64), VARIABLE_VALUE VARCHAR(1024)) ENGINE=MyISAM"
    yield "INSERT INTO mysql.tidb VALUES ('new_collation_enabled', 'True'), ('tikv_gc_life_time', '10m0s')"
    yield f"INSERT INTO {HOME}.TIDB_SERVERS_INFO VALUES ('first')"
    # A row for the empty user name applies to everybody.
    yield f"INSERT INTO mysql.db (Host, Db, User, Select_priv) VALUES ('%', '{HOME}', '', 'Y')"
    yield "FLUSH PRIVILEGES"


def describe(info):
    """A table's rows in each system table, less the database and table names that start them."""
    definitions = info["partition"]["definitions"] if info["partition"] else []
    method = info["partition"] and render.partition_method(info["partition"])
    partitions = [
        (each["name"]["O"], position, *method, render.partition_bounds(each), each["id"])
        for position, each in enumerate(definitions, start=1)
    ]
    table = (
        "BASE TABLE",
        "InnoDB",
        0,
        0,
        0,
        info["collate"],
        "partitioned" * bool(definitions),
        info["comment"],
    )
    return {
        "TABLES": [(*table, info["id"], _sharding(info), "NON" * render.has_row_id(info) + "CLUSTERED")],
        "COLUMNS": [_column(column) for column in render.visible_columns(info)],
        "STATISTICS": [row for index in render.indexes(info) for row in _index(info, index)],
        "PARTITIONS": partitions or [(None,) * 6],
    }


def describe_view():
    return {"TABLES": [("VIEW", *[None] * 6, "VIEW", None, None, "NONCLUSTERED")]}


def _sharding(info):
    if info["auto_random_bits"]:
        range_bits = info["auto_random_range_bits"]
        return f"PK_AUTO_RANDOM_BITS={info['auto_random_bits']}" + f", RANGE BITS={range_bits}" * (
            0 < range_bits < 64
        )
    if info["ShardRowIDBits"]:
        return f"SHARD_BITS={info['ShardRowIDBits']}"
    return "NOT_SHARDED" + "(PK_IS_HANDLE)" * info["pk_is_handle"]


def _column(column):
    kind, field_type = c.kind_of(column), column["type"]
    length, decimal, charset = field_type["Flen"], field_type["Decimal"], field_type["Charset"]
    lengths, numeric = (None, None), (None, None)
    if kind in (*c.STRINGS, "enum", "set"):
        lengths = length, length * CHARACTER_BYTES.get(charset, 1)
    elif kind in (*c.INTEGERS, "float", "double", "decimal", "bit"):
        numeric = length, None if decimal < 0 else decimal
    flags = {"PRI": c.PRIMARY, "UNI": c.UNIQUE, "MUL": c.MULTIPLE}
    return (
        column["name"]["O"],
        column["offset"] + 1,
        render.default_text(column),
        "NO" if c.has_flag(column, c.NOT_NULL) else "YES",
        render.type_name(column),
        *lengths,
        *numeric,
        decimal if kind in c.TIMES else None,
        *((None, None) if charset == "binary" else (charset, field_type["Collate"])),
        render.type_text(column),
        next((name for name, flag in flags.items() if c.has_flag(column, flag)), ""),
        _extra(column),
        column["comment"],
        column["generated_expr_string"],
    )


def _extra(column):
    if c.has_flag(column, c.AUTO_INCREMENT):
        return "auto_increment"
    if c.has_flag(column, c.ON_UPDATE):
        return "DEFAULT_GENERATED on update CURRENT_TIMESTAMP"
    if column["generated_expr_string"]:
        return "STORED GENERATED" if column["generated_stored"] else "VIRTUAL GENERATED"
    return "DEFAULT_GENERATED" * column["default_is_expr"]


def _index(info, index):
    for position, part in enumerate(index["idx_cols"], start=1):
        column = info["cols"][part["offset"]]
        yield (
            "0" if index["is_unique"] else "1",
            index["idx_name"]["O"],
            position,
            "NULL" if column["hidden"] else column["name"]["O"],  # TiDB gives the word, not a NULL.
            part["length"] if part["length"] > 0 else None,
            "BTREE",
            "NO" if index.get("is_invisible") else "YES",
            column["generated_expr_string"] if column["hidden"] else None,
        )
