"""Conflicts and bad rows in real jobs, which are stored, stopped and resumed."""

import pytest

from importer.config import build_settings
from importer.steps import small_table
from importer.steps.step import STEP_KINDS
from lightning_web.jobs.models import ConflictRecord, RejectedRow
from lightning_web.jobs.reports import exports
from lightning_web.jobs.scheduler.core import load_core
from lightning_web.jobs.scheduler.foreground import Foreground
from lightning_web.jobs.services import steering
from tests.imports.conftest import Bench
from tests.imports.support import document_for
from tests.imports.test_conflicts import TWO_KEYS, csv, fill, under


@pytest.fixture
def bench(sql_target, database, tmp_path, transactional_db, monkeypatch):
    monkeypatch.setattr(small_table, "MAX_SOURCE_BYTES", 0)
    return Bench(sql_target, "logical", database, tmp_path / "source")


def run(bench, extra):
    settings = build_settings(document_for(bench.server, bench.folder, bench.mode, extra))
    foreground = Foreground(settings, load_core(print))
    with foreground.open_job() as job:
        foreground.run(job, watch=lambda job: None)
    return job


def counts(job):
    return job.rows_read, job.rows_imported, job.rows_rejected, job.rows_lost


def test_a_job_past_the_threshold_resumes_once_that_is_raised(bench):
    bench.write(TWO_KEYS, csv([(1, None, note) for note in range(3)]))

    stopped = run(bench, under("replace", threshold=1))
    job = run(bench, under("replace", threshold=2))

    assert "conflict.threshold is 1" in stopped.failure.problem
    assert (job.pk, job.state, counts(job)) == (stopped.pk, "succeeded", (3, 1, 0, 2))
    records = ConflictRecord.objects.values_list("key", "lost_line", "kept_line", "kept_values", "reviewed")
    assert list(records) == [
        ({"id": "1"}, 2, 3, {"id": "1", "name": None, "note": "1"}, False),
        ({"id": "1"}, 3, 4, {"id": "1", "name": None, "note": "2"}, False),
    ]


def test_a_stopped_job_takes_higher_limits(bench):
    bench.write(TWO_KEYS, csv([(1, None, 1), (1, None, 2)]))
    job = run(bench, under("ignore", threshold=0))

    steering.change_limits(job, by=None, threshold="unlimited", max_error=4)

    stored = type(job).objects.get().settings
    assert (stored.conflict.limit, stored.lightning.max_error) == (2**63 - 1, 4)


def test_rejects_come_back_as_a_file_for_a_follow_up_job(bench, tmp_path):
    bench.write(
        TWO_KEYS, csv([(1, "a", 1), (2, "é", "x")]).encode("latin1"), csv([(3, "c", "x"), (4, "d", 4)])
    )
    settings = {"lightning": {"max-error": 2}, "mydumper": {"data-character-set": "latin1"}}

    job = run(bench, settings)

    assert (job.state, counts(job)) == ("succeeded_with_rejects", (4, 2, 2, 0))
    assert list(RejectedRow.objects.values_list("line", "column", "value")) == [
        (3, "note", "x"),
        (2, "note", "x"),
    ]
    [file] = exports.reject_files(job.tables.get())
    bench.folder = tmp_path / "repaired"
    bench.folder.mkdir()
    (bench.folder / file.name).write_bytes(b"".join(file.content()).replace(b"x", b"0"))
    assert run(bench, settings).state == "succeeded"
    assert bench.rows("name", "id") == [("a",), ("é",), ("c",), ("d",)]


@pytest.mark.parametrize("check", ["", ", CHECK (note < 90)"], ids=["by the ledger", "in order"])
def test_steps_that_run_twice_change_nothing(bench, monkeypatch, check):
    def twice(run_once):
        def run_twice(step, context):
            run_once(step, context)
            context.token += "0"
            return run_once(step, context)

        return run_twice

    columns = TWO_KEYS.removesuffix(")") + f"{check})"
    fill(bench, columns, [(1, "a", 0), (7, "z", 0)])
    bench.write(columns, csv([(1, "b", 1), (2, "b", 2), (3, "c", "x")]), csv([(4, "d", 4), (4, "e", 5)]))
    load_core(print).step_kind("LoadInOrder")
    for name in (
        "SiftChunk",
        "SettleConflicts",
        "StartChunks",
        "LoadChunk",
        "LoadInOrder",
        "RecordConflicts",
    ):
        monkeypatch.setattr(STEP_KINDS[name], "run", twice(STEP_KINDS[name].run))

    lightning = {"max-error": 1, "task-info-schema-name": bench.database}
    job = run(bench, under("replace", threshold=3) | {"lightning": lightning})

    assert (job.error, bench.rows()) == (None, [(2, "b", 2), (4, "e", 5), (7, "z", 0)])
    assert (ConflictRecord.objects.count(), RejectedRow.objects.count()) == (3, 1)
    for table, count in (("conflict_view", 3), ("type_error_v2", 1)):
        assert bench.server.query(f"SELECT COUNT(*) FROM {bench.database}.{table}")[0][0] == count
