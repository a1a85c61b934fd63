import json
from pathlib import Path

import pytest

from importer.errors import SourceError, TargetError, UnsupportedError
from importer.target.create_table import has_separate_row_ids, read_create_table
from importer.target.describe import describe_table, escape_members
from importer.target.session import connect
from importer.target.table import AutoRandom, Column, ColumnType, Family, KeyPart, TableName, UniqueKey
from tests.target.helpers import settings_for

RECORDINGS = sorted((Path(__file__).parents[1] / "golden/rows").glob("*.json"))
NAME = TableName("db", "t")

# TiDB's type codes and column flags.
INTEGER_BYTES = {1: 1, 2: 2, 9: 3, 3: 4, 8: 8}
TEXT_BYTES = {249: 2**8 - 1, 252: 2**16 - 1, 250: 2**24 - 1, 251: 2**32 - 1}
FAMILIES = {
    **{4: "float", 5: "double", 246: "decimal", 16: "bit", 13: "year", 10: "date", 12: "datetime"},
    **{7: "timestamp", 11: "time", 254: "char", 15: "varchar", 247: "enum", 248: "set", 245: "json"},
    **{225: "vector", **dict.fromkeys(INTEGER_BYTES, "integer"), **dict.fromkeys(TEXT_BYTES, "text")},
}
NOT_NULL, PRIMARY, UNSIGNED, AUTO_INCREMENT, NO_DEFAULT = 1, 2, 32, 512, 4096


def recorded_column(column):
    kind, flags = column["type"], column["type"]["Flag"]
    family, size, scale = FAMILIES[kind["Tp"]], max(kind["Flen"], 0), max(kind["Decimal"], 0)
    if family in ("float", "double") and kind["Decimal"] < 0:
        size = 0
    elif family not in ("float", "double", "decimal", "bit", "char", "varchar", "vector"):
        size = (INTEGER_BYTES | TEXT_BYTES).get(kind["Tp"], 0)
    unsigned = bool(flags & UNSIGNED) and family not in ("bit", "year")
    members = tuple(kind["Elems"] or ())
    return Column(
        column["name"]["O"],
        ColumnType(Family(family), size, scale, unsigned, kind["Charset"], kind["Collate"], members),
        nullable=not flags & NOT_NULL,
        auto_increment=bool(flags & AUTO_INCREMENT),
        has_default=column["default"] is not None and not flags & NO_DEFAULT,
        generated=bool(column["generated_expr_string"]),
    )


def recorded_keys(info):
    columns = info["cols"]

    def part(recorded):
        column = None if columns[recorded["offset"]]["hidden"] else recorded["offset"]
        return KeyPart(column, recorded["length"] if recorded["length"] > 0 else None)

    unique = [index for index in info["index_info"] or () if index["is_unique"]]
    keys = {UniqueKey(index["idx_name"]["O"], tuple(map(part, index["idx_cols"]))) for index in unique}
    if info["pk_is_handle"]:
        keys |= {
            UniqueKey("PRIMARY", (KeyPart(c["offset"]),)) for c in columns if c["type"]["Flag"] & PRIMARY
        }
    return keys


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: path.stem)
def test_written_and_printed_ddl_are_read_as_tidb_read_them(path):
    recording = json.loads(path.read_text())
    info = recording["table_info"]
    for sql in [recording["show_create_table"], *([] if recording.get("alter") else [recording["ddl"]])]:
        table = read_create_table(sql, NAME, "utf8mb4_bin")
        assert list(table.columns) == [recorded_column(c) for c in info["cols"] if not c["hidden"]]
        assert set(table.unique_keys) == recorded_keys(info)
        bits = info["auto_random_bits"], info["auto_random_range_bits"]
        assert table.auto_random == (AutoRandom(table.auto_random.column, *bits) if bits[0] else None)


