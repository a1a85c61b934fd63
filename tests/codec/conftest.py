import uuid

import pytest

from tests.imports.conftest import Bench
from tests.simulator.simulator import Simulator


@pytest.fixture(scope="module")
def cluster():
    with Simulator(stores=1, replicas=1, tiflash=False, pd_members=1) as simulator:
        yield simulator


@pytest.fixture
def bench(cluster, tmp_path):
    bench = Bench(cluster, "physical", "t_" + uuid.uuid4().hex[:12], tmp_path / "source")
    yield bench
    bench.drop()
