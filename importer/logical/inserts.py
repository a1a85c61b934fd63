"""One batch of rows as INSERT statements, which outlive the batch and can still say where a row came from."""

import re
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from importer.errors import BadValueError, Place
from importer.kernels.buffers import Arena
from importer.kernels.spans import DEFAULT
from importer.logical import insert_kernels
from importer.logical.insert_kernels import BACKSLASH, QUOTE, Cells, widest_row_bytes, write_tuples
from importer.target.connection import HEADER_BYTES
from importer.target.session import Session
from importer.target.table import ColumnType, Family, quote_name
from importer.values.rows import Rows

_LITERAL = re.compile(rb"(?:_binary|x)?'((?>(?:[^']++|'')*))'|[^,()]+")


@dataclass(frozen=True)
class Dialect:
    """What a session demands of the statements sent to it."""

    escape: int
    statement_bytes: int
    statement_rows: int
    packet_bytes: int

    @classmethod
    def of(cls, session: Session) -> Self:
        importer, tidb = session.settings.tikv_importer, session.settings.tidb
        statement_bytes, packet_bytes = importer.logical_import_batch_size, session.server.max_packet_bytes
        if tidb.max_allowed_packet:
            packet_bytes = min(packet_bytes, tidb.max_allowed_packet)
        escape = QUOTE if "NO_BACKSLASH_ESCAPES" in session.sql_mode else BACKSLASH
        return cls(
            escape, min(statement_bytes, packet_bytes), importer.logical_import_batch_rows, packet_bytes
        )


class Statement(NamedTuple):
    rows: range
    start: int  # Of the room for its packet's header.


class Inserts:
    def __init__(self, dialect: Dialect, rows: Rows, first: int, *, replaces: bool = False) -> None:
        """Takes the batch's rows from `first` on."""
        self._dialect, self.replaces = dialect, replaces
        self.table, self.rows, self.statements = rows.table, range(first, rows.count), list[Statement]()
        self._origins = copy(rows)  # Only its places stay valid.
        self._origins.batch = replace(rows.batch, lines=rows.batch.lines[: rows.count].copy())
        self._columns = _sent_columns(rows)
        columns = [rows.table.columns[position] for position in self._columns]
        names = ",".join(quote_name(column.name) for column in columns)
        verb = "REPLACE" if self.replaces else "INSERT"
        self._head = f"{verb} INTO {rows.table.name.sql} ({names}) VALUES ".encode()
        styles = np.array([_style(column.type) for column in columns], np.int64)
        cells = Cells(
            rows.batch.arena.data, rows.spans, rows.kinds, np.array(self._columns, np.int64), styles
        )
        self._text, self._ends = Arena(rows.batch.arena.used), np.empty(rows.count, np.int64)
        row_bytes = widest_row_bytes(cells, rows.count)
        while first < rows.count:
            first = self._write_statement(cells, first, row_bytes)

    def packet(self, statement: Statement) -> memoryview:
        return self._text.data[statement.start : self._ends[statement.rows[-1]]].data

    def sql(self, statement: Statement, rows: range) -> bytes:
        """An INSERT of some of a statement's rows."""
        return self._head + self._tuples(statement, rows)

    def values(self, statement: Statement, row: int) -> dict[int, bytes | None]:
        """A row's cells by column, as `Rows.text` gave them. Columns that were left out are absent."""
        literals = _LITERAL.finditer(self._tuples(statement, range(row, row + 1)))
        return dict(zip(self._columns, map(self._read_literal, literals), strict=True))

    def place(self, row: int, column: int | None = None) -> Place:
        return self._origins.batch.place(row) if column is None else self._origins.place(row, column)

    def origin(self, row: int) -> int:
        return self._origins.batch.origin + int(self._origins.ordinals[row])

    def _write_statement(self, cells: Cells, first: int, row_bytes: int) -> int:
        dialect, text = self._dialect, self._text
        start, stop = text.used, min(first + dialect.statement_rows, self.rows.stop)
        text.append(bytes(HEADER_BYTES) + self._head)
        out = text.reserve(min(dialect.statement_bytes, (stop - first) * row_bytes) + row_bytes)
        limit = start + dialect.statement_bytes
        stop = write_tuples(cells, first, stop, dialect.escape, out, text.used, limit, self._ends)
        text.used = int(self._ends[stop - 1])
        if (size := text.used - start) > dialect.packet_bytes:
            raise BadValueError(
                f"The row takes {size:,} bytes as SQL, and a packet may hold {dialect.packet_bytes:,}.",
                at=self.place(first),
                fix="Raise the server's max_allowed_packet, and tidb.max-allowed-packet if it is stated.",
            )
        self.statements.append(Statement(range(first, stop), start))
        return stop

    def _tuples(self, statement: Statement, rows: range) -> bytes:
        is_first = rows.start == statement.rows.start
        start = (
            statement.start + HEADER_BYTES + len(self._head) if is_first else self._ends[rows.start - 1] + 1
        )
        return self._text.data[start : self._ends[rows[-1]]].tobytes()

    def _read_literal(self, literal: re.Match[bytes]) -> bytes | None:
        if literal[1] is not None:
            text = literal[1].replace(b"''", b"'")
            return text.replace(b"\\\\", b"\\") if self._dialect.escape == BACKSLASH else text
        if literal[0].startswith(b"0x"):
            return bytes.fromhex(literal[0][2:].decode())
        return None if literal[0] in (b"NULL", b"DEFAULT") else literal[0]


def _sent_columns(rows: Rows) -> list[int]:
    columns = rows.table.columns
    is_left_out = rows.kinds[: len(columns), : rows.count].min(axis=1) == DEFAULT
    return [at for at, column in enumerate(columns) if not (column.generated or is_left_out[at])]


def _style(column_type: ColumnType) -> int:
    if column_type.family is Family.BIT or (column_type.is_string and not column_type.is_text):
        return insert_kernels.BINARY
    # Floats stay quoted: bare, they would pass through DECIMAL, which has no negative zero.
    numeric = {Family.INTEGER: insert_kernels.INTEGER, Family.DECIMAL: insert_kernels.DECIMAL}
    return numeric.get(column_type.family, insert_kernels.QUOTED)
