"""Folding keys and AUTO_INCREMENT that a dump adds after the rows, as phpMyAdmin's do, into CREATE TABLE.

TiDB can add neither a clustered primary key nor AUTO_INCREMENT to a table that exists, and conflicts can be
settled only if the unique keys are known before the rows. The dump's own text is spliced, never regenerated.
"""

from collections.abc import Sequence
from itertools import pairwise

from importer.errors import UnsupportedError
from importer.formats.sql.statements import Statement
from importer.formats.sql.tokens import Token, read_tokens, split_list, without_comments

_KEY_WORDS = ("PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "CONSTRAINT", "FOREIGN", "CHECK")


def fold_alteration(create: str, change: Statement) -> str:
    """The text of a CREATE TABLE with an ALTER TABLE or a CREATE INDEX made part of it."""
    if change.is_versioned:
        raise _refusal(change)
    kind, index = change.kind()
    definition = _Definition(create, change)
    if kind == "CREATE INDEX":
        on = index_of_table(change) - 1
        keys = change.tokens[change.table(on + 1)[1] :]
        if not keys:
            raise _refusal(change)
        definition.add(f"{change.text(change.tokens[1], change.tokens[on])} {change.text(keys[0])}")
        return definition.text()
    clauses = split_list(change.tokens[change.table(index)[1] :])
    for clause, following in zip(clauses, [*clauses[1:], None], strict=True):
        if len(clause) < 2 or following == []:
            raise _refusal(change)
        comma = change.tokens[change.tokens.index(clause[-1]) + 1] if following else None
        _fold_clause(definition, change, clause, comma)
    return definition.text()


def index_of_table(change: Statement) -> int:
    kind, index = change.kind()
    if kind == "CREATE INDEX":
        return next(
            (at + 1 for at, token in enumerate(change.tokens) if token.key == "ON"), len(change.tokens)
        )
    return index


def _fold_clause(
    definition: "_Definition", change: Statement, clause: Sequence[Token], end: Token | None
) -> None:
    verb, rest = clause[0].key, clause[1 + (clause[1].key == "COLUMN") :]
    moves_column = any(token.key in ("FIRST", "AFTER") for token in rest)
    if verb == "ADD" and clause[1].key in _KEY_WORDS:
        definition.add(change.text(clause[1], end))
    elif verb == "MODIFY" and rest and not moves_column:
        definition.replace_column(change.name(change.tokens.index(rest[0])), change.text(rest[0], end))
    elif verb == "AUTO_INCREMENT" and len(clause) <= 3 and clause[-1].text.isdigit():
        definition.set_next_id(int(clause[-1].text[:20]))
    else:
        raise _refusal(change)


class _Definition:
    """CREATE TABLE name (items) options"""

    def __init__(self, create: str, change: Statement) -> None:
        self._change = change
        self._lexicon = change.session.lexicon._replace(double_byte=False)
        source = create.encode()
        cuts, depth = [], 0
        for token in self._tokens(source):
            depth += (token.key == "(") - (token.key == ")")
            if (token.key in ("(", ",") and depth == 1) or (token.key == ")" and depth == 0):
                cuts.append(token.start)
            if token.key == ")" and depth == 0:
                break
        else:
            raise _refusal(change)
        self._head, self._options = source[: cuts[0]], source[cuts[-1] + 1 :]
        self._items = [source[start + 1 : end] for start, end in pairwise(cuts)]

    def text(self) -> str:
        return (self._head + b"(" + b",".join(self._items) + b")" + self._options).decode()

    def add(self, item: str) -> None:
        self._items.append(f"  {item}\n".encode())

    def replace_column(self, name: str, item: str) -> None:
        for position, old in enumerate(self._items):
            tokens = self._tokens(old)
            is_column = tokens and tokens[0].key not in _KEY_WORDS
            if is_column and tokens[0].text.strip(b'`"').decode().lower() == name.lower():
                if any(token.key in ("KEY", "UNIQUE", "SERIAL") for token in tokens):
                    break  # MODIFY would keep the key that the old text declares.
                self._items[position] = f"\n  {item}\n".encode()
                return
        raise _refusal(self._change)

    def set_next_id(self, number: int) -> None:
        if any(token.key == "AUTO_INCREMENT" for token in self._tokens(self._options)):
            raise _refusal(self._change)
        self._options = b" AUTO_INCREMENT=%d%s" % (number, self._options)

    def _tokens(self, source: bytes) -> list[Token]:
        return list(without_comments(read_tokens(source, 0, self._lexicon, is_whole=True)))


def _refusal(change: Statement) -> UnsupportedError:
    return UnsupportedError(
        f"This {change.kind()[0]} cannot be run. It may only add keys, constraints and AUTO_INCREMENT.",
        at=change.at,
        fix="Make it part of the table's CREATE TABLE, or take it out and run it after the import.",
    )