HAND_WRITTEN = r"""(
    id SERIAL, -- a comment, with a comma
    a INTEGER(4) ZEROFILL KEY, b BOOL NOT NULL DEFAULT TRUE, c NUMERIC, d DOUBLE PRECISION(8, 2), e FLOAT(30),
    f NATIONAL CHAR VARYING(5), g CHARACTER(3) BINARY UNIQUE, h LONG VARBINARY, i TEXT(100), j JSON,
    k VARCHAR(9) CHARSET utf8mb4 COMMENT 'NOT NULL, unique', l ENUM('it''s ', "a\\b", 'c,d'), m BIT,
    hidden INT INVISIBLE, `key` INT AS (a + 1) VIRTUAL, period CHAR CHARACTER SET binary, place POINT,
    KEY (k), UNIQUE (k(4), hidden), CONSTRAINT named UNIQUE INDEX USING BTREE (f(5) DESC), CHECK (a > 0)
) DEFAULT CHARACTER SET = latin1"""


@pytest.mark.parametrize("sql_mode", [None, "ANSI,NO_BACKSLASH_ESCAPES,NO_FIELD_OPTIONS"])
def test_synonyms_are_read_as_the_server_reads_them(mariadb, database, sql_mode):
    name = TableName(database, "odd `%s name")
    sql = f"CREATE TABLE {name.sql} {HAND_WRITTEN}"
    mariadb.query(f"CREATE DATABASE {database}; {sql}")
    with connect(settings_for(mariadb), sql_mode=sql_mode) as session:
        described = describe_table(session, name)
        assert session.query("SELECT @@sql_mode") == [(session.sql_mode,)]
    written = read_create_table(sql, name, "utf8mb4_general_ci", is_tidb=False)
    assert written.columns == described.columns
    assert set(written.unique_keys) == set(described.unique_keys)
    assert [key.name for key in written.unique_keys] == ["PRIMARY", "id", "g", "k_2", "named"]
    assert written.columns[12].type.members == ("it's", "a\\b", "c,d")


def test_backslashes_that_tidb_prints_bare_in_members_are_kept():
    shown = "CREATE TABLE `t` (\n  `e` enum('App\\User','it''s\\','a\\nb') DEFAULT 'it''s\\\\'\n)"
    [column] = read_create_table(escape_members(shown), NAME, "utf8mb4_bin").columns
    assert column.type.members == ("App\\User", "it's\\", "a\nb")


def test_a_missing_table_or_database_is_none(session, database):
    assert describe_table(session, TableName(database, "t")) is None
    session.execute(f"CREATE DATABASE {database}")
    assert describe_table(session, TableName(database, "t")) is None


def test_views_and_tables_without_transactions_are_refused(mariadb, database):
    mariadb.query(
        f"CREATE DATABASE {database}; USE {database};"
        "CREATE TABLE t (a INT) ENGINE=MyISAM; CREATE VIEW v AS SELECT 1"
    )
    with connect(settings_for(mariadb)) as session:
        with pytest.raises(UnsupportedError, match=rf"{database}\.t.*MyISAM"):
            describe_table(session, TableName(database, "t"))
        with pytest.raises(TargetError, match=rf"{database}\.v.*view"):
            describe_table(session, TableName(database, "v"))


@pytest.mark.parametrize("body", ["", "()", "(a)", "(a CHAR(x))", "(a INT, UNIQUE)", "(a INT COMMENT 'x)"])
def test_malformed_ddl_is_an_error_that_names_the_table(body):
    with pytest.raises(SourceError, match=r"db\.t"):
        read_create_table(f"CREATE TABLE t {body}", NAME, "utf8mb4_bin")


@pytest.mark.parametrize(
    ("definition", "clusters_by_default", "expected"),
    [
        ("(a INT)", True, False),
        ("(a INT) AUTO_ID_CACHE=100", True, False),
        ("(clustered INT) AUTO_ID_CACHE 1", True, True),
        ("(a INT KEY) AUTO_ID_CACHE=1", True, False),
        ("(a INT KEY) AUTO_ID_CACHE=1", False, True),
        ("(a INT PRIMARY KEY NONCLUSTERED) AUTO_ID_CACHE=1", True, True),
        ("(a INT, PRIMARY KEY (a) /*T![clustered_index] CLUSTERED */) /*T! AUTO_ID_CACHE=1 */", False, False),
    ],
)
def test_row_ids_with_their_own_allocator_are_recognized(definition, clusters_by_default, expected):
    sql, name = f"CREATE TABLE t {definition}", TableName("shop", "t")
    assert has_separate_row_ids(sql, name, clusters_by_default=clusters_by_default) == expected
