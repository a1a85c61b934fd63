"""Where a CREATE statement names other tables, and the edits that make it follow their routes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from importer.target.table import TableName, quote_name
from importer.target.tokens import Token, dotted_name, token_at

Rename = Callable[[TableName], TableName]

_JOINS = {"JOIN", "STRAIGHT_JOIN"}
_QUERY_STARTS = {"SELECT", "WITH", "VALUES"}
_AFTER_FROM = {"WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT"}
_NOT_ALIASES = {
    *_JOINS,
    *_AFTER_FROM,
    *("ON", "USING", "INNER", "CROSS", "LEFT", "RIGHT", "NATURAL", "USE", "FORCE", "IGNORE", "FOR", "WITH"),
}


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class _Level:
    """What has been seen within one pair of parentheses."""

    is_query: bool = False  # Not so in EXTRACT(DAY FROM x).
    in_from: bool = False


def foreign_key_edits(tokens: Sequence[Token], database: str, rename: Rename) -> Iterator[Edit]:
    for at, token in enumerate(tokens):
        if token.key == "REFERENCES":
            parts = dotted_name(tokens, at + 1)
            yield Edit(parts[0].start, parts[-1].end, rename(_table(parts, database)).sql)


def view_edits(tokens: Sequence[Token], database: str, new_database: str, rename: Rename) -> Iterator[Edit]:
    """A renamed table keeps its old name as an alias, so `table.column` needs no change."""
    tables, local_names = set(_table_positions(tokens)), _common_table_names(tokens)
    for at, token in enumerate(tokens):
        if token.kind not in ("word", "name") or token_at(tokens, at - 1).key == ".":
            continue
        parts = dotted_name(tokens, at)
        if len(parts) == 3:
            old = _table(parts[:2], database)
            if (new := rename(old)) != old:
                qualifier = new.sql if new.table == old.table else quote_name(old.table)
                yield Edit(token.start, parts[1].end, qualifier)
        elif at in tables and (len(parts) == 2 or token.value.lower() not in local_names):
            old = _table(parts, database)
            if (new := rename(old)) != _table(parts, new_database):
                following = token_at(tokens, at + 2 * len(parts) - 1)
                has_alias = following.kind in ("word", "name") and following.key not in _NOT_ALIASES
                alias = "" if has_alias or new.table == old.table else f" AS {quote_name(old.table)}"
                yield Edit(token.start, parts[-1].end, new.sql + alias)


def _table(parts: list[Token], database: str) -> TableName:
    return TableName(parts[-2].value if len(parts) > 1 else database, parts[-1].value)


def _table_positions(tokens: Sequence[Token]) -> Iterator[int]:
    levels, expected = [_Level()], False
    for at, token in enumerate(tokens):
        key, level = token.key, levels[-1]
        if key == "(":
            levels.append(_Level(in_from=expected))
            continue
        if key == ")" and len(levels) > 1:
            levels.pop()
        elif key in _QUERY_STARTS:
            level.is_query, level.in_from = True, False
        elif key in _AFTER_FROM:
            level.in_from = False
        elif key == "FROM":
            level.in_from = level.is_query
        elif expected and key not in ("DUAL", "LATERAL") and token_at(tokens, at + 1).key != "(":
            yield at
        expected = level.in_from and key in ("FROM", ",", *_JOINS)


def _common_table_names(tokens: Sequence[Token]) -> set[str]:
    """The names in WITH a AS (...), b (x, y) AS (...)."""
    names = set()
    for at, token in enumerate(tokens):
        if token_at(tokens, at - 1).key in ("WITH", "RECURSIVE", ","):
            after = at + 1
            if token_at(tokens, after).key == "(":
                after = next((i + 1 for i in range(after, len(tokens)) if tokens[i].key == ")"), after)
            if (token_at(tokens, after).key, token_at(tokens, after + 1).key) == ("AS", "("):
                names.add(token.value.lower())
    return names
