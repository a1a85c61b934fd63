"""Takes steps back from processes that have died or stalled, and tables from disks that are lost."""

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from importer.errors import ScratchLostError
from importer.phrases import counted
from lightning_web.jobs.failure import CRASH, Failure
from lightning_web.jobs.models import Checkpoint, ImportJob, StepState, TableImport
from lightning_web.jobs.scheduler import lifecycle, presence, roster
from lightning_web.jobs.scheduler.ledger import LEASE, Call, open_ledger

MAX_LOST_LEASES = 10
MAX_REPEATS = 3
DISK_LOST_AFTER = 3 * LEASE  # Time for its worker to restart.
_TAKEN_BACK = {"state": StepState.READY, "token": "", "lease_ends_at": None}


def requeue_expired(call: Call) -> None:
    _requeue(Q(lease_ends_at__lt=timezone.now()), call)


def requeue_steps_of(worker: str, call: Call) -> None:
    """For a worker that is known to be dead, whose leases need not be waited out."""
    _requeue(Q(lease_ends_at__isnull=False, worker=worker), call)


def _requeue(is_lost: Q, call: Call) -> None:
    job_ids = set(Checkpoint.objects.filter(is_lost).values_list("job_id", flat=True))
    for job_id in ImportJob.objects.filter(pk__in=job_ids, command_key="").values_list("pk", flat=True):
        with open_ledger(job_id, call) as ledger:
            lost = Checkpoint.objects.filter(is_lost, job_id=job_id, state=StepState.RUNNING)
            if deadly := lost.filter(lost_leases__gte=MAX_LOST_LEASES - 1).first():
                problem = f"Workers died {MAX_LOST_LEASES} times while they ran a {deadly.kind} step."
                fix = "Check the workers' memory and their log, then resume the job."
                lifecycle.fail(job_id, Failure(CRASH, "", problem, fix))
            if count := lost.update(lost_leases=0 if deadly else F("lost_leases") + 1, **_TAKEN_BACK):
                steps = counted(count, "step")
                lifecycle.record(job_id, "warning", f"A worker died or stalled, so {steps} will run again.")
                ledger.forget_calls()  # The worker may have taken some with it.
                ledger.call_for_help()


def repeat_tables(job: ImportJob, tables: QuerySet[TableImport], cause: ScratchLostError) -> None:
    """Have their scratch files made again. The caller holds the job's lock."""
    is_hopeless = tables.filter(repeats__gte=MAX_REPEATS).exists()
    if tables.filter(restart="").update(restart=TableImport.Restart.REPEAT, repeats=F("repeats") + 1):
        names = ", ".join(table.name for table in tables)
        lifecycle.record(job.pk, "warning", f"{cause.headline} The source of {names} is read again.")
    if is_hopeless:
        problem = f"{cause.problem} Scratch files keep getting lost."
        fix = "Check the disk and whatever cleans it, then resume the job."
        lifecycle.fail(job.pk, Failure.from_error(ScratchLostError(problem, at=cause.at, fix=fix)))
    lifecycle.requeue(job.pk, job.revision)


def leave_lost_disks(job: ImportJob, call: Call) -> None:
    live = roster.heard_within(DISK_LOST_AFTER).values("disk")
    stranded = job.tables.filter(settled_at=None, restart="").exclude(disk="").exclude(disk__in=live)
    if positions := list(stranded.values_list("position", flat=True)):
        with open_ledger(job.pk, call) as ledger:
            if ledger.revision == job.revision:
                cause = ScratchLostError("No worker can reach one of the scratch disks.")
                repeat_tables(job, job.tables.filter(position__in=positions), cause)


def pause_if_abandoned(job: ImportJob) -> None:
    """Pause the job of a command that was killed."""
    if presence.lock_file(job.command_key).exists():
        with presence.try_lock(job.command_key) as is_dead:
            if is_dead:
                take_back(job, "The command's process has died.")
    elif timezone.now() - (job.heartbeat_at or job.created_at) > LEASE:  # It ran from another state folder.
        take_back(job, "The command's process has stopped reporting.")


@transaction.atomic
def take_back(job: ImportJob, reason: str) -> None:
    """Pause a command's job, and void the leases of its steps."""
    lifecycle.pause(job.pk, reason)
    job.checkpoints.filter(state=StepState.RUNNING).update(**_TAKEN_BACK)
