"""Reads the tables of conflicts that TiDB Lightning writes on a target, under each version's name."""

from dataclasses import dataclass, field, fields

from importer.errors import SettingsError
from importer.target.session import Session
from importer.target.table import TableName

DEFAULT_SCHEMA = "lightning_task_info"
PAGE_ROWS = 50
SOURCES = ("conflict_records_v2", "conflict_records", *(f"conflict_error_v{n}" for n in (4, 3, 2, 1)))


@dataclass(frozen=True)
class LightningRecord:
    """As text, under the columns' names. What a table does not have is empty."""

    task_id: str
    create_time: str
    table_name: str
    index_name: str
    key_data: str
    path: str
    offset: str
    error: str
    row_data: str


@dataclass(frozen=True)
class RecordPage:
    sources: list[str]  # The tables that the target has.
    source: str = ""  # The one that was read.
    records: list[LightningRecord] = field(default_factory=list)  # The newest task first.
    has_more: bool = False


def read_records(session: Session, schema: str, source: str, table: str, page: int) -> RecordPage:
    """`table` is a part of the name of the table that was imported into."""
    listing = "SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %s"
    columns = {
        (name, column.lower())
        for name, column in session.query(f"{listing} AND TABLE_NAME IN %s", schema, SOURCES)
    }
    # A view is never read: a job can create one that selects whatever the connection's user may see.
    tables = "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_TYPE = %s"
    stored = {name for (name,) in session.query(tables, schema, "BASE TABLE")}
    fitting = (name for name in SOURCES if {(name, "task_id"), (name, "table_name")} <= columns)
    sources = [name for name in fitting if name in stored]
    if source and source not in sources:
        raise SettingsError("The target has no such table of conflicts.", at="source")
    if not (source := source or next(iter(sources), "")):
        return RecordPage(sources)
    wanted = [each.name for each in fields(LightningRecord)]
    shown = ", ".join(f"`{name}`" if (source, name) in columns else "NULL" for name in wanted)
    tie = "id" if (source, "id") in columns else "create_time, row_data"
    rows = session.query(
        f"SELECT {shown} FROM {TableName(schema, source).sql} WHERE LOCATE(%s, REPLACE(table_name, '`', '')) "
        f"ORDER BY task_id DESC, {tie} LIMIT %s OFFSET %s",
        *(table, PAGE_ROWS + 1, (max(page, 1) - 1) * PAGE_ROWS),
    )
    records = [LightningRecord(*("" if value is None else str(value) for value in row)) for row in rows]
    return RecordPage(sources, source, records[:PAGE_ROWS], len(records) > PAGE_ROWS)
