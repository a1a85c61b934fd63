import uuid

import pytest

from importer.logical.markers import Markers, create_markers
from importer.target import retry
from importer.target.session import connect
from tests.logical.support import Job
from tests.target.helpers import settings_for


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_PAUSE_S", 0.001)


def job_on(server, database):
    server.query(f"CREATE DATABASE {database}")
    job_key = uuid.uuid4().hex
    with connect(settings_for(server, lightning={"meta-schema-name": ""})) as session:
        return Job(server, Markers(job_key, create_markers(session, job_key, database)))


@pytest.fixture
def job(sql_target, database):
    return job_on(sql_target, database)


@pytest.fixture
def mariadb_job(mariadb, database):
    return job_on(mariadb, database)
