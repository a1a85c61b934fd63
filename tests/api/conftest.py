from urllib.parse import quote

import pytest
from django.contrib.auth.models import User
from rest_framework.test import APIClient

from lightning_web.jobs.models import Connection, Storage, Token
from lightning_web.jobs.scheduler.core import load_core
from lightning_web.jobs.scheduler.worker import Worker
from lightning_web.jobs.services import registry

PASSWORD = "s3cret-of-the-target"


def client_for(username, **attributes):
    client = APIClient()
    client.default_format = "json"
    client.user = User.objects.create(username=username, **attributes)
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {Token.issue(client.user)}")
    return client


@pytest.fixture
def admin(db):
    return client_for("admin", is_staff=True)


@pytest.fixture
def stranger(db):
    return client_for("stranger")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root" / "orders").mkdir(parents=True)
    return tmp_path / "root"


@pytest.fixture
def operator(db, root):
    """A user who was granted the connection "prod" and the storage "dumps"."""
    client = client_for("operator")
    registry.save_connection(Connection(name="prod", host="127.0.0.1"), password=PASSWORD).users.add(
        client.user
    )
    registry.save_storage(Storage(name="dumps"), uri=str(root)).users.add(client.user)
    return client


def submit(client, **changes):
    return client.post(
        "/api/v1/jobs/", {"connection": "prod", "storage": "dumps", "path": "orders", **changes}
    )


def refusal(response):
    error = response.json()["error"]
    assert error.keys() == {"code", "message", "place", "problem", "fix", "fields"}
    return response.status_code, error["message"]


@pytest.fixture
def loader(transactional_db, sql_target, database):
    """An operator whose connection "prod" is a real server."""
    client = client_for("loader")
    connection = Connection(name="prod", host=sql_target.host, port=sql_target.port, user=sql_target.user)
    registry.save_connection(connection, password=sql_target.password).users.add(client.user)
    return client


def upload(client, files):
    number = client.post("/api/v1/uploads/").json()["id"]
    for name, content in files.items():
        assert put_file(client, number, name, content).status_code == 201
    return number


def put_file(client, number, name, content):
    address = f"/api/v1/uploads/{number}/files/{quote(name, safe='')}"
    return client.put(address, content, content_type="application/octet-stream")


def finish(client, response):
    """Run the job that a reply describes, on this thread, and return how it ends."""
    assert response.status_code == 201, response.content
    calls = [response.json()["id"]]
    worker = Worker(load_core(print), calls.append, threads=1)
    while calls:
        worker.work_on(calls.pop())
    return client.get(response.json()["url"]).json()


def load(client, files, settings):
    body = {"connection": "prod", "upload": upload(client, files), "settings": settings}
    job = finish(client, client.post("/api/v1/jobs/", body))
    assert job["state"].startswith("succeeded"), job["summary"]
    return job
