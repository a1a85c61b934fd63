"""The one statement of a schema file that is run: the CREATE of its own database, table or view.

We write the statement's head ourselves and keep the rest as written, so whatever a server makes of the
file's comments, the statement can create nothing else.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Literal

from importer.errors import Place, SourceError, UnsupportedError
from importer.target.references import Edit, Rename, foreign_key_edits, view_edits
from importer.target.table import TableName, quote_name
from importer.target.tokens import Statement, Token, dotted_name, find, place_of, split_statements, token_at

Kind = Literal["database", "table", "view"]

MAX_SUMMARY_CHARACTERS = 80

_KINDS: dict[str, Kind] = {"DATABASE": "database", "SCHEMA": "database", "TABLE": "table", "VIEW": "view"}
_HEAD_WORDS = {
    *("OR", "REPLACE", "GLOBAL", "TEMPORARY", "ALGORITHM", "UNDEFINED", "MERGE", "TEMPTABLE", "DEFINER"),
    *("CURRENT_USER", "SQL", "SECURITY", "INVOKER", "=", "@", ".", "(", ")"),
}
# A dump's own housekeeping, which no reader of the report would miss.
_UNREMARKABLE = {"SET", "LOCK", "UNLOCK", "BEGIN", "START", "COMMIT"}


@dataclass(frozen=True)
class Definition:
    name: TableName | str  # On the target. A database's is a plain string.
    kind: Kind
    sql: str
    origin: str
    definer: str = ""  # A view's DEFINER clause, as it stands in `sql`.
    time_zone: str | None = None  # The file's own, in which its TIMESTAMP defaults are written.

    @property
    def database(self) -> str:
        return self.name if isinstance(self.name, str) else self.name.database


@dataclass(frozen=True)
class _Create:
    statement: Statement
    kind: Kind
    head: list[Token]  # Between CREATE and the kind.
    name: list[Token]
    body: list[Token]


def read_definition(
    text: str,
    origin: str,
    kind: Kind,
    source_name: TableName | str,
    target_name: TableName | str,
    rename: Rename,
) -> tuple[Definition, list[str]]:
    """Returns the definition, and a line for each statement of note that is not run."""
    text = text.removeprefix("\ufeff")
    statements = list(split_statements(text, origin))
    create = _own_create(statements, kind, source_name, origin)
    _refuse_hazards(create, place_of(text, create.statement.tokens[0].start, origin))
    edits = _requote(create)
    definer = ""
    if isinstance(source_name, str) or isinstance(target_name, str):
        head = f"CREATE DATABASE IF NOT EXISTS {quote_name(str(target_name))}"
    elif kind == "table":
        head = f"CREATE TABLE IF NOT EXISTS {target_name.sql}"
        own_names = (source_name, source_name._replace(table=create.name[-1].value))
        edits += foreign_key_edits(
            create.body, source_name.database, lambda name: target_name if name in own_names else rename(name)
        )
    else:
        algorithm, definer, security = _view_clauses(create.head)
        head = f"CREATE {algorithm}{definer}{security}VIEW {target_name.sql}"
        edits += view_edits(create.body, source_name.database, target_name.database, rename)
    last = create.name[-1]
    sql = f"{head}{last.opener and f' {last.opener} '}{_splice(text, last.end, create.statement.end, edits)}"
    others = [statement for statement in statements if statement is not create.statement]
    not_run = [_summarize(other, text, origin) for other in others if _is_of_note(other, kind)]
    return Definition(target_name, kind, sql, origin, definer, _time_zone(others, last.start)), not_run


def _own_create(statements: list[Statement], kind: Kind, name: TableName | str, origin: str) -> _Create:
    """A file's only CREATE is its own under any name. Of a view's two, the first is a placeholder."""
    creates = [create for create in map(_read_create, statements) if create and create.kind == kind]
    own_name = name if isinstance(name, str) else name.table
    if len(creates) > 1:
        creates = [create for create in creates if create.name[-1].value.lower() == own_name.lower()]
    if not creates:
        fix = "Add the statement, or remove the file."
        raise SourceError(f"There is no CREATE {kind.upper()} statement for {name}.", at=origin, fix=fix)
    if len(creates) > 1 and kind != "view":
        raise SourceError(f"{name} is defined more than once.", at=origin, fix="Keep one definition.")
    return creates[-1]


def _read_create(statement: Statement) -> _Create | None:
    tokens, at = statement.tokens, 1
    if tokens[0].key != "CREATE":
        return None
    while token_at(tokens, at).key in _HEAD_WORDS or tokens[min(at, len(tokens)) - 1].key in ("=", "@", "."):
        if (at := at + 1) >= len(tokens):
            return None
    start = at + 1 + (find(tokens[at + 1 : at + 4], "IF", "NOT", "EXISTS") or 0)
    name = dotted_name(tokens, start)
    if not (kind := _KINDS.get(token_at(tokens, at).key)) or name[-1].kind == "symbol":
        return None
    return _Create(statement, kind, tokens[1:at], name, tokens[start + 2 * len(name) - 1 :])


def _refuse_hazards(create: _Create, at: Place) -> None:
    if create.statement.ambiguous:
        problem = "A version comment holds another /* or */, which servers read differently."
        raise UnsupportedError(problem, at=at, fix="Take the statement out of the version comment.")
    if create.kind != "table":
        return
    keys = [token.key for token in create.body]
    has_rows = any(key == "VALUES" and after not in ("LESS", "IN") for key, after in pairwise(keys))
    if find(create.head, "TEMPORARY"):
        feature = "CREATE TEMPORARY TABLE"
    elif "SELECT" in keys or "TABLE" in keys or has_rows:
        feature = "CREATE TABLE ... SELECT"
    elif "LIKE" in keys[:2]:
        feature = "CREATE TABLE ... LIKE"
    else:
        return
    fix = "Write a plain CREATE TABLE that lists the columns, or create the table beforehand."
    raise UnsupportedError(f"{feature} is not run from a schema file.", at=at, fix=fix)


def _requote(create: _Create) -> list[Edit]:
    """A file written under ANSI_QUOTES has its names in double quotes. They get backquotes."""
    first_column = create.body[1:2] if token_at(create.body, 0).key == "(" else []
    if not any(token.text.startswith('"') for token in create.name + first_column):
        return []
    names = [token for token in create.body if token.text.startswith('"')]
    for token in names:
        token.kind = "name"
    return [Edit(token.start, token.end, quote_name(token.value)) for token in names]


def _view_clauses(head: list[Token]) -> tuple[str, str, str]:
    """ALGORITHM, DEFINER and SQL SECURITY, each empty or ending in a space."""
    algorithm = "".join(f"ALGORITHM={word} " for word in ("MERGE", "TEMPTABLE") if find(head, "=", word))
    security = "SQL SECURITY INVOKER " if find(head, "SECURITY", "INVOKER") else ""
    if not (after := find(head, "@")):
        return algorithm, "", security
    host = ".".join(part.value for part in dotted_name(head, after))
    return algorithm, f"DEFINER={quote_name(head[after - 2].value)}@{quote_name(host)} ", security


def _splice(text: str, start: int, end: int, edits: Iterable[Edit]) -> str:
    pieces = []
    # Of two edits at one place, the later outranks the mere change of quotes.
    for edit in sorted({edit.start: edit for edit in edits}.values()):
        if edit.start >= start:
            pieces += [text[start : edit.start], edit.text]
            start = edit.end
    return "".join([*pieces, text[start:end]])


def _time_zone(statements: list[Statement], before: int) -> str | None:
    zone = None
    for tokens in (statement.tokens for statement in statements if statement.end < before):
        value = token_at(tokens, find(tokens, "TIME_ZONE", "=") or -1)
        if tokens[0].key == "SET" and value.kind == "string":
            zone = value.value
    return zone


def _is_of_note(statement: Statement, kind: Kind) -> bool:
    verb = statement.tokens[0].key
    if kind == "view" and verb == "DROP":  # It clears away the placeholder, which we never create.
        return False
    return verb not in _UNREMARKABLE or token_at(statement.tokens, 1).key in ("GLOBAL", "PASSWORD")


def _summarize(statement: Statement, text: str, origin: str) -> str:
    """Its first words, up to the first string, which may be a password."""
    shown = list(takewhile(lambda token: token.kind != "string" and token.key != "(", statement.tokens))
    words = "".join(f" {b.text}" if a.end < b.start else b.text for a, b in pairwise(shown[:1] + shown))
    words = re.sub(r"[\s\x00-\x1f]+", " ", words)[:MAX_SUMMARY_CHARACTERS]
    more = " ..." if len(shown) < len(statement.tokens) or len(words) == MAX_SUMMARY_CHARACTERS else ""
    return f"{place_of(text, statement.tokens[0].start, origin)}: Not run: {words}{more}"
