import re
from datetime import timedelta

import pytest
from django import db
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from importer.config import parse_toml
from importer.steps.step import Phase
from lightning_web.jobs.failure import Failure
from lightning_web.jobs.models import ImportJob
from lightning_web.jobs.scheduler import lifecycle
from tests.frontend.support import HTMX, add_tables, text_of, update


def page(client, job, query="", **options):
    return client.get(f"/jobs/{job.pk}/{query}", **options)


def start(job, **changes):
    now = timezone.now()
    update(job, **{"state": "running", "started_at": now, "heartbeat_at": now} | changes)


def add_jobs(job, count, **changes):
    fields = {name: getattr(job, name) for name in ("connection", "storage", "created_by", "mode")}
    ImportJob.objects.bulk_create(ImportJob(**fields | changes) for _ in range(count))


def listed(response):
    return [int(pk) for pk in re.findall(r'id="job-(\d+)"', response.text)]


def test_an_empty_list_shows_each_user_how_to_start(admin, stranger):
    assert "Add a connection" in text_of(admin.get("/"))
    assert "Ask an administrator to grant you a connection" in text_of(stranger.get("/"))


def test_the_list_is_searched_filtered_and_paged_by_its_url(operator, job):
    add_jobs(job, 60, name="Nightly", state="failed")
    assert listed(operator.get("/?q=shop")) == [job.pk]
    assert listed(operator.get(f"/?q=%23{job.pk}")) == [job.pk]
    assert listed(operator.get("/?mode=physical")) == []
    assert 'href="/?state=failed&amp;page=2#jobs"' in operator.get("/?state=failed").text
    assert len(listed(operator.get("/?state=failed&page=2"))) == 10


@pytest.mark.parametrize("query", ["page=x&log=-1&tables=99", "state=x&level=x&show=x", "q=%00&table=%00"])
def test_nonsense_in_the_url_is_harmless(operator, job, query):
    assert listed(operator.get(f"/?{query}")) == [job.pk]
    assert page(operator, job, f"?{query}").status_code == 200


def test_a_running_job_shows_its_progress_in_the_page_and_the_tab(operator, job):
    add_tables(job, 2, done_bytes=410)
    start(job, source_bytes=100 * 2**20, done_bytes=41 * 2**20, rate_bytes_per_s=2**20)
    response = page(operator, job)
    assert "<title>Running 41% · Shop" in response.text
    for expected in "about 59 s left", "41.0 MiB of 100.0 MiB", "1.0 MiB/s", "Last heartbeat", "Load, 41%":
        assert expected in text_of(response)
    assert "as INSERT statements" in text_of(response)


def test_a_silent_worker_shows_as_stalled(operator, job):
    start(job, heartbeat_at=timezone.now() - timedelta(minutes=5))
    assert "<title>Stalled" in page(operator, job).text


def test_polling_stops_once_the_job_has_ended_and_import_mode_is_off(operator, job):
    start(job, import_mode="on")
    assert "hx-trigger" in page(operator, job).text
    update(job, state="succeeded")
    assert page(operator, job, headers=HTMX).status_code == 200
    update(job, import_mode="off")
    last = page(operator, job, headers=HTMX)
    assert last.status_code == 286
    assert "TiKV is back in normal mode" in last.text
    assert "<html" not in last.text
    assert "hx-trigger" not in page(operator, job).text
    assert operator.get("/", headers=HTMX).status_code == 286


def test_a_failure_is_the_headline(operator, job):
    lifecycle.fail(job.pk, Failure("BadValueError", "a.csv, line 3", "'N/A' is no DATE.", "Set null."))
    assert "Failed a.csv, line 3: 'N/A' is no DATE. Fix Set null. Next" in text_of(page(operator, job))


@pytest.mark.parametrize(
    ("kind", "advice", "action"),
    [("BadValueError", "empty the tables", "clone"), ("TargetError", "resume the job", "resume")],
)
def test_the_next_action_suits_the_failure(operator, job, kind, advice, action):
    update(job, rows_imported=5)
    lifecycle.fail(job.pk, Failure(kind, "", "It went wrong.", ""))
    response = page(operator, job)
    assert advice in text_of(response)
    assert re.findall(r'id="(\w+)" class="[^"]*primary', response.text) == [action]
    assert "That job imported 5 rows" in text_of(page(operator, job, "clone/"))


