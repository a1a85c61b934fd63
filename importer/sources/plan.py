"""The plan of a source. Each file is loaded, or skipped for a stated reason, or stops the job."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from importer.config import Settings
from importer.config.masking import mask_uri
from importer.errors import SourceError, UnsupportedError
from importer.phrases import first_few
from importer.sources.columns import refuse_idle_column_rules
from importer.sources.files import DataFile
from importer.sources.listing import folded, list_files, settle_names
from importer.sources.names import Kind, without_suffixes
from importer.sources.routing import Router
from importer.sources.schema_files import Found, SchemaFile, read_texts
from importer.target.table import TableName

__all__ = [
    "DatabaseSource",
    "SchemaFile",
    "Skipped",
    "SourcePlan",
    "TableSource",
    "ViewSource",
    "plan_files",
    "plan_sources",
]

FILTERED_OUT = "excluded by mydumper.filter"


class DatabaseSource(NamedTuple):
    name: str
    schema: SchemaFile | None


class TableSource(NamedTuple):
    name: TableName
    schema: SchemaFile | None
    files: tuple[DataFile, ...]  # In source order.


class ViewSource(NamedTuple):
    name: TableName
    schema: SchemaFile


class Skipped(NamedTuple):
    path: str
    reason: str


@dataclass(frozen=True)
class SourcePlan:
    """Names are the target's. `databases` covers `tables` and `views`, and not what `dumps` hold."""

    databases: tuple[DatabaseSource, ...]
    tables: tuple[TableSource, ...]
    views: tuple[ViewSource, ...]
    dumps: tuple[DataFile, ...]  # SQL files whose names give no table. `Router` places their tables.
    skipped: tuple[Skipped, ...]
    own_schemas: dict[str, SchemaFile] = field(default_factory=dict)  # By data file, before any merging.

    @property
    def excludes_files(self) -> bool:
        return any(reason == FILTERED_OUT for _, reason in self.skipped)


def plan_sources(settings: Settings) -> SourcePlan:
    source = settings.mydumper
    files = list_files(source.data_source_dir, source)
    extra = list_files(source.schema_source_dir, source) if source.schema_source_dir else []
    schemas = [found for found in extra if found.meaning.kind in (Kind.DATABASE, Kind.TABLE, Kind.VIEW)]
    if source.schema_source_dir and not schemas:
        raise SourceError(
            "It holds no schema files.",
            at="mydumper.schema-source-dir",
            fix="Give each table a file named like database.table-schema.sql, as Dumpling's --no-data does.",
        )
    plan = plan_files(settings, settle_names(schemas + files, source.character_set), preferred=len(schemas))
    if not (plan.tables or plan.views or plan.dumps):
        reasons = [f"{path} ({reason})" for path, reason in plan.skipped]
        raise SourceError(
            "There is nothing to import: "
            + (f"skipped {first_few(reasons)}." if reasons else "no table has a file."),
            at=mask_uri(source.data_source_dir),
            fix="Check the location and mydumper.filter.",
        )
    if not plan.dumps and not plan.excludes_files:
        refuse_idle_column_rules(settings, [table.name for table in plan.tables])
    return plan


def plan_files(settings: Settings, files: list[Found], preferred: int = 0) -> SourcePlan:
    """The first `preferred` files are schema files that outrank others of the same name."""
    return _Planner(settings).plan(files, preferred)


