"""One statement, or an INSERT up to its rows: what it is and which names it holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from importer.errors import Place, SourceError, UnsupportedError
from importer.formats.batch import MAX_FIELDS
from importer.formats.sql.charsets import decode
from importer.formats.sql.session import DumpState
from importer.formats.sql.tokens import NAME, STRING, WORD, Token, quote_text, split_list
from importer.record import Record
from importer.target.table import TableName, quote_name

INSERT_VERBS = ("INSERT", "REPLACE")
PLAIN_ROWS_FIX = "Only INSERT ... VALUES with literal values can be imported: write the rows that way."

_INSERT_OPTIONS = {"LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO"}
_OBJECTS = {
    *("DATABASE", "SCHEMA", "TABLE", "TABLES", "VIEW", "INDEX", "TRIGGER", "PROCEDURE", "FUNCTION"),
    *("EVENT", "SEQUENCE", "PACKAGE", "USER", "ROLE", "SERVER", "TABLESPACE", "POLICY", "GROUP"),
}
_SYNONYMS = {"SCHEMA": "DATABASE", "TABLES": "TABLE"}


class Insert(Record):
    verb: str  # INSERT, INSERT IGNORE or REPLACE.
    table: TableName  # Its database is empty if the file names none.
    columns: tuple[str, ...] | None
    line: int
    width: int = -1  # The number of values in a row, once the first has been seen.


@dataclass(frozen=True)
class Statement:
    tokens: Sequence[Token]  # Without comments and the delimiter.
    source: bytes
    start: int  # Of `source`, in the text that the tokens point into.
    at: Place
    session: DumpState
    is_closed: bool  # By its delimiter.
    is_versioned: bool  # It begins inside a version comment.

    def key(self, index: int) -> str:
        return self.tokens[index].key if index < len(self.tokens) else ""

    def has(self, *keys: str) -> bool:
        """Whether these words stand next to each other anywhere in it."""
        return f" {' '.join(keys)} " in f" {' '.join(token.key for token in self.tokens)} "

    def kind(self) -> tuple[str, int]:
        """Such as "CREATE TABLE" or "GRANT", and the index of the name that follows."""
        verb, index = self.key(0), 1
        if verb in ("CREATE", "ALTER", "DROP"):
            for index, token in enumerate(self.tokens[1:], start=2):
                if token.key in _OBJECTS and self.key(index - 2) != "=":  # Not DEFINER=user.
                    verb += " " + _SYNONYMS.get(token.key, token.key)
                    break
        elif (verb, self.key(1)) in (("TRUNCATE", "TABLE"), ("DELETE", "FROM")):
            index = 2
        if self.key(index) == "IF":
            index += 3 if self.key(index + 1) == "NOT" else 2
        return verb, index

    @property
    def toggles_keys(self) -> bool:
        return self.key(0) == "ALTER" and len(self.tokens) <= 7 and self.tokens[-1].key == "KEYS"

    def text(self, first: Token | None = None, stop: Token | None = None) -> str:
        """As it is written, version comments and all; or the part from one token up to another.

        Only quoted text that needs the file's SQL mode is spelt anew.
        """
        at, end = first.start if first else self.start, stop.start if stop else self.start + len(self.source)
        parts = []
        for token in self.tokens:
            if token.kind == STRING and at <= token.start < end:
                parts += [self._between(at, token.start), self._respell(self._decode(token.text))]
                at = token.end
        return "".join([*parts, self._between(at, end)]).rstrip()

    def name(self, index: int) -> str:
        token = self.tokens[index] if index < len(self.tokens) else None
        if token and token.kind == WORD:
            return self._decode(token.text)
        if token and (token.kind == NAME or token.text.startswith(b'"')) and len(token.text) > 2:
            text = self._decode(token.text)
            return text[1:-1].replace(text[0] * 2, text[0])
        raise self.malformed(index, "a name")

    def table(self, index: int) -> tuple[TableName, int]:
        """The table named at `index`, and the index after it."""
        if self.key(index + 1) == ".":
            return TableName(self.name(index), self.name(index + 2)), index + 3
        return TableName(self.session.database, self.name(index)), index + 1

    def malformed(self, index: int, expected: str) -> SourceError:
        if index >= len(self.tokens) - 1 and not self.is_closed:
            return cut_off("inside the statement that starts here", self.at)
        found = quote_text(self.tokens[index].text) if index < len(self.tokens) else "its end"
        problem = f"This statement has {found} where {expected} should be."
        return SourceError(problem, at=self.at, fix="Correct the statement.")

    def _between(self, start: int, end: int) -> str:
        return self._decode(self.source[start - self.start : end - self.start])

    def _respell(self, quoted: str) -> str:
        if quoted[0] == '"' and self.session.ansi_quotes:
            return quote_name(quoted[1:-1].replace('""', '"'))
        return quoted if self.session.lexicon.backslash_escapes else quoted.replace("\\", "\\\\")

    def _decode(self, text: bytes) -> str:
        self.session.check_charset(self.at)
        try:
            return decode(text, self.session.charset)
        except UnicodeDecodeError:
            raise SourceError(
                f"This statement is not valid {self.session.charset} text.",
                at=self.at,
                fix="State the file's character set, by SET NAMES in it or by mydumper.data-character-set.",
            ) from None


def cut_off(where: str, at: Place) -> SourceError:
    fix = "It was cut short, or a quote is never closed. Copy or export it again."
    return SourceError(f"The file ends {where}.", at=at, fix=fix)


def ends_head(tokens: Sequence[Token]) -> bool:
    """Whether the last token is the VALUES of an INSERT. A table or a column may be called `value`."""
    if len(tokens) < 3 or tokens[-1].key not in ("VALUES", "VALUE"):
        return False
    return tokens[-2].key not in (*_INSERT_OPTIONS, ".", "(", ",")


def parse_insert(head: Statement) -> Insert:
    if head.is_versioned or head.session.delimiter != ";":
        where = "inside a version comment" if head.is_versioned else "while DELIMITER is not ';'"
        raise UnsupportedError(f"An INSERT {where} is not supported.", at=head.at, fix=PLAIN_ROWS_FIX)
    index, verb = 1, head.key(0)
    while head.key(index) in _INSERT_OPTIONS:
        if head.key(index) == "IGNORE":
            verb += " IGNORE"
        index += 1
    table, index = head.table(index)
    for token in head.tokens[index:]:
        if token.key in ("SELECT", "SET", "TABLE", "WITH", "PARTITION"):
            problem = f"{head.key(0)} ... {token.key} is not supported."
            raise UnsupportedError(problem, at=head.at, fix=PLAIN_ROWS_FIX)
    columns = None
    if head.key(index) == "(":
        columns, index = _parse_columns(head, index + 1)
    if head.key(index) not in ("VALUES", "VALUE") or not ends_head(head.tokens[: index + 1]):
        raise head.malformed(index, "VALUES")
    return Insert(verb=verb, table=table, columns=columns, line=head.at.line or 0)


def _parse_columns(head: Statement, index: int) -> tuple[tuple[str, ...], int]:
    names: list[str] = []
    while head.key(index) != ")":
        if names and head.key(index) != ",":
            raise head.malformed(index, "a comma")
        index += bool(names)
        names.append(head.name(index))
        index += 1
        if len(names) > MAX_FIELDS:
            problem = f"This INSERT names more columns than the limit of {MAX_FIELDS:,}."
            raise SourceError(problem, at=head.at, fix="No table has so many: correct the statement.")
    return tuple(names), index + 1


def named_tables(statement: Statement, index: int) -> list[TableName]:
    """The tables in a list that starts at `index`, as after DROP TABLE."""
    tables = []
    for item in split_list(statement.tokens[index:]):
        tables.append(statement.table(index)[0])
        index += len(item) + 1
    return tables
