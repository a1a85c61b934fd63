import base64
import hashlib
import hmac
import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.utils import timezone

from lightning_web.jobs.models import Connection, Delivery, ImportConfig, ImportJob
from lightning_web.jobs.reports import webhooks
from lightning_web.jobs.scheduler import lifecycle
from lightning_web.jobs.services import chores, submissions
from tests.api.conftest import refusal, submit

NIGHTLY = {"name": "nightly", "connection": "prod", "storage": "dumps", "path": "{kind}/{date}"}


@pytest.fixture
def receiver():
    """Answers with its `statuses` in turn, and keeps what it `received`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.statuses.pop(0))
            self.send_header("Location", server.url)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.url = [], f"http://127.0.0.1:{server.server_port}/hush"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def secret(admin, operator, receiver):
    """That of the webhook "chat", which a cancelled job is about to call."""
    hook = admin.post("/api/v1/webhooks/", {"name": "chat", "url": receiver.url, "users": ["operator"]})
    operator.post(submit(operator, webhook="chat").json()["url"] + "cancel/")
    return hook.json()["secret"]


def send_now():
    Delivery.objects.exclude(next_attempt_at=None).update(next_attempt_at=timezone.now())
    webhooks.send_due()


def test_a_webhook_is_signed_and_repeated_until_it_is_accepted(operator, receiver, secret):
    receiver.statuses = [500, 307, 204]
    for _ in range(4):
        send_now()
    headers, body = receiver.received[-1]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    expected = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, hashlib.sha256)
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(expected).decode()}"
    assert json.loads(body)["type"] == "job.cancelled"
    assert len({headers["webhook-id"] for headers, _ in receiver.received}) == 1
    [delivery] = operator.get("/api/v1/webhooks/chat/deliveries/").json()["results"]
    assert (delivery["attempts"], delivery["outcome"], delivery["next_attempt_at"]) == (3, "HTTP 204", None)


def test_a_webhook_waits_between_attempts_and_gives_up_in_the_end(receiver, secret):
    receiver.statuses = [500] * 20
    webhooks.send_due()
    webhooks.send_due()
    assert len(receiver.received) == 1
    for _ in range(15):
        send_now()
    assert len(receiver.received) == len(webhooks.RETRY_DELAYS_S) + 1


def test_a_job_names_only_a_granted_webhook_whose_secrets_stay_hidden(admin, operator, receiver, secret):
    shown = admin.get("/api/v1/webhooks/").content + admin.get("/api/v1/audit/").content
    assert b"hush" not in shown
    assert secret.encode() not in shown
    admin.patch("/api/v1/webhooks/chat/", {"users": []})
    assert refusal(submit(operator, webhook="chat"))[0] == 400
    assert refusal(submit(operator, webhook=receiver.url))[0] == 400


def test_a_repeated_idempotency_key_makes_no_second_job(operator, admin):
    def post(client, **changes):
        body = {"connection": "prod", "storage": "dumps", **changes}
        return client.post("/api/v1/jobs/", body, headers={"Idempotency-Key": "night-1"})

    first, again = post(operator), post(operator)
    assert (first.status_code, again.status_code, again.json()["id"]) == (201, 200, first.json()["id"])
    assert refusal(post(operator, name="other"))[0] == 409
    assert post(admin).status_code == 201


def test_waiting_ends_when_the_job_does(operator, monkeypatch):
    job = submit(operator).json()
    monkeypatch.setattr(submissions.time, "sleep", lambda _: lifecycle.cancel(job["id"], "Enough."))
    assert operator.get(job["url"], {"wait": 60}).json()["state"] == "cancelled"


def test_parameters_fill_a_configs_path_and_cannot_leave_the_storage(operator, root):
    (root / "orders" / "2025-02-03").mkdir()
    operator.post("/api/v1/configs/", NIGHTLY)

    def run(**parameters):
        return operator.post("/api/v1/jobs/", {"config": "nightly", "parameters": parameters})

    assert run(kind="orders", date="2025-02-03").json()["path"] == "orders/2025-02-03"
    assert "needs the parameter kind" in refusal(run())[1]
    assert "'dtae'" in refusal(run(kind="orders", dtae="x"))[1]
    assert refusal(run(kind="..", date="."))[0] == 403


def run_schedule():
    ImportConfig.objects.update(next_run_at=timezone.now() - timedelta(days=3))
    chores.run_due_configs()
    chores.run_due_configs()
    return ImportConfig.objects.get()


def test_a_schedule_runs_once_as_its_owner_and_says_why_it_did_not(operator, root):
    scheduled = NIGHTLY | {"schedule": "30 2 * * *", "parameters": {"kind": "orders"}}
    assert "T02:30:00" in operator.post("/api/v1/configs/", scheduled).json()["next_run_at"]
    assert "no such folder" in run_schedule().last_refusal
    (root / "orders" / str(timezone.localdate())).mkdir()
    assert run_schedule().last_job == ImportJob.objects.get(created_by=operator.user)
    assert "had not ended" in run_schedule().last_refusal
    ImportJob.objects.update(state="succeeded")
    Connection.objects.get().users.clear()
    assert "not granted" in run_schedule().last_refusal
    assert ImportJob.objects.count() == 1


def test_a_refused_run_calls_the_webhook_while_that_is_granted(admin, operator, receiver):
    admin.post("/api/v1/webhooks/", {"name": "chat", "url": receiver.url, "users": ["operator"]})
    scheduled = NIGHTLY | {"schedule": "30 2 * * *", "parameters": {"kind": "orders"}, "webhook": "chat"}
    config = operator.post("/api/v1/configs/", scheduled).json()
    run_schedule()
    operator.user.webhooks.clear()
    run_schedule()
    receiver.statuses = [200]
    send_now()
    [message] = [json.loads(body) for _, body in receiver.received]
    assert (message["type"], message["data"]) == ("config.refused", {"id": config["id"], "name": "nightly"})


def test_an_operators_config_cannot_borrow_an_administrators_rights(admin, operator, tmp_path):
    operator.post("/api/v1/configs/", {"name": "nightly", "connection": "prod", "path": str(tmp_path)})
    assert refusal(admin.post("/api/v1/jobs/", {"config": "nightly"}))[0] == 403
    admin.post("/api/v1/configs/", NIGHTLY | {"path": "orders"})
    assert admin.post("/api/v1/jobs/", {"config": "nightly"}).json()["path"] == "orders"


def test_an_idempotency_key_shows_no_job_that_is_no_longer_granted(operator):
    config = operator.post("/api/v1/configs/", NIGHTLY | {"path": "orders"}).json()
    body, headers = {"config": config["id"]}, {"Idempotency-Key": "once"}
    assert operator.post("/api/v1/jobs/", body, headers=headers).status_code == 201
    operator.user.connections.clear()
    assert refusal(operator.post("/api/v1/jobs/", body, headers=headers))[0] == 403


def test_a_job_is_not_warned_of_what_its_connection_supplies(operator):
    Connection.objects.update(status_port=1, pd_addr="127.0.0.1:1")
    submit(operator, settings={"post-restore": {"checksum": "off"}})
    [event] = ImportJob.objects.get().events.all()
    assert event.message.startswith("post-restore.checksum has no effect")


@pytest.mark.parametrize("schedule", ["nightly", "* * * * * *", "0 0 30 2 *"])
def test_a_schedule_that_cannot_run_is_refused(operator, schedule):
    response = operator.post("/api/v1/configs/", {"name": "x", "schedule": schedule})
    assert "five cron fields" in refusal(response)[1]


def test_a_check_is_a_job_that_writes_nothing_and_limits_can_change(operator):
    job = submit(operator, check_only=True).json()
    assert job["check_only"]
    assert (
        operator.post(f"{job['url']}limits/", {"max_error": 5}).json()["settings"]["lightning"]["max-error"]
        == 5
    )
    assert operator.get("/api/v1/jobs/?check_only=false").json()["count"] == 0
