"""Shows a duplicate key as people need it: the key, its values, and where both rows are."""

from collections.abc import Sequence
from typing import NamedTuple

from importer.errors import DuplicateKeyError, Place
from importer.steps.table_work import ROW_BITS, TableWork
from importer.target.table import Table, UniqueKey
from importer.values.complaints import show
from importer.values.rows import Rows

DUPLICATE_FIX = "Remove one of the rows from the source."


class _Found(NamedTuple):
    at: Place
    values: str


def explain_duplicate(
    work: TableWork, table: Table, key: UniqueKey, origins: Sequence[int]
) -> DuplicateKeyError:
    first, second = (_find_row(work, table, key, origin) for origin in origins)
    spelling = "" if first.values == second.values else f", as {first.values}"
    problem = f"Duplicate entry {second.values} for key {key.name} of {table.name}"
    return DuplicateKeyError(f"{problem}: {first.at} has it too{spelling}.", at=second.at, fix=DUPLICATE_FIX)


def _find_row(work: TableWork, table: Table, key: UniqueKey, origin: int) -> _Found:
    part, ordinal = divmod(origin, 2**ROW_BITS)
    batch = next(batch for batch in work.read_part(part) if batch.first_row + batch.count > ordinal)
    rows, row = Rows(table), ordinal - batch.first_row
    rows.arrange(batch)
    texts = (None if part.column is None else rows.text(part.column, row) for part in key.parts)
    values = ", ".join("(default or computed)" if text is None else show(text) for text in texts)
    return _Found(batch.place(row), f"({values})" if len(key.parts) > 1 else values)
