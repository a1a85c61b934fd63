from lightning_web.jobs.models.job import Event, ImportJob, JobState
from lightning_web.jobs.models.registry import Connection, ImportConfig, Storage
from lightning_web.jobs.models.token import Token
from lightning_web.jobs.models.work import Checkpoint, StepState, TableImport

__all__ = [
    "Checkpoint",
    "Connection",
    "Event",
    "ImportConfig",
    "ImportJob",
    "JobState",
    "StepState",
    "Storage",
    "TableImport",
    "Token",
]
