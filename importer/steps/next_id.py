"""The id that the next INSERT gets after an import: it must be free, and a receipt must show it rightly."""

import re
from contextlib import suppress

from importer.physical.allocators import rebase_statement
from importer.steps.table_work import TableWork
from importer.target.describe import show_create
from importer.target.retry import is_transient
from importer.target.session import Session, SqlError
from importer.target.table import Family
from importer.values.ids import id_column

_SHOWN = re.compile(r"^\) ENGINE=\w+ AUTO_INCREMENT=([0-9]+)", re.MULTILINE)


def find_next_id(work: TableWork, rebased: int | None) -> int | None:
    """`rebased` is where physical mode has put the allocator, which may be past the column's last id."""
    table = work.plan.table
    if not (ids := id_column(table)):
        return rebased
    column = table.columns[ids.position]
    next_id = _ask_server(work) if work.plan.mode == "logical" else rebased
    bits = ids.counter_bits if table.auto_random else 8 * column.type.size - (not column.type.unsigned)
    # Servers stop their counter at the greatest id or just past it, and TiDB never gives a BIGINT's.
    if next_id and column.type.family == Family.INTEGER and next_id >= 2**bits - 1:
        problem = f"{column.name} has reached the end of its range, so an INSERT without an id may fail."
        work.context.log("warning", f"{table.name}: {problem}")
        return None
    return next_id


def drop_cached_ids(work: TableWork, session: Session, greatest_id: int) -> None:
    """An INSERT with its own id tells only one TiDB server of it. A rebase makes the others forget theirs."""
    table = work.plan.table
    if not (greatest_id and (ids := id_column(table)) and _has_other_servers(session)):
        return
    next_id = min(greatest_id + 1, 2**ids.counter_bits - 1)
    statement = rebase_statement(table.name, next_id, is_random=bool(table.auto_random))
    try:
        session.query_while(work.context.check, statement)  # It waits for open transactions on the table.
    except SqlError as error:
        if is_transient(error):
            raise
        risk = f"{table.name}: Other TiDB servers may give out ids that were imported. {error.problem}"
        work.context.log("warning", f"{risk} Before the next INSERT, run {statement}.")


def _has_other_servers(session: Session) -> bool:
    if not session.server.is_tidb:
        return False
    with suppress(SqlError):
        return session.query("SELECT COUNT(*) FROM information_schema.TIDB_SERVERS_INFO") != [(1,)]
    return True


def _ask_server(work: TableWork) -> int | None:
    """After INSERTs, each TiDB server goes on from ids that it has cached, so none is the next."""
    if work.plan.server_id:
        return None
    with work.borrow() as session:
        # MySQL's information_schema may be a day behind.
        shown = _SHOWN.search(show_create(session, work.plan.table.name) or "")
    return int(shown[1]) if shown else None
