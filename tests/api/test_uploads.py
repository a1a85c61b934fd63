from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.db.models import Q
from django.utils import timezone

from importer.errors import SourceError
from lightning_web.jobs.documents import nest
from lightning_web.jobs.models import ImportJob, Upload
from lightning_web.jobs.services import reviews, submissions, uploads
from tests.api.conftest import client_for, finish, load, put_file, refusal, submit, upload
from tests.preview.test_file import REPORT


def test_a_report_goes_from_upload_through_preview_and_repair_to_its_table(loader, sql_target, database):
    sql_target.query(f"CREATE DATABASE {database}")
    content = REPORT + "4;Bär;31.02.2024;1,00\r\n5;Öl;03.09.2024;viel\r\n".encode("cp1252")
    draft = {"connection": "prod", "upload": upload(loader, {"Q3 final (2).csv": content})}
    assert loader.post("/api/v1/preview/source/", draft).json()["files"][0]["fate"] == "unplaced"
    assert database in loader.get("/api/v1/connections/prod/databases/").json()
    preview = loader.post("/api/v1/preview/file/", draft).json()
    stated = {proposal["key"]: proposal["value"] for proposal in preview["proposals"]} | {
        "mydumper.target-table": f"{database}.q3",
        "mydumper.target-definition": "CREATE TABLE x (Nr INT, Kunde TEXT, Datum DATE, Betrag DECIMAL(9,2))",
        "lightning.max-error": 10,
    }
    draft["settings"] = nest(stated)
    assert loader.post("/api/v1/preview/file/", draft).json()["bad_rows"] == 2
    assert loader.post("/api/v1/preview/mode/", draft).json()["mode"] == "logical"
    assert not sql_target.query(f"SHOW TABLES FROM {database}")

    job = finish(loader, loader.post("/api/v1/jobs/", draft))
    assert (job["state"], job["rows_rejected"]) == ("succeeded_with_rejects", 2), job["summary"]
    rejects = loader.get(f"{job['url']}rejects/").json()["results"]
    download = loader.get(f"{job['url']}rejects/file/", {"table": f"{database}.q3"})
    assert "4;Bär;31.02.2024" in download.getvalue().decode()
    repairs = [
        {"id": each["id"], "text": each["text"].replace("31.02", "28.02").replace("viel", "2,50")}
        for each in rejects
    ]
    body = {"table": f"{database}.q3", "repairs": repairs}
    assert finish(loader, loader.post(f"{job['url']}rejects/reimport/", body))["state"] == "succeeded"
    assert refusal(loader.post(f"{job['url']}rejects/reimport/", body))[0] == 409
    [(count, total, last)] = sql_target.query(
        f"SELECT COUNT(*), SUM(Betrag), MAX(IF(Nr = 5, Kunde, '')) FROM {database}.q3"
    )
    assert (count, str(total), last) == (5, "1245.25", "Öl")


@pytest.fixture
def twins(loader, database):
    """A job with a reject in each of two tables whose names differ by an accent."""
    files = {}
    for name in "cafe", "café":
        files[f"{database}.{name}-schema.sql"] = b"CREATE TABLE t (id INT)"
        files[f"{database}.{name}.csv"] = f"id\n1\n{name}\n".encode()
    return load(loader, files, {"lightning": {"max-error": 2}})["url"]


def test_a_table_is_chosen_by_its_exact_name(loader, twins, database, monkeypatch):
    monkeypatch.setattr(reviews, "Q", lambda **_: Q(pk__gt=0))  # As a lax collation would.
    download = loader.get(f"{twins}rejects/file/", {"table": f"{database}.café"})
    assert download.getvalue().decode() == "id\ncafé\n"
    refused = loader.post(f"{twins}empty-table/", {"table": f"{database}.cafè"})
    assert (refused.status_code, refused.json()["error"]["problem"]) == (404, "The job has no such table.")


