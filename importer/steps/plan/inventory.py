"""Everything that a source holds, under the target's names: its listing, with whole dumps taken apart."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from importer.errors import SourceError
from importer.phrases import first_few
from importer.sources.columns import refuse_idle_column_rules
from importer.sources.dump_position import read_dump_position
from importer.sources.files import DataFile
from importer.sources.plan import SchemaFile, SourcePlan, plan_sources
from importer.sources.routing import Router
from importer.sources.storage import open_source, open_storage
from importer.steps.results import Part
from importer.steps.step import Context
from importer.target.definition import Definition, Kind, read_definition
from importer.target.table import TableName

if TYPE_CHECKING:
    from importer.formats.sql.dump import DumpContents

MAX_SKIPPED_SHOWN = 20


@dataclass
class Inventory:
    files: dict[str, str]
    definitions: list[Definition] = field(default_factory=list)
    parts: dict[TableName, list[Part]] = field(default_factory=dict)
    # For each of a table's parts, the table that the source has it under; and those tables' definitions.
    origins: dict[TableName, list[TableName | None]] = field(default_factory=dict)
    sql_by_origin: dict[TableName | str, str] = field(default_factory=dict)

    def own_definitions(self, name: TableName) -> list[str]:
        """For each of the table's parts, the CREATE TABLE that came with it, or nothing."""
        return [self.sql_by_origin.get(origin or "", "") for origin in self.origins.get(name, ())]


def take_inventory(context: Context) -> Inventory:
    source = plan_sources(context.settings)
    taker = _Taker(context, Inventory(fingerprint_files(source)))
    taker.add_stated()
    taker.add_listed(source)
    for number, dump in enumerate(source.dumps):
        taker.add_dump(number, dump)
    if source.dumps:
        taker.refuse_idleness(source)
    return taker.inventory


def fingerprint_files(source: SourcePlan) -> dict[str, str]:
    data_files = [*source.dumps, *(file for table in source.tables for file in table.files)]
    schemas = [each.schema for each in source.databases] + [each.schema for each in source.tables]
    schemas += [view.schema for view in source.views]
    return {file.path: f"{file.size} {file.version}" for file in data_files} | {
        schema.path: hashlib.sha256(schema.text.encode(errors="replace")).hexdigest()[:16]
        for schema in schemas
        if schema
    }


