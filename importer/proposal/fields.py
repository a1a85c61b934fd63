"""The fields of a file that has no table yet. Each format's libraries are imported only if it is met."""

from collections.abc import Callable
from dataclasses import dataclass, field

from importer.config import Settings
from importer.errors import Place, SourceError, UnsupportedError
from importer.formats.batch import BATCH_BYTES, MAX_FIELDS
from importer.formats.csv.layout import read_head, sniff_layout
from importer.formats.jsonl.objects import read_objects
from importer.formats.jsonl.reader import open_lines
from importer.formats.text import Window
from importer.proposal.profile import looks_like_a_value
from importer.sources.files import DataFile
from importer.sources.storage import Storage
from importer.sources.streams import open_text


@dataclass(frozen=True)
class FileFields:
    names: tuple[str, ...] | int  # Or only their count.
    declared: dict[int, str | None] = field(default_factory=dict)  # The SQL type that each one's own implies.


def find_fields(
    settings: Settings, storage: Storage, file: DataFile, check: Callable[[], None]
) -> FileFields:
    match file.format:
        case "csv":
            return _csv_fields(settings, storage, file)
        case "xlsx":
            return _sheet_fields(settings, storage, file, check)
        case "jsonl":
            return _json_fields(settings, storage, file, check)
        case "parquet":
            return _parquet_fields(storage, file)
    raise UnsupportedError(
        "A table cannot be proposed from INSERT statements.",
        at=Place(file.path),
        fix="Add the table's schema file to the source, or create the table first.",
    )


def _csv_fields(settings: Settings, storage: Storage, file: DataFile) -> FileFields:
    source = settings.mydumper
    with open_text(storage, file, source.data_character_set, source.data_invalid_char_replace) as stream:
        head = read_head(settings, Window(stream, file.path, BATCH_BYTES))
    beginning = sniff_layout(settings, head, file, None)
    is_first = len(head[: beginning.offset].strip().splitlines()) <= 1
    _refuse_data_as_header(settings, beginning.layout.names or (), file, is_first)
    return FileFields(beginning.layout.names or beginning.layout.fields)


def _sheet_fields(
    settings: Settings, storage: Storage, file: DataFile, check: Callable[[], None]
) -> FileFields:
    from importer.formats.xlsx.layout import split_header
    from importer.formats.xlsx.workbook import open_sheet

    with open_sheet(storage, file, settings.mydumper.sheet, check) as all_rows:
        header, rows = split_header(settings, None, file.path, all_rows)
        if header and settings.mydumper.csv.header_schema_match:
            names = tuple(cell.text for cell in header.cells.values())
            _refuse_data_as_header(settings, names, file, header.number == 1)
            return FileFields(names)
        used = {column for row in rows for column in row.cells} | set(header.cells if header else ())
    return FileFields(max(used) - min(used) + 1 if used else 0)


def _json_fields(
    settings: Settings, storage: Storage, file: DataFile, check: Callable[[], None]
) -> FileFields:
    keys: dict[str, str] = {}
    with open_lines(settings, storage, file, BATCH_BYTES) as (_, window):
        for objects in read_objects(window):
            check()
            for key in objects.keys:
                keys.setdefault(key.strip().lower(), key)
            if len(keys) > MAX_FIELDS:
                break
    return FileFields(tuple(keys.values()))


def _parquet_fields(storage: Storage, file: DataFile) -> FileFields:
    from importer.formats.parquet.file import open_parquet
    from importer.proposal.parquet_types import sql_type

    with open_parquet(storage, file) as parquet:
        return FileFields(tuple(parquet.schema.names), dict(enumerate(map(sql_type, parquet.schema.types))))


def _refuse_data_as_header(
    settings: Settings, names: tuple[str, ...], file: DataFile, is_first: bool
) -> None:
    """With no table to compare it with, a row taken for the header would be lost unseen."""
    if is_first and "header" in settings.mydumper.csv.model_fields_set:
        return
    if value := next(filter(looks_like_a_value, names), None):
        raise SourceError(
            f"The row that should be the header looks like data: it holds {value[:40]!r}.",
            at=Place(file.path),
            fix="If there is no header, set mydumper.csv.header = false. Otherwise make it the first row, "
            "name every column in it, and set header = true.",
        )
