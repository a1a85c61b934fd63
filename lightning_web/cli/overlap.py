"""A run under another filter or route is a new job, and must not load an unfinished one's rows again."""

from importer.config import Settings
from importer.sources.plan import plan_sources
from importer.sources.routing import Router
from importer.target.contents import has_rows
from importer.target.describe import show_table
from importer.target.session import connect
from lightning_web.jobs.errors import StateError
from lightning_web.jobs.models import ImportJob, TableImport
from lightning_web.jobs.models.job import FINAL
from lightning_web.jobs.scheduler import presence
from lightning_web.jobs.scheduler.foreground import command_key


def refuse_overlap(settings: Settings) -> None:
    if settings.lightning.check_only or not settings.checkpoint.enable:
        return
    if not (tables := _left_unfinished(settings)):
        return
    source = plan_sources(settings)
    wanted = {table.name for table in source.tables if table.files}
    router = Router(settings)
    with connect(settings) as session:
        for table in tables:
            name = table.target
            # A dump's tables are not known until it has been read.
            is_wanted = name in wanted or (source.dumps and router.route(name))
            if is_wanted and show_table(session, name) and has_rows(session, name):
                raise StateError(
                    f"It holds rows that the unfinished job {table.job_id} loaded from this source, "
                    "under another filter, route or target-table.",
                    at=table.name,
                    fix="Restore those settings to resume that job, or empty the table with TRUNCATE TABLE. "
                    "To add to its rows all the same, set checkpoint.enable = false.",
                )


def _left_unfinished(settings: Settings) -> list[TableImport]:
    """The tables that a stopped command with this source was the last to write to."""
    own = ImportJob()
    own.freeze(settings)
    imports = ImportJob.objects.filter(target=own.target, check_only=False)
    others = imports.filter(source=own.source).exclude(command_key__in=("", command_key(settings)))
    stopped = [job.pk for job in others.exclude(state__in=FINAL) if _has_no_process(job)]
    if not stopped:
        return []
    begun = TableImport.objects.filter(job__in=imports, job__gte=min(stopped), rows_read__gt=0)
    latest = {table.target: table for table in begun.order_by("job_id")}
    return [table for table in latest.values() if table.job_id in stopped]


def _has_no_process(job: ImportJob) -> bool:
    with presence.try_lock(job.command_key) as is_free:
        return is_free
