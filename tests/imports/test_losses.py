"""Thirty ways in which Lightning loses or bends data and still exits with 0, and what happens here instead.

The numbers are those of docs/from-lightning.md.
"""

# ruff: noqa: F811
import gzip
import io
import itertools
import signal
import time
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from importer.config import dump_toml
from importer.errors import (
    BadValueError,
    ImporterError,
    SourceError,
    TargetError,
)
from tests.cli.conftest import IMPORT, commands  # noqa: F401
from tests.imports.support import document_for, write_files
from tests.logical.support import relay

PAIR = "(a INT PRIMARY KEY, b VARCHAR(20) DEFAULT 'default')"
REPLACE = {"conflict": {"strategy": "replace"}}
logical_only = pytest.mark.parametrize("mode", ["logical"])
physical_only = pytest.mark.parametrize("mode", ["physical"])
# What is decided before a mode's own steps begin is tried once.
either_mode = logical_only


def csv_options(**options):
    return {"mydumper": {"csv": {key.replace("_", "-"): value for key, value in options.items()}}}


def add_files(bench, files):
    write_files(bench.folder, {name.replace("DB", bench.database): data for name, data in files.items()})


def told(bench):
    return "\n".join(bench.report.messages)


def command_for(bench, folder, settings):
    (folder / "job.toml").write_text(
        dump_toml(document_for(bench.server, bench.folder, bench.mode, settings))
    )
    return [*IMPORT, "-config", folder / "job.toml"]


@pytest.fixture
def host_west_of_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "WEST+8")
        time.tzset()
        yield
    time.tzset()


def test_01_a_value_that_does_not_fit_is_refused_or_else_reported(bench):
    with pytest.raises(BadValueError, match=r"line 2.*128"):
        bench.load("(a TINYINT)", "a\n128\n")
    [adjustment] = bench.run({"tidb": {"sql-mode": ""}}).adjustments
    assert (bench.rows(), adjustment.column, adjustment.count) == ([(127,)], "a", 1)


def test_02_the_receipt_accounts_for_every_row_and_every_rounding(bench):
    receipt = bench.load("(a DECIMAL(4, 1))", "a\n1.25\nx\n2\n", settings={"lightning": {"max-error": 1}})
    assert (receipt.rows_read, receipt.rows_imported, receipt.rows_rejected) == (3, len(bench.rows()), 1)
    assert [each.count for each in receipt.adjustments] == [1]


@either_mode
@pytest.mark.parametrize("name", ["t.csv", "DB.t.dat"])
def test_03_a_data_file_that_matches_no_rule_stops_the_job(bench, name):
    add_files(bench, {name: "a,b\n2,y\n"})
    with pytest.raises(SourceError, match=name.removeprefix("DB")):
        bench.load(PAIR, "a,b\n1,x\n")


@either_mode
def test_04_two_copies_of_a_file_do_not_both_load(bench):
    add_files(bench, {"DB.t.000.csv.gz": gzip.compress(b"a\n1\n")})
    with pytest.raises(SourceError, match=r"t\.000\.csv"):
        bench.load("(a INT)", "a\n1\n")


@pytest.mark.parametrize(
    ("suffix", "data"),
    [("csv.gz", gzip.compress(b"a,b\n1,x\n2,y\n")[:-8]), ("sql", "INSERT INTO t VALUES (1,'x'),\n")],
    ids=["gzip", "sql"],
)
def test_05_a_file_that_is_cut_off_is_an_error(bench, suffix, data):
    with pytest.raises(SourceError, match=rf"t\.000\.{suffix}"):
        bench.load(PAIR, data, suffix=suffix)


@pytest.mark.parametrize("row", ["2", "2,y,z"])
def test_06_too_few_or_too_many_fields_are_an_error(bench, row):
    with pytest.raises(ImporterError, match=r"line 3.*field"):
        bench.load(PAIR, f"a,b\n1,x\n{row}\n")


def test_07_a_repeated_header_name_is_refused_and_a_missing_one_reported(bench):
    with pytest.raises(SourceError, match=r"twice|more than once|both"):
        bench.load(PAIR, "a,b,b\n1,x,y\n")
    bench.load(PAIR, "a\n1\n")
    assert "lacks b" in told(bench)


def test_08_introducers_and_default_mean_what_they_do_in_sql(bench):
    bench.load(PAIR, "INSERT INTO t VALUES (1,_binary 'x'),(2,DEFAULT);", suffix="sql")
    assert bench.rows() == [(1, "x"), (2, "default")]


def test_09_each_insert_is_read_by_its_own_columns_and_table(bench):
    inserts = "INSERT INTO t (a,b) VALUES (1,'2');\nINSERT INTO t (b,a) VALUES ('3',4);\n"
    with pytest.raises(SourceError, match="other"):
        bench.load(PAIR, inserts + "INSERT INTO other VALUES (5,'6');", suffix="sql")
    bench.drop()
    bench.load(PAIR, inserts, suffix="sql")
    assert bench.rows() == [(1, "2"), (4, "3")]


