"""Shows a duplicate key as people need it: the key, its values, and where both rows are."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from importer.conflicts.keys import LedgerKeys
from importer.conflicts.losses import RowImage
from importer.conflicts.sightings import Cells, as_bytes, printable_values, read_cells
from importer.errors import DuplicateKeyError, Place, SourceError, TargetError
from importer.formats.batch import Batch
from importer.kernels.buffers import find_equal
from importer.logical.diagnosis import DUPLICATE_FIX
from importer.physical.codec.pairs import Pairs
from importer.steps.conflicts.reporting import ConflictKey, record_conflicts
from importer.steps.table_work import ROW_BITS, TableWork
from importer.target.table import ROW_ID, Table, UniqueKey
from importer.values.caster import Caster
from importer.values.complaints import show
from importer.values.rows import Rows

MAX_SEARCH_S = 120  # For the other row, once a logical import has failed.
_ROW_ID_FIX = f"To give the rows new ids, list {ROW_ID.name} in [[mydumper.ignore-columns]]."


def explain_duplicate(
    work: TableWork, table: Table, key: UniqueKey, origins: Sequence[int], held: Cells | None = None
) -> DuplicateKeyError:
    """`origins` has two rows in order, or one that clashes with a row that the table `held`."""
    found: list[tuple[Place | None, Cells]] = [_find_row(work, table, origin) for origin in origins]
    (first_at, first), (at, second) = [(None, held or []), *found][-2:]
    entry, earlier = _show_key(key, second), _show_key(key, first)
    spelling = f", as {earlier}" if first and earlier != entry else ""
    if not work.context.settings.conflict.is_resolved:
        lost, kept = map(RowImage, (at, first_at), printable_values(table, [second, first]))
        with suppress(TargetError):  # The duplicate is the news.
            record_conflicts(work, [ConflictKey(table, key).describe(origins[-1], lost, kept)])
    other = first_at or "a row that was in the table before"
    return DuplicateKeyError(
        f"Duplicate entry {entry} for key {key.name} of {table.name}: {other} has it too{spelling}.",
        at=at,
        fix=_ROW_ID_FIX if key.name == ROW_ID.name else DUPLICATE_FIX,
    )


def trace_duplicate(work: TableWork, key: UniqueKey, origin: int) -> DuplicateKeyError | None:
    """Search the source for the row that this one repeats. None if that gives no answer."""
    search, own_part = _KeySearch(work, key), origin >> ROW_BITS
    batch, row = _find_batch(work, origin)
    if (pairs := search.keys_of(batch)) is None or row not in pairs.rows:
        return None
    wanted = batch.arena.read(int(pairs.keys[np.searchsorted(pairs.rows, row)]))
    deadline_s = time.monotonic() + MAX_SEARCH_S
    with suppress(SourceError):  # A later fault of the source must not hide this one.
        for part in sorted(range(len(work.plan.parts)), key=lambda part: abs(part - own_part)):
            for batch in work.read_part(part):
                work.context.check()
                for row in search.rows_with(batch, wanted):
                    if (other := part << ROW_BITS | batch.first_row + row) != origin:
                        return explain_duplicate(work, work.plan.table, key, sorted((other, origin)))
                if time.monotonic() > deadline_s:
                    return None
        if not (search.keys.obstacles or work.plan.is_new):
            return explain_duplicate(work, work.plan.table, key, [origin])
    return None


class _KeySearch:
    def __init__(self, work: TableWork, key: UniqueKey) -> None:
        table = Table(work.plan.table.name, work.plan.table.columns, (key,))
        self.keys = LedgerKeys(table, work.weights)
        self._work, self._rows = work, Rows(table, self.keys.slots)
        self._caster = Caster(table, work.sort_key, stored_forms=True)

    def keys_of(self, batch: Batch) -> Pairs | None:
        self._rows.arrange(batch)
        for cell in self._caster.cast_what_fits(self._rows, self._work.rules(batch), self.keys.columns):
            self._rows.fill(cell.column, cell.row, None)
        return next((pairs for _, pairs in self.keys.compute(self._rows)), None)

    def rows_with(self, batch: Batch, key: bytes) -> Iterator[int]:
        if pairs := self.keys_of(batch):
            yield from pairs.rows[find_equal(pairs.data, pairs.keys, key)].tolist()


def _find_batch(work: TableWork, origin: int) -> tuple[Batch, int]:
    part, ordinal = divmod(origin, 2**ROW_BITS)
    batch = next(batch for batch in work.read_part(part) if batch.first_row + batch.count > ordinal)
    return batch, ordinal - batch.first_row


def _find_row(work: TableWork, table: Table, origin: int) -> tuple[Place, Cells]:
    batch, row = _find_batch(work, origin)
    rows = Rows(table)
    rows.arrange(batch)
    return batch.place(row), read_cells(rows, row)


def _show_key(key: UniqueKey, cells: Cells) -> str:
    known = dict(enumerate(cells))
    texts = (None if part.column is None else known.get(part.column) for part in key.parts)
    values = ", ".join(
        show(as_bytes(text)) if isinstance(text, str) else "(default or computed)" for text in texts
    )
    return f"({values})" if len(key.parts) > 1 else values
