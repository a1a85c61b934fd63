"""The next id that a receipt shows: one that the server would really give."""

import re

from importer.steps.table_work import TableWork
from importer.target.describe import show_create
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


def _ask_server(work: TableWork) -> int | None:
    """After INSERTs, each TiDB server goes on from ids that it has cached, so none is the next."""
    if work.plan.server_id:
        return None
    with work.borrow() as session:
        # MySQL's information_schema may be a day behind.
        shown = _SHOWN.search(show_create(session, work.plan.table.name) or "")
    return int(shown[1]) if shown else None
