"""What other sessions, other TiDB servers and an unusual cluster must not turn into a false success."""

from contextlib import nullcontext

import pytest

from importer import library
from importer.config import build_settings
from importer.errors import TargetError, VerificationError
from importer.steps.duties import take_locks
from importer.steps.logical.recipe import VerifyRows
from importer.target.locks import TableLockedError, TableLocks
from importer.target.session import SqlError as TargetSqlError
from importer.target.session import connect
from importer.target.table import TableName
from tests.imports.support import import_folder, write_files
from tests.simulator.tokens import SqlError

SECOND_SERVER = "INSERT INTO metrics_schema.TIDB_SERVERS_INFO VALUES ('second')"


def load(simulator, folder, mode, columns, data, settings=None):
    files = {"shop.t-schema.sql": f"CREATE TABLE t {columns}", "shop.t.csv": data}
    return import_folder(simulator, write_files(folder, files), mode, settings)


def refuse(simulator, start, code, times=99):
    refusals = iter(range(times, 0, -1))

    def hook(sql):
        if sql.startswith(start) and next(refusals, 0):
            raise SqlError(code, "it went wrong")

    simulator.faults.before("sql", hook)


def before_verifying(monkeypatch, action):
    run = VerifyRows.run
    monkeypatch.setattr(VerifyRows, "run", lambda *arguments: (action(), run(*arguments))[1])


@pytest.mark.parametrize("mode", ["logical"])
def test_a_table_that_is_emptied_during_a_logical_import_fails_it(bench, monkeypatch):
    before_verifying(monkeypatch, lambda: bench.server.query(f"TRUNCATE TABLE {bench.database}.t"))
    with pytest.raises(VerificationError, match="truncated"):
        bench.load("(a INT)", "a\n1\n")


def test_on_tidb_it_fails_even_if_the_table_has_been_filled_again(simulator, tmp_path, monkeypatch):
    statements = "TRUNCATE TABLE shop.t", "INSERT INTO shop.t VALUES (9)"
    before_verifying(monkeypatch, lambda: list(map(simulator.query, statements)))
    with pytest.raises(VerificationError, match="truncated"):
        load(simulator, tmp_path, "logical", "(a INT)", "a\n1\n")


@pytest.mark.parametrize(
    ("column", "option"), [("AUTO_INCREMENT", "AUTO_INCREMENT"), ("AUTO_RANDOM", "AUTO_RANDOM_BASE")]
)
@pytest.mark.parametrize("has_others", [False, True])
def test_other_tidb_servers_are_made_to_drop_their_cached_ids(
    simulator, tmp_path, has_others, column, option
):
    if has_others:
        simulator.query(SECOND_SERVER)
    load(simulator, tmp_path, "logical", f"(a BIGINT PRIMARY KEY {column})", "a\n3\n70\n")
    sent = [sql for sql in simulator.statements if sql.startswith("ALTER")]
    assert sent == [f"ALTER TABLE `shop`.`t` {option} = 71"] * has_others


def test_a_user_who_may_not_rebase_is_told_the_statement(simulator, tmp_path):
    simulator.query(SECOND_SERVER)
    refuse(simulator, "ALTER", 1142)
    report = load(simulator, tmp_path, "logical", "(a INT PRIMARY KEY AUTO_INCREMENT)", "a\n3\n")
    assert any(
        message.endswith("run ALTER TABLE `shop`.`t` AUTO_INCREMENT = 4.") for message in report.messages
    )


def test_without_new_collations_the_server_decides_which_texts_clash(simulator, tmp_path):
    simulator.query("UPDATE mysql.tidb SET variable_value = 'False'")
    settings = {"conflict": {"strategy": "ignore"}}
    report = load(simulator, tmp_path, "logical", "(a VARCHAR(3) PRIMARY KEY)", 'a\nx\n"x "\n', settings)
    assert any("in order on one connection, because the cluster has new" in each for each in report.messages)


def test_rows_that_tidb_cannot_decode_fail_a_physical_import(simulator, tmp_path):
    refuse(simulator, "SELECT LENGTH(`a`) AS answer, LENGTH(`b`)", 1105)
    with pytest.raises(VerificationError, match="cannot read the imported rows"):
        load(simulator, tmp_path, "physical", "(a INT PRIMARY KEY, b TEXT)", "a,b\n1,x\n")


def test_one_unknown_error_in_reading_them_does_not(simulator, tmp_path):
    refuse(simulator, "SELECT LENGTH", 1105, times=1)
    assert load(simulator, tmp_path, "physical", "(a INT)", "a\n1\n").receipts["shop", "t"].checksum


@pytest.mark.parametrize("statement", ["ADMIN CHECK TABLE", "SELECT LENGTH"])
def test_an_unavailable_region_is_no_reason_to_empty_the_table(simulator, tmp_path, statement):
    refuse(simulator, statement, 9005)
    with pytest.raises(TargetSqlError):
        load(
            simulator,
            tmp_path,
            "physical",
            "(a INT)",
            "a\n1\n",
            {"post-restore": {"check-table": "required"}},
        )


@pytest.mark.parametrize("mode", ["logical"])
def test_the_library_keeps_out_of_a_table_that_a_job_holds(bench):
    bench.load("(a INT)", "a\n1\n")
    assert bench.server.query(f"SHOW TABLES FROM {bench.database}") == [("t",)]
    with connect(build_settings({"tidb": bench.server.settings()})) as session:
        TableLocks(session, "f" * 32).take([TableName(bench.database, "t")], "job 7", 60)
    with pytest.raises(TableLockedError, match="job 7"):
        bench.run()
    assert bench.rows() == [(1,)]


@pytest.mark.parametrize("mode", ["logical"])
@pytest.mark.parametrize("is_taken", [False, True])
def test_the_library_goes_on_past_its_locks_time_only_if_they_are_still_its_own(bench, monkeypatch, is_taken):
    def take_slowly(settings, job_key, _, tables, holder):
        databases = take_locks(settings, job_key, 60, tables, holder)
        if is_taken:
            bench.server.query(f"DELETE FROM {bench.database}._lightning_web_locks")
        monkeypatch.setattr(library.time, "monotonic", lambda now=library.time.monotonic: now() + 99)
        return databases

    monkeypatch.setattr(library, "take_locks", take_slowly)
    with pytest.raises(TargetError, match="lost its locks") if is_taken else nullcontext():
        bench.load("(a INT)", "a\n1\n")
    assert bench.rows() == [(1,)] * (not is_taken)


def test_a_sql_mode_among_the_session_variables_is_the_jobs_own():
    tidb = build_settings({"tidb": {"sql-mode": "ANSI", "session-vars": {"SQL_MODE": "NO_ZERO_DATE"}}}).tidb
    assert (tidb.sql_mode, tidb.session_vars) == ("NO_ZERO_DATE", {})
