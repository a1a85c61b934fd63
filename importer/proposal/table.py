"""Reads every row, and writes a definition that holds them all, or says how many it would reject."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from importer.config import Settings
from importer.errors import Place, SourceError
from importer.formats.batch import BATCH_BYTES, Batch, Reading
from importer.formats.readers import read_file
from importer.kernels.spans import NUMBER, TEXT
from importer.proposal.fields import FileFields, find_fields
from importer.proposal.profile import Candidate, Profile
from importer.sources.columns import ROW_ID, column_rule, map_columns
from importer.sources.files import DataFile
from importer.sources.storage import Storage
from importer.target.create_table import read_create_table
from importer.target.table import Column, ColumnType, Family, Table, TableName, quote_name
from importer.values.caster import make_cast
from importer.values.complaints import show
from importer.values.rules import CastRules

MAX_COLUMNS = 1017
MAX_VARCHAR_CHARACTERS = 12_000  # In all: a row has 65,535 bytes, and a character counts as four.
CHUNK_BYTES = 2**25

# Servers refuse longer names and those beyond the Basic Multilingual Plane.
_COLUMN_NAME = re.compile(r"[\t\n\r -~\xa0-\ud7ff\ue000-\uffff]{1,64}")
# Readers pass every spelling on to a column of this type, and skip rows that are wholly empty.
_STAND_IN = ColumnType(Family.INTEGER, 8)


@dataclass
class _Draft:
    """A column that is being decided."""

    name: str
    profile: Profile
    declared: set[str | None] = field(default_factory=set)  # By each file that feeds it.

    @property
    def declared_type(self) -> str | None:
        return next(iter(self.declared)) if len(self.declared) == 1 else None


def propose_table(
    settings: Settings,
    storage: Storage,
    name: TableName,
    files: Sequence[DataFile],
    check: Callable[[], None],
    read: Callable[[Reading, DataFile], Iterable[Batch]] = read_file,
) -> str:
    """A preview passes a `read` that yields only a sample."""
    drafts: dict[str, _Draft] = {}
    for file in files:
        check()
        fields = find_fields(settings, storage, file, check)
        for column, declared in _columns_fed(settings, name, file, fields):
            draft = drafts.setdefault(column.lower(), _Draft(column, Profile(settings.mydumper.csv)))
            draft.declared.add(declared)
    if not 0 < len(drafts) <= MAX_COLUMNS:
        problem = f"The data has {len(drafts):,} fields, and a table needs from 1 to {MAX_COLUMNS:,} columns."
        raise SourceError(problem, at=str(name), fix="Check the files, or create the table first.")
    table, rows = _stand_in_table(name, (draft.name for draft in drafts.values())), 0
    for file in files:
        with TemporaryDirectory(prefix="proposal-") as pieces:
            reading = Reading(
                settings, storage, table, Path(pieces), CHUNK_BYTES, BATCH_BYTES, _ignore, check
            )
            for batch in read(reading, file):
                check()
                _profile(batch, drafts.values())
                rows += batch.count
    extent = f"{'every row' if read is read_file else 'a sample of the rows'} ({rows:,})"
    return _statement(settings, name, list(drafts.values()), extent)


def _columns_fed(
    settings: Settings, name: TableName, file: DataFile, fields: FileFields
) -> list[tuple[str, str | None]]:
    """Offer the file a column for every name in it and in the rules, and see which of them it feeds."""
    if not fields.names:
        return []
    rule = column_rule(settings.mydumper, name)
    own = [f"column_{i + 1}" for i in range(fields.names)] if isinstance(fields.names, int) else fields.names
    offered = [
        *own,
        *rule.rename.values(),
        *rule.by_position,
        *file.constants,
        *rule.constant,
        *rule.constant_null,
    ]
    names = [column.strip() for column in offered if column.strip().lower() not in ("", ROW_ID)]
    columns = map_columns(settings, _stand_in_table(name, names), file, fields.names, Place(file.path))
    fed = sorted((index, position) for position, index in enumerate(columns.fields) if index is not None)
    found = [(names[position], fields.declared.get(index)) for index, position in fed]
    found += [(names[position], None) for position in columns.constants]
    for column, _ in found:
        if not _COLUMN_NAME.fullmatch(column):
            raise SourceError(
                f"{column[:80]!r} cannot name a column, which takes at most 64 characters and no emoji.",
                at=Place(file.path),
                fix="Give it another name with rename in [[mydumper.columns]].",
            )
    return found


def _stand_in_table(name: TableName, columns: Iterable[str]) -> Table:
    return Table(name, tuple(Column(column, _STAND_IN) for column in columns))


def _ignore(remark: str) -> None:
    """The import makes the same remarks."""


def _profile(batch: Batch, drafts: Iterable[_Draft]) -> None:
    for position, (draft, index) in enumerate(zip(drafts, batch.columns.fields, strict=True)):
        if (constant := batch.columns.constants.get(position)) is not None:
            draft.profile.add_texts(Counter({constant.encode(): batch.count}), localized=batch.localized)
        elif index is not None and not draft.declared_type:
            spans, kinds = batch.spans[index, : batch.count], batch.kinds[index, : batch.count]
            numbers, texts = (Counter(batch.arena.read_all(spans[kinds == kind])) for kind in (NUMBER, TEXT))
            draft.profile.add_numbers(numbers)
            draft.profile.add_texts(texts, localized=batch.localized)


def _rejects_its_strays(settings: Settings, name: TableName, candidate: Candidate) -> bool:
    """A stray that the type would accept, as a number does 007, would be changed unseen."""
    if not candidate.strays:
        return True
    [column] = read_create_table(f"CREATE TABLE t (c {candidate.sql_type})", name).columns
    csv = settings.mydumper.csv
    for text, localized in candidate.strays:
        rules = CastRules.of(settings.tidb.sql_mode, "+00:00", csv.date_order, csv.decimal_mark, localized)
        cast = make_cast(column.type, rules, lambda _, text: text, stored_forms=False)
        if not (fault := cast.read(text, TEXT).fault) or not cast.refuses(fault):
            return False
    return True


def _choose_type(settings: Settings, name: TableName, draft: _Draft) -> tuple[str | None, str]:
    """The column's type unless it is text, and a comment to go above it."""
    profile, candidate = draft.profile, draft.profile.candidate()
    if draft.declared_type or not candidate or not _rejects_its_strays(settings, name, candidate):
        return draft.declared_type, ""
    sql_type, strays = candidate
    if profile.has_empty:
        return None, f"This would be {sql_type} if its empty strings were NULL."
    if not strays:
        return sql_type, ""
    share = f"{strays.total():,} of {profile.count:,}"
    example = show(min(strays).text).replace("*/", r"*\/")  # It must not end the comment.
    return sql_type, f"{share} values would be rejected, such as {example}. As text, all would fit."


def _statement(settings: Settings, name: TableName, drafts: list[_Draft], extent: str) -> str:
    lines, room = [], MAX_VARCHAR_CHARACTERS
    for draft in drafts:
        profile = draft.profile
        sql_type, comment = _choose_type(settings, name, draft)
        if not sql_type and (size := profile.varchar_size()) and size <= room:
            sql_type, room = f"VARCHAR({size})", room - size
        hint = f"  /* {comment} */\n" if comment else ""
        lines.append(f"{hint}  {quote_name(draft.name)} {sql_type or profile.text_type()}")
    # Logs and terminals show it on one line, where a `--` comment would swallow the columns.
    summary = f"  /* Proposed from {extent}. Add keys and NOT NULL as needed. */"
    columns = ",\n".join(lines)
    return f"CREATE TABLE {name.sql} (\n{summary}\n{columns}\n) DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin"
