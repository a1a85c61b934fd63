"""The job page's chart, prechecks, receipt and controls."""

import re
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from importer.sources.dump_position import read_dump_position
from importer.sources.storage import open_storage
from lightning_web.jobs.failure import Failure
from lightning_web.jobs.reports import throughput
from lightning_web.jobs.scheduler import lifecycle
from tests.frontend.support import add_tables, text_of, update

MIB = 2**20
DUMPLING = Path(__file__).parent.parent / "cases/dumpling-csv/source"


def test_the_chart_shows_the_true_rate_from_a_bounded_number_of_samples(operator, job, monkeypatch):
    start = timezone.now()
    update(job, state="running", started_at=start)
    monkeypatch.setattr(throughput, "MAX_SAMPLES", 10)
    for second in range(1, 100):
        monkeypatch.setattr(timezone, "now", lambda second=second: start + timedelta(seconds=second))
        job.done_bytes = 3 * MIB * second
        throughput.record(job)
    assert 5 <= job.samples.count() <= 10
    assert "peak 3.0 MiB/s, mean 3.0 MiB/s" in text_of(operator.get(f"/jobs/{job.pk}/"))


def test_failed_prechecks_come_first(operator, job):
    check = {"name": "schema", "passed": True, "fatal": False, "finding": "It fits.", "remedy": ""}
    update(job, checks=[check, check | {"name": "ticdc", "passed": False, "finding": "A feed runs."}])
    assert "Warning ticdc A feed runs. Passed schema It fits." in text_of(operator.get(f"/jobs/{job.pk}/"))


def test_the_log_is_searched(operator, job):
    for message in "An apple.", "A pear.":
        lifecycle.record(job.pk, "info", message)
    shown = text_of(operator.get(f"/jobs/{job.pk}/?text=APPLE"))
    assert ("apple" in shown, "pear." in shown.replace("appear", "")) == (True, False)


def test_a_failure_leads_to_the_field_of_its_setting(operator, job):
    lifecycle.fail(job.pk, Failure("BadValueError", "a.csv", "Bad.", "Set mydumper.csv.date-order."))
    assert f'href="/jobs/{job.pk}/clone/#id_date_order"' in operator.get(f"/jobs/{job.pk}/").text
    assert 'id="id_date_order"' in operator.get(f"/jobs/{job.pk}/clone/").text


def test_limits_are_changed_on_the_jobs_page(operator, job):
    url = f"/jobs/{job.pk}/limits/"
    assert "Steps at once:" in text_of(operator.post(url, {"region_concurrency": 0}, follow=True))
    operator.post(url, {"max_error": 7, "region_concurrency": ""})
    job.refresh_from_db()
    assert job.masked_settings["lightning"] == {"max-error": 7}


def test_a_half_ingested_table_can_be_emptied(operator, job):
    add_tables(job, 1, has_begun_ingest=True)
    update(job, state="failed")
    assert "1 table is half ingested" in text_of(operator.get(f"/jobs/{job.pk}/"))
    operator.post(f"/jobs/{job.pk}/tables/0/empty/", {"redo": ""})
    job.refresh_from_db()
    assert (job.state, job.tables.get().is_half_ingested) == ("queued", False)


def test_a_stopped_table_offers_the_action_that_errors_name(operator, job):
    add_tables(job, 1, has_begun_ingest=True)
    for state, action in ("failed", "Redo this table"), ("cancelled", "Empty the table"):
        update(job, state=state)
        assert action in text_of(operator.get(f"/jobs/{job.pk}/"))


def test_a_finished_table_is_offered_for_redoing_only_if_the_failure_asks_for_it(operator, job):
    add_tables(job, 2, settled_at=timezone.now(), mode="logical", rows_imported=7)
    lifecycle.fail(job.pk, Failure("SourceError", "shop.t1", "It has changed.", 'Choose "Redo this table".'))
    response = operator.get(f"/jobs/{job.pk}/")
    assert re.findall(r"/tables/(\d+)/empty/", response.text) == ["1"]
    assert "Next Choose “Redo this table” below" in text_of(response)


def test_a_dumps_position_is_read_from_its_metadata(tmp_path):
    assert read_dump_position(open_storage(DUMPLING), "metadata") == "tidb-binlog:471564674689138721"
    (tmp_path / "metadata").write_text(
        "SHOW MASTER STATUS:\n\tLog: b.01\n\tPos: 4\n\tGTID:a-1:1-5,\nb-2:7\n\nFinished"
    )
    assert read_dump_position(open_storage(tmp_path), "metadata") == "b.01:4 a-1:1-5,b-2:7"
