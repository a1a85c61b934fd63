import pytest
from django.contrib.auth.models import User
from rest_framework.test import APIClient

from lightning_web.jobs import services
from lightning_web.jobs.models import Connection, Storage, Token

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
    services.save_connection(Connection(name="prod", host="127.0.0.1"), password=PASSWORD).users.add(
        client.user
    )
    services.save_storage(Storage(name="dumps"), uri=str(root)).users.add(client.user)
    return client


def submit(client, **changes):
    return client.post(
        "/api/v1/jobs/", {"connection": "prod", "storage": "dumps", "path": "orders", **changes}
    )


def refusal(response):
    error = response.json()["error"]
    assert error.keys() == {"code", "message", "place", "problem", "fix", "fields"}
    return response.status_code, error["message"]