def test_10_a_dumps_zone_and_sql_mode_are_honoured(bench):
    dump = r"""/*!40103 SET TIME_ZONE='+03:00' */;
        /*!40101 SET SQL_MODE='NO_BACKSLASH_ESCAPES' */;
        INSERT INTO t VALUES ('1970-01-02 03:00:00','C:\temp');"""
    bench.load("(a TIMESTAMP NULL, b TEXT)", dump, suffix="sql")
    assert bench.rows("UNIX_TIMESTAMP(a), b") == [(86400, r"C:\temp")]


def test_11_timestamps_are_read_in_the_targets_zone(bench, host_west_of_utc):
    bench.load("(a TIMESTAMP NULL)", "a\n2024-06-01 12:00:00\n")
    assert bench.rows() == [(datetime(2024, 6, 1, 12),)]


def test_12_an_id_of_zero_stays_zero(bench):
    bench.load("(a INT PRIMARY KEY AUTO_INCREMENT)", "a\n0\n5\n")
    assert bench.rows() == [(0,), (5,)]


def test_13_backslashes_that_are_no_escapes_stop_the_job(bench):
    with pytest.raises(SourceError, match="backslash-escape"):
        bench.load(PAIR, "a,b\n1,C:\\temp\\Users\n")
    bench.run(csv_options(backslash_escape=False))
    assert bench.rows() == [(1, "C:\\temp\\Users")]


def test_14_a_quoted_spelling_of_null_can_be_kept_as_text(bench):
    bench.load(PAIR, 'a,b\n1,""\n2,\n', settings=csv_options(null="", quoted_null_is_text=True))
    assert bench.rows() == [(1, ""), (2, None)]


def test_15_blank_rows_of_a_single_column_are_rows(bench):
    bench.load("(b VARCHAR(9))", "b\nx\n\n \ny\n")
    assert sorted(bench.rows()) == [("",), (" ",), ("x",), ("y",)]


def test_16_no_row_is_eaten_as_a_header_or_cut_at_a_quoted_line_break(bench):
    with pytest.raises(SourceError, match=r"line 1: .* looks like a row.*header = false"):
        bench.load(PAIR, "1,x\n2,y\n", settings=csv_options(header_schema_match=False))
    bench.run(
        {
            "mydumper": {
                "columns": [{"table": "*.t", "by-position": ["a", "b"]}],
                "csv": {"header-schema-match": False},
            }
        }
    )
    assert bench.rows() == [(2, "y")]
    bench.drop()
    strict = {"mydumper": {"strict-format": True, "max-region-size": 64, "csv": {"terminator": "\n"}}}
    bench.load(PAIR, "a,b\n" + "".join(f'{n},"x\n9,y\n"\n' for n in range(20)), settings=strict)
    assert bench.rows() == [(n, "x\n9,y\n") for n in range(20)]


def test_17_text_is_validated_and_decoded_before_it_is_split(bench):
    with pytest.raises(ImporterError, match="data-character-set"):
        bench.load(PAIR + " CHARSET utf8mb4", "b,a\n中文,1\n".encode("gbk"))
    bench.write(PAIR + " CHARSET utf8mb4", "b,a\n乗,1\n".encode("gbk"))  # It ends in a backslash's byte.
    bench.run({"mydumper": {"data-character-set": "gbk"}})
    assert bench.rows() == [(1, "乗")]


def test_18_parquet_dates_and_unsigned_values_arrive_whole_and_cut_times_are_reported(
    bench, host_west_of_utc
):
    columns = {
        "a": pa.array([date(2024, 6, 1)]),
        "b": pa.array([2**64 - 1], pa.uint64()),
        "c": pa.array([1_000_000_123], pa.timestamp("ns")),
    }
    pq.write_table(pa.table(columns), file := io.BytesIO())
    receipt = bench.load("(a DATE, b BIGINT UNSIGNED, c DATETIME(6))", file.getvalue(), suffix="parquet")
    assert bench.rows() == [(date(2024, 6, 1), 2**64 - 1, datetime(1970, 1, 1, 0, 0, 1))]
    assert [each.column for each in receipt.adjustments] == ["c"]


@either_mode
def test_19_a_schema_file_is_run_as_it_is_written(bench):
    bench.load("(a INT, b VARCHAR(20) DEFAULT 'x\n\n  y')", "a\n1\n")
    assert bench.rows() == [(1, "x\n\n  y")]


@either_mode
def test_20_a_table_that_differs_and_what_is_left_out_are_reported(bench):
    bench.server.query(
        f"CREATE DATABASE {bench.database}; CREATE TABLE {bench.database}.t (a BIGINT, b TEXT)"
    )
    add_files(
        bench, {"DB.t-schema-trigger.sql": "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET @x = 1;"}
    )
    bench.load(PAIR, "a,b\n1,x\n")
    assert "differ" in told(bench)
    assert "t-schema-trigger.sql" in told(bench)


@either_mode
def test_21_a_view_file_drops_no_table(bench):
    bench.load(PAIR, "a,b\n1,x\n")
    (bench.folder / f"{bench.database}.t.000.csv").unlink()
    add_files(bench, {"DB.t-schema-view.sql": "DROP TABLE IF EXISTS t; CREATE VIEW t AS SELECT 2 AS a;"})
    with pytest.raises(TargetError, match="view"):
        bench.run()
    assert bench.rows() == [(1, "x")]


