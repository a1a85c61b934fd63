"""Walking through SQL text: the kernel takes the rows, and Python whatever stands between them."""

import re
from collections.abc import Generator, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from importer.errors import ImporterError, Place, SourceError
from importer.formats.batch import MAX_FIELDS
from importer.formats.sql import faults
from importer.formats.sql import tuple_kernels as tuples
from importer.formats.sql.session import DumpState
from importer.formats.sql.statements import INSERT_VERBS, Insert, Statement, cut_off, ends_head, parse_insert
from importer.formats.sql.tokens import (
    COMMENT,
    DELIMITER,
    MARK,
    UNCLOSED,
    MoreTextNeededError,
    Token,
    read_tokens,
)
from importer.formats.sql.tuple_kernels import AFTER_ROW, BETWEEN, FIRST_ROW, Cursor, Grids, Shape
from importer.formats.text import Window
from importer.kernels.spans import PADDING

# Of anything but rows. They leave room for a table of thousands of columns and partitions.
MAX_STATEMENT_BYTES = 4 * 2**20
MAX_STATEMENT_TOKENS = 250_000

_HEADER_DATABASE = re.compile(rb"-- Host: .* Database: (.+)")
_NEW_DELIMITER = re.compile(rb"[ \t]+([!-~]{1,15})(?!\S)")
_NO_HEAD = np.frombuffer(b"", np.uint8)


class Comment(NamedTuple):
    text: bytes
    line: int


class Rows(NamedTuple):
    """Rows that follow each other under one head. Positions are in the window."""

    insert: Insert
    start: Cursor
    end: int
    rows: int


# An Insert comes before the first of its rows. Statements that repeat it byte for byte may add theirs to it.
Event = Comment | Statement | Insert | Rows


def discarding_grids() -> Grids:
    shape = MAX_FIELDS, 1
    return Grids(np.empty(shape, np.int64), np.empty(shape, np.uint8), np.empty(1, np.int64), False)


