"""The actions of `lightning-import-ctl` on an unfinished import, whose record stands for its checkpoint."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from importer.config import Settings
from importer.errors import SettingsError
from importer.steps.step import Phase
from lightning_web.cli import kept
from lightning_web.cli.running import command_core, warn_of_half_ingested
from lightning_web.cli.terminal import UsageError, remark, say, warn
from lightning_web.compat import progress
from lightning_web.compat.tally import TableTally, Tally
from lightning_web.jobs.errors import StateError
from lightning_web.jobs.models import ImportJob, JobState
from lightning_web.jobs.models.job import FINAL
from lightning_web.jobs.models.registry import public_location
from lightning_web.jobs.scheduler import lifecycle, presence, recovery
from lightning_web.jobs.scheduler.foreground import LOCK_PATIENCE_S, command_key
from lightning_web.jobs.scheduler.worker import Worker
from lightning_web.jobs.services import steering

ALL = "all"
NOTHING_FOUND = "There is no unfinished import of this source into this target."


def remove(settings: Settings, name: str) -> None:
    if name == ALL and kept.release(settings):
        say("The import that has succeeded is forgotten, so the next run imports everything again.")
        return
    if not (job := _find_stopped_job(settings)):
        return
    if name != ALL and _named(job, name) and job.table_count > 1:
        raise StateError(
            "One table's progress cannot be forgotten while its rows stay: they would be imported twice.",
            fix="Use -checkpoint-error-destroy for this table, or -checkpoint-remove=all.",
        )
    with _holding(job):
        lifecycle.cancel(job.pk, "Cancelled by lightning-import-ctl.")
        Worker(command_core(), lambda job_id: None, threads=1, command_key=job.command_key).conclude(job.pk)
    say(f"Job {job.pk} is cancelled. The next run imports everything, so empty the tables that it wrote to.")
    warn_of_half_ingested(job)


def destroy(settings: Settings, name: str) -> None:
    """Lightning drops a table. Emptying it spares a definition that the source may not have."""
    if not (job := _find_stopped_job(settings)):
        return
    if name == ALL and job.state != JobState.FAILED:
        say("The import has not failed, so no table was emptied. Run it again to resume.")
        return
    tables = Tally(job).tables if name == ALL else [_named(job, name)]
    unfinished = [table for table in tables if table.has_begun and not table.is_done]
    for table in unfinished:
        steering.redo_table(job, table.table, by=None)
        say(job.events.latest("id").message)
    say("Run the import again to go on." if unfinished else "No table is half done, so none was emptied.")


def ignore(settings: Settings, name: str) -> None:
    say("Nothing needs clearing: an error never blocks the next run. Mend its cause and run again.")


def dump(settings: Settings, folder: str) -> None:
    if not (job := _find_job(settings)):
        raise StateError(NOTHING_FOUND)
    tables = Tally(job).tables
    statuses = ((job.pk, table.name, progress.table_status(table)) for table in tables)
    engines = ((table.name, *each) for table in tables for each in progress.engine_statuses(table).items())
    chunks = ((table.name, *chunk) for table in tables for chunk in progress.chunk_places(table))
    _write_csv(Path(folder, "tables.csv"), ("task_id", "table_name", "status"), statuses)
    _write_csv(Path(folder, "engines.csv"), ("table_name", "engine_id", "status"), engines)
    _write_csv(Path(folder, "chunks.csv"), ("table_name", *progress.ChunkPlace._fields), chunks)


def check_scratch(settings: Settings) -> None:
    lost = []
    if job := _find_job(settings):
        scratch = command_core().scratch(job.settings, job.key)
        from importer.steps.table_work import table_folder  # It imports kernels, which now are compiled.

        lost = [
            table.name
            for table in Tally(job).tables
            if _needs_scratch(table) and not any(table_folder(scratch, table.table.position).glob("*"))
        ]
    if lost:
        remark(f"These tables are missing intermediate files: [{' '.join(lost)}]")
    else:
        remark("No table has lost intermediate files according to given config")


def _needs_scratch(table: TableTally) -> bool:
    has_encoded = any(group.phase == Phase.ENCODE and group.finished for group in table.groups)
    return has_encoded and not all(table.engines.values())


def _find_job(settings: Settings) -> ImportJob | None:
    """With a source, the job that the same flags would resume. Without one, the target's only job."""
    jobs = ImportJob.objects.exclude(command_key="").exclude(state__in=FINAL)
    jobs = jobs.filter(target=f"{settings.tidb.host}:{settings.tidb.port}", check_only=False)
    if source := settings.mydumper.data_source_dir:
        jobs = jobs.filter(source=public_location(source))
    found = list(jobs.filter(command_key=command_key(settings)) or jobs)
    if len(found) > 1:
        sources = ", ".join(sorted({job.source for job in found}))
        raise StateError(f"Several imports are unfinished, from {sources}.", fix="Give one's own flags.")
    return found[0] if found else None


def _find_stopped_job(settings: Settings) -> ImportJob | None:
    if not (job := _find_job(settings)):
        warn(NOTHING_FOUND)
        return None
    with _holding(job):
        recovery.take_back(job, "The command's process has died.")
    job.refresh_from_db()
    return job


@contextmanager
def _holding(job: ImportJob) -> Iterator[None]:
    with presence.try_lock(job.command_key, patience_s=LOCK_PATIENCE_S) as is_ours:
        if not is_ours:
            raise StateError("The import is running.", fix="Stop its command first.")
        yield


def _named(job: ImportJob, name: str) -> TableTally:
    for table in Tally(job).tables:
        if name in (table.name, table.table.name):
            return table
    raise UsageError("The import has no such table.", at=name, fix="Write all, or '`database`.`table`'.")


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows([header, *rows])
    except OSError as error:
        raise SettingsError(f"The file cannot be written: {error.strerror}.", at=str(path)) from None
