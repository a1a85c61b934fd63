from lightning_web.jobs.models.audit import AuditEntry
from lightning_web.jobs.models.job import Event, ImportJob, JobState
from lightning_web.jobs.models.losses import ConflictRecord, RejectedRow
from lightning_web.jobs.models.registry import Connection, ImportConfig, Storage
from lightning_web.jobs.models.sample import ProgressSample
from lightning_web.jobs.models.token import Token
from lightning_web.jobs.models.upload import Upload
from lightning_web.jobs.models.webhook import Delivery, Webhook
from lightning_web.jobs.models.work import Checkpoint, StepState, TableImport
from lightning_web.jobs.models.worker import Worker

__all__ = [
    "AuditEntry",
    "Checkpoint",
    "ConflictRecord",
    "Connection",
    "Delivery",
    "Event",
    "ImportConfig",
    "ImportJob",
    "JobState",
    "ProgressSample",
    "RejectedRow",
    "StepState",
    "Storage",
    "TableImport",
    "Token",
    "Upload",
    "Webhook",
    "Worker",
]
