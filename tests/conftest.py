"""The servers that tests run against. Each starts only when a test asks for it."""

import contextlib
import os
import uuid
from urllib.parse import unquote, urlsplit

import pytest


def server_from_environment():
    """The server that TEST_TIDB=mysql://user:password@host:port names, or None."""
    from dev.mariadb import SqlServer

    if not (address := os.environ.get("TEST_TIDB")):
        return None
    url = urlsplit(address)
    return SqlServer(
        url.hostname, url.port or 4000, unquote(url.username or "root"), unquote(url.password or "")
    )


@pytest.fixture(scope="session")
def mariadb():
    """A real MariaDB: .host, .port, .user, .password, .connect(), .query(sql), .settings()."""
    from dev.mariadb import throwaway_mariadb

    with throwaway_mariadb() as server:
        yield server


@pytest.fixture(scope="session")
def sql_target(request):
    """Where logical imports go: the server in TEST_TIDB, or else MariaDB."""
    return server_from_environment() or request.getfixturevalue("mariadb")


@pytest.fixture
def make_simulator():
    """Starts simulators with options: make_simulator(seed=7, tls=True). Harm to one fails the test."""
    from tests.simulator.simulator import Simulator

    with contextlib.ExitStack() as running:
        yield lambda *arguments, **options: running.enter_context(Simulator(*arguments, **options))


@pytest.fixture
def simulator(make_simulator):
    """A fresh, empty cluster: three PD members, four stores with three replicas, and a TiFlash learner."""
    return make_simulator()


@pytest.fixture
def physical_target(request):
    """Where physical imports go: the cluster in TEST_TIDB, or else a simulator."""
    return server_from_environment() or request.getfixturevalue("simulator")


@pytest.fixture
def database(request, sql_target):
    """An unused database name. The test or the import creates the database; it is dropped afterwards."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    servers = {sql_target}
    if "mariadb" in request.fixturenames:
        servers.add(request.getfixturevalue("mariadb"))
    yield name
    for server in servers:
        server.query(f"SET foreign_key_checks = 0, lock_wait_timeout = 20; DROP DATABASE IF EXISTS {name}")
