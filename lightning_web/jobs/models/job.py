"""A job, what people want to know about it, and its report."""

import json
import uuid
from datetime import timedelta
from functools import cached_property

from django.conf import settings as django_settings
from django.db import models
from django.utils import timezone

from importer.config import Settings, build_settings
from importer.errors import SettingsError
from importer.phrases import counted
from lightning_web.jobs import wording
from lightning_web.jobs.documents import Document
from lightning_web.jobs.encryption import decrypt, encrypt
from lightning_web.jobs.failure import Failure
from lightning_web.jobs.models.registry import Connection, Storage, public_location

MAX_CONCURRENCY = 10_000
STALLED_AFTER = timedelta(seconds=15)

FORMAT_VERSION = 1  # Of a job's settings, steps, results and scratch files.


class JobState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    SUCCEEDED_WITH_REJECTS = "succeeded_with_rejects", "Succeeded with rejects"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE = (JobState.QUEUED, JobState.RUNNING)
RESUMABLE = (JobState.PAUSED, JobState.FAILED)
SUCCESSFUL = (JobState.SUCCEEDED, JobState.SUCCEEDED_WITH_REJECTS)
FINAL = (*SUCCESSFUL, JobState.CANCELLED)


def new_key() -> str:
    return uuid.uuid4().hex


