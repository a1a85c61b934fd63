import pytest
from django.contrib.auth.models import User

from dev.fleet import open_fleet
from dev.soak import Workload
from tests.recovery.support import Site


@pytest.fixture(params=["logical", "physical"])
def mode(request):
    return request.param


@pytest.fixture
def server(request, mode):
    return request.getfixturevalue("mariadb" if mode == "logical" else "simulator")


@pytest.fixture
def make_workload(tmp_path):
    made = []

    def make(server, mode, rows=600):
        made.append(Workload(server, mode, tmp_path, rows))
        return made[-1]

    return make


@pytest.fixture
def workload(make_workload, server, mode):
    return make_workload(server, mode)


@pytest.fixture
def site(transactional_db):
    return Site()


@pytest.fixture
def admin(transactional_db):
    return User.objects.create_superuser("ada")


@pytest.fixture
def fleet(tmp_path, django_db_blocker):
    with django_db_blocker.unblock(), open_fleet(tmp_path) as fleet:
        yield fleet
