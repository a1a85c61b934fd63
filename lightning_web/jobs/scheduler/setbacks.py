"""What follows when a step raises: it waits, runs again, has its scratch made anew, or fails the job."""

import errno
import logging
import time
from collections import Counter
from pathlib import Path

from importer.errors import ImporterError, ScratchError, ScratchLostError
from importer.target.connection import SqlError
from importer.target.retry import is_transient
from lightning_web.jobs.failure import CRASH, Failure
from lightning_web.jobs.models import ImportJob, JobState
from lightning_web.jobs.models.work import WHOLE
from lightning_web.jobs.scheduler import lifecycle, recovery
from lightning_web.jobs.scheduler.attempt import Attempt
from lightning_web.jobs.scheduler.ledger import Lease, Ledger, open_ledger
from lightning_web.logs import fields

MAX_IDLE_WAITS = 5
TARGET_PATIENCE_S = 60  # Long enough for a server to restart.
LEAST_ATTEMPTS = 4  # For a step that takes longer than that, as a checksum may.
RETRY_PAUSE_S = 1
_OF_THE_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)

logger = logging.getLogger(__name__)


class Setbacks:
    """Shared by the threads of one process."""

    def __init__(self) -> None:
        self._idle_waits: Counter[int] = Counter()
        self._failures: Counter[tuple[int, int]] = Counter()
        self._troubled_since_s: dict[tuple[int, int], float] = {}

    def defer(self, lease: Lease, ledger: Ledger) -> None:
        """What a step waits for may have finished just now. If that keeps happening, it never will."""
        if ledger.defer(lease) or lease.is_eager:
            return
        self._idle_waits[lease.step_id] += 1
        if self._idle_waits[lease.step_id] >= MAX_IDLE_WAITS:
            problem = f"A {lease.kind} step waits for results that no earlier step will give."
            lifecycle.fail(ledger.job_id, Failure(CRASH, "", problem, "Please report this."))
            ledger.state = JobState.FAILED

    def meet(self, attempt: Attempt, lease: Lease, error: Exception) -> None:
        """The caller hands the step back afterwards."""
        job, error = attempt.job, _explained(error, attempt.scratch)
        if attempt.must_stop:
            return  # Most likely it was cut off. Anything else will happen again when the job goes on.
        if isinstance(error, SqlError) and not lease.is_plan and self._may_pass(job, lease, error):
            time.sleep(RETRY_PAUSE_S)
            return
        with open_ledger(job.pk, attempt.worker.call) as ledger:
            if not ledger.renew(lease):
                return  # Another worker has taken over, so this error says nothing about the job.
            if isinstance(error, ScratchLostError) and lease.scope.table_index != WHOLE:
                recovery.repeat_tables(job, job.tables.filter(position=lease.scope.table_index), error)
            else:
                fail(job, error)
        attempt.worker.stop_steps_of(job.pk)

    def _may_pass(self, job: ImportJob, lease: Lease, error: SqlError) -> bool:
        if not is_transient(error):
            return False
        key, now_s = (lease.step_id, job.revision), time.monotonic()
        if key not in self._troubled_since_s:
            logger.warning(
                "a step will run again", extra=fields(job=job.pk, step=lease.kind, code=error.code)
            )
        self._failures[key] += 1
        troubled_s = now_s - self._troubled_since_s.setdefault(key, now_s)
        return troubled_s < TARGET_PATIENCE_S or self._failures[key] < LEAST_ATTEMPTS


def fail(job: ImportJob, error: Exception) -> None:
    if not isinstance(error, ImporterError):
        logger.error("internal error", exc_info=error, extra=fields(job=job.pk))
    lifecycle.fail(job.pk, Failure.from_error(error))


def _explained(error: Exception, scratch: Path) -> Exception:
    """Steps write nowhere but in scratch, where libraries report trouble as a bare OSError."""
    if isinstance(error, OSError):
        path = Path(str(error.filename)) if error.filename else None
        if error.errno in _OF_THE_DISK or (path and path.is_relative_to(scratch)):
            return ScratchError.from_os_error(error, path or scratch)
    return error