def test_a_reimport_can_be_waited_for(loader, twins, database, monkeypatch):
    monkeypatch.setattr(submissions, "wait_for_end", waits := Mock())
    job = loader.post(f"{twins}rejects/reimport/?wait=30", {"table": f"{database}.cafe"}).json()
    waits.assert_called_once_with(ImportJob.objects.get(pk=job["id"]), 30)


def test_a_definition_creates_only_the_target_table(loader, sql_target, database):
    definition = f"CREATE TABLE {database}.other (a INT); DROP DATABASE {database}"
    source = {"target-table": f"{database}.t", "target-definition": definition}
    load(loader, {"any.csv": b"a\n1\n"}, {"mydumper": source})
    tables = {name for (name,) in sql_target.query(f"SHOW TABLES FROM {database}")}
    assert {name for name in tables if not name.startswith("_lightning")} == {"t"}


@pytest.mark.parametrize(
    "name", ["../x", "/x", "a//b", "a\\b", "a\tb", "\u202ecsv.x", "é" * 128, "a/" * 8 + "b"]
)
def test_a_name_that_is_no_plain_path_is_refused(operator, name):
    number = upload(operator, {})
    assert "cannot name a file" in refusal(put_file(operator, number, name, b"1"))[1]


def test_files_can_be_replaced_and_removed(operator):
    number = upload(operator, {"a/b.csv": b"1", "c.csv": b"1"})
    put_file(operator, number, "a/b.csv", b"123")
    assert refusal(put_file(operator, number, "a", b"1"))[0] == 400
    assert operator.delete(f"/api/v1/uploads/{number}/files/c.csv").status_code == 204
    assert operator.get(f"/api/v1/uploads/{number}/").json()["files"] == [{"name": "a/b.csv", "size": 3}]


def test_the_limits_on_a_file_and_on_a_user_hold(operator, settings):
    settings.UPLOAD_MAX_BYTES, settings.UPLOAD_QUOTA_BYTES = 10, 15
    upload(operator, {"a.csv": bytes(10)})
    number = upload(operator, {})
    assert refusal(put_file(operator, number, "b.csv", bytes(11)))[0] == 413
    assert "Your uploads" in refusal(put_file(operator, number, "b.csv", bytes(6)))[1]


def test_a_file_that_is_cut_off_leaves_nothing(operator, settings):
    folder = uploads.create_upload(operator.user)
    with pytest.raises(SourceError, match="but 2 arrived"):
        uploads.store_file(folder, "a.csv", 3, [b"12"], by=operator.user)
    assert not uploads.list_files(folder)
    assert not list(settings.FILE_UPLOAD_TEMP_DIR.iterdir())


def test_an_upload_is_its_owners_and_is_fixed_while_a_job_reads_it(operator):
    number, other = upload(operator, {"a.b.csv": b"1"}), client_for("other")
    assert refusal(put_file(other, number, "x.csv", b"1"))[0] == 404
    assert refusal(other.post("/api/v1/preview/source/", {"upload": number}))[0] == 400
    assert submit(operator, storage=None, path="", upload=number).status_code == 201
    assert refusal(put_file(operator, number, "x.csv", b"1"))[0] == 409


def test_an_idle_upload_is_removed_unless_a_job_still_needs_it(operator):
    idle, needed = upload(operator, {"a.b.csv": b"1"}), upload(operator, {"a.b.csv": b"1"})
    submit(operator, storage=None, path="", upload=needed)
    ImportJob.objects.update(state="failed")
    Upload.objects.update(used_at=timezone.now() - timedelta(days=8))
    fresh = upload(operator, {})
    uploads.remove_expired()
    assert {each.pk: each.folder.exists() for each in Upload.objects.all()} == {
        idle: False,
        needed: True,
        fresh: True,
    }


def test_a_storage_is_browsed_only_within_itself(operator):
    assert operator.get("/api/v1/storages/dumps/browse/").json()["items"][0]["name"] == "orders"
    assert refusal(operator.get("/api/v1/storages/dumps/browse/?path=.."))[0] == 403
