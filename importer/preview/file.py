"""One data file against its table: proposed settings, the mapping of its fields, and its first rows.

The head of a CSV or JSON Lines file is copied to a scratch folder, and the import's own readers work on that
copy. They therefore judge it as a job would, and cannot run on into the rest.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from importer.config import Settings, build_settings
from importer.errors import ImporterError, SourceError
from importer.formats.batch import Batch, Reading
from importer.formats.proposal import propose_table
from importer.formats.proposal_fields import find_fields
from importer.preview import dialect
from importer.preview.records import FilePreview, MappedField, Problem, Proposal, SettingValue
from importer.preview.rows import SAMPLE_BYTES, RowSampler, describe_columns, field_values, sample_batches
from importer.preview.source import patience, survey_source
from importer.preview.target import list_databases
from importer.sources.columns import ColumnMap
from importer.sources.files import DataFile
from importer.sources.names import without_suffixes
from importer.sources.plan import SchemaFile, TableSource
from importer.sources.storage import open_source, open_storage
from importer.sources.streams import open_text
from importer.target.collation import sort_keys
from importer.target.create_table import read_create_table
from importer.target.definition import read_definition
from importer.target.describe import describe_table
from importer.target.session import Session, connect
from importer.target.table import Table, TableName
from importer.values.caster import Caster
from importer.values.rules import CastRules

HEAD_BYTES = 2**20
PATIENCE_S = 10
MAX_TABLE_NAME_CHARACTERS = 64
COLLATION = "utf8mb4_bin"


def preview_file(settings: Settings, path: str = "", *, has_target: bool) -> FilePreview:
    """With no `path`, the first data file."""
    proposals: list[Proposal] = []
    if not (found := _find(settings, path)) and not settings.mydumper.target_table and not settings.routes:
        proposals = _propose_target(settings, path, list_databases(settings) if has_target else [])
        settings = _stating(settings, {proposal.key: proposal.value for proposal in proposals})
        found = _find(settings, path)
    if not found:
        raise SourceError("There is no table's data file to show.", at=path, fix="See the source's preview.")
    source, file = found
    preview = FilePreview(file.path, file.format, str(source.name), proposals)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="preview-")))
        session = stack.enter_context(connect(settings)) if has_target else None
        _Previewer(settings, source, file, session, folder, preview).run()
    return preview


def _find(settings: Settings, path: str) -> tuple[TableSource, DataFile] | None:
    pairs = ((table, file) for table in survey_source(settings).plan.tables for file in table.files)
    return next(((table, file) for table, file in pairs if path in ("", file.path)), None)


def _propose_target(settings: Settings, path: str, databases: list[str]) -> list[Proposal]:
    if not (path := path or next(iter(survey_source(settings).unplaced), "")):
        return []
    words = re.findall(r"\w+", PurePosixPath(without_suffixes(path)).name.lower())
    table = "_".join(words)[:MAX_TABLE_NAME_CHARACTERS] or "imported"
    names = [TableName(database, table) for database in databases or ["test"]]
    choices = [str(name) if name.database.isidentifier() else name.sql for name in names]
    return [Proposal("mydumper.target-table", choices[0], "The file's name gives no table.", True, choices)]


def _stating(settings: Settings, values: dict[str, SettingValue]) -> Settings:
    document = settings.document()
    for dotted, value in values.items():
        *sections, key = dotted.split(".")
        table = document
        for section in sections:
            table = table.setdefault(section, {})
        table[key] = value
    return build_settings(document)


class _Previewer:
    def __init__(
        self,
        settings: Settings,
        source: TableSource,
        file: DataFile,
        session: Session | None,
        folder: Path,
        preview: FilePreview,
    ) -> None:
        self._settings, self._source, self._file = settings, source, file
        self._session, self._folder, self._preview = session, folder, preview
        self._storage, self._check = open_source(settings), patience(PATIENCE_S)

    def run(self) -> None:
        preview, table, own = self._preview, None, None
        with self._noting_problems():
            table = self._find_table()
        with self._noting_problems():
            self._propose_settings(table)
            if self._file.format != "sql":
                own = self._table_of_its_own(is_needed=table is None)
        preview.table_columns = [c.name for c in getattr(table or own, "columns", ()) if not c.generated]
        columns = (table and self._show(table)) or (own and self._show(own))
        if columns and self._file.format in ("csv", "xlsx", "parquet"):
            with suppress(ImporterError):
                preview.fields = self._fields(columns)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except ImporterError as error:
            if (problem := Problem.of(error)) not in self._preview.problems:
                self._preview.problems.append(problem)

    def _find_table(self) -> Table | None:
        name, schema, _ = self._source
        if self._session and (table := describe_table(self._session, name)):
            self._preview.table_origin = "target"
            return table
        if text := self._settings.mydumper.target_definition:
            self._preview.table_origin, schema = (
                "stated",
                SchemaFile("mydumper.target-definition", name, text),
            )
        elif schema:
            self._preview.table_origin = "source"
        else:
            return None
        definition, _ = read_definition(schema.text, schema.path, "table", schema.name, name, lambda n: n)
        return read_create_table(definition.sql, name, COLLATION)

    def _propose_settings(self, table: Table | None) -> None:
        if self._file.format == "csv":
            self._adopt(dialect.propose_charset(self._read_head("binary")))
        if self._file.format in ("csv", "jsonl"):
            head = self._work_on_a_copy()
        if self._file.format == "csv":
            if "escaped_by" not in self._settings.mydumper.csv.model_fields_set:
                self._adopt(dialect.propose_escapes(head))
            self._adopt(dialect.propose_layout(self._settings, head, self._file, table))
        if self._file.format in ("csv", "xlsx") and (own := self._table_of_its_own(is_needed=False)):
            fields: dict[int, set[str]] = defaultdict(set)
            for batch in self._good_batches(self._reading(own), self._file):
                for position, values in field_values(batch):
                    fields[position] |= values
            self._adopt(dialect.propose_spellings(list(fields.values())))

    def _adopt(self, proposals: Iterable[Proposal]) -> None:
        for proposal in proposals:
            source = self._settings.mydumper
            section = source.csv if ".csv." in proposal.key else source
            if proposal.key.rpartition(".")[2].replace("-", "_") not in section.model_fields_set:
                self._settings = _stating(self._settings, {proposal.key: proposal.value})
                self._preview.proposals.append(proposal)

    def _read_head(self, charset: str) -> bytes:
        head, replacement = bytearray(HEAD_BYTES), self._settings.mydumper.data_invalid_char_replace
        with open_text(self._storage, self._file, charset, replacement) as stream:
            size = stream.readinto(head)
        return bytes(head[: size if size < HEAD_BYTES else head.rfind(b"\n") + 1 or size])

    def _work_on_a_copy(self) -> bytes:
        head = self._read_head(self._settings.mydumper.data_character_set)
        copy = self._folder / "head"
        copy.write_bytes(head)
        self._storage = open_storage(copy)  # A storage of one file opens it under any path.
        self._file = self._file.model_copy(update={"size": len(head), "version": "", "compression": None})
        self._settings = _stating(self._settings, {dialect.CHARSET: "binary"})
        return head

    def _table_of_its_own(self, *, is_needed: bool) -> Table | None:
        """The table that the sample suggests, which shows the rows even if they fit no other."""
        name, files = self._source.name, [self._file]
        try:
            sql = propose_table(self._settings, self._storage, name, files, self._check, self._good_batches)
        except ImporterError:
            if is_needed:
                raise
            return None
        if is_needed:
            self._preview.proposed_definition = sql
        return read_create_table(sql, name, COLLATION)

    def _good_batches(self, reading: Reading, file: DataFile) -> Iterator[Batch]:
        with suppress(SourceError):  # Showing the rows reports it.
            yield from sample_batches(reading, file)

    def _reading(self, table: Table) -> Reading:
        sizes, remarks = (SAMPLE_BYTES, SAMPLE_BYTES), self._preview.remarks
        pieces = self._folder / f"pieces-{len(list(self._folder.iterdir()))}"
        return Reading(self._settings, self._storage, table, pieces, *sizes, remarks.append, self._check)

    def _show(self, table: Table) -> ColumnMap | None:
        """Fill in the rows. Returns None if not one could be read."""
        preview, columns = self._preview, None
        preview.remarks.clear()
        sampler = RowSampler(table, Caster(table, self._sort_key, stored_forms=False))
        with self._noting_problems():
            for batch in sample_batches(self._reading(table), self._file):
                columns = columns or batch.columns
                sampler.add(batch, self._rules(batch))
        if columns:
            preview.columns, preview.rows = describe_columns(table, columns), sampler.shown
            preview.rows_sampled, preview.bad_rows = sampler.count, sampler.bad_count
        return columns

    def _fields(self, columns: ColumnMap) -> list[MappedField]:
        names = find_fields(self._settings, self._storage, self._file, self._check).names
        known = {name.lower(): name for name in self._preview.table_columns}
        shown = zip(columns.fields, self._preview.columns, strict=True)
        fed = {field: known.get(column.name.lower(), "") for field, column in shown}
        names = ("",) * names if isinstance(names, int) else names
        return [MappedField(name, fed.get(field, "")) for field, name in enumerate(names)]

    def _rules(self, batch: Batch) -> CastRules:
        csv, session = self._settings.mydumper.csv, self._session
        sql_mode = batch.sql_mode or self._settings.tidb.sql_mode
        time_zone = batch.time_zone or (session.time_zone if session else "+00:00")
        return CastRules.of(sql_mode, time_zone, csv.date_order, csv.decimal_mark, batch.localized)

    def _sort_key(self, collation: str, text: bytes) -> bytes:
        if self._session:
            return sort_keys(self._session, collation, [text])[0]
        return text if collation.endswith("bin") else text.lower()  # Only a target knows the true weights.
