"""What these steps tell one another."""

from importer.conflicts.grids import GridFile
from importer.conflicts.settle import Verdicts
from importer.conflicts.sightings import Sightings
from importer.formats.batch import Chunk
from importer.physical.engine.ranges import Spill
from importer.record import Record
from importer.steps.results import ChunkDone
from importer.steps.table_work import ROW_BITS


class Sifted(Record):
    part: int
    engine: int
    chunk: Chunk
    done: ChunkDone
    ledger: Spill
    existing: Sightings | None  # The table's own rows that share a key with one of the chunk's.
    obstacles: tuple[str, ...]  # Why the ledger lacks some keys.

    @property
    def first_origin(self) -> int:
        return self.part << ROW_BITS | self.chunk.first_row


class Outcome(Record):
    verdicts: Verdicts
    recorded: int  # The first so many verdicts.
    wanted: GridFile  # The source rows that those name, in order.
    displaced: int  # Losers that the table had before.


class Settled(Record):
    outcome: Outcome | None = None  # None if nobody loses, or if only the server can tell who does.
    in_order: bool = False
