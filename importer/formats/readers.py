"""The reader of each format. Each is imported on demand, as some bring large libraries."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from importer.formats.batch import Batch, Reader, Reading
from importer.sources.files import DataFile

_READERS = {
    "csv": "importer.formats.csv.reader:CsvReader",
    "sql": "importer.formats.sql.reader:SqlReader",
    "parquet": "importer.formats.parquet.reader:ParquetReader",
    "jsonl": "importer.formats.jsonl.reader:JsonLinesReader",
    "xlsx": "importer.formats.xlsx.reader:SheetReader",
}
_resolve = cache(resolve_name)


def open_reader(reading: Reading, file: DataFile) -> Reader:
    reader: Reader = _resolve(_READERS[file.format])(reading)
    return reader


def read_file(reading: Reading, file: DataFile) -> Iterator[Batch]:
    """A whole file in one go, keeping one piece at a time."""
    reader = open_reader(reading, file)
    for chunk in reader.scan(file):
        yield from reader.read(chunk)
        if chunk.piece:
            Path(chunk.piece).unlink()
