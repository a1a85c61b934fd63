"""Moves a table's id allocators above the imported ids, which ingesting alone does not do.

A table has up to three: `_TIDB_ROWID`, `AUTO_INCREMENT` and `AUTO_RANDOM`. The first serves the
AUTO_INCREMENT column too, unless the table has AUTO_ID_CACHE=1.
"""

from dataclasses import dataclass

from importer.errors import VerificationError
from importer.record import Record
from importer.target.session import Session
from importer.target.table import TableName

_ROW_ID, _AUTO_INCREMENT, _AUTO_RANDOM = "_TIDB_ROWID", "AUTO_INCREMENT", "AUTO_RANDOM"
_ID_MASK = 2**64 - 1


@dataclass(frozen=True)
class IdKinds:
    auto_increment: bool = False  # It has such a column.
    hidden_row_id: bool = False  # It has no clustered key.
    separate_allocators: bool = False  # TableInfo has `auto_id_cache` 1 and `version` 5 or more.
    auto_random_counter_bits: int = 0  # Range bits less shard bits, less one if signed. 0: no such column.


class GreatestIds(Record):
    """The greatest imported id of each kind, without shard bits. 0 if there is no positive one."""

    auto_increment: int = 0
    row_id: int = 0
    auto_random: int = 0


def rebase_ids(
    session: Session, name: TableName, kinds: IdKinds, greatest: GreatestIds, *, is_new_table: bool = False
) -> int | None:
    """Returns the next id of the table's id column, else its next row id, else None. Safe to repeat.

    A TiDB server may have cached low ids however high the allocator stands, and only a rebase drops them.
    So one that is high enough is left alone only if `is_new_table`: this job created the table.
    """
    wanted = _wanted_next_ids(kinds, greatest)
    if not wanted:
        return None
    raising = {kind: next_id for kind, next_id in wanted.items() if next_id > 1}
    if is_new_table and raising:
        found = _next_ids(session, name)
        raising = {kind: next_id for kind, next_id in raising.items() if found.get(kind, 0) < next_id}
    if _AUTO_RANDOM in raising:
        session.execute(rebase_statement(name, raising[_AUTO_RANDOM], is_random=True))
    if _ROW_ID in raising and kinds.separate_allocators:
        _raise_row_id(session, name, raising[_ROW_ID])
    if _ROW_ID in raising or _AUTO_INCREMENT in raising:
        next_id = wanted.get(_AUTO_INCREMENT) or wanted[_ROW_ID]
        session.execute(rebase_statement(name, next_id, is_random=False))
    return _verify(session, name, wanted)


def rebase_statement(name: TableName, next_id: int, *, is_random: bool) -> str:
    """Without FORCE it never lowers an allocator."""
    return f"ALTER TABLE {name.sql} {'AUTO_RANDOM_BASE' if is_random else 'AUTO_INCREMENT'} = {next_id}"


def _wanted_next_ids(kinds: IdKinds, greatest: GreatestIds) -> dict[str, int]:
    """The least next id of each allocator in use, with the one that users see first."""
    wanted = {}
    if kinds.auto_random_counter_bits:
        wanted[_AUTO_RANDOM] = min(greatest.auto_random + 1, 2**kinds.auto_random_counter_bits - 1)
    if kinds.auto_increment:
        kind = _AUTO_INCREMENT if kinds.separate_allocators else _ROW_ID
        wanted[kind] = min(greatest.auto_increment + 1, _ID_MASK)
    if kinds.hidden_row_id:
        wanted[_ROW_ID] = max(greatest.row_id + 1, wanted.get(_ROW_ID, 1))
    return wanted


def _raise_row_id(session: Session, name: TableName, row_id: int) -> None:
    """No DDL reaches this allocator, but an insert moves it, even one that is rolled back."""
    [(was_allowed,)] = session.query("SELECT @@tidb_opt_write_row_id")
    session.execute("SET tidb_opt_write_row_id = 1")
    session.execute("BEGIN")
    try:
        # IGNORE spares the need for a valid row.
        session.execute(f"INSERT IGNORE INTO {name.sql} (_tidb_rowid) VALUES ({row_id})")
    finally:
        session.execute("ROLLBACK")
        session.execute("SET tidb_opt_write_row_id = %s", was_allowed)


def _next_ids(session: Session, name: TableName) -> dict[str, int]:
    # The column is signed, so an unsigned id from 2**63 on shows as negative.
    rows = session.query(f"SHOW TABLE {name.sql} NEXT_ROW_ID")
    return {kind: int(next_id) & _ID_MASK for *_, next_id, kind in rows}


def _verify(session: Session, name: TableName, wanted: dict[str, int]) -> int:
    found = _next_ids(session, name)
    for kind, next_id in wanted.items():
        if found.get(kind, 0) < next_id:
            raise VerificationError(
                f"The next {kind} id is {found.get(kind)}, but ids up to {next_id - 1} were imported.",
                at=str(name),
                fix="Insert no rows, as they could collide with imported ones, until a resumed job succeeds.",
            )
    return found[next(iter(wanted))]
