"""The ids that an import assigns, and the next one that its receipt shows."""

import io

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.imports.support import write_files


def test_the_receipt_shows_the_id_that_the_next_insert_gets(bench):
    receipt = bench.load("(a INT PRIMARY KEY AUTO_INCREMENT) COMMENT 'AUTO_INCREMENT=9'", "a\n3\n70\n")
    is_cached = bench.mode == "logical" and "TiDB" in bench.server.query("SELECT VERSION()")[0][0]
    assert receipt.next_id == (None if is_cached else 71)


@pytest.mark.parametrize("mode", ["logical"])
def test_a_table_without_an_id_column_has_no_next_id(bench):
    assert bench.load("(a INT PRIMARY KEY)", "a\n3\n").next_id is None


@pytest.mark.parametrize(
    ("kind", "greatest"), [("BIGINT UNSIGNED", 2**64 - 1), ("BIGINT", 2**63 - 1), ("TINYINT", 127)]
)
def test_a_column_that_has_used_its_last_id_has_no_next_one(bench, kind, greatest):
    receipt = bench.load(f"(a {kind} PRIMARY KEY AUTO_INCREMENT)", f"a\n{greatest}\n")
    assert (bench.rows(), receipt.next_id) == ([(greatest,)], None)
    assert any("a has reached the end of its range" in message for message in bench.report.messages)


def parquet():
    pq.write_table(pa.table({"n": [3, 4], "_tidb_rowid": [2, 1]}), file := io.BytesIO())
    return file.getvalue()


def sheet():
    book = openpyxl.Workbook()
    for row in ["n", "_tidb_rowid"], [3, 2], [4, 1]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("mode", ["physical"])
@pytest.mark.parametrize("options", ["", "SHARD_ROW_ID_BITS = 4"])
@pytest.mark.parametrize(
    ("suffix", "data"),
    [
        ("csv", "n,_TiDB_rowid\n3,2\n4,1\n"),
        ("sql", "INSERT INTO t (n) VALUES (3); INSERT INTO t (n, _tidb_rowid) VALUES (4, 2);"),
        ("parquet", parquet()),
        ("xlsx", sheet()),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_assigned_row_ids_lie_above_those_that_a_later_file_supplies(bench, suffix, data, options):
    write_files(bench.folder, {f"{bench.database}.t.001.{suffix}": data})
    receipt = bench.load(f"(n INT) {options}", "n\n1\n2\n")
    assert bench.rows() == [(1,), (2,), (3,), (4,)]
    assert receipt.next_id == (6 if suffix == "sql" else 5)
