"""Lightning's addresses on the web server."""

import pytest
from rest_framework.test import APIClient

from lightning_web.jobs.failure import Failure
from lightning_web.jobs.models import Connection, ImportJob, Token
from lightning_web.jobs.permissions import roles
from lightning_web.jobs.scheduler import lifecycle
from tests.api.conftest import PASSWORD, admin, operator, root, stranger  # noqa: F401

# ruff: noqa: F811
SOURCE = "mydumper.data-source-dir = 'orders'\n"


def post(client, toml=SOURCE, query=""):
    return client.post(f"/tasks{query}", toml, content_type="application/x-www-form-urlencoded")


@pytest.mark.parametrize("path", ["/tasks", "/progress/task", "/pause", "/loglevel", "/metrics"])
def test_every_address_needs_a_token(operator, path):
    refused = APIClient().get(path)
    assert (refused.status_code, type(refused.json()["error"])) == (401, str)
    assert operator.get(path).status_code == 200


def test_a_posted_task_is_a_job_on_the_connection_and_the_storage_that_it_names(operator, root):
    toml = f"""
        lightning.file = 'ignored.log'
        tidb = {{ host = '127.0.0.1', user = 'root', password = 'unused' }}
        mydumper.data-source-dir = '{root / "orders"}'"""
    task_id = post(operator, toml).json()["id"]
    job = ImportJob.objects.get(pk=task_id)
    assert (job.connection.name, job.storage.name, job.path) == ("prod", "dumps", "orders")
    assert job.settings.tidb.password.get_secret_value() == PASSWORD
    assert operator.get("/tasks").json() == {"current": task_id, "queue": []}
    shown = operator.get(f"/tasks/{task_id}")
    assert shown.json()["mydumper"]["csv"]["separator"] == ","
    assert PASSWORD not in shown.content.decode()


@pytest.mark.parametrize(
    "toml",
    [
        SOURCE + "tidb.host = 'elsewhere.invalid'",
        SOURCE + "tidb.tls = 'false'",
        SOURCE + "tikv-importer.sorted-kv-dir = '{outside}'",
        "mydumper.data-source-dir = '{outside}'",
        "mydumper.data-source-dir = '{outside}/root/..'",
        "mydumper.data-source-dir = 's3://bucket/x?region=r'",
    ],
)
def test_a_posted_task_stays_within_what_was_granted(operator, tmp_path, toml):
    assert post(operator, toml.format(outside=tmp_path)).status_code == 403
    assert not ImportJob.objects.exists()


def test_a_choice_of_connections_is_left_to_the_caller(operator):
    Connection.objects.create(name="staging", host="127.0.0.1", port=1).users.add(operator.user)
    assert "?connection=NAME" in post(operator).json()["error"]
    assert (
        ImportJob.objects.get(pk=post(operator, query="?connection=staging").json()["id"]).target
        == "127.0.0.1:1"
    )


def test_others_neither_see_nor_steer_a_task(operator, stranger, admin):
    task_id = post(operator).json()["id"]
    assert [
        stranger.get(f"/tasks/{task_id}").status_code,
        stranger.delete(f"/tasks/{task_id}").status_code,
    ] == [404] * 2
    assert stranger.get("/metrics").content == b""
    assert (
        f'lightning_progress{{phase="total",task="{task_id}"}} 0.0' in admin.get("/metrics").content.decode()
    )
    admin.put("/pause")
    assert ImportJob.objects.get().state == "queued"


@pytest.mark.parametrize("limit", ["role", "scope"])
def test_a_viewer_and_a_read_only_token_change_nothing(operator, limit):
    task_id = post(operator).json()["id"]
    if limit == "role":
        roles.assign(operator.user, roles.Role.VIEWER)
    else:
        Token.objects.update(scope=Token.Scope.READ)
    replies = post(operator), operator.put("/pause"), operator.delete(f"/tasks/{task_id}")
    assert [reply.status_code for reply in replies] == [403] * 3


def test_a_token_for_imports_can_pause_resume_and_delete(operator):
    Token.objects.update(scope=Token.Scope.IMPORT)
    task_id = post(operator).json()["id"]
    operator.put("/pause")
    assert (operator.get("/pause").json(), ImportJob.objects.get().state) == ({"paused": True}, "paused")
    operator.put("/resume")
    assert ImportJob.objects.get().state == "queued"
    assert operator.delete(f"/tasks/{task_id}").json() == {}
    assert operator.get("/progress/task").json()["m"].startswith("Cancelled")


def test_a_failure_ends_the_progress_with_its_message(operator):
    assert operator.get("/progress/task").json() == {"t": None, "s": 0}
    lifecycle.fail(post(operator).json()["id"], Failure("SourceError", "a.csv", "It is cut off.", ""))
    assert operator.get("/progress/task").json() == {"t": None, "s": 2, "m": "a.csv: It is cut off."}


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("POST", "/tasks", "[[[", 400),
        ("POST", "/tasks", SOURCE + "tidb = 1", 400),
        ("POST", "/tasks", "", 400),
        ("GET", "/tasks/9999999999999999999", "", 404),
        ("PUT", "/tasks", "", 405),
        ("PATCH", "/tasks/1/front", "", 501),
        ("PUT", "/loglevel", '{"level": []}', 400),
        ("PUT", "/loglevel", '{"level": "debug"}', 501),
    ],
)
def test_a_refusal_has_lightnings_shape(operator, method, path, body, status):
    reply = operator.generic(method, path, body)
    assert (reply.status_code, type(reply.json()["error"])) == (status, str)
