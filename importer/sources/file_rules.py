"""Says what each file holds: by `[[mydumper.files]]` first, then by the built-in names."""

import re
from contextlib import suppress
from dataclasses import replace

from importer.config.rules import FileRule
from importer.config.source import Mydumper
from importer.errors import SettingsError, SourceError
from importer.sources.base import Entry, Storage
from importer.sources.files import PARQUET_MAGIC, Compression
from importer.sources.names import (
    COMPRESSIONS,
    FORMATS,
    Kind,
    Meaning,
    bare_files_folder,
    judge_litter,
    judge_name,
    skipped,
    split_compression,
)
from importer.sources.patterns import Match, compile_regexp, literal_regexp
from importer.target.table import TableName

_KINDS = {
    "schema-schema": Kind.DATABASE,
    "table-schema": Kind.TABLE,
    "view-schema": Kind.VIEW,
    **dict.fromkeys(FORMATS, Kind.DATA),
}
_REFERENCE = re.compile(r"\$(?:\$|\{(\w+)\}|(\w+))", re.ASCII)
_TURN_ON_DEFAULTS = "The built-in names apply only with mydumper.default-file-rules = true."


class FileJudge:
    def __init__(self, source: Mydumper, storage: Storage) -> None:
        self._needs_no_name = bool(source.target_table)
        self._rules = [_Rule(rule, storage, f"mydumper.files[{i}]") for i, rule in enumerate(source.files, 1)]
        stated = source.default_file_rules
        self._uses_defaults = not source.files if stated is None else stated
        self._storage = storage
        self._holds_parquet: dict[str, bool] = {}

    def judge(self, entry: Entry) -> Meaning:
        path = entry.path
        if litter := judge_litter(path):
            return litter
        for rule in self._rules:
            if match := rule.pattern.search(path):
                return rule.apply(path, match, self._needs_no_name)
        name = f"{path}.parquet" if entry.size and self._is_bare_parquet(path) else path
        meaning = judge_name(name, needs_no_name=self._needs_no_name)
        if self._uses_defaults or meaning.kind in (Kind.SKIPPED, Kind.REFUSED):
            return meaning
        if meaning.kind is not Kind.DATA:
            return skipped("a schema file that no rule matches, while mydumper.default-file-rules is off")
        return replace(
            meaning,
            kind=Kind.REFUSED,
            reason="The file may hold data, but no [[mydumper.files]] rule matches it.",
            fix=f'Add one; type = "ignore" leaves a file out. {_TURN_ON_DEFAULTS}',
        )

    def _is_bare_parquet(self, path: str) -> bool:
        """One file speaks for its table, as a look may cost a request. A reader refuses the wrong format."""
        folder = bare_files_folder(path, needs_no_name=self._needs_no_name)
        if folder is not None and folder not in self._holds_parquet:
            self._holds_parquet[folder] = False  # A failure is reported later, if the table is wanted.
            with suppress(SourceError), self._storage.open_seekable(path) as stored:
                self._holds_parquet[folder] = stored.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC
        return folder is not None and self._holds_parquet[folder]


class _Rule:
    def __init__(self, rule: FileRule, storage: Storage, at: str) -> None:
        self._rule = rule
        self._at = at
        if rule.path.startswith("/") and (below := storage.path_of(rule.path)):
            whole_names = literal_regexp(below)
        else:
            whole_names = "(?:^|/)" + literal_regexp(rule.path.removeprefix("./")).removeprefix("^")
        self.pattern = compile_regexp(rule.pattern or whole_names, at=at)
        self._groups = {str(i): i for i in range(self.pattern.groups + 1)} | dict(self.pattern.groupindex)
        for template in (rule.schema_name, rule.table, rule.type, rule.key, rule.compression):
            self._check_references(template if rule.pattern else "")

    def _check_references(self, template: str) -> None:
        for reference in _REFERENCE.finditer(template):
            if reference[0] != "$$" and (reference[1] or reference[2]) not in self._groups:
                raise SettingsError(
                    f"The pattern has no group {reference[0]}.",
                    at=self._at,
                    fix="Before a letter, digit or underscore, write a group as ${1}; for a dollar sign, $$.",
                )

    def apply(self, path: str, match: Match, needs_no_name: bool) -> Meaning:
        rule = self._rule
        database, table, kind, key, compression = (
            self._expand(template, match)
            for template in (rule.schema_name, rule.table, rule.type, rule.key, rule.compression)
        )
        if (kind := kind.lower()) == "ignore":
            return skipped(f"ignored by {self._at}")
        if kind not in _KINDS:
            known = ", ".join([*_KINDS, "ignore"])
            raise SettingsError(
                f"It gives {path} the type {kind!r}.", at=self._at, fix=f"Use one of {known}."
            )
        name = TableName(database, "" if _KINDS[kind] is Kind.DATABASE else table)
        is_named = all(name) or (_KINDS[kind] is Kind.DATABASE and database)
        may_be_unnamed = _KINDS[kind] is Kind.DATA and (needs_no_name or (kind == "sql" and not any(name)))
        if not is_named and not may_be_unnamed:
            raise SettingsError(
                f"It gives {path} no {'table' if database else 'schema'}.", at=self._at, fix="State one."
            )
        names = ((name, key),) if is_named else ()
        return Meaning(_KINDS[kind], names, FORMATS.get(kind, "sql"), self._compression(compression, path))

    def _expand(self, template: str, match: Match) -> str:
        def value(reference: re.Match[str]) -> str:
            name = reference[1] or reference[2]
            return match.group(self._groups[name]) or "" if name else "$"

        return _REFERENCE.sub(value, template) if self._rule.pattern and "$" in template else template

    def _compression(self, stated: str, path: str) -> Compression | None:
        if not stated:
            return split_compression(path)[1]
        if not (compression := COMPRESSIONS.get(stated.lower().lstrip("."))):
            raise SettingsError(
                f"It gives {path} the compression {stated!r}, which is not supported.",
                at=self._at,
                fix="Use gz, zstd or snappy.",
            )
        return compression
