import pytest

from importer.target.session import connect
from tests.target.helpers import settings_for


@pytest.fixture
def settings(sql_target):
    return settings_for(sql_target)


@pytest.fixture
def session(settings):
    with connect(settings) as session:
        yield session
