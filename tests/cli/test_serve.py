"""`lightning-web serve`: gunicorn, a Celery worker and the folder broker, against a real database."""

import os
import re
import signal
import socket

import httpx
import pytest

from tests.cli.conftest import ROWS, WEB, wait_until


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex((url.host, url.port)) == 0


class Server:
    def __init__(self, commands, log):
        commands.run(
            *WEB, "createsuperuser", "--noinput", "--username", "admin", "--email", "admin@example.com"
        )
        token = commands.run(*WEB, "token", "admin").stdout.strip()
        self.log = log
        with log.open("w") as file:
            self.process = commands.start(*WEB, "serve", "--bind", "127.0.0.1:0", stderr=file)
        url = re.search(r"http://\S+", self.process.stdout.readline())[0]
        headers = {"Authorization": f"Bearer {token}"}
        self.client = httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)

    def worker_pids(self):
        return list(map(int, re.findall(r'"worker started"\] \[worker=\S+:(\d+)\]', self.log.read_text())))


@pytest.fixture
def server(commands, tmp_path):
    server = Server(commands, tmp_path / "serve.log")
    with server.client:
        yield server


def test_a_job_goes_through_a_restarted_worker_and_the_server_stops_cleanly(
    server, sql_target, source, database
):
    client = server.client
    assert client.get("health/").status_code == 200
    assert client.get("static/frontend/base.css").status_code == 200
    target = {name: getattr(sql_target, name) for name in ("host", "port", "user", "password")}
    assert client.post("api/v1/connections/", json={"name": "test", **target}).status_code == 201
    assert client.post("api/v1/connections/test/test/").json()["version"]

    os.kill(wait_until(server.worker_pids)[0], signal.SIGKILL)
    url = client.post("api/v1/jobs/", json={"connection": "test", "path": str(source)}).json()["url"]
    wait_until(lambda: not client.get(url).json()["is_active"])
    job = client.get(url).json()
    assert (job["state"], job["rows_imported"]) == ("succeeded", ROWS), job["summary"]
    assert sql_target.query(f"SELECT COUNT(*) FROM {database}.items")[0][0] == ROWS

    server.process.terminate()
    assert server.process.wait() == 0
    assert not is_listening(client.base_url)
    with pytest.raises(ProcessLookupError):
        os.kill(server.worker_pids()[1], 0)
    assert "Traceback" not in server.log.read_text()
    assert (
        f'["restore file completed"] [job={job["id"]}] [table=`{database}`.`items`]' in server.log.read_text()
    )


def test_a_killed_server_leaves_its_port_free(server):
    assert server.client.get("health/").status_code == 200
    server.process.kill()
    assert wait_until(lambda: not is_listening(server.client.base_url))


def test_a_busy_port_is_refused_in_one_line(commands):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        done = commands.run(*WEB, "serve", "--bind", f"127.0.0.1:{busy.getsockname()[1]}")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "--bind" in done.stderr
