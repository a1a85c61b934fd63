import json
from bisect import bisect_left
from pathlib import Path

from importer.config import build_settings
from importer.physical.cluster import wire_pb2 as wire

GOLDEN = Path(__file__).parent.parent / "golden"


def recording(name):
    return json.loads((GOLDEN / name).read_text())


def physical_settings(tidb, tikv_importer=(), **sections):
    importer = {"backend": "local", **dict(tikv_importer)}
    return build_settings(
        {"tidb": tidb, "tikv-importer": importer, "mydumper": {"data-source-dir": "/unused"}, **sections}
    )


def create_table(simulator, definition="(id BIGINT PRIMARY KEY, v TEXT)"):
    """Creates shop.t, and returns its id."""
    simulator.query("CREATE DATABASE shop")
    simulator.query(f"CREATE TABLE shop.t {definition}")
    return simulator.table("shop", "t").info["id"]


def record_key(table_id, handle):
    return b"t" + (table_id + 2**63).to_bytes(8) + b"_r" + (handle + 2**63).to_bytes(8)


def table_range(table_id):
    return record_key(table_id, 0)[:9], record_key(table_id + 1, 0)[:9]


class MemorySource:
    """A PairSource that overwrites each piece once the next is asked for, as the contract allows."""

    def __init__(self, pairs, pairs_per_piece=16):
        self.pairs = dict(pairs)
        self.keys = sorted(self.pairs)
        self.pairs_per_piece = pairs_per_piece

    def bounds(self, start, end):
        keys = self._between(start, end)
        return (keys[0], keys[-1]) if keys else None

    def read(self, start, end):
        keys = self._between(start, end)
        for at in range(0, len(keys), self.pairs_per_piece):
            piece = bytearray(self.wire_form(keys[at : at + self.pairs_per_piece]))
            yield memoryview(piece)
            piece[:] = bytes(len(piece))

    def wire_form(self, keys):
        return wire.WriteBatch(
            pairs=[wire.Pair(key=key, value=self.pairs[key]) for key in keys]
        ).SerializeToString()

    def _between(self, start, end):
        return self.keys[bisect_left(self.keys, start) : bisect_left(self.keys, end)]
