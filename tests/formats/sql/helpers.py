"""Running the SQL reader over bytes, and showing what it gives."""

import gzip
import re
from dataclasses import dataclass, field
from pathlib import Path

from importer.config import build_settings
from importer.formats.batch import Reading
from importer.formats.sql.dump import split_dump
from importer.formats.sql.reader import SqlReader
from importer.kernels.spans import BYTES, DEFAULT, NULL, NUMBER, TEXT
from importer.sources.files import DataFile
from importer.sources.storage import open_storage
from importer.target.table import Column, ColumnType, Family, Table, TableName

TEXT_TYPE = ColumnType(Family.TEXT, 2**32 - 1, charset="utf8mb4", collation="utf8mb4_bin")
BLOB_TYPE = ColumnType(Family.TEXT, 2**32 - 1)


def make_table(names="a b"):
    """Columns whose names begin with `blob` are binary."""
    columns = [Column(name, BLOB_TYPE if name.startswith("blob") else TEXT_TYPE) for name in names.split()]
    return Table(TableName("db", "t"), tuple(columns))


@dataclass(frozen=True)
class Row:
    line: int
    cells: tuple  # (kind, bytes) for each of the table's columns.
    time_zone: str | None
    sql_mode: str | None

    @property
    def values(self):
        return tuple(None if kind in (NULL, DEFAULT) else value for kind, value in self.cells)

    def __str__(self):
        notes = [f" [{note}]" for note in (self.time_zone, self.sql_mode) if note]
        return f"{self.line}: " + " | ".join(show_cell(*cell) for cell in self.cells) + "".join(notes)


def show_cell(kind, value):
    text = value.decode(errors="backslashreplace")
    shown = {TEXT: repr(text), NUMBER: text, BYTES: f"0x{value.hex()}", NULL: "NULL", DEFAULT: "DEFAULT"}
    return shown[kind]


@dataclass
class Source:
    """One file in a folder of its own."""

    folder: Path
    data: bytes
    settings: dict = field(default_factory=dict)
    compressed: bool = False
    chunk_bytes: int = 2**26
    batch_bytes: int = 2**20

    def __post_init__(self):
        self.remarks, self.batch_sizes = [], []
        self.path = self.folder / ("f.sql.gz" if self.compressed else "f.sql")
        size = self.path.write_bytes(gzip.compress(self.data, 1) if self.compressed else self.data)
        compression = "gzip" if self.compressed else None
        self.file = DataFile(path=self.path.name, size=size, format="sql", compression=compression)
        self.storage, self.pieces = open_storage(self.folder), self.folder / "pieces"
        self.built = build_settings(self.settings)

    def reader(self, table):
        sizes = self.chunk_bytes, self.batch_bytes
        return SqlReader(
            Reading(self.built, self.storage, table, self.pieces, *sizes, self.remarks.append, int)
        )

    def scan(self, table):
        return list(self.reader(table).scan(self.file))

    def split(self, wanted=lambda name: True):
        return split_dump(self.storage, self.file, self.built, self.pieces, wanted, int, self.chunk_bytes)

    def rows(self, table, chunks=None):
        rows = []
        for chunk in self.scan(table) if chunks is None else chunks:
            assert chunk.first_row == len(rows)
            for batch in self.reader(table).read(type(chunk).model_validate_json(chunk.model_dump_json())):
                assert batch.first_row == len(rows)
                self.batch_sizes.append(batch.count)
                rows += [read_row(batch, row) for row in range(batch.count)]
                batch.arena.append(b"'(\\" * 40)  # As later stages may.
            assert chunk.first_row + chunk.rows == len(rows)
            if chunk.piece:
                Path(chunk.piece).unlink()  # No other chunk may depend on it.
        return rows


def read_row(batch, row):
    cells = [
        (DEFAULT, b"")
        if at is None
        else (int(batch.kinds[at, row]), batch.arena.read(int(batch.spans[at, row])))
        for at in batch.columns.fields
    ]
    return Row(int(batch.lines[row]), tuple(cells), batch.time_zone, batch.sql_mode)


def unescape(text):
    """<0D> in a case stands for that byte."""
    return re.sub(rb"<([0-9A-F]{2})>", lambda match: bytes.fromhex(match[1].decode()), text.encode())
