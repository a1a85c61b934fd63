"""Table filters: rules of the form `database.table`, of which the last that matches decides."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from importer.config.source import Mydumper
from importer.errors import SettingsError
from importer.sources.local import LocalStorage
from importer.sources.patterns import Pattern, compile_regexp, literal_regexp, wildcard_regexp
from importer.target.table import TableName

MAX_RULE_FILE_BYTES = 2**20

_REGEXP = r"/(?:\\.|[^\\/])+/"
_QUOTED = r'"(?:""|[^"])+"|`(?:``|[^`])+`'
_WILDCARD = r"(?>(?:\\[^0-9A-Za-z]|\[[^\[\]]+\]|[\w$*?-]|[^\x00-\x7f])+)"
_PART = f"{_REGEXP}|{_QUOTED}|{_WILDCARD}"
_RULE = re.compile(rf"(!?)({_PART})\.({_PART})")


class _Rule(NamedTuple):
    keeps: bool
    database: Pattern
    table: Pattern
    covers_all_tables: bool


class TableFilter:
    def __init__(self, rules: Iterable[str], source: Mydumper, *, at: str) -> None:
        lines = _expand_files(rules, source.confine_to, at)
        self._last_first = [_parse(line, where, source.case_sensitive) for line, where in lines][::-1]

    def keeps(self, name: TableName) -> bool:
        for rule in self._last_first:
            if rule.database.search(name.database) and rule.table.search(name.table):
                return rule.keeps
        return False

    def keeps_database(self, database: str) -> bool:
        for rule in self._last_first:
            if (rule.keeps or rule.covers_all_tables) and rule.database.search(database):
                return rule.keeps
        return False


def _expand_files(rules: Iterable[str], confine_to: str, at: str) -> Iterator[tuple[str, str]]:
    """Each rule and where it stands. A file's lines are named by number, so that errors never show them."""
    for rule in map(str.strip, rules):
        if rule.startswith("@"):
            lines = enumerate(_read_rule_file(rule[1:], confine_to).splitlines(), 1)
            placed = [(line.strip(), f"{rule[1:]}, line {number}") for number, line in lines]
        else:
            placed = [(rule, f"{at}, rule {rule!r}")]
        yield from ((line, where) for line, where in placed if line and not line.startswith("#"))


def _read_rule_file(path: str, confine_to: str) -> str:
    with LocalStorage(Path(path).parent, confine_to).open_seekable(Path(path).name) as file:
        content = file.read(MAX_RULE_FILE_BYTES + 1)
    if len(content) > MAX_RULE_FILE_BYTES:
        raise SettingsError("The file of filter rules is larger than 1 MiB.", at=path)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError(
            "The file of filter rules is not UTF-8.", at=path, fix="Save it as UTF-8."
        ) from None


def _parse(line: str, at: str, case_sensitive: bool) -> _Rule:
    if not (match := _RULE.fullmatch(line)):
        raise SettingsError(
            "This is not a filter rule.",
            at=at,
            fix="Write database.table, as in shop.* or !shop.tmp_*, with backquotes around unusual names.",
        )
    database, table = (
        compile_regexp(_part_regexp(part), at=at, case_sensitive=case_sensitive) for part in match.group(2, 3)
    )
    return _Rule(not match[1], database, table, covers_all_tables=match[3] == "*")


def _part_regexp(part: str) -> str:
    if part[0] == "/":
        return part[1:-1]
    if part[0] in '"`':
        return literal_regexp(part[1:-1].replace(part[0] * 2, part[0]))
    return wildcard_regexp(part)
