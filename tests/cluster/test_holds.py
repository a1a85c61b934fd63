"""What an import changes in the cluster is undone, or expires."""

import json
import threading

import pytest

from importer.errors import TargetError
from importer.physical.cluster import holds
from importer.physical.cluster.client import hold_id, open_cluster
from tests.cluster.support import create_table, physical_settings, table_range

GLOBAL = {"pause-pd-scheduler-scope": "global"}


def connect(simulator, tikv_importer=()):
    return open_cluster(physical_settings(simulator.settings(), tikv_importer))


@pytest.mark.parametrize(("scope", "held"), [({}, {"labels"}), (GLOBAL, {"paused schedulers", "settings"})])
@pytest.mark.parametrize("dies", [False, True])
def test_the_cluster_is_left_as_it_was_found(simulator, scope, held, dies, caplog):
    cluster = connect(simulator, scope)
    cluster.switch_mode(True)
    cluster.pause_scheduling("job", *table_range(9))
    cluster.announce_import(hold_id("job"))
    assert set(simulator.leftovers()) == {"import mode", "leases", *held}
    keys = [entry["key"].decode() for entry in simulator.pd.etcd.entries()]
    assert keys == [f"/tidb/brie/import/lightning/{hold_id('job')}"]
    if dies:
        simulator.clock.advance(601)
    else:
        cluster.switch_mode(False)
        cluster.resume_scheduling("job")
        cluster.release_job("job")
        cluster.release_job("job")
    assert not simulator.leftovers()
    assert not simulator.pd.etcd.entries()
    assert not caplog.text


def test_a_pause_is_renewed_only_when_due(simulator, monkeypatch):
    def labels_after(*table_ids):
        for table_id in table_ids:
            connect(simulator).pause_scheduling("job", *table_range(table_id))
        return [call.name for call in simulator.calls].count("label")

    assert labels_after(9, 9, 9) == 1
    connect(simulator).resume_scheduling("job")
    assert labels_after(9, 9) == 2
    monkeypatch.setattr(holds, "RENEW_EVERY_S", 0)
    assert labels_after(10, 10) == 4


def test_a_scheduler_that_an_operator_paused_is_left_alone(simulator, monkeypatch):
    cluster = connect(simulator, GLOBAL)
    pauses = [
        {
            "name": "balance-leader-scheduler",
            "paused_at": "2027-01-01T00:00:00Z",
            "resume_at": "2027-01-03T00:00:00Z",
        },
        {
            "name": "balance-region-scheduler",
            "paused_at": "2027-01-02T00:00:00Z",
            "resume_at": "2027-01-02T00:05:00Z",
        },
    ]
    request = cluster.pd.request

    def with_pauses(method, path, body=None):
        return json.dumps(pauses) if "timestamp" in path else request(method, path, body)

    monkeypatch.setattr(cluster.pd, "request", with_pauses)
    cluster.resume_scheduling("job")
    resumed = {call.details["scheduler"] for call in simulator.calls if call.name == "resume"}
    assert "balance-region-scheduler" in resumed
    assert "balance-leader-scheduler" not in resumed


def test_a_pause_that_fails_is_only_a_warning(simulator, monkeypatch, caplog):
    monkeypatch.setattr(holds, "ADVISORY_PATIENCE_S", 0)
    cluster = connect(simulator)
    simulator.pd.leader = None
    cluster.pause_scheduling("job", *table_range(9))
    assert "Could not pause scheduling" in caplog.text


def test_garbage_collection_is_held_renewed_and_released(simulator, monkeypatch):
    monkeypatch.setattr(holds, "RENEW_EVERY_S", 0.001)
    renewed, put = threading.Semaphore(0), simulator.pd.safe_points.put
    monkeypatch.setattr(simulator.pd.safe_points, "put", lambda *entry: (put(*entry), renewed.release()))
    with connect(simulator).hold_gc("job") as held:
        assert renewed.acquire(timeout=60) and renewed.acquire(timeout=60)
        assert simulator.pd.safe_points.live() == {b"job": held}
    assert not simulator.leftovers()


def test_the_pd_leader_is_followed(simulator):
    cluster = open_cluster(physical_settings(simulator.settings() | {"pd-addr": simulator.pd.addresses[1]}))
    stamps = []
    for _ in range(4):
        stamps.append(cluster.timestamps(1)[0])
        simulator.pd.move_leader()
    assert stamps == sorted(set(stamps))


def test_tables_and_region_sizes_come_from_the_cluster(simulator):
    table_id = create_table(simulator)
    cluster = open_cluster(physical_settings(simulator.settings() | {"pd-addr": ""}))
    assert json.loads(cluster.table_info(table_id))["name"]["O"] == "t"
    assert cluster.region_limits() == (256 * 2**20, 2_560_000)
    with pytest.raises(TargetError, match="does not exist"):
        cluster.table_info(table_id + 1000)
