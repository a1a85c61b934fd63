"""Saying why the tuple kernel could not go on. It only gives the place."""

import re
from collections.abc import Sequence

from importer.errors import ImporterError, Place, SourceError, UnsupportedError
from importer.formats.batch import MAX_FIELDS
from importer.formats.sql.statements import PLAIN_ROWS_FIX, Insert, cut_off
from importer.formats.sql.tokens import DELIMITER, MARK, NAME, STRING, UNCLOSED, WORD, Token, quote_text
from importer.phrases import counted

# More than any literal has, so a value that is merely cut by the window's end is never taken for a fault.
TOKENS_NEEDED = 12

_CLAUSES = {"ON": "ON DUPLICATE KEY UPDATE", "AS": "A row alias (AS)", "RETURNING": "RETURNING"}
_REPAIR = "Correct the statement."


def explain_value(tokens: Sequence[Token], source: bytes, at: Place, ansi_quotes: bool) -> ImporterError:
    """`tokens` and `source` begin where a value should."""
    if _is_cut(tokens):
        return cut_off("inside a row", at)
    first, following = tokens[0], tokens[1] if len(tokens) > 1 else tokens[0]
    shown = _show(source)
    if first.key in (",", ")") or first.kind == DELIMITER:
        return SourceError(f"A value is missing before {shown}.", at=at, fix=_REPAIR)
    if first.kind == WORD and following.key == "(":
        problem = f"The function call {shown} is not supported."
    elif first.key.startswith("_") and following.kind in (STRING, WORD):
        problem = f"The character set introducer in {shown} is not supported."
    elif first.key in ("X", "B") or re.match("0[XB]", first.key):
        return SourceError(f"{shown} is not a valid hex or bit literal.", at=at, fix=_REPAIR)
    elif first.text.startswith(b'"') and ansi_quotes:
        problem = f"Under ANSI_QUOTES, {shown} names a column, which is not supported."
    elif first.kind == STRING:
        return SourceError(
            f"{shown} is not one string followed by a comma or a closing bracket.",
            at=at,
            fix="Look for a quote that is not escaped, or for an expression. If backslashes are plain text "
            "in this file, add NO_BACKSLASH_ESCAPES to tidb.sql-mode; if it is in GBK, set "
            "mydumper.data-character-set.",
        )
    elif first.kind == NAME:
        problem = f"The column reference {shown} is not supported."
    else:
        problem = f"The expression {shown} is not supported."
    return UnsupportedError(problem, at=at, fix=PLAIN_ROWS_FIX)


def explain_gap(tokens: Sequence[Token], source: bytes, at: Place, after_row: bool) -> ImporterError:
    """`tokens` and `source` begin where a row, or the comma or semicolon after one, should."""
    if not tokens or tokens[0].kind == UNCLOSED:
        return cut_off("inside a comment" if tokens else "where another row should follow", at)
    clause = (_CLAUSES if after_row else {"ROW": "VALUES ROW()"}).get(tokens[0].key)
    if tokens[0].kind == MARK:
        clause = "A version comment among rows"
    if clause:
        return UnsupportedError(f"{clause} is not supported.", at=at, fix=PLAIN_ROWS_FIX)
    expected = "a comma or a semicolon" if after_row else "a row in brackets"
    return SourceError(f"The file has {_show(source)} where {expected} should be.", at=at, fix=_REPAIR)


def explain_width(insert: Insert, width: int, at: Place) -> SourceError:
    values = counted(width, "value")
    if width > MAX_FIELDS:
        problem = f"This row has more values than the limit of {MAX_FIELDS:,}."
    elif insert.columns is not None:
        problem = f"This row has {values}, but the INSERT's column list has {len(insert.columns)}."
    else:
        problem = f"This row has {values}, but the INSERT's first row has {insert.width}."
    return SourceError(problem, at=at, fix="Give each row one value for each column.")


def _show(source: bytes) -> str:
    return quote_text(source.splitlines()[0])


def _is_cut(tokens: Sequence[Token]) -> bool:
    depth = 1
    for token in tokens:
        depth += (token.key == "(") - (token.key == ")")
        if depth == 0 or token.kind == DELIMITER:
            return False
    is_broken_string = len(tokens) > 2 and tokens[0].kind == STRING
    return len(tokens) < TOKENS_NEEDED and not is_broken_string