def test_22_rows_without_a_parent_are_reported(bench):
    add_files(bench, {"DB.p-schema.sql": "CREATE TABLE p (a INT PRIMARY KEY);", "DB.p.csv": "a\n1\n"})
    bench.load("(a INT, KEY k (a), CONSTRAINT fk FOREIGN KEY (a) REFERENCES p (a))", "a\n1\n7\n")
    assert "fk" in told(bench)


@logical_only
def test_23_neither_a_lost_commit_nor_a_rerun_doubles_a_row_and_appending_is_reported(bench):
    commits = itertools.count()
    with relay(
        bench.server, lambda sql: "late" if sql == b"COMMIT" and not next(commits) else "pass"
    ) as address:
        bench.load("(a INT)", "a\n1\n2\n", settings={"tidb": address})
    assert (bench.rows(), next(commits) > 0) == ([(1,), (2,)], True)
    bench.run()
    assert "holds rows already" in told(bench)
    with pytest.raises(BadValueError):
        bench.load("(a INT)", "a\n" + "3\n" * 300_000, "a\nbad\n")
    with pytest.raises(TargetError, match="unfinished import"):
        bench.load("(a INT)", "a\n" + "3\n" * 300_000, "a\n4\n")


@either_mode
def test_24_a_checkpoint_notices_a_file_that_was_added_to_a_started_table(bench, commands, tmp_path):
    bench.write("(a INT)", "a\n1\n", "a\n" + "2\n" * 300_000 + "bad\n")
    command = command_for(
        bench, tmp_path, {"lightning": {"region-concurrency": 1, "check-requirements": False}}
    )
    assert "'bad'" in commands.run(*command).stderr
    add_files(bench, {"DB.t.002.csv": "a\n3\n"})
    again = commands.run(*command)
    assert (again.returncode, "t.002.csv" in again.stderr) == (1, True)


def test_25_under_replace_the_last_row_wins_and_each_loser_is_recorded(bench):
    receipt = bench.load(PAIR, "a,b\n1,z\n2,z\n", "a,b\n2,a\n1,a\n", settings=REPLACE)
    assert bench.rows() == [(1, "a"), (2, "a")]
    assert len(bench.report.conflicts) == receipt.rows_lost == 2
    assert bool(receipt.checksum) == (bench.mode == "physical")


def test_26_more_conflicts_than_the_threshold_stop_the_job(bench):
    conflict = {"strategy": "replace", "threshold": 1, "precheck-conflict-before-import": True}
    with pytest.raises(ImporterError, match=r"conflict.threshold"):
        bench.load(PAIR, "a,b\n1,x\n1,y\n1,z\n", settings={"conflict": conflict})


@physical_only
def test_27_without_checksum_and_analyze_conflicts_are_settled_and_indexes_come_back(bench):
    unchecked = {
        "post-restore": {"checksum": "off", "analyze": "off"},
        "tikv-importer": {"add-index-by-sql": True},
    }
    bench.load("(a INT PRIMARY KEY, b INT, KEY by_b (b))", "a,b\n1,1\n1,2\n", settings=REPLACE | unchecked)
    assert bench.rows() == [(1, 2)]
    assert "by_b" in bench.server.query(f"SHOW CREATE TABLE {bench.database}.t")[0][1]


@physical_only
def test_28_without_error_tables_conflicts_are_settled_and_the_checksum_compared(bench):
    settings = REPLACE | {"lightning": {"task-info-schema-name": ""}}
    receipt = bench.load("(a INT PRIMARY KEY, b INT UNIQUE)", "a,b\n1,7\n2,7\n", settings=settings)
    assert (bench.rows(), bool(receipt.checksum)) == ([(2, 7)], True)


@either_mode
@pytest.mark.parametrize("spelling", ["ignore-columns", "ignore-data-columns"])
def test_29_ignored_columns_are_ignored_and_a_misspelt_variable_stops_the_job(bench, spelling):
    with pytest.raises(ImporterError, match="time_zoen"):
        bench.load(PAIR, "a,b\n1,x\n", settings={"tidb": {"session-vars": {"time_zoen": "UTC"}}})
    bench.run({"mydumper": {spelling: [{"db": bench.database.upper(), "table": "T", "columns": ["B"]}]}})
    assert bench.rows() == [(1, "default")]


@either_mode
def test_30_an_interrupted_import_does_not_exit_with_0(bench, commands, tmp_path):
    bench.write(PAIR, "a,b\n1,x\n")
    processes = []

    def interrupt_at_the_schema(sql):
        if sql.startswith(b"CREATE DATABASE"):
            processes[0].terminate()
            time.sleep(0.5)  # For the signal to arrive.
        return "pass"

    with relay(bench.server, interrupt_at_the_schema) as address:
        processes.append(commands.start(*command_for(bench, tmp_path, {"tidb": address})))
        assert processes[0].wait() == 128 + signal.SIGTERM