class Script:
    """Call `walk` and `slide` in turn. Whoever handles an event may change `grids`, or `clear` them."""

    def __init__(
        self, window: Window, session: DumpState, insert: Insert | None = None, phase: int = BETWEEN
    ) -> None:
        self.window = window
        self.session = session
        self.insert = insert
        self.cursor = Cursor(0, window.line, phase)
        self.grids = discarding_grids()
        self.count = 0  # Of the rows in grids that keep them.
        self._head = _NO_HEAD
        if insert:
            self._syntax = session.syntax(self.place())
        self.clear()

    def place(self, at: int | None = None) -> Place:
        breaks = 0 if at is None else self._source(self.cursor.at, at).count(b"\n")
        return Place(self.window.file, self.cursor.line + breaks)

    def clear(self) -> None:
        """Forget the cells, and lay out the arena as the kernel needs it: text, zeros, as much room again."""
        arena, size = self.window.arena, self.window.size
        self.count, arena.used = 0, size
        arena.reserve(size + 2 * PADDING)[size : size + PADDING] = 0
        arena.used += PADDING

    def walk(self) -> Iterator[Event]:
        """Everything that the window holds whole."""
        try:
            goes_on = True
            while goes_on:
                if self.insert and (self.cursor.phase != BETWEEN or len(self._head)):
                    goes_on = yield from self._read_rows(self.insert)
                    if not goes_on or self.cursor.phase != BETWEEN:
                        continue
                goes_on = yield from self._read_statement()
        except MoreTextNeededError:
            return

    def slide(self) -> bool:
        """Drop what has been walked and read on, unless the text is at its end."""
        if self.window.at_end:
            return False
        self.window.advance(self.cursor.at, self.cursor.line)
        self.cursor = self.cursor._replace(at=0)
        self.clear()
        return True

    def _read_rows(self, insert: Insert) -> Generator[Event, None, bool]:
        arena, start, first_row = self.window.arena, self.cursor, self.count
        shape = Shape(self._head, insert.width, MAX_FIELDS)
        stop, detail, row, end, arena.used, *cursor = tuples.read_tuples(
            arena.data, self.window.size, arena.used, start, self._syntax, shape, self.grids, first_row
        )
        self.cursor = Cursor(*cursor)
        if row > first_row:
            self.count = row if self.grids.keep else first_row
            yield Rows(insert, start, end, row - first_row)
        if stop == tuples.OTHER_WIDTH:
            yield self._adopt_width(insert, detail)
        elif stop == tuples.UNREADABLE:
            if detail >= self.window.size and (self.cursor.phase == AFTER_ROW or not self.window.at_end):
                return False
            raise self._explain(detail)
        return True

    def _adopt_width(self, insert: Insert, width: int) -> Insert:
        listed = width if insert.columns is None else len(insert.columns)
        if self.cursor.phase != FIRST_ROW or width != listed or width > MAX_FIELDS:
            raise faults.explain_width(insert, width, self.place())
        line = self.cursor.line if insert.columns is None else insert.line
        self.insert = insert.model_copy(update={"width": width, "line": line})
        return self.insert

    def _explain(self, at: int) -> ImporterError:
        tokens = list(islice((t for t in self._tokens(at) if t.kind != COMMENT), faults.TOKENS_NEEDED))
        source, here = self._source(at, at + 64), self.cursor.at
        place = self.place(at if tokens else None)
        if self.cursor.phase != AFTER_ROW and at > here and self._source(here, here + 1) == b"(":
            return faults.explain_value(tokens, source, place, self._syntax.ansi_quotes)
        return faults.explain_gap(tokens, source, place, self.cursor.phase == AFTER_ROW)

    def _read_statement(self) -> Generator[Event, None, bool]:
        tokens = self._tokens(self.cursor.at)
        for first in tokens:
            self._move_to(first.start)
            if first.kind not in (COMMENT, DELIMITER):
                break
            if first.kind == COMMENT:
                self._note_database(first.text)
                yield Comment(first.text, self.cursor.line)
            self._move_to(first.end)
            if len(self._head):
                return True
        else:
            return False

        self._head = _NO_HEAD
        if first.key == "DELIMITER":
            self._change_delimiter(first)
            return True
        statement, end = self._gather(first, tokens)
        self._move_to(end)
        if statement.key(0) in INSERT_VERBS:
            self._syntax = self.session.syntax(statement.at)
            self.insert = parse_insert(statement)
            self._head = np.frombuffer(statement.source, np.uint8)
            self.cursor = self.cursor._replace(phase=FIRST_ROW)
            return True
        yield statement
        if statement.key(0) == "SET":
            self.session = self.session.after_set(statement.tokens[1:])
        elif statement.key(0) == "USE":
            self.session = self.session.model_copy(update={"database": statement.name(1)})
        return True

    def _gather(self, first: Token, rest: Iterator[Token]) -> tuple[Statement, int]:
        """A statement, or the head of an INSERT, and where the walk goes on."""
        tokens: list[Token] = []
        text_end, end, is_closed = first.start, self.window.size, False
        for token in chain([first], rest):
            if token.kind == UNCLOSED:
                raise cut_off("inside a quote or a comment that starts here", self.place(token.start))
            if token.kind == DELIMITER:
                end, is_closed = token.end, True
                break
            if token.kind != COMMENT:
                text_end = token.end
            if token.kind not in (COMMENT, MARK):
                tokens.append(token)
            if text_end - first.start > MAX_STATEMENT_BYTES or len(tokens) > MAX_STATEMENT_TOKENS:
                raise SourceError(
                    f"This statement is longer than the limit of {MAX_STATEMENT_BYTES >> 20} MiB "
                    f"or {MAX_STATEMENT_TOKENS:,} words and signs.",
                    at=self.place(),
                    fix="Only INSERT ... VALUES may be longer. Check that the file is undamaged SQL.",
                )
            if tokens and tokens[0].key in INSERT_VERBS and ends_head(tokens):
                end, is_closed = token.end, True
                break
        source = self._source(first.start, text_end)
        is_versioned = first.kind == MARK
        read = Statement(tokens, source, first.start, self.place(), self.session, is_closed, is_versioned)
        return read, end

    def _change_delimiter(self, word: Token) -> None:
        if not (match := _NEW_DELIMITER.match(self._source(word.end, word.end + 24))):
            raise SourceError("DELIMITER lacks a short delimiter.", at=self.place(), fix="Correct the line.")
        self.session = self.session.model_copy(update={"delimiter": match[1].decode()})
        self._move_to(word.end + match.end())

    def _note_database(self, comment: bytes) -> None:
        if (match := _HEADER_DATABASE.match(comment)) and (name := match[1].strip()):
            self.session = self.session.model_copy(update={"database": name.decode(errors="replace")})
            self._head = _NO_HEAD

    def _tokens(self, at: int) -> Iterator[Token]:
        text = self.window.arena.data.data[: self.window.size]
        return read_tokens(text, at, self.session.lexicon, self.window.at_end)

    def _source(self, start: int, end: int) -> bytes:
        return self.window.arena.data[start : min(end, self.window.size)].tobytes()

    def _move_to(self, at: int) -> None:
        line = self.cursor.line + self._source(self.cursor.at, at).count(b"\n")
        self.cursor = Cursor(at, line, self.cursor.phase)
