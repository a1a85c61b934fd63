"""A whole dump, of many tables and databases, taken apart in one pass."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from importer.config import Settings
from importer.errors import Place, SourceError, UnsupportedError
from importer.formats.batch import BATCH_BYTES, Chunk, Reading
from importer.formats.sql.alterations import fold_alteration, index_of_table
from importer.formats.sql.audit import Audit, NotRun
from importer.formats.sql.scan import open_scan
from importer.formats.sql.script import Comment, Event
from importer.formats.sql.statements import PLAIN_ROWS_FIX, Insert, Statement
from importer.record import Record
from importer.sources.files import DataFile
from importer.sources.storage import Storage
from importer.target.table import Table, TableName

CHUNK_BYTES = 64 * 2**20

_TAKEN = ("CREATE DATABASE", "CREATE TABLE", "CREATE VIEW", "CREATE INDEX", "ALTER TABLE")
_BINLOG = re.compile(
    rb"(?:-- )?CHANGE (?:MASTER|REPLICATION SOURCE) TO .{0,400}?_LOG_FILE='([^']+)', *\w+_LOG_POS=(\d{1,20})"
)
_GTID = re.compile(rb"(?:-- )?SET (?:@@GLOBAL.GTID_PURGED|GLOBAL gtid_slave_pos)=(?:/\*.*?\*/ )?'([^']+)'")


class DatabaseDefinition(Record):
    name: str
    text: str
    line: int


class Definition(Record):
    """A CREATE TABLE or CREATE VIEW without its delimiter. Bare names in it are in the database of `name`."""

    name: TableName
    text: str
    line: int
    time_zone: str | None = None  # Of the TIMESTAMP defaults in it.


class TableRows(Record):
    name: TableName
    chunks: tuple[Chunk, ...]  # For SqlReader.read.


class BinlogPosition(Record):
    file: str = ""
    position: int = 0
    gtid: str = ""


class DumpContents(Record):
    databases: tuple[DatabaseDefinition, ...]
    tables: tuple[Definition, ...]  # With the keys and AUTO_INCREMENT that the dump adds later.
    views: tuple[Definition, ...]
    rows: tuple[TableRows, ...]  # Of the tables that have any, whether or not the dump defines them.
    excluded: tuple[TableName, ...]  # Unwanted tables and views, which are in none of the above.
    not_run: tuple[NotRun, ...]
    remarks: tuple[str, ...]
    binlog: BinlogPosition | None


def split_dump(
    storage: Storage,
    file: DataFile,
    settings: Settings,
    folder: Path,
    wanted: Callable[[TableName], bool],
    check: Callable[[], None],
    chunk_bytes: int = CHUNK_BYTES,
) -> DumpContents:
    """Names are the dump's own, before any route. `folder` is this dump's alone, and takes its pieces."""
    no_table = Table(TableName("", ""), ())
    batch_bytes = min(chunk_bytes, BATCH_BYTES)
    reading = Reading(settings, storage, no_table, folder, chunk_bytes, batch_bytes, lambda _: None, check)
    chunks: dict[TableName, list[Chunk]] = {}
    with open_scan(reading, file) as scan:
        if target := settings.mydumper.target_name:
            scan.script.session = scan.script.session.model_copy(update={"database": target[0]})
        audit = Audit(scan.script, _TAKEN)
        schema = _Schema(file.path, audit, cache(wanted))
        for table, chunk in scan.chunks(schema.see, schema.wanted):
            chunks.setdefault(table, []).append(chunk)
        audit.finish()
    return DumpContents(
        databases=tuple(schema.databases.values()),
        tables=tuple(schema.tables.values()),
        views=tuple(schema.views.values()),
        rows=tuple(TableRows(name=name, chunks=tuple(found)) for name, found in chunks.items()),
        excluded=tuple(sorted(schema.excluded)),
        not_run=tuple(audit.not_run.values()),
        remarks=tuple(f"{file.path}: {remark}" for remark in audit.remarks),
        binlog=schema.binlog,
    )


def _definition(name: TableName, statement: Statement) -> Definition:
    line, zone = statement.at.line or 0, statement.session.time_zone
    return Definition(name=name, text=statement.text(), line=line, time_zone=zone)


class _Schema:
    def __init__(self, path: str, audit: Audit, wanted: Callable[[TableName], bool]) -> None:
        self.databases: dict[str, DatabaseDefinition] = {}
        self.tables: dict[TableName, Definition] = {}
        self.views: dict[TableName, Definition] = {}
        self.excluded: set[TableName] = set()
        self.binlog: BinlogPosition | None = None
        self.wanted = wanted
        self._path = path
        self._audit = audit

    def see(self, event: Event) -> None:
        self._audit.see(event)
        if isinstance(event, Insert):
            self._admits(event.table, Place(self._path, event.line))
        elif isinstance(event, Comment):
            self._note_binlog(event.text)
        elif isinstance(event, Statement):
            self._note_binlog(event.source)
            self._take(event)

    def _take(self, statement: Statement) -> None:
        (kind, index), line = statement.kind(), statement.at.line or 0
        if kind == "CREATE DATABASE":
            database = DatabaseDefinition(name=statement.name(index), text=statement.text(), line=line)
            self.databases.setdefault(database.name, database)
        elif kind in _TAKEN and not statement.toggles_keys:
            name = statement.table(index_of_table(statement))[0]
            if not self._admits(name, statement.at):
                return
            if kind == "CREATE TABLE":
                self._define_table(name, statement)
            elif kind == "CREATE VIEW":  # It replaces the table or the view that stood in for it.
                self.tables.pop(name, None)
                self.views.pop(name, None)
                self.views[name] = _definition(name, statement)
            elif table := self.tables.get(name):
                self.tables[name] = table.model_copy(update={"text": fold_alteration(table.text, statement)})
            else:
                raise UnsupportedError(
                    f"This {kind} changes {name.sql}, which the dump does not create, and it cannot be run.",
                    at=statement.at,
                    fix="Take it out of the dump, and run it yourself before the import.",
                )

    def _define_table(self, name: TableName, statement: Statement) -> None:
        if statement.has("SELECT") or statement.key(1) == "TEMPORARY":
            form = "CREATE TABLE ... SELECT" if statement.has("SELECT") else "CREATE TEMPORARY TABLE"
            raise UnsupportedError(f"{form} is not supported.", at=statement.at, fix=PLAIN_ROWS_FIX)
        if name not in self.tables or not statement.has("IF", "NOT", "EXISTS"):
            self.tables[name] = _definition(name, statement)

    def _admits(self, name: TableName, at: Place) -> bool:
        if not name.database:
            raise SourceError(
                f"The dump does not say which database the table {name.table!r} belongs to.",
                at=at,
                fix="Put `USE name;` on its first line, or dump it with --databases. If it holds only one "
                "table, you can set mydumper.target-table instead.",
            )
        if not self.wanted(name):
            self.excluded.add(name)
        return name not in self.excluded

    def _note_binlog(self, text: bytes) -> None:
        found: dict[str, str | int]
        if match := _BINLOG.match(text):
            found = {"file": match[1].decode(errors="replace"), "position": int(match[2])}
        elif match := _GTID.match(text):
            found = {"gtid": "".join(match[1].decode(errors="replace").split())}
        else:
            return
        self.binlog = (self.binlog or BinlogPosition()).model_copy(update=found)
