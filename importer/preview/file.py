"""One data file against its table: proposed settings, the mapping of its fields, and its first rows.

The head of a CSV or JSON Lines file is copied to a scratch folder, and the import's own readers work on that
copy. They therefore judge it as a job would, and cannot run on into the rest.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from importer.config import Settings, build_settings
from importer.errors import ImporterError, SourceError
from importer.formats.batch import Batch, Reading
from importer.preview import dialect
from importer.preview.records import FilePreview, MappedField, Problem, Proposal, SettingValue
from importer.preview.rows import SAMPLE_BYTES, RowSampler, describe_columns, field_values, sample_batches
from importer.preview.source import patience, survey_source
from importer.preview.target import list_databases
from importer.proposal.fields import find_fields
from importer.proposal.table import propose_table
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
from importer.target.table import ColumnType, Family, Table, TableName
from importer.values.caster import Caster
from importer.values.rules import CastRules

HEAD_BYTES = 2**20
PATIENCE_S = 10
MAX_TABLE_NAME_CHARACTERS = 64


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
    with connect(settings) if has_target else nullcontext() as session:

        def look(*assumed: Proposal) -> _Previewer:
            preview = FilePreview(file.path, file.format, str(source.name), [*proposals])
            with TemporaryDirectory(prefix="preview-") as folder:
                previewer = _Previewer(settings, source, file, session, Path(folder), preview)
                previewer.adopt(assumed)
                previewer.run()
            return previewer

        first = look()
        if first.may_have_decoded_blobs:
            raw = look(dialect.RAW_BYTES)
            if not raw.preview.problems and raw.misfits <= first.misfits:
                return raw.preview
    return first.preview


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


def _takes_raw_bytes(kind: ColumnType) -> bool:
    return (kind.is_string and not kind.is_text) or kind.family in (Family.BIT, Family.OTHER)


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
        self._session, self._folder, self.preview = session, folder, preview
        self._storage, self._check = open_source(settings), patience(PATIENCE_S)
        self._table: Table | None = None
        self.misfits = 0  # Bad rows, and values that had to be adjusted.

    @property
    def may_have_decoded_blobs(self) -> bool:
        """Raw bytes look like text in another character set, and decoding would change them."""
        columns = self._table.columns if self._table else ()
        is_guessed = any(proposal.key == dialect.CHARSET for proposal in self.preview.proposals)
        return is_guessed and any(_takes_raw_bytes(column.type) for column in columns)

    def run(self) -> None:
        with self._noting_problems():
            self._table = self._find_table()
        preview, table, own = self.preview, self._table, None
        with self._noting_problems():
            self._propose_settings(table)
            if self._file.format != "sql":
                own = self._table_of_its_own(is_needed=table is None)
        if known := table or own:
            preview.table_columns = [column.name for column in known.columns if not column.generated]
        columns = (table and self._show(table)) or (own and self._show(own))
        if columns and self._file.format in ("csv", "xlsx", "parquet"):
            with suppress(ImporterError):
                preview.fields = self._fields(columns)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except ImporterError as error:
            if (problem := Problem.of(error)) not in self.preview.problems:
                self.preview.problems.append(problem)

    def _find_table(self) -> Table | None:
        name, schema, _ = self._source
        if self._session and (table := describe_table(self._session, name)):
            self.preview.table_origin = "target"
            return table
        if text := self._settings.mydumper.target_definition:
            self.preview.table_origin = "stated"
            schema = SchemaFile("mydumper.target-definition", name, text)
        elif schema:
            self.preview.table_origin = "source"
        else:
            return None
        definition, _ = read_definition(schema.text, schema.path, "table", schema.name, name, lambda n: n)
        return read_create_table(definition.sql, name)

    def _propose_settings(self, table: Table | None) -> None:
        if self._file.format == "csv":
            self.adopt(dialect.propose_charset(self._read_head("binary")))
        if self._file.format in ("csv", "jsonl"):
            head = self._work_on_a_copy()
        if self._file.format == "csv":
            if "escaped_by" not in self._settings.mydumper.csv.model_fields_set:
                self.adopt(dialect.propose_escapes(head))
            self.adopt(dialect.propose_layout(self._settings, head, self._file, table))
        if self._file.format in ("csv", "xlsx"):
            self._propose_spellings(table)

    def _propose_spellings(self, table: Table | None) -> None:
        if table and (fields := self._sample_fields(table)):
            text_columns = [at for at, column in enumerate(table.columns) if column.type.is_string]
            self.adopt(dialect.propose_spellings(fields, text_columns))
        elif own := self._table_of_its_own(is_needed=False):
            self.adopt(dialect.propose_spellings(self._sample_fields(own), text_columns=()))

    def _sample_fields(self, table: Table) -> dict[int, set[str]]:
        fields: dict[int, set[str]] = defaultdict(set)
        for batch in self._good_batches(self._reading(table), self._file):
            for position, values in field_values(batch):
                fields[position] |= values
        return fields

    def adopt(self, proposals: Iterable[Proposal]) -> None:
        for proposal in proposals:
            source = self._settings.mydumper
            section = source.csv if ".csv." in proposal.key else source
            if proposal.key.rpartition(".")[2].replace("-", "_") not in section.model_fields_set:
                self._settings = _stating(self._settings, {proposal.key: proposal.value})
                self.preview.proposals.append(proposal)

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
            self.preview.proposed_definition = sql
        return read_create_table(sql, name)

    def _good_batches(self, reading: Reading, file: DataFile) -> Iterator[Batch]:
        with suppress(ImporterError):  # Showing the rows reports it.
            yield from sample_batches(reading, file)

    def _reading(self, table: Table) -> Reading:
        sizes, remarks = (SAMPLE_BYTES, SAMPLE_BYTES), self.preview.remarks
        pieces = self._folder / f"pieces-{len(list(self._folder.iterdir()))}"
        return Reading(self._settings, self._storage, table, pieces, *sizes, remarks.append, self._check)

    def _show(self, table: Table) -> ColumnMap | None:
        """Fill in the rows. Returns None if not one could be read."""
        preview, columns = self.preview, None
        preview.remarks.clear()
        caster = Caster(table, self._sort_key, stored_forms=False)
        sampler = RowSampler(table, caster)
        with self._noting_problems():
            for batch in sample_batches(self._reading(table), self._file):
                columns = columns or batch.columns
                sampler.add(batch, self._rules(batch))
        if columns:
            preview.columns, preview.rows = describe_columns(table, columns), sampler.shown
            preview.rows_sampled, preview.bad_rows = sampler.count, sampler.bad_count
            self.misfits = sampler.bad_count + sum(each.count for each in caster.adjustments())
        return columns

    def _fields(self, columns: ColumnMap) -> list[MappedField]:
        names = find_fields(self._settings, self._storage, self._file, self._check).names
        known = {name.lower(): name for name in self.preview.table_columns}
        shown = zip(columns.fields, self.preview.columns, strict=True)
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
