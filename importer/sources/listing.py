"""Lists a location, and settles the source-side name of each file."""

import re
from collections.abc import Iterator
from itertools import islice

from importer.config.source import Mydumper
from importer.errors import SourceError
from importer.sources.file_rules import FileJudge
from importer.sources.names import Kind, looks_dated
from importer.sources.schema_files import Found, read_text
from importer.sources.storage import open_storage
from importer.target.table import TableName

MAX_FILES = 1_000_000

# mydumper names a file `mydumper_3` when the real name would be awkward.
_ALIAS = re.compile(r"mydumper_\d+")
_QUOTED = r"""(`(?:``|[^`])+`|"(?:""|[^"])+")"""
_CREATED = re.compile(rf"\bCREATE\s[^`\"]*?(?:DATABASE|TABLE)\s[^`\"]*{_QUOTED}", re.IGNORECASE)
_METADATA_SECTION = re.compile(rf"\[{_QUOTED}\.{_QUOTED}\]")


def list_files(location: str, source: Mydumper) -> list[Found]:
    storage = open_storage(location, source.confine_to)
    judge = FileJudge(source, storage)
    entries = sorted(islice(storage.list(), MAX_FILES + 1))
    if len(entries) > MAX_FILES:
        raise SourceError(
            f"The source has more than the limit of {MAX_FILES:,} files.", fix="Import it folder by folder."
        )
    return [Found(storage, entry, judge.judge(entry)) for entry in entries]


def settle_names(files: list[Found], charset: str) -> list[Found]:
    """Choose among the readings of each name, with the schema files as evidence."""
    defined = {found.meaning.names[0][0] for found in files if found.meaning.kind in (Kind.TABLE, Kind.VIEW)}
    spellings = {folded(name): name for name in sorted(defined)}
    settled = [_settle(found, defined, spellings) for found in files]
    if not any(found.name and any(map(_ALIAS.fullmatch, found.name)) for found in settled):
        return settled
    real = dict(_real_names(settled, charset))
    return [found._replace(name=_unalias(found.name, real)) if found.name else found for found in settled]


def folded(name: TableName) -> tuple[str, str]:
    return name.database.lower(), name.table.lower()


def _settle(found: Found, defined: set[TableName], spellings: dict[tuple[str, str], TableName]) -> Found:
    storage, entry, meaning, *_ = found
    for name, key in sorted(meaning.names, key=lambda reading: -len(reading[0].table)):
        if known := name if name in defined else spellings.get(folded(name)):
            return Found(storage, entry, meaning, known, key)
    if not meaning.names or (meaning.format == "sql" and meaning.is_named_uniquely and looks_dated(meaning)):
        return found
    return Found(storage, entry, meaning, *meaning.names[0])


def _real_names(files: list[Found], charset: str) -> Iterator[tuple[TableName, str]]:
    """Each alias and the name behind it. A schema file's own statement outranks `metadata`."""
    for found in files:
        if found.path.rpartition("/")[2] == "metadata":
            yield from _names_in_metadata(read_text(found, charset))
    for found in files:
        name = found.name
        defines_alias = name and _ALIAS.fullmatch(name.table or name.database)
        if name and defines_alias and found.meaning.kind in (Kind.DATABASE, Kind.TABLE):  # noqa: SIM102
            if created := _CREATED.search(read_text(found, charset)):
                yield name, _unquote(created[1])


def _names_in_metadata(text: str) -> Iterator[tuple[TableName, str]]:
    section = None
    for line in text.splitlines():
        key, _, value = line.partition("=")
        if line.startswith("["):
            section = _METADATA_SECTION.fullmatch(line.strip())
        elif section and key.strip() == "real_table_name" and _ALIAS.fullmatch(_unquote(section[2])):
            yield TableName(_unquote(section[1]), _unquote(section[2])), value.strip()


def _unalias(name: TableName, real: dict[TableName, str]) -> TableName:
    database = real.get(TableName(name.database, ""), name.database)
    table = name.table and (real.get(name) or real.get(TableName(database, name.table), name.table))
    return TableName(database, table)


def _unquote(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0])
