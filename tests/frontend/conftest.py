import socket

import pytest
from django.contrib.auth.models import User

from lightning_web.jobs.models import Connection, Storage
from lightning_web.jobs.services import accounts, registry, submissions
from lightning_web.jobs.services.drafts import Draft
from tests.frontend.support import TARGET_PASSWORD, signed_in


@pytest.fixture
def admin(db):
    return signed_in(User.objects.create_user("admin", is_staff=True))


@pytest.fixture
def stranger(db):
    return signed_in(User.objects.create_user("stranger"))


@pytest.fixture
def closed_port():
    """Held, so that nothing else can listen there."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def connection(db, closed_port):
    staging = Connection(name="staging", host="127.0.0.1", port=closed_port, status_port=closed_port)
    return registry.save_connection(staging, password=TARGET_PASSWORD)


@pytest.fixture
def live_connection(operator, connection, mariadb):
    """The operator's connection, now leading to a real server."""
    connection.port = mariadb.port
    return registry.save_connection(connection, password=mariadb.password)


@pytest.fixture
def viewer(connection, storage):
    return signed_in(
        accounts.save_user(User(username="viewer"), by=None, connections=[connection], storages=[storage])
    )


@pytest.fixture
def storage(db, tmp_path):
    (tmp_path / "shop").mkdir()
    return registry.save_storage(Storage(name="dumps"), uri=str(tmp_path))


@pytest.fixture
def operator(connection, storage):
    user = User.objects.create_user("operator")
    user.connections.add(connection)
    user.storages.add(storage)
    return signed_in(user)


@pytest.fixture
def job(operator, connection, storage):
    return submissions.submit_draft(
        operator.user, Draft(connection=connection, storage=storage, path="shop", name="Shop")
    )