def test_a_failed_check_has_the_button_that_its_advice_names(operator, job):
    update(job, check_only=True)
    lifecycle.fail(job.pk, Failure("BadValueError", "", "It went wrong.", ""))
    assert re.search("clone the job.* Resume Clone", text_of(page(operator, job)))


def test_a_half_ingested_table_is_marked_as_unusable(operator, job):
    add_tables(job, 1, Phase.INGEST, has_begun_ingest=True)
    update(job, state="paused", mode="physical")
    assert "Half ingested: do not use" in text_of(page(operator, job))


def test_a_finished_job_is_a_receipt(operator, job):
    rounded = {"column": "price", "reason": "rounded", "count": 12, "examples": ["1.005"]}
    receipt = {"settled_at": timezone.now(), "mode": "logical", "rows_read": 1500, "rows_imported": 1500}
    add_tables(job, 60, **receipt)
    add_tables(job, 1, **receipt, next_id=2**64 - 1, checksum="c0ffee", adjustments=[rounded])
    start(job)
    lifecycle.succeed(job.pk)
    assert "In 1 table, some values were adjusted" in text_of(page(operator, job))
    text = text_of(page(operator, job, "?show=adjusted"))
    for expected in "91,500 rows", "by operator", "load 3.0 s", "c0ffee", f"Next id {2**64 - 1}":
        assert expected in text
    assert "price: 12 values were rounded (1.005)" in text
    assert re.findall(r"shop\.t\d+", text) == ["shop.t60"]
    assert re.findall(r"shop\.t\d+", page(operator, job, "?table=p.T17").text) == ["shop.t17"]


def test_a_check_is_not_called_an_import(operator, job):
    add_tables(job, 1, settled_at=timezone.now(), mode="check", rows_read=7)
    start(job, check_only=True)
    lifecycle.succeed(job.pk)
    assert "<title>Checked" in page(operator, job).text
    assert "nothing was written" in text_of(page(operator, job))


@pytest.mark.parametrize(
    ("state", "offered"),
    [
        ("running", ["pause", "clone", "cancel"]),
        ("paused", ["resume", "clone", "cancel"]),
        ("succeeded", ["clone"]),
        ("cancelled", ["clone"]),
    ],
)
def test_only_the_actions_that_apply_are_offered(operator, job, state, offered):
    update(job, state=state)
    assert re.findall(r'id="(pause|resume|clone|cancel)"', page(operator, job).text) == offered


def test_a_job_is_paused_resumed_and_after_a_question_cancelled(operator, job):
    assert "cannot be resumed" in text_of(page(operator, job, "cancel/"))
    for action, state in ("pause", "paused"), ("resume", "queued"), ("cancel", "cancelled"):
        operator.post(f"/jobs/{job.pk}/{action}/")
        assert ImportJob.objects.get().state == state
    assert "The job cannot be paused" in text_of(operator.post(f"/jobs/{job.pk}/pause/", follow=True))


def test_the_log_is_filtered_by_level_and_downloads_in_order(operator, job):
    for level in "info", "warning", "error":
        lifecycle.record(job.pk, level, f"line-of-{level}")
    assert re.findall(r"line-of-(\w+)", page(operator, job, "?level=warning").text) == ["error", "warning"]
    log = page(operator, job, "log/").getvalue().decode()
    assert re.findall(r"\[(\w+)\] line-of", log) == ["INFO", "WARNING", "ERROR"]


def test_settings_download_as_toml_with_secrets_masked(operator, job):
    assert parse_toml(page(operator, job, "settings/").text)["tidb"]["password"] == "********"


def test_the_number_of_queries_does_not_grow_with_the_data(admin, operator, job):
    def queries():
        with CaptureQueriesContext(db.connection) as captured:
            for client in admin, operator:
                client.get("/")
                page(client, job)
                page(client, job, headers=HTMX)
        return len(captured)

    add_tables(job, 1)
    lifecycle.record(job.pk, "info", "A line.")
    with_little = queries()
    add_jobs(job, 300)
    add_tables(job, 300)
    for _ in range(60):
        lifecycle.record(job.pk, "info", "A line.")
    assert queries() == with_little <= 55
