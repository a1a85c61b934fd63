"""Two jobs never write one table at once."""

from dataclasses import replace

import pytest

from dev.fleet import open_fleet, wait_until
from importer.config import build_settings
from importer.library import run_import
from importer.target.locks import TableLockedError, TableLocks
from importer.target.session import connect
from importer.target.table import TableName
from tests.recovery.support import ended, fresh, hold_up, report


@pytest.fixture
def locks(sql_target, database):
    sql_target.query(f"CREATE DATABASE {database}")
    settings = build_settings({"tidb": sql_target.settings()})
    with connect(settings) as one, connect(settings) as other:
        yield TableLocks(one, "a" * 32), TableLocks(other, "b" * 32)


def test_a_job_takes_all_its_tables_or_none(locks, database, sql_target):
    first, second = locks
    t, u = TableName(database, "t"), TableName(database, "u")
    first.take([t], "job 1", 60)
    with pytest.raises(TableLockedError, match=r"\.T: It is being written by job 1"):
        second.take([u, TableName(database, "T")], "job 2", 60)
    assert not second.renew([database], 60)
    assert second.take([u], "job 2", 60) == [database]
    first.release([database])
    assert second.renew([database], 60)
    second.release([database])
    assert sql_target.query(f"SHOW TABLES FROM {database}") == []


def test_an_expired_lock_passes_on_and_its_holder_finds_out(locks, database):
    first, second = locks
    first.take([TableName(database, "t")], "job 1", -1)
    assert second.take([TableName(database, "t")], "job 2", 60) == [database]
    assert not first.renew([database], 60)


def test_a_user_with_rights_to_one_database_waits_for_another_users_job(site, mariadb, make_workload):
    workload = make_workload(mariadb, "logical")
    database = workload.database
    mariadb.query(f"CREATE DATABASE {database}; GRANT ALL ON {database}.* TO {database} IDENTIFIED BY 'pw'")
    workload.document["tidb"] = replace(mariadb, user=database, password="pw").settings()
    with connect(build_settings({"tidb": mariadb.settings()})) as session:
        other = TableLocks(session, "a" * 32)
        other.take([TableName(database, "small")], "job 7 on db1", 60)
        job = site.run(workload.submit())
        assert job.summary == f"Waiting for {database}.small: It is being written by job 7 on db1."
        assert mariadb.query(f"SELECT COUNT(*) FROM {database}.keyless") == [(0,)]
        other.release([database])
    assert site.run(job).state == "succeeded"
    workload.check()


def test_a_user_who_may_not_keep_locks_is_warned(site, mariadb, make_workload):
    workload = make_workload(mariadb, "logical")
    user = workload.database
    mariadb.query(f"GRANT CREATE, DROP, SELECT, INSERT ON {user}.* TO {user} IDENTIFIED BY 'pw'")
    workload.document["tidb"] = replace(mariadb, user=user, password="pw").settings()
    job = site.run(workload.submit())
    assert job.state == "succeeded", job.summary
    assert f"Nothing keeps other imports out of {workload.database}" in report(job)
    workload.check()
    mariadb.query(f"DROP DATABASE {user}")
    assert "Nothing keeps other imports out" in str(run_import(build_settings(workload.document)).messages)


def test_a_worker_waits_for_another_installations_command_until_it_is_dead(
    simulator, make_workload, tmp_path, django_db_blocker
):
    workload = make_workload(simulator, "logical")
    arrived, go = hold_up(simulator, "sql", "^BEGIN")
    workload.document["lightning"] = {"region-concurrency": 1}
    with (
        django_db_blocker.unblock(),
        open_fleet(tmp_path / "one") as one,
        open_fleet(tmp_path / "two") as two,
    ):
        command = one.start_command(workload.document)
        two.start_worker()
        assert arrived.wait(120)
        job = workload.submit()
        assert f":{command.pid}." in wait_until(lambda: fresh(job).waiting_for)
        one.kill(command)
        go.set()
        assert ended(job).state == "succeeded", report(job)
    workload.check()
