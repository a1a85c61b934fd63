"""A data file, as the plan found it."""

from typing import Literal

from importer.record import Record

Format = Literal["csv", "sql", "parquet", "jsonl", "xlsx"]
Compression = Literal["gzip", "zstd", "snappy"]
PARQUET_MAGIC = b"PAR1\x15"  # With the first byte of a page's header or of the footer.
USUAL_COMPRESSION = 3  # How many times larger a packed file is taken to be, before it is read.


class DataFile(Record):
    path: str  # Below the source, with forward slashes.
    size: int  # As stored.
    version: str = ""
    format: Format
    compression: Compression | None = None
    # Column name -> the value of all its rows, from a route's extract rules or a Hive partition folder.
    constants: dict[str, str | None] = {}
    # The columns of the file's own definition, if the table has them in another order.
    column_order: tuple[str, ...] = ()

    def __hash__(self) -> int:
        return hash((self.path, self.version))
