"""Takes a job from queued to running, and puts a finished plan into effect.

A job that resumes first locks its tables, then has them inspected. If some must start again, the job is
planned once more while its other steps wait, and the old steps make way only as that plan is recorded.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.db.models import Count, F, Q, Sum
from django.utils import timezone

from importer.errors import UnsupportedError
from importer.steps.step import Phase
from lightning_web.jobs.models import ImportJob, JobState, StepState, TableImport
from lightning_web.jobs.models.job import FORMAT_VERSION, new_key
from lightning_web.jobs.models.work import WHOLE
from lightning_web.jobs.scheduler import disks, lifecycle
from lightning_web.jobs.scheduler.attempt import Attempt
from lightning_web.jobs.scheduler.ledger import BATCH_ROWS, Lease, Ledger, open_ledger

if TYPE_CHECKING:
    from importer.steps.resume import Resumption
    from lightning_web.jobs.scheduler.worker import Worker

Restart = TableImport.Restart
_PROGRESS = ("done_bytes", "rows_read", "rows_imported")


def start(worker: "Worker", job: ImportJob) -> None:
    """It may leave the job queued: the timer calls again."""
    if job.format_version > FORMAT_VERSION:
        raise UnsupportedError(
            "A later version of Lightning Web stored this job.", fix="Resume it with that one."
        )
    if job.has_running_steps():
        return  # They are from before a pause, and about to stop.
    resumption = None
    if job.revision:
        if not worker.locks.take(job):
            worker.import_mode.release(job)
            return
        resumption = inspect(worker, job)
        if not resumption.keeps_anything:
            # Another worker may have started the job meanwhile, and then the inspection saw it at work.
            queued = ImportJob.objects.filter(pk=job.pk, state=JobState.QUEUED, revision=job.revision)
            if not queued.update(revision=job.revision + 1):
                return
            job.revision += 1
            worker.tidier.forget_run(job)
    with open_ledger(job.pk, worker.call) as ledger:
        if ledger.state != JobState.QUEUED or ledger.revision != job.revision:
            return
        if resumption:
            _report(job, resumption)
        if not resumption or not resumption.keeps_anything:
            _begin_afresh(job)
            ledger.add([worker.core.first_step()])
        elif resumption.must_plan:
            _hold_back(job, resumption)
            ledger.add([worker.core.replan([table.target for table in job.tables.all()], resumption)])
        now = timezone.now()
        notes = {"heartbeat_at": now, "sampled_at": now, "sampled_bytes": F("done_bytes"), "tidy_at": now}
        _update(job, state=JobState.RUNNING, revision=F("revision") + 1, has_scratch=True, **notes)
    job.refresh_from_db()
    worker.import_mode.renew(job)


def inspect(worker: "Worker", job: ImportJob, changed_settings: Sequence[str] = ()) -> "Resumption":
    from importer.steps.resume import Standing  # The web server never needs the kernels behind it.

    tables = [
        Standing(
            table.target,
            table.rows_imported,
            table.rows_rejected,
            is_settled=table.settled_at is not None,
            has_begun_ingest=table.has_begun_ingest,
            restart=table.restart,
        )
        for table in job.tables.all()
    ]
    return worker.core.inspect(Attempt(worker, job, None), tables, changed_settings)


def adopt_plan(attempt: Attempt, lease: Lease, ledger: Ledger) -> None:
    """All of a plan counts or none of it, so one that runs twice cannot leave a mixture of both runs."""
    job, restarting = attempt.job, attempt.job.tables.exclude(restart="")
    job.checkpoints.filter(table_index__in=restarting.values("position")).delete()
    is_planned_anew = Q(state=StepState.DONE) | Q(phase__in=[Phase.SCHEMA, Phase.FINISH])
    job.checkpoints.filter(is_planned_anew, table_index=WHOLE).delete()
    restarting.filter(restart=Restart.AFRESH).delete()
    restarting.update(restart="", disk="", **dict.fromkeys(_PROGRESS, 0))
    TableImport.objects.bulk_create(attempt.planned_tables, batch_size=BATCH_ROWS, ignore_conflicts=True)
    ledger.add(attempt.planned_steps, by=lease)
    job.plan_disk = attempt.worker.disk
    for step in attempt.planned_steps:
        if step.table is not None and (result := step.known_result):
            row = job.checkpoints.filter(table_index=step.table, kind=type(step).__name__)
            now = timezone.now()
            done = {"state": StepState.DONE, "open_rank": None, "started_at": now, "finished_at": now}
            row.update(result=result.model_dump_json(), **done)
            disks.pin(attempt, step.table, result)
    recount(job)
    _update(job, revision=F("revision") + 1, locked_databases=None, plan_disk=job.plan_disk)


def recount(job: ImportJob) -> None:
    """Make the job's totals those of its tables."""
    sums = {name: Sum(name, default=0) for name in ("source_bytes", *_PROGRESS, "rows_rejected")}
    _update(job, **job.tables.aggregate(table_count=Count("id"), tables_done=Count("settled_at"), **sums))


def _begin_afresh(job: ImportJob) -> None:
    job.checkpoints.all().delete()
    job.tables.all().delete()
    recount(job)
    held = job.cluster_id if job.import_mode == ImportJob.ImportMode.ON else ""
    _update(job, key=new_key(), started_at=timezone.now(), cluster_id=held, locked_databases=None)


def _hold_back(job: ImportJob, resumption: "Resumption") -> None:
    for restart, numbers in (Restart.AFRESH, resumption.afresh), (Restart.REPEAT, resumption.repeats):
        for number in numbers:
            job.tables.filter(position=number).update(restart=restart)
    job.checkpoints.filter(phase=Phase.PLAN).delete()
    job.checkpoints.filter(state=StepState.READY).update(state=StepState.WAITING)


def _report(job: ImportJob, resumption: "Resumption") -> None:
    for table in job.tables.all():
        if reason := resumption.afresh.get(table.position):
            lifecycle.record(job.pk, "info", f"{table.name}: {reason} Its import starts again.")
    if not resumption.keeps_anything:
        lifecycle.record(job.pk, "info", "Nothing of the earlier run is on the target. Starting afresh.")


def _update(job: ImportJob, **changes: object) -> None:
    ImportJob.objects.filter(pk=job.pk).update(**changes)
