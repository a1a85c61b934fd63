"""Several worker processes, with Redis as the broker and PostgreSQL or MariaDB for their records."""

import time
from contextlib import ExitStack

import pytest
import redis
from celery import Celery
from django import db

from dev.fleet import LEASE_S, open_fleet, wait_until
from dev.servers import throwaway_postgres, throwaway_redis
from lightning_web.jobs.models import Worker
from lightning_web.jobs.scheduler.tasks import TASK
from tests.recovery.support import ended, fresh, hold_up, report


@pytest.fixture
def broker():
    with throwaway_redis() as service:
        yield service


@pytest.fixture
def postgres():
    with throwaway_postgres() as service:
        yield service


@pytest.fixture
def make_fleet(tmp_path, broker, django_db_blocker, settings):
    settings.LEASE_S = LEASE_S  # For `Worker.is_alive` in this process.
    with django_db_blocker.unblock(), ExitStack() as stack:
        yield lambda url="": stack.enter_context(open_fleet(tmp_path, url, broker.url))


@pytest.fixture(params=["postgres", "mariadb"])
def records_url(request, mariadb):
    if request.param == "postgres":
        return request.getfixturevalue("postgres").url
    return mariadb.new_database_url("records")


def start_workers(fleet, *environments, threads=1):
    workers = [fleet.start_worker(threads=threads, **environment) for environment in environments]
    wait_until(lambda: all(Worker.objects.filter(name__endswith=f":{w.pid}").exists() for w in workers))
    return workers


def workers_of(job, table):
    steps = job.checkpoints.filter(table_index=job.tables.get(table=table).position)
    return set(steps.exclude(worker="").values_list("worker", flat=True))


def test_one_table_spreads_over_workers_that_join_and_die(
    records_url, make_fleet, broker, mariadb, make_workload
):
    fleet, workload = make_fleet(records_url), make_workload(mariadb, "logical", rows=4000)
    first, _ = start_workers(fleet, {}, {})
    job = workload.submit()
    chunks = job.checkpoints.filter(kind="LoadChunk", state="done")
    wait_until(lambda: chunks.values("worker").distinct().count() == 2)
    fleet.kill(first)
    start_workers(fleet, {})
    assert ended(job).state == "succeeded", job.summary
    assert max(len(workers_of(job, table)) for table in ("keyless", "numbered")) >= 2
    assert redis.from_url(broker.url).info("commandstats")["cmdstat_lpush"]["calls"]
    wait_until(lambda: [worker.is_alive for worker in Worker.objects.all()].count(False) == 1)
    assert {(worker.threads, bool(worker.host and worker.version)) for worker in Worker.objects.all()} == {
        (1, True)
    }
    workload.check()


def test_a_job_outlasts_crashes_of_the_broker_and_of_its_own_database(
    postgres, make_fleet, broker, mariadb, make_workload
):
    fleet, workload = make_fleet(postgres.url), make_workload(mariadb, "logical", rows=4000)
    workers = start_workers(fleet, {}, threads=2)
    job = workload.submit()
    imported = wait_until(lambda: fresh(job).rows_imported)
    broker.stop()
    wait_until(lambda: fresh(job).rows_imported > imported)
    assert job.is_active
    postgres.stop()
    db.connection.close()
    postgres.start()
    broker.start()
    assert ended(job).state == "succeeded", job.summary
    assert all(worker.is_alive() for worker in workers)
    wait_until(lambda: any(each["cmd"] == "brpop" for each in redis.from_url(broker.url).client_list()))
    workload.check()


def test_without_a_shared_disk_a_table_stays_on_one_host_until_that_is_lost(
    postgres, make_fleet, simulator, make_workload, tmp_path
):
    fleet, workload = make_fleet(postgres.url), make_workload(simulator, "physical")
    hosts = [{"LIGHTNING_WEB_SCRATCH": str(tmp_path / f"disk-{number}")} for number in range(2)]
    workers = {f"{worker.pid}": worker for worker in start_workers(fleet, *hosts)}
    arrived, go = hold_up(simulator, "ingest")
    job = workload.submit()
    assert arrived.wait(120)
    wait_until(lambda: fresh(job).tables_done == 3)
    assert all(len(workers_of(job, table.table)) == 1 for table in job.tables.all())
    [stuck] = job.tables.filter(settled_at=None)
    [name] = workers_of(job, stuck.table)
    fleet.kill(workers[name.rpartition(":")[2]])
    go.set()
    assert ended(job).state == "succeeded", job.summary
    assert f"The source of {stuck.name} is read again." in report(job)
    workload.check()


def test_a_small_job_is_not_stuck_behind_a_huge_one(make_fleet, simulator, mariadb, make_workload):
    fleet = make_fleet()
    simulator.faults.before("sql", lambda text: text == "COMMIT" and time.sleep(0.2))
    huge, small = make_workload(simulator, "logical", rows=50_000), make_workload(mariadb, "logical", rows=20)
    start_workers(fleet, {})
    huge_job = huge.submit()
    wait_until(lambda: fresh(huge_job).rows_imported)
    small_job = small.submit()
    redis_app = Celery(broker=fleet.environment["LIGHTNING_WEB_BROKER_URL"], set_as_current=False)
    for _ in range(2):  # The message arrives twice.
        redis_app.send_task(TASK, [small_job.pk])
    assert ended(small_job).state == "succeeded"
    assert fresh(huge_job).state == "running"
    small.check()
