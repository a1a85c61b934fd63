"""Rows without field names land in the columns that their own definition gives."""

import pytest

from importer.errors import SourceError
from tests.imports.support import write_files

SHARDS = {
    "s1.t-schema.sql": "CREATE TABLE t (a INT, b INT);",
    "s1.t.sql": "INSERT INTO t VALUES (1, 10);",
    "s2.t-schema.sql": "CREATE TABLE t (B INT, a INT);",
    "s2.t.1.sql": "INSERT INTO t VALUES (20, 2);",
    "s2.t.2.csv": "30,3\n",
}
DUMP = {
    "all.sql": """USE s1; CREATE TABLE t (a INT, b INT); INSERT INTO t VALUES (1, 10);
        USE s2; CREATE TABLE t (b INT, a INT);
        INSERT INTO t VALUES (20, 2); INSERT INTO t (a, b) VALUES (3, 30);"""
}


def merging(bench, **route):
    route |= {"schema-pattern": "s?", "target-schema": bench.database}
    return {"routes": [route], "mydumper": {"csv": {"header": False}}}


@pytest.mark.parametrize("files", [SHARDS, DUMP], ids=["files", "dump"])
def test_merged_shards_each_keep_their_own_order(bench, files):
    write_files(bench.folder, files)
    bench.run(merging(bench))
    assert bench.rows("a, b") == [(1, 10), (2, 20), (3, 30)]


def test_an_existing_table_in_another_order_gets_each_value_in_its_column(bench):
    bench.server.query(f"CREATE DATABASE {bench.database}")
    bench.server.query(f"CREATE TABLE {bench.database}.t (b INT, shard INT, a INT)")
    write_files(bench.folder, SHARDS)
    bench.run(merging(bench, **{"extract-schema": {"schema-regexp": "s(.)", "target-column": "shard"}}))
    assert bench.rows("a, b, shard") == [(1, 10, 1), (2, 20, 2), (3, 30, 2)]


def test_columns_that_the_table_names_otherwise_keep_their_places(bench):
    bench.server.query(f"CREATE DATABASE {bench.database}")
    bench.server.query(f"CREATE TABLE {bench.database}.t (c INT, renamed INT, a INT)")
    bench.load("(a INT, b INT, c INT)", "INSERT INTO t VALUES (1, 2, 3);", suffix="sql")
    assert bench.rows("a, renamed, c") == [(1, 2, 3)]


@pytest.mark.parametrize("mode", ["logical"])
def test_an_unknown_column_in_an_insert_gets_no_advice_about_headers(bench):
    with pytest.raises(SourceError, match="has no column 'z'") as refused:
        bench.load("(a INT)", "INSERT INTO t (z) VALUES (1);", suffix="sql")
    assert "header" not in refused.value.fix