class ImportJob(models.Model):
    class ImportMode(models.TextChoices):
        UNUSED = "unused", "Not used"
        ON = "on", "TiKV is in import mode"
        SHARED = "shared", "Another job keeps TiKV in import mode"
        OFF = "off", "TiKV is back in normal mode"

    # What was asked for.
    name = models.CharField(max_length=200, blank=True)
    created_by = models.ForeignKey(django_settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True)
    connection = models.ForeignKey(Connection, models.SET_NULL, null=True, blank=True, related_name="jobs")
    storage = models.ForeignKey(Storage, models.SET_NULL, null=True, blank=True, related_name="jobs")
    upload = models.ForeignKey("Upload", models.PROTECT, null=True, blank=True, related_name="jobs")
    webhook = models.ForeignKey("Webhook", models.SET_NULL, null=True, blank=True, related_name="jobs")
    path = models.TextField(blank=True)
    source = models.TextField()
    target = models.CharField(max_length=300)
    mode = models.CharField(max_length=16, help_text="logical or physical")
    check_only = models.BooleanField(default=False)
    masked_settings = models.JSONField(default=dict)
    encrypted_settings = models.TextField(editable=False)
    # Set only for a job of `lightning-import`, which finds its job by it. Workers leave such jobs alone.
    command_key = models.CharField(max_length=64, blank=True, db_index=True)
    command_task_id = models.BigIntegerField(null=True, blank=True, editable=False)
    # Hashes of the user with an Idempotency-Key, and of the request that came with it.
    idempotency_key = models.CharField(max_length=64, null=True, unique=True)  # noqa: DJ001
    request_digest = models.CharField(max_length=64, blank=True, editable=False)

    # How it stands.
    state = models.CharField(max_length=24, choices=JobState, default=JobState.QUEUED, db_index=True)
    error = models.JSONField(null=True, blank=True)
    checks = models.JSONField(default=list, blank=True)  # Each has name, passed, fatal, finding and remedy.
    waiting_for = models.TextField(blank=True, help_text="The table that another job holds, and that job.")
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    heartbeat_at = models.DateTimeField(null=True, blank=True)
    table_count = models.PositiveIntegerField(default=0)
    tables_done = models.PositiveIntegerField(default=0)
    source_bytes = models.BigIntegerField(default=0)
    done_bytes = models.BigIntegerField(default=0)
    rows_read = models.BigIntegerField(default=0)
    rows_imported = models.BigIntegerField(default=0)
    rows_rejected = models.BigIntegerField(default=0)
    rows_lost = models.BigIntegerField(default=0)
    rate_bytes_per_s = models.FloatField(default=0)
    import_mode = models.CharField(max_length=8, choices=ImportMode, default=ImportMode.UNUSED, db_index=True)

    # The scheduler's and the timer's notes.
    key = models.CharField(max_length=32, default=new_key, editable=False)
    format_version = models.PositiveSmallIntegerField(default=FORMAT_VERSION, editable=False)
    revision = models.PositiveIntegerField(default=0, help_text="Rises with each start and each plan.")
    settings_revision = models.PositiveIntegerField(default=0)
    locked_databases = models.JSONField(null=True, blank=True, help_text="Null until the locks are taken.")
    plan_disk = models.CharField(max_length=32, blank=True)
    tidy_at = models.DateTimeField(
        null=True, db_index=True, help_text="Null if nothing is left on the target."
    )
    max_running_steps = models.PositiveIntegerField(null=True, blank=True)
    queued_calls = models.PositiveIntegerField(default=0)
    called_at = models.DateTimeField(default=timezone.now)
    sampled_bytes = models.BigIntegerField(default=0)
    sampled_at = models.DateTimeField(default=timezone.now)
    cluster_id = models.CharField(max_length=20, blank=True)
    import_mode_set_at = models.DateTimeField(null=True, blank=True)
    has_scratch = models.BooleanField(default=False, db_index=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name or f"Job {self.pk}"

    def freeze(self, frozen: Settings) -> None:
        """Take on these settings."""
        self.settings = frozen
        self.encrypted_settings = encrypt(json.dumps(frozen.document()))
        self.masked_settings = frozen.document(masked=True)
        self.source = public_location(frozen.mydumper.data_source_dir)
        self.target = f"{frozen.tidb.host}:{frozen.tidb.port}"
        self.mode = "physical" if frozen.tikv_importer.backend == "local" else "logical"
        self.check_only = frozen.lightning.check_only
        self.max_running_steps = min(frozen.lightning.region_concurrency or 0, MAX_CONCURRENCY) or None

    def refreeze(self, frozen: Settings) -> None:
        """The same for a stored job, whose other fields a worker may be changing."""
        self.freeze(frozen)
        self.save(update_fields=["encrypted_settings", "masked_settings", "max_running_steps"])

    def document(self) -> Document:
        """The frozen settings with their secrets. Show people `masked_settings` instead."""
        document: Document = json.loads(decrypt(self.encrypted_settings))
        return document

    @cached_property
    def settings(self) -> Settings:
        return build_settings(self.document())

    def is_readable(self) -> bool:
        """Whether this process has the secret key that the settings were stored under."""
        try:
            self.document()
        except SettingsError:
            return False
        return True

    def has_open_steps(self) -> bool:
        return self.checkpoints.filter(open_rank__isnull=False).exists()

    def has_running_steps(self) -> bool:
        return self.checkpoints.filter(state="running").exists()

    def databases(self) -> list[str]:
        return list(self.tables.order_by("database").values_list("database", flat=True).distinct())

    @property
    def task_id(self) -> int:
        """Its id in Lightning's /tasks and error tables."""
        return self.command_task_id or self.pk

    @property
    def is_active(self) -> bool:
        return self.state in ACTIVE

    @property
    def has_succeeded(self) -> bool:
        return self.state in SUCCESSFUL

    @property
    def actions(self) -> list[str]:
        """Which of pause, resume and cancel apply now."""
        if self.is_active:
            return ["pause", "cancel"]
        if self.state in RESUMABLE:
            return ["cancel"] if self.command_key else ["resume", "cancel"]
        return []

    @property
    def failure(self) -> Failure | None:
        return Failure(**self.error) if self.error else None

    @property
    def percent(self) -> int:
        """Reaches 100 only once the job has succeeded."""
        return 100 if self.has_succeeded else wording.unfinished_percent(self.done_bytes, self.source_bytes)

    @property
    def elapsed_s(self) -> float | None:
        if self.started_at is None:
            return None
        return ((self.finished_at or timezone.now()) - self.started_at).total_seconds()

    @property
    def heartbeat_age_s(self) -> float | None:
        if self.state != JobState.RUNNING or self.heartbeat_at is None:
            return None
        return max(0, (timezone.now() - self.heartbeat_at).total_seconds())

    @property
    def is_stalled(self) -> bool:
        return (self.heartbeat_age_s or 0) > STALLED_AFTER.total_seconds()

    @property
    def time_left_s(self) -> float | None:
        bytes_left = self.source_bytes - self.done_bytes
        if self.state != JobState.RUNNING or self.is_stalled or bytes_left <= 0 or self.rate_bytes_per_s < 1:
            return None
        return bytes_left / self.rate_bytes_per_s

    @property
    def summary(self) -> str:
        """How the job stands, in one sentence."""
        tables = counted(self.table_count, "table")
        if failure := self.failure:
            return f"Failed: {failure.headline}"
        rejects = f"; {self.rows_rejected:,} rejected" if self.rows_rejected else ""
        rejects += f"; {self.rows_lost:,} lost to conflicts" if self.rows_lost else ""
        if self.has_succeeded and self.check_only:
            return f"Checked {tables}{rejects}; nothing was written."
        if self.has_succeeded:
            rows, took = counted(self.rows_imported, "row"), wording.duration(self.elapsed_s or 0)
            return f"Imported {rows} into {tables} in {took}{rejects}."
        if self.state == JobState.QUEUED:
            return f"Waiting for {self.waiting_for or 'a worker.'}"
        if self.state != JobState.RUNNING:
            return (
                f"{self.get_state_display()} at {self.percent}%, with {self.tables_done:,} of {tables} done."
            )
        if self.is_stalled:
            silence = wording.duration(self.heartbeat_age_s or 0)
            return f"Stalled at {self.percent}%: no worker has reported for {silence}."
        if not self.table_count:
            return "Listing the source and checking the target."
        left_s = self.time_left_s or 0
        left = f", about {wording.duration(left_s)} left" if left_s >= 1 else ""
        verb = "Checking" if self.check_only else "Importing"
        return f"{verb}: {self.tables_done:,} of {tables} done, {self.percent}%{left}."


class Event(models.Model):
    """A line of a job's report."""

    class Level(models.TextChoices):
        INFO = "info"
        WARNING = "warning"
        ERROR = "error"

    job = models.ForeignKey(ImportJob, models.CASCADE, related_name="events")
    created_at = models.DateTimeField(default=timezone.now)
    level = models.CharField(max_length=8, choices=Level)
    message = models.TextField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.message
