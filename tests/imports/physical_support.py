"""One small table for the simulator, and sizes at which it takes many chunks, engines and regions."""

import random
from itertools import groupby
from unittest.mock import patch

from importer.physical.cluster import client, patience
from tests.imports.support import import_folder, merged, write_files
from tests.simulator.simulator import Simulator

COLUMNS = (
    "(id BIGINT PRIMARY KEY AUTO_INCREMENT, u INT NOT NULL, v VARCHAR(400), UNIQUE KEY u (u), KEY v (v(8)))"
)
ROWS, FILES = 90, 3
TINY = {"tikv-importer": {"region-split-keys": 40}, "mydumper": {"max-region-size": 600}}
SEVERAL_ENGINES = merged(TINY, {"mydumper": {"batch-size": 1500}})


def table_rows(count=ROWS):
    """In no order. Some values are too long for TiKV's `write` column family."""
    chance = random.Random(0)
    ids = chance.sample(range(1, count + 1), count)
    return [(n, 10**6 - 7 * n, f"{chance.random():.12f}".ljust(300 * (n % 30 == 0), "x")) for n in ids]


def wide_rows(count):
    """A few hundred of these are more than the least that a file is cut into."""
    return [(n, -n, "x" * 300) for n in range(1, count + 1)]


def write_table(folder, rows=None, columns=COLUMNS, files=FILES, table="t"):
    lines = [",".join(map(str, row)) + "\n" for row in rows or table_rows()]
    share = len(lines) // files
    named = {
        f"shop.{table}.{number}.csv": "id,u,v\n" + "".join(lines[number * share : (number + 1) * share])
        for number in range(files)
    }
    return write_files(folder, named | {f"shop.{table}-schema.sql": f"CREATE TABLE {table} {columns}"})


def import_physically(simulator, source, *settings):
    document = {}
    for each in settings:
        document = merged(document, each)
    return import_folder(simulator, source, "physical", document)


def calm_pairs(source):
    """The result of an import in one piece, without faults."""
    with Simulator() as simulator:
        import_physically(simulator, source)
        return simulator.pairs("shop", "t")


def import_in_a_storm(simulator, source, seed, expected):
    """`pairs` also compares each replica with its leader, and the simulator watches for harm."""
    chance = random.Random(seed)
    simulator.faults.storm(rate=chance.choice([0.03, 0.08, 0.2]), budget=25)
    simulator.faults.once(chance.choice(["lost_reply", "split", "peer_move"]))  # No seed goes without.
    sizes = {
        "lightning": {"check-requirements": False},
        "tikv-importer": {
            "region-split-keys": chance.choice([40, 100, 1000]),
            "pause-pd-scheduler-scope": chance.choice(["table", "global"]),
        },
        "mydumper": {
            "max-region-size": chance.choice([600, 10**6]),
            "batch-size": chance.choice([1500, 10**6]),
        },
        "cron": {"switch-mode": chance.choice(["5m", "0s"])},
    }
    with patch.object(patience, "LONGEST_WAIT_S", patience.FIRST_WAIT_S):
        receipt = import_physically(simulator, source, sizes).receipts["shop", "t"]
    client._links.clear()  # Or a thousand simulators' connections would pile up.
    client._cached_network.cache_clear()
    assert (receipt.rows_imported, receipt.next_id) == (ROWS, ROWS + 1)
    assert simulator.pairs("shop", "t") == expected
    assert simulator.leftovers() == {}


def ingested_kinds(simulator):
    """Whether records or index entries were ingested, with each run of one kind shown once."""
    keys = [details["first_key"] for name, details in simulator.calls if name == "ingest"]
    return [kind for kind, _ in groupby("records" if key[9:11] == b"_r" else "entries" for key in keys)]


def once(action):
    pending = [action]
    return lambda: pending and pending.pop()()
