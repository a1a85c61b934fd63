"""Records as CSV for a spreadsheet, which must not take a user's text for a formula."""

import codecs
import csv
import io
import json
from collections.abc import Iterator, Sequence
from itertools import chain

from django.db.models import QuerySet

from lightning_web.jobs.models import ConflictRecord, RejectedRow

ROWS_PER_READ = 500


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
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
