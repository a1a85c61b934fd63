"""Reads the lines of SHOW GRANTS."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from importer.target.table import TableName

_NAME = r"""(\*|`(?:[^`]|``)*`|"(?:[^"]|"")*"|[^.\s]+)"""
_GRANT = re.compile(rf"GRANT (.+?) ON {_NAME}\.{_NAME} TO ", re.DOTALL)
_WILDCARDS = {"%": ".*", "_": "."}


class Grant(NamedTuple):
    privileges: frozenset[str]
    database: str  # A regular expression.
    table: str | None  # None: all.

    @classmethod
    def parse(cls, line: str) -> Self | None:
        """None for the grant of a role, whose privileges have lines of their own."""
        match = _GRANT.match(line)
        if match is None:
            return None
        privileges = frozenset(privilege.strip().upper() for privilege in match[1].split(","))
        parts = re.findall(r"\\?.", "%" if match[2] == "*" else _unquote(match[2]), re.DOTALL)
        database = "".join(_WILDCARDS.get(part) or re.escape(part[-1]) for part in parts)
        return cls(privileges, database, None if match[3] == "*" else _unquote(match[3]).lower())

    def allows(self, privilege: str, name: TableName) -> bool:
        return (
            not self.privileges.isdisjoint((privilege, "ALL PRIVILEGES"))
            and self.table in (None, name.table.lower())
            and re.fullmatch(self.database, name.database, re.IGNORECASE | re.DOTALL) is not None
        )


def lacking(lines: Iterable[str], privileges: Iterable[str], tables: Iterable[TableName]) -> list[str]:
    """Each privilege that is not granted, as in "ALTER on shop.orders"."""
    grants = list(filter(None, map(Grant.parse, lines)))
    return [
        f"{privilege} on {name}"
        for name in tables
        for privilege in privileges
        if not any(grant.allows(privilege, name) for grant in grants)
    ]


def _unquote(name: str) -> str:
    mark = name[0]
    return name[1:-1].replace(2 * mark, mark) if mark in '`"' else name