class _Taker:
    def __init__(self, context: Context, inventory: Inventory) -> None:
        self.inventory = inventory
        self._context = context
        self._router = Router(context.settings)
        self._dumped: dict[TableName, str] = {}
        self._excludes_dumped_tables = False

    def add_stated(self) -> None:
        """It comes first, and so outranks the source's own definition."""
        if (name := self._router.target) and (text := self._context.settings.mydumper.target_definition):
            self._define(SchemaFile("mydumper.target-definition", name, text), "table", name)
            self.inventory.sql_by_origin.clear()  # It describes the target, and none of the files.

    def add_listed(self, source: SourcePlan) -> None:
        for database, schema in source.databases:
            if schema:
                self._define(schema, "database", database)
        for name, schema, files in source.tables:
            self.inventory.parts[name] = [Part(file=file, size=file.size) for file in files]
            if schema:
                self._define(schema, "table", name)
            own = [source.own_schemas.get(file.path) for file in files]
            self.inventory.origins[name] = [each.name if each else None for each in own]
            self._dumped |= {each.name: file.path for each, file in zip(own, files, strict=True) if each}
            for shard in filter(None, own):
                if shard.name not in self.inventory.sql_by_origin:
                    self._read(shard, "table", name)
        for name, schema in source.views:
            self._define(schema, "view", name)
        by_reason: dict[str, list[str]] = {}
        for path, reason in source.skipped:
            by_reason.setdefault(reason, []).append(path)
            if path.rpartition("/")[2] == "metadata":
                self._report_position(path, read_dump_position(open_source(self._context.settings), path))
        for reason, paths in by_reason.items():
            self._context.log("info", f"Not loaded ({reason}): {first_few(paths, MAX_SKIPPED_SHOWN)}.")

    def add_dump(self, number: int, file: DataFile) -> None:
        from importer.formats.sql.dump import split_dump  # Only dumps need the SQL kernels this early.

        context, source = self._context, self._context.settings.mydumper
        storage = open_storage(source.data_source_dir, source.confine_to)
        folder = context.scratch / f"dump-{number}-{context.token}"
        dump = split_dump(storage, file, context.settings, folder, self._is_wanted, context.check)
        self._refuse_second_copies(file, dump)
        for database in dump.databases:
            if target := self._router.route_database(database.name):
                self._define(
                    SchemaFile(file.path, TableName(database.name, ""), database.text), "database", target
                )
        for table in dump.tables:
            schema = SchemaFile(file.path, table.name, table.text)
            self._define(schema, "table", self._rename(table.name), table.time_zone)
            self.inventory.parts.setdefault(self._rename(table.name), [])
        for view in dump.views:
            self._define(SchemaFile(file.path, view.name, view.text), "view", self._rename(view.name))
        for rows in dump.rows:
            if routed := self._router.route(rows.name):
                own = file.model_copy(update={"constants": file.constants | routed.constants})
                chunks = tuple(chunk.model_copy(update={"file": own}) for chunk in rows.chunks)
                part = Part(file=own, size=sum(chunk.source_bytes for chunk in chunks), chunks=chunks)
                self.inventory.parts.setdefault(routed.name, []).append(part)
                self.inventory.origins.setdefault(routed.name, []).append(rows.name)
        self._excludes_dumped_tables |= bool(dump.excluded)
        self._report(file, dump)

    def refuse_idleness(self, source: SourcePlan) -> None:
        """The checks that a plan cannot make until its dumps have been read."""
        tables = list(self.inventory.parts)
        has_views = any(each.kind == "view" for each in self.inventory.definitions)
        if not (tables or has_views or self._router.target):
            raise SourceError(
                "There is nothing to import: no table of it is selected."
                if self._excludes_dumped_tables
                else "There is nothing to import: it holds no table.",
                at=source.dumps[0].path,
                fix="Check that the dump was made, and check mydumper.filter.",
            )
        if tables and not (self._excludes_dumped_tables or source.excludes_files):
            refuse_idle_column_rules(self._context.settings, tables)

    def _refuse_second_copies(self, file: DataFile, dump: "DumpContents") -> None:
        for name in {table.name for table in dump.tables} & {rows.name for rows in dump.rows}:
            if (other := self._dumped.setdefault(name, file.path)) != file.path:
                fix = "Keep one of the two copies in the source."
                raise SourceError(f"{other} holds the whole of {name} too.", at=file.path, fix=fix)

    def _report(self, file: DataFile, dump: "DumpContents") -> None:
        log = self._context.log
        for remark in dump.remarks:
            log("warning", remark)
        if dump.excluded:
            log("info", f"{file.path}: Excluded by mydumper.filter: {', '.join(map(str, dump.excluded))}.")
        if dump.not_run:
            log("warning", f"{file.path}: Not run: {'; '.join(map(str, dump.not_run))}.")
        if binlog := dump.binlog:
            position = f"{binlog.file}:{binlog.position} {binlog.gtid}" if binlog.file else binlog.gtid
            self._report_position(file.path, position.strip())

    def _report_position(self, path: str, position: str) -> None:
        if position:
            self._context.log("info", f"{path}: The dump was taken at binlog position {position}.")

    def _define(
        self, schema: SchemaFile, kind: Kind, target: TableName | str, time_zone: str | None = None
    ) -> None:
        definition = self._read(schema, kind, target)
        self.inventory.definitions.append(replace(definition, time_zone=time_zone or definition.time_zone))

    def _read(self, schema: SchemaFile, kind: Kind, target: TableName | str) -> Definition:
        name = schema.name.database if kind == "database" else schema.name
        definition, not_run = read_definition(schema.text, schema.path, kind, name, target, self._rename)
        self.inventory.sql_by_origin[name] = definition.sql
        for statement in not_run:
            self._context.log("warning", statement)
        return definition

    def _is_wanted(self, name: TableName) -> bool:
        return self._router.route(name) is not None

    def _rename(self, name: TableName) -> TableName:
        routed = self._router.route(name)
        return routed.name if routed else name
