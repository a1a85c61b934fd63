import pytest

from importer.physical.cluster import client, network, patience
from tests.cluster.scripted import ScriptedPd, ScriptedStore


@pytest.fixture(autouse=True)
def fresh_process():
    """No test inherits connections, or the memory of an address, from another."""
    yield
    client._links.clear()
    client._cached_network.cache_clear()


@pytest.fixture
def impatient(monkeypatch):
    """Gives up on an address that never answered after one retry, without hurrying any call."""
    assert network.FIRST_CONTACT_S == patience.FIRST_CONTACT_S
    monkeypatch.setattr(patience, "FIRST_CONTACT_S", 0.001)


@pytest.fixture
def scripted():
    pd = ScriptedPd([ScriptedStore(), ScriptedStore()])
    yield pd
    for node in (pd, *pd.stores):
        node.stop()