class _Planner:
    def __init__(self, settings: Settings) -> None:
        self._source = settings.mydumper
        self._router = Router(settings)
        self._skipped: list[Skipped] = []
        self._dumps: list[DataFile] = []
        self._data: dict[TableName, list[tuple[str, DataFile]]] = defaultdict(list)
        self._first_copies: dict[Hashable, str] = {}
        self._lookalikes: dict[Hashable, Found] = {}
        self._origins: dict[str, set[str]] = defaultdict(set)  # A target database's source databases.

    def plan(self, files: list[Found], preferred: int) -> SourcePlan:
        files = self._set_aside(files, preferred)
        for found in files:
            if found.meaning.kind is Kind.DATA:
                self._add_data(found)
        schemas = self._read(files, Kind.TABLE)
        views, tables = self._definitions(self._read(files, Kind.VIEW)), self._definitions(schemas)
        if clash := next((name for name in views if name in self._data), None):
            raise SourceError(
                f"{clash} is a view, by {views[clash].path}, and cannot take rows.",
                at=self._data[clash][0][1].path,
                fix="Remove one of the two files.",
            )
        names = sorted(self._data.keys() | tables.keys())
        _refuse_near_twins([*names, *views])
        return SourcePlan(
            databases=self._databases(files),
            tables=tuple(TableSource(name, tables.get(name), self._ordered_files(name)) for name in names),
            views=tuple(ViewSource(name, views[name]) for name in sorted(views)),
            dumps=tuple(self._dumps),
            skipped=tuple(sorted(self._skipped)),
            own_schemas={found.path: schemas[found.name] for found in files if found.name in schemas},
        )

    def _set_aside(self, files: list[Found], preferred: int) -> list[Found]:
        outranked = {(found.meaning.kind, found.name) for found in files[:preferred]}
        views = {found.name for found in files if found.meaning.kind is Kind.VIEW}
        kept, refused = [], []
        for index, found in enumerate(files):
            reason = self._reason_to_skip(found, views)
            if not reason and index >= preferred and (found.meaning.kind, found.name) in outranked:
                reason = "mydumper.schema-source-dir has the same definition"
            if reason:
                self._skipped.append(Skipped(found.path, reason))
            elif found.meaning.kind is Kind.REFUSED:
                refused.append(found)
            else:
                kept.append(found)
        if refused:
            first, *others = refused
            problem = first.meaning.reason
            if others:
                problem += f" These cannot be placed either: {first_few([found.path for found in others])}."
            raise SourceError(problem, at=first.path, fix=first.meaning.fix)
        return kept

    def _reason_to_skip(self, found: Found, views: set[TableName | None]) -> str:
        kind, name = found.meaning.kind, found.name
        if kind is Kind.SKIPPED:
            return found.meaning.reason
        if kind is Kind.REFUSED and not found.entry.size:
            return "empty"
        if name and kind is Kind.DATABASE:
            return "" if self._router.route_database(name.database) else FILTERED_OUT
        if name and not self._router.route(name):
            return FILTERED_OUT
        if kind is Kind.TABLE and name in views:
            return "a view's placeholder table"
        if kind is Kind.VIEW and self._router.target:
            return "a view, while mydumper.target-table is set"
        return ""

    def _add_data(self, found: Found) -> None:
        if found.meaning.compression and found.meaning.format in ("parquet", "xlsx"):
            raise UnsupportedError(
                f"A {found.meaning.format} file cannot be read through {found.meaning.compression}.",
                at=found.path,
                fix="Decompress it: the format has its own compression.",
            )
        self._refuse_second_copy(found)
        self._refuse_link_to_sibling(found)
        if found.name and (routed := self._router.route(found.name)):
            self._origins[routed.name.database].add(found.name.database)
            self._data[routed.name].append((found.key, found.as_file(routed.constants)))
        elif self._router.target and found.meaning.format != "sql":
            self._origins.setdefault(self._router.target.database, set())
            self._data[self._router.target].append((found.key, found.as_file()))
        else:
            self._dumps.append(found.as_file())

    def _refuse_second_copy(self, found: Found) -> None:
        by_name = found.meaning.is_named_uniquely and found.name
        identity = (found.name, found.key if by_name else without_suffixes(found.path))
        if (first := self._first_copies.setdefault(identity, found.path)) != found.path:
            raise SourceError(
                f"The file looks like a second copy of {first}, so its rows would be loaded twice.",
                at=found.path,
                fix="Remove one. If their rows differ, give them different part numbers, "
                "or match them with a [[mydumper.files]] rule.",
            )

    def _refuse_link_to_sibling(self, found: Found) -> None:
        first = self._lookalikes.setdefault((found.name, found.entry.size, found.entry.version), found)
        if first is found or not found.entry.size:
            return
        one, other = (each.storage.local_path(each.path) for each in (first, found))
        if one and other and one.samefile(other):
            raise SourceError(
                f"This is the same file as {first.path}, so its rows would be loaded twice.",
                at=found.path,
                fix="Remove the link.",
            )

    def _ordered_files(self, name: TableName) -> tuple[DataFile, ...]:
        ordered = sorted(self._data.get(name, ()), key=lambda keyed: (keyed[0], keyed[1].path))
        return tuple(file for _, file in ordered)

    def _read(self, files: list[Found], kind: Kind) -> dict[TableName, SchemaFile]:
        """The schema files of one kind, by their source-side names."""
        chosen = [found for found in files if found.meaning.kind is kind]
        schemas: dict[TableName, SchemaFile] = {}
        for found, text in zip(chosen, read_texts(chosen, self._source.character_set), strict=True):
            assert found.name
            if kind is Kind.DATABASE and not text.strip():
                self._skipped.append(Skipped(found.path, "empty"))
                continue
            first = schemas.setdefault(found.name, SchemaFile(found.path, found.name, text))
            if first.text != text:
                raise SourceError(
                    f"{first.path} defines {str(found.name).removesuffix('.')} too, and differently.",
                    at=found.path,
                    fix="Remove one of the two files.",
                )
            if first.path != found.path:
                self._skipped.append(Skipped(found.path, f"the same as {first.path}"))
        return schemas

    def _definitions(self, schemas: dict[TableName, SchemaFile]) -> dict[TableName, SchemaFile]:
        """By target name. Of merged tables, the one that already has that name defines it, or the first."""
        candidates = defaultdict(list)
        for name, schema in schemas.items():
            if routed := self._router.route(name):
                candidates[routed.name].append(schema)
                self._origins[routed.name.database].add(name.database)
        return {target: self._choose(merged, target) for target, merged in candidates.items()}

    def _choose(self, schemas: list[SchemaFile], target: TableName) -> SchemaFile:
        chosen, *others = sorted(schemas, key=lambda schema: schema.name != target)
        self._skipped += [Skipped(other.path, f"merged with {chosen.path}") for other in others]
        return chosen

    def _databases(self, files: list[Found]) -> tuple[DatabaseSource, ...]:
        targets_of = defaultdict(list)
        for target, origins in self._origins.items():
            for origin in origins:
                targets_of[origin.lower()].append(target)
        candidates = defaultdict(list)
        for name, schema in self._read(files, Kind.DATABASE).items():
            # A database goes where its tables go, so one that routes have emptied is not created.
            targets = targets_of[name.database.lower()] or [self._router.route_database(name.database) or ""]
            for target in targets:
                candidates[target].append(schema)
        chosen = {name: self._choose(schemas, TableName(name, "")) for name, schemas in candidates.items()}
        return tuple(DatabaseSource(name, chosen.get(name)) for name in sorted(self._origins.keys() | chosen))


def _refuse_near_twins(names: list[TableName]) -> None:
    firsts: dict[tuple[str, str], TableName] = {}
    for name in names:
        if (first := firsts.setdefault(folded(name), name)) != name:
            raise SourceError(
                f"The source has both {first} and {name}, which are one table to TiDB.",
                fix="Spell the names alike, or set mydumper.case-sensitive and route one elsewhere.",
            )
