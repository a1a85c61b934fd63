"""The simulator, with stores that check order, add up the checksum and drop the pairs.

Only the first few pairs of each file and its last are kept, so queries see a small sample of a table's rows.
Lookups by index are answered from that sample without consulting the index, and deletes are refused.
"""

import mmap
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tests.simulator import keys, wire
from tests.simulator.catalog import Catalog
from tests.simulator.network import StatusError
from tests.simulator.simulator import Simulator
from tests.simulator.tikv import OUT_OF_ORDER, SHORT_VALUE_BYTES, ImportSst, Sst

from . import fold

SAMPLE_PAIRS = 8
BATCH_TAG = 0x12


@dataclass
class SummedSst(Sst):
    checksum: tuple = (0, 0, 0)


class SummingCatalog(Catalog):
    def __init__(self, cluster):
        super().__init__(cluster)
        self.files = defaultdict(dict)  # physical id -> {its first entry: file}, so that a repeat counts once

    def files_of(self, table):
        return [sst for number in table.physical_ids for sst in list(self.files[number].values())]

    def pairs(self, table):
        return sorted((key, value) for sst in self.files_of(table) for key, _, value in sst.entries)

    def compare(self, table, index):
        return [], []

    def checksum(self, table):
        crc = count = size = 0
        for sst in self.files_of(table):
            crc, count, size = crc ^ sst.checksum[0], count + sst.checksum[1], size + sst.checksum[2]
        return crc, count, size


class SummingImportSst(ImportSst):
    def receive(self, messages):
        # Only its end is ever paged in.
        folded = np.frombuffer(mmap.mmap(-1, fold.LONGEST_PAIR_BYTES), np.uint8)
        totals, sample, last = np.zeros(len(fold.SLOTS), np.int64), [], (b"", 0, b"")
        for message in messages:
            start, end = _find_batch(message)
            data, previous_key = np.frombuffer(message, np.uint8), np.frombuffer(last[0], np.uint8)
            if outcome := fold.fold_batch(data, start, end, previous_key, folded, totals):
                raise StatusError("UNKNOWN", OUT_OF_ORDER if outcome == fold.OUT_OF_ORDER else "InvalidChunk")
            if not (ts := int(totals[fold.COMMIT_TS])):
                raise StatusError("UNKNOWN", 'BadFormat("invalid commit-ts 0")')
            if at := int(totals[fold.FIRST_PAIR_AT]):
                last_at = int(totals[fold.LAST_PAIR_AT])
                last, _ = _read_entry(message, last_at, ts)
                while len(sample) < SAMPLE_PAIRS and at <= last_at:
                    entry, at = _read_entry(message, at, ts)
                    sample.append(entry)
        count, longest = int(totals[fold.PAIRS]), int(totals[fold.LONGEST_PAIR])
        crc = keys.finish_checksum(folded[len(folded) - longest :].tobytes(), count)
        families = ("write",) if count else ()
        if totals[fold.LONGEST_VALUE] > SHORT_VALUE_BYTES:
            families = ("default", *families)
        if count > len(sample):
            sample.append(last)
        return SummedSst(sample, families, (crc, count, int(totals[fold.BYTES])))

    def keep(self, store, sst):
        # Each table starts a region and regions never merge here, so a file belongs to one table.
        self.catalog.files[keys.read_ordered_int(sst.entries[0][0][1:])][sst.entries[0]] = sst


def _find_batch(message):
    at = 0
    while at < len(message):
        size, start = wire.read_varint(message, at + 1)
        if message[at] == BATCH_TAG and start + size <= len(message):
            return start, start + size
        at = start + size
    raise StatusError("UNKNOWN", "InvalidChunk")


def _read_entry(message, at, ts):
    size, at = wire.read_varint(message, at + 1)
    pair = wire.decode("Pair", message[at : at + size])
    return (pair.key, ts, pair.value), at + size


class Sink(Simulator):
    catalog_class, import_service = SummingCatalog, SummingImportSst

    def __init__(self, replicas):
        super().__init__(stores=replicas, replicas=replicas, tiflash=False, pd_members=1)

    def received(self):
        """Totals of what was ingested, counting one replica."""
        sums = [sst.checksum for files in self.catalog.files.values() for sst in files.values()]
        return {"pairs": sum(each[1] for each in sums), "bytes": sum(each[2] for each in sums)}
