"""Splitting and ingesting against the simulator, which also fails a test that would harm a real cluster."""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from importer.errors import TargetError
from importer.physical.cluster import patience, split
from importer.physical.cluster.client import open_cluster
from importer.physical.cluster.source import never_stop
from tests.cluster.support import MemorySource, create_table, physical_settings, record_key, table_range
from tests.simulator.faults import KINDS

SEEDS = int(os.environ.get("TEST_FAULT_SEEDS", "12"))


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(patience, "LONGEST_WAIT_S", 0.01)


class Load:
    """Rows for a new table, of which some are long enough for the `default` column family."""

    def __init__(self, simulator, seed=0, rows=300):
        chance = random.Random(seed)
        self.simulator = simulator
        self.table_id = create_table(simulator)
        handles = chance.sample(range(-10_000, 10_000), rows)
        pairs = {record_key(self.table_id, n): chance.randbytes(chance.choice([9, 9, 300])) for n in handles}
        self.source = MemorySource(pairs)
        self.cluster = open_cluster(physical_settings(simulator.settings()))
        self.cluster.switch_mode(True)
        [self.commit_ts] = self.cluster.timestamps(1)

    def split(self, every):
        keys = [*self.source.keys[::every], self.source.keys[-1] + b"\0"]
        self.cluster.split_and_scatter(keys, never_stop)
        return keys

    def ingest(self, bounds=None):
        start, end = bounds or table_range(self.table_id)
        self.cluster.ingest(self.source, start, end, self.commit_ts, never_stop, lambda: 0)

    def assert_every_replica_is_exact(self):
        regions = self.simulator.cluster.regions.values()
        for store in self.simulator.stores.values():
            held = [region for region in regions if region.peer_on(store.id)]
            assert store.data == {
                key: {self.commit_ts: value}
                for key, value in self.source.pairs.items()
                if any(region.holds(key) for region in held)
            }


def test_pairs_reach_every_peer_of_regions_that_were_split_and_scattered(simulator):
    load = Load(simulator)
    keys = load.split(every=60)
    load.ingest()
    load.assert_every_replica_is_exact()
    regions = [simulator.cluster.region_at(key) for key in keys]
    assert [region.start for region in regions] == keys
    assert len({frozenset(peer.store_id for peer in region.peers) for region in regions}) > 1
    assert simulator.call_names().count("ingest") == 5


def test_splitting_and_ingesting_twice_changes_nothing(simulator):
    load = Load(simulator)
    for _ in range(2):
        load.split(every=100)
        load.ingest()
    load.assert_every_replica_is_exact()
    assert [call.name for call in simulator.calls].count("split") == 1


def test_only_the_given_range_is_sent(simulator):
    load = Load(simulator)
    keys = load.source.keys
    load.ingest((keys[10], keys[20]))
    load.ingest((keys[30], keys[30]))
    assert [key for key, _ in simulator.pairs("shop", "t")] == keys[10:20]


def test_many_keys_are_split_in_several_requests(simulator, monkeypatch):
    monkeypatch.setattr(split, "KEYS_PER_SPLIT", 7)
    keys = Load(simulator).split(every=10)
    assert [simulator.cluster.region_at(key).start for key in keys] == keys


def test_a_lone_store_is_not_scattered(make_simulator):
    simulator = make_simulator(stores=1, replicas=1, tiflash=False, pd_members=1)
    load = Load(simulator)
    load.split(every=100)
    load.ingest()
    load.assert_every_replica_is_exact()
    assert "scatter" not in simulator.call_names()


def test_a_full_disk_stops_the_ingest_until_there_is_room(simulator):
    load = Load(simulator)
    simulator.stores[2].disk_full = True
    with pytest.raises(TargetError, match=r"TiKV store 2 .*nearly full"):
        load.ingest()
    simulator.stores[2].disk_full = False
    load.ingest()
    load.assert_every_replica_is_exact()


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "lost_commit_reply"])  # That is SQL's.
def test_each_fault_is_overcome(simulator, kind):
    load = Load(simulator)
    simulator.faults.once(kind, times=2)
    load.split(every=100)
    load.ingest()
    load.assert_every_replica_is_exact()
    assert simulator.faults.injected[kind]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_replica_is_exact_after_a_storm_of_faults(make_simulator, seed):
    simulator = make_simulator(seed)
    load = Load(simulator, seed)
    simulator.faults.storm()
    ranges = list(pairwise(load.split(every=50)))
    with ThreadPoolExecutor(1 + seed % 2) as pool:  # Even seeds replay exactly; odd ones add races.
        list(pool.map(load.ingest, ranges))
    load.assert_every_replica_is_exact()
    assert simulator.faults.injected
