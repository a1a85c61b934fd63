"""Scratch files that cannot be written, vanish or are damaged."""

import gzip
import io
import os
import shutil
from types import SimpleNamespace

import pytest

from importer.config import build_settings
from importer.errors import ScratchError
from importer.scratch import direct
from importer.steps.physical.quota import require_room
from lightning_web.jobs.scheduler import lifecycle, recovery
from tests.recovery.support import fresh, once_before, report, steps_of

physical = pytest.mark.parametrize("mode", ["physical"])


def folder_of(site, job):
    return site.core.scratch(job.settings, fresh(job).key)


def flip_bytes(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        path.write_bytes(bytes(byte ^ 1 for byte in path.read_bytes()))


def cut_short(folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        os.truncate(path, path.stat().st_size // 2)


def test_a_full_disk_stops_the_job_with_that_reason_and_it_resumes(site, workload, monkeypatch):
    workload.document["lightning"] = {"skip-checks": ["schema"]}
    job = workload.submit()
    with monkeypatch.context() as patch:
        patch.setattr(direct, "create_scratch_file", lambda path: io.FileIO("/dev/full", "w"))
        failure = site.run(job).failure
    assert failure.kind == "ScratchError"
    assert "No space left on device. Free some space" in failure.message
    assert site.resume(job).state == "succeeded"
    workload.check()


@physical
@pytest.mark.parametrize("harm", [shutil.rmtree, flip_bytes])
def test_runs_that_are_lost_during_the_ingest_are_encoded_again(site, workload, harm):
    job = workload.submit()

    def pause_in_indexed_table():
        if job.tables.get(table="numbered").is_half_ingested:
            lifecycle.pause(job.pk, "Paused.")

    workload.server.faults.before("ingest", pause_in_indexed_table)
    assert site.run(job).state == "paused"
    workload.server.faults.hooks.clear()
    harm(folder_of(site, job))
    assert site.resume(job).state == "succeeded", job.summary
    assert "is read again." in report(job)
    workload.check()


@pytest.mark.parametrize("harm", [shutil.rmtree, cut_short])
def test_the_lost_pieces_of_a_dump_are_cut_again_and_no_row_is_doubled(site, simulator, make_workload, harm):
    workload = make_workload(simulator, "logical")
    script = f"CREATE DATABASE {workload.database};\nUSE {workload.database};\n"
    for table in "keyless", "packed":
        script += f"CREATE TABLE {table} (n INT, word VARCHAR(40));\n"
        script += "".join(f"INSERT INTO {table} VALUES ({n},'{word}');\n" for n, word in workload.rows)
        for path in workload.folder.glob(f"*.{table}*"):
            path.unlink()
    (workload.folder / "dump.sql.gz").write_bytes(gzip.compress(script.encode()))
    job = workload.submit()
    once_before(simulator, "sql", lambda: lifecycle.pause(job.pk, "Paused."), "INTO .*keyless")
    assert site.run(job).state == "paused"
    finished = steps_of(job, "numbered")
    harm(folder_of(site, job))
    assert site.resume(job).state == "succeeded", job.summary
    assert report(job).count("is read again.") == 1
    assert steps_of(job, "numbered") == finished
    workload.check()


@physical
def test_scratch_that_keeps_vanishing_fails_the_job(site, workload):
    job = workload.submit()
    workload.server.faults.before("write", lambda: shutil.rmtree(folder_of(site, job), ignore_errors=True))
    assert "keep getting lost" in site.run(job).failure.problem
    assert job.tables.filter(repeats=recovery.MAX_REPEATS + 1).exists()


def test_files_that_await_removal_do_not_use_up_the_quota(tmp_path):
    context = SimpleNamespace(
        scratch=tmp_path, settings=build_settings({"tikv-importer": {"disk-quota": 100}})
    )
    (tmp_path / "left.spent").mkdir()
    (tmp_path / "left.spent" / "run").write_bytes(bytes(100))
    require_room(context)
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "run").write_bytes(bytes(100))
    with pytest.raises(ScratchError, match="reaches the quota"):
        require_room(context)
