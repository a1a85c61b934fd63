import pytest

from tests.jobs.fakes import World


@pytest.fixture
def world(db):
    return World()
