"""`status-addr` and server mode, over real sockets."""

import re
import signal
import socket
import ssl
from email.message import Message

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from importer.config import build_settings
from lightning_web.cli.listener import is_trusted
from lightning_web.cli.tasks import lay_over
from tests.cli.conftest import ROWS, held_up, wait_until
from tests.simulator.certificates import make_certificates

LISTEN = ["-status-addr", "127.0.0.1:0"]


def connect(process, **options):
    url = next(match[1] for line in process.stdout if (match := re.match(r"Listening at (\S+)", line)))
    return httpx.Client(base_url=url, trust_env=False, timeout=60, **options)


def progress_at_end(http):
    wait_until(lambda: http.get("/tasks").json() == {"current": None, "queue": []})
    return http.get("/progress/task").json()


def test_server_mode_runs_posted_tasks_in_the_order_asked(commands, command, database, source, count_rows):
    process = commands.start(*command, *LISTEN, "-server-mode")
    http, table = connect(process), f"`{database}`.`items`"
    assert http.get("/progress/task").json() == {"t": None, "s": 0}
    http.put("/pause")
    tasks = ["", "tidb.user = 'nobody'", "mydumper.data-source-dir = '/no/such/folder'"]
    good, unwanted, bad = (http.post("/tasks", content=toml).json()["id"] for toml in tasks)
    assert http.patch(f"/tasks/{bad}/front").json() == http.delete(f"/tasks/{unwanted}").json() == {}
    assert http.get("/tasks").json() == {"current": None, "queue": [bad, good]}
    assert http.get(f"/tasks/{good}").json()["mydumper"]["data-source-dir"] == str(source)
    assert http.get(f"/tasks/{unwanted}").status_code == 404

    http.put("/resume")
    assert "/no/such/folder" in wait_until(lambda: http.get("/progress/task").json().get("m"))
    wait_until(lambda: http.get("/tasks").json() == {"current": None, "queue": [good]})
    assert http.get("/pause").json() == {"paused": True}
    assert "folder" not in http.get("/progress/task", headers={"Origin": "null"}).json()["m"]

    http.put("/resume")
    size = (source / f"{database}.items.csv").stat().st_size
    assert progress_at_end(http) == {"t": {table: {"w": size, "z": size, "s": 2}}, "s": 2}
    assert count_rows() == ROWS
    assert http.get("/progress/table", params={"t": table}).json()["Status"] == 210
    assert http.get("/progress/table", params={"t": "other"}).status_code == 404
    metrics = http.get("/metrics").text
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
    }
    assert values["lightning_rows", "restored", table] == ROWS
    assert values["lightning_bytes", "restored"] == values["lightning_bytes", "total_restore"] == size
    assert values["lightning_chunks", "finished"] == values["lightning_progress", "total"] == 1

    http.put("/loglevel", json={"level": "warn"})
    assert http.get("/loglevel").json() == {"level": "warn"}
    process.terminate()
    assert (process.wait(), process.stdout.readlines()[-1]) == (0, "tidb lightning exit successfully\n")


def test_a_token_over_tls_decides_who_may_post(commands, command, tmp_path):
    files = make_certificates(tmp_path)
    commands.environment["LIGHTNING_IMPORT_TOKEN"] = "open sesame"
    process = commands.start(*command, *LISTEN, "-server-mode", "-cert", files.cert, "-key", files.key)
    http = connect(process, verify=ssl.create_default_context(cafile=files.ca))
    assert http.base_url.scheme == "https"
    assert [http.get(path).status_code for path in ("/metrics", "/progress/task", "/tasks/1")] == [
        200,
        200,
        403,
    ]
    assert [http.post("/tasks").status_code, http.put("/pause").status_code] == [403, 403]
    http.headers["Authorization"] = "Bearer open sesame"
    http.put("/pause")
    task_id = http.post("/tasks").json()["id"]
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    assert f"never began: {task_id}" in process.stderr.read()


def test_a_paused_import_resumes_and_loads_each_row_once(commands, command, blocker, count_rows):
    process = commands.start(*command, *LISTEN, "-enable-checkpoint=false")
    http = connect(process)
    with held_up(blocker, process):
        assert http.post("/tasks").status_code == 501
        http.put("/pause")
        assert any(line.startswith("Paused") for line in process.stdout)
        assert http.get("/progress/task").json()["s"] == 1
    http.put("/resume")
    assert (process.wait(), count_rows()) == (0, ROWS)


def test_a_deleted_import_is_no_success(commands, command, blocker):
    process = commands.start(*command, *LISTEN)
    http = connect(process)
    with held_up(blocker, process):
        http.delete(f"/tasks/{http.get('/tasks').json()['current']}")
        assert (process.wait(), process.stdout.readlines()[-1]) == (1, "tidb lightning canceled\n")


def test_a_busy_address_is_no_success(commands, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = commands.run(*command, "-status-addr", f"127.0.0.1:{taken.getsockname()[1]}")
    assert done.returncode == 1
    assert "lightning.status-addr: Cannot listen" in done.stderr


@pytest.mark.parametrize(
    ("peer", "headers", "expected"),
    [
        ("127.0.0.1", {"Host": "localhost:8289"}, True),
        ("::ffff:127.0.0.1", {"Host": "127.0.0.1:8289"}, True),
        ("::1", {"Host": "[::1]:8289"}, True),
        ("192.0.2.7", {"Host": "localhost:8289"}, False),
        ("127.0.0.1", {"Host": "page.example:8289"}, False),
        ("127.0.0.1", {"Host": "localhost", "Origin": "https://page.example"}, False),
        ("127.0.0.1", {"Host": "localhost", "X-Forwarded-For": "192.0.2.7"}, False),
    ],
)
def test_without_a_token_only_a_local_program_is_trusted(peer, headers, expected):
    message = Message()
    for name, value in headers.items():
        message[name] = value
    assert is_trusted(peer, message, token="") is expected


@pytest.mark.parametrize(
    ("posted", "password"),
    [
        ({"tidb": {"user": "other", "host": "db.example"}}, "hunter2"),
        ({"tidb": {"host": "other.example"}}, ""),
        ({"tidb": {"port": 1}}, ""),
        ({"tidb": {"tls": "false"}}, ""),
        ({"tidb": {"security": {}}}, ""),
        ({"tidb": {"host": "other.example", "password": "its own"}}, "its own"),
    ],
)
def test_the_start_up_password_goes_to_no_other_destination(posted, password):
    start_up = {"tidb": {"host": "db.example", "password": "hunter2"}, "security": {"ca-path": "/ca.pem"}}
    task = lay_over(build_settings(start_up), posted | {"mydumper": {"data-source-dir": "/data"}})
    assert task.tidb.password.get_secret_value() == password
