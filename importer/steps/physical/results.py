"""What the steps of physical mode tell one another."""

from importer.physical.codec.checksum import Checksum
from importer.physical.engine.ranges import Spill
from importer.record import Record
from importer.steps.results import ChunkDone


class Encoded(Record):
    done: ChunkDone
    records: Spill
    entries: Spill  # Of the indexes.
    ledger: Spill  # The records' keys alone, where no one engine has them all.
    source_bytes: int
    checksum: Checksum
    greatest_row_id: int


class Rebased(Record):
    next_id: int | None
