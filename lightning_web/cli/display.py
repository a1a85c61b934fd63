"""What `lightning-import` shows while a job runs, and when it has ended."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lightning_web.cli.terminal import say, warn
from lightning_web.jobs.models import Event, ImportJob, TableImport
from lightning_web.logs import fields, printable

PLAIN_PROGRESS_S = 5

_COUNTS = ("rows_read", "rows_imported", "rows_rejected", "rows_lost")

logger = logging.getLogger(__name__)


class Reporter:
    """Passes on the job's report as it grows, and its progress."""

    def __init__(self, job: ImportJob) -> None:
        # A resumed job's earlier lines were shown by the earlier run.
        self._last_event_id = job.events.latest("id").pk - 1 if job.revision else 0
        self._logged_at_s = time.monotonic()
        self._log_period_s = job.settings.cron.log_progress

    @contextmanager
    def watching(self) -> Iterator[Callable[[ImportJob], None]]:
        with _progress_bar() if sys.stdout.isatty() else _progress_lines() as show_progress:

            def watch(job: ImportJob) -> None:
                self.show_events(job)
                self._log_progress(job)
                show_progress(job)

            yield watch

    def show_events(self, job: ImportJob) -> None:
        """The error is left out: it is the command's last word."""
        for event in job.events.filter(pk__gt=self._last_event_id):
            self._last_event_id = event.pk
            if event.level == Event.Level.WARNING:
                warn(event.message)
            elif event.level == Event.Level.INFO:
                say(event.message)

    def _log_progress(self, job: ImportJob) -> None:
        if 0 < self._log_period_s <= time.monotonic() - self._logged_at_s:
            from lightning_web.compat.tally import progress_fields

            self._logged_at_s = time.monotonic()
            logger.info("progress", extra=fields(**progress_fields(job)))


@contextmanager
def _progress_bar() -> Iterator[Callable[[ImportJob], None]]:
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(bar_width=24), TextColumn("{task.description}", markup=False)
    with Progress(*columns, transient=True, auto_refresh=False, redirect_stderr=sys.stderr.isatty()) as bar:
        task = bar.add_task("", total=100)
        yield lambda job: bar.update(task, completed=job.percent, description=_status(job), refresh=True)


@contextmanager
def _progress_lines() -> Iterator[Callable[[ImportJob], None]]:
    said_at_s = time.monotonic()

    def show(job: ImportJob) -> None:
        nonlocal said_at_s
        if time.monotonic() - said_at_s >= PLAIN_PROGRESS_S:
            said_at_s = time.monotonic()
            say(_status(job))

    yield show


def _status(job: ImportJob) -> str:
    if not job.revision:
        return "Starting."
    rate = f" {job.rate_bytes_per_s / 2**20:,.1f} MiB/s." if job.rate_bytes_per_s else ""
    return printable(job.summary) + rate


def show_receipts(job: ImportJob) -> None:
    """A plain table, as wide as it needs to be, so that it reads the same in a terminal and in a file."""
    tables = list(job.tables.all())
    if not tables:
        return
    header = ["Table", "Mode", "Read", "Imported", "Rejected", "Lost to conflicts", "Next id", "Checksum"]
    rows = [header, *map(_cells, tables)]
    if len(tables) > 1:
        totals = (sum(getattr(table, name) for table in tables) for name in _COUNTS)
        rows.append(["Total", "", *(f"{total:,}" for total in totals), "", ""])
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [_pad(column, is_text=column[0] in ("Table", "Mode", "Checksum")) for column in columns]
    say("")
    for line in zip(*padded, strict=True):
        say("  ".join(line).rstrip())
    say("")
    for table in tables:
        for note in table.adjustment_notes:
            warn(f"{table.name}, column {note}")
    _show_tolerated(tables)


def _show_tolerated(tables: list[TableImport]) -> None:
    """Scripts that were written for Lightning look for this heading, and for these words in the log."""
    rejected, lost = sum(table.rows_rejected for table in tables), sum(table.rows_lost for table in tables)
    if rejected or lost:
        say("Import Data Error Summary:")
    for title, kind, count in ("Data Type", "data type", rejected), ("Unique Key Conflict", "conflict", lost):
        if count:
            say(f"  {title}: {count}")
            logger.warning(f"Detect {count} {kind} errors in total")


def _cells(table: TableImport) -> list[str]:
    counts = (f"{getattr(table, name):,}" for name in _COUNTS)
    next_id = "" if table.next_id is None else str(table.next_id)
    return [table.name, table.mode or "unfinished", *counts, next_id, table.checksum]


def _pad(column: tuple[str, ...], *, is_text: bool) -> list[str]:
    from rich.cells import cell_len

    width = max(map(cell_len, column))
    gaps = (" " * (width - cell_len(cell)) for cell in column)
    return [cell + gap if is_text else gap + cell for cell, gap in zip(column, gaps, strict=True)]
