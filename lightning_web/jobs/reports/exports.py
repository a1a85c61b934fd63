"""Conflicts and bad rows as files: CSV for a spreadsheet, or in their source's format to import again."""

import codecs
import csv
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from urllib.parse import quote

from django.db.models import Min, QuerySet

from importer.config.source import UNCONVERTED_CHARSETS
from lightning_web.jobs.models import ConflictRecord, RejectedRow, TableImport

ROWS_PER_READ = 500


@dataclass(frozen=True)
class RejectFile:
    """Bad rows under a name that routes them to their table, to be imported with the job's own settings."""

    name: str
    heading: bytes
    rows: QuerySet[RejectedRow]

    def content(self) -> Iterator[bytes]:
        yield self.heading
        yield from map(bytes, self.rows.values_list("text", flat=True).iterator(ROWS_PER_READ))


def reject_files(table: TableImport) -> list[RejectFile]:
    """One file, or one for each format and header where the table's sources differ in those."""
    rows, files = table.rejected_rows.all(), []
    # The rows were decoded as they were read, and the mark outranks the character set that the job states.
    is_decoded = table.job.settings.mydumper.data_character_set not in UNCONVERTED_CHARSETS
    mark = codecs.BOM_UTF8 if is_decoded else b""
    stem = ".".join(quote(name, safe="").replace(".", "%2E") for name in (table.database, table.table))
    for number, kind in enumerate(
        rows.values("format", "heading").annotate(first=Min("number")).order_by("first")
    ):
        suffix, heading = kind["format"], bytes(kind["heading"])
        alike = rows.filter(format=suffix, heading=heading)
        files.append(RejectFile(f"{stem}.{number:03}.{suffix}", mark + heading, alike))
    return files


def as_csv(
    records: QuerySet[ConflictRecord] | QuerySet[RejectedRow], fields: Sequence[str]
) -> Iterator[bytes]:
    rows = records.prefetch_related(None).values_list("table__database", "table__table", *fields)
    yield codecs.BOM_UTF8  # Or Excel reads it in the machine's code page.
    for row in chain([("database", "table", *fields)], rows.iterator(ROWS_PER_READ)):
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_cell, row))
        yield line.getvalue().encode(errors="backslashreplace")


def _cell(value: object) -> object:
    """A spreadsheet must not take a user's text for a formula."""
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
