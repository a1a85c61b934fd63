"""A new job meets the rows of an unfinished one, of which only the records may be left."""

import shutil

import pytest

from lightning_web.jobs.models import TableImport
from tests.recovery.support import spoil


@pytest.fixture
def workload(site, make_workload, mariadb):
    """Its command has failed part of the way, and the source has been mended."""
    workload = make_workload(mariadb, "logical")
    workload.document["mydumper"]["filter"] = [f"{workload.database}.keyless"]
    mend = spoil(workload.path("keyless.csv"), 500)
    assert site.command(workload.document).state == "failed"
    mend()
    return workload


def count(workload):
    return workload.server.query(f"SELECT COUNT(*) FROM {workload.database}.keyless")[0][0]


@pytest.mark.parametrize("change", ["no checkpoints", "no checkpoints, after a kill", "a copy"])
def test_a_rerun_that_is_a_new_job_doubles_no_row(site, workload, change):
    document, left = workload.document, count(workload)
    if change == "a copy":
        document["mydumper"]["data-source-dir"] = shutil.copytree(workload.folder, f"{workload.folder}-copy")
    else:
        document["checkpoint"] = {"enable": False}
    if change.endswith("kill"):
        TableImport.objects.update(rows_imported=0)  # It died before it could report them.
    for _ in range(2):
        assert "holds rows of an unfinished import, job " in str(site.command(document).failure)
        assert count(workload) == left > 0
    workload.server.query(f"TRUNCATE TABLE {workload.database}.keyless")
    assert (site.command(document).state, count(workload)) == ("succeeded", len(workload.rows))
    assert (site.command(document).state, count(workload)) == ("succeeded", 2 * len(workload.rows))


def test_on_tidb_a_table_that_was_truncated_and_filled_again_may_be_added_to(site, make_workload, simulator):
    workload = make_workload(simulator, "logical")
    workload.document["mydumper"]["filter"] = [f"{workload.database}.keyless"]
    workload.document["checkpoint"] = {"enable": False}
    mend = spoil(workload.path("keyless.csv"), 500)
    site.command(workload.document)
    mend()
    assert "unfinished import" in str(site.command(workload.document).failure)
    simulator.query(f"TRUNCATE TABLE {workload.database}.keyless")
    simulator.query(f"INSERT INTO {workload.database}.keyless VALUES (-1, 'theirs')")
    assert (site.command(workload.document).state, count(workload)) == ("succeeded", len(workload.rows) + 1)
