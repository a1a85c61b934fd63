"""Reads a file through a reader, as an import does, and shows its cells as Python values."""

from importer.config import build_settings
from importer.formats.batch import Reading
from importer.kernels.spans import BYTES, DEFAULT, NULL, NUMBER
from importer.sources.files import DataFile
from importer.sources.storage import open_storage
from importer.target.table import Column, ColumnType, Family, Table, TableName
from importer.values.rows import Rows

TEXT_TYPE = ColumnType(Family.TEXT, 2**32 - 1, charset="utf8mb4", collation="utf8mb4_bin")
NAME = TableName("db", "t")


class Number(str):
    """A cell of the kind NUMBER. It equals its text."""


def table_of(*names, **types):
    columns = dict.fromkeys(names, TEXT_TYPE) | types
    return Table(NAME, tuple(Column(name, kind) for name, kind in columns.items()))


def data_file(path):
    compression = "gzip" if path.suffix == ".gz" else None
    kind = path.name.removesuffix(".gz").rpartition(".")[2]
    return DataFile(path=path.name, size=path.stat().st_size, format=kind, compression=compression)


class Loaded:
    """`rows` holds str, Number, bytes, None for NULL and ... for DEFAULT, in the table's order."""

    def __init__(self, reader_type, path, table, chunk_bytes=2**20, batch_bytes=2**16, **mydumper):
        self.rows, self.lines, self.remarks, self.zones, self.counts = [], [], [], set(), []
        settings, storage = build_settings({"mydumper": mydumper}), open_storage(path.parent)
        sizes = chunk_bytes, batch_bytes
        reading = Reading(settings, storage, table, path.parent / "pieces", *sizes, self.remarks.append, bool)
        self.chunks = list(reader_type(reading).scan(data_file(path)))
        for chunk in self.chunks:
            assert (chunk.first_row, chunk.rows > 0) == (len(self.rows), True)
            for batch in reader_type(reading).read(chunk):
                assert batch.first_row == len(self.rows)
                self._add(table, batch)
            assert chunk.first_row + chunk.rows == len(self.rows)
        assert sum(chunk.source_bytes for chunk in self.chunks) <= path.stat().st_size

    def _add(self, table, batch):
        rows = Rows(table)
        rows.arrange(batch)
        columns = range(len(table.columns))
        self.rows += [tuple(_value(rows, column, row) for column in columns) for row in range(batch.count)]
        self.lines += batch.lines[: batch.count].tolist()
        self.zones.add(batch.time_zone)
        self.counts.append(batch.count)

    @property
    def column(self):
        return [value for (value,) in self.rows]


def _value(rows, column, row):
    kind, text = rows.kinds[column, row], rows.text(column, row)
    if kind in (NULL, DEFAULT):
        return None if kind == NULL else ...
    if kind == BYTES:
        return text
    return Number(text.decode()) if kind == NUMBER else text.decode(errors="surrogateescape")
