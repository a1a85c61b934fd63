"""The parts of a job: its tables and its steps."""

from django.db import models

from importer.phrases import counted
from importer.target.table import TableName
from lightning_web.jobs import wording
from lightning_web.jobs.models.job import ImportJob

WHOLE = -1  # In place of a table or an engine: the step belongs to the whole job, or the whole table.


class TableImport(models.Model):
    class Restart(models.TextChoices):
        AFRESH = "afresh", "Planned anew"
        REPEAT = "repeat", "Read again under the same plan"

    job = models.ForeignKey(ImportJob, models.CASCADE, related_name="tables", db_index=False)
    position = models.PositiveIntegerField()
    database = models.TextField()
    table = models.TextField()
    source_bytes = models.BigIntegerField()
    done_bytes = models.BigIntegerField(default=0)
    rows_read = models.BigIntegerField(default=0)
    rows_imported = models.BigIntegerField(default=0)
    conflicts = models.BigIntegerField(default=0, help_text="Rows that lost one, the table's own among them.")

    # The scheduler's notes.
    has_begun_ingest = models.BooleanField(default=False)
    disk = models.CharField(max_length=32, blank=True, help_text="The disk that has its scratch files.")
    restart = models.CharField(
        max_length=8, choices=Restart, blank=True, help_text="At the job's next start."
    )
    repeats = models.PositiveSmallIntegerField(default=0, help_text="How often its scratch files were lost.")

    # The receipt, which a table gets once it is verified.
    settled_at = models.DateTimeField(null=True, blank=True)
    mode = models.CharField(max_length=16, blank=True, help_text="logical, physical or check")
    rows_rejected = models.BigIntegerField(default=0)
    rows_lost = models.BigIntegerField(default=0, help_text="Source rows that lost a conflict.")
    checksum = models.TextField(blank=True)
    next_id = models.JSONField(null=True, blank=True)  # An integer, which may need all 64 bits.
    adjustments = models.JSONField(default=list, blank=True)

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["job", "position"], name="table_position_per_job")]

    def __str__(self) -> str:
        return self.name

    def finished_plan(self) -> "Checkpoint | None":
        """The step whose result is the table's plan."""
        steps = Checkpoint.objects.filter(job_id=self.job_id, table_index=self.position)
        return steps.filter(result_kind="TablePlan", state=StepState.DONE).first()

    @property
    def name(self) -> str:
        return f"{self.database}.{self.table}"

    @property
    def target(self) -> TableName:
        return TableName(self.database, self.table)

    @property
    def is_half_ingested(self) -> bool:
        """It is half ingested, so its rows and indexes may disagree until it is finished or emptied."""
        return self.has_begun_ingest and self.settled_at is None

    @property
    def percent(self) -> int:
        return 100 if self.settled_at else wording.unfinished_percent(self.done_bytes, self.source_bytes)

    @property
    def adjustment_notes(self) -> list[str]:
        """Such as "price: 12 values were rounded to 2 decimals (1.005, 2.675)"."""
        return [_describe(**adjustment) for adjustment in self.adjustments]


def _describe(column: str, reason: str, count: int, examples: list[str]) -> str:
    note = f"{column}: {counted(count, 'value')} {'was' if count == 1 else 'were'} {reason}"
    return f"{note} ({', '.join(examples)})" if examples else note


class StepState(models.TextChoices):
    WAITING = "waiting"
    READY = "ready"
    RUNNING = "running"
    DONE = "done"


class Checkpoint(models.Model):
    """One step of a job. Every question that the scheduler asks is answered from one end of an index."""

    job = models.ForeignKey(ImportJob, models.CASCADE, related_name="checkpoints", db_index=False)
    identity_hash = models.CharField(max_length=32)
    kind = models.CharField(max_length=64)
    result_kind = models.CharField(max_length=64)
    arguments = models.TextField()
    phase = models.PositiveSmallIntegerField()
    table_index = models.IntegerField(default=WHOLE)
    engine_index = models.IntegerField(default=WHOLE)
    open_rank = models.IntegerField(null=True, help_text="The step's rank until it is done.")
    is_eager = models.BooleanField(default=False)
    disk = models.CharField(max_length=32, blank=True, help_text="Empty if any worker may run it.")

    state = models.CharField(max_length=8, choices=StepState)
    token = models.CharField(max_length=32, blank=True)
    worker = models.CharField(max_length=300, blank=True)
    lease_ends_at = models.DateTimeField(null=True, blank=True, db_index=True)
    lost_leases = models.PositiveSmallIntegerField(default=0)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    done_bytes = models.BigIntegerField(default=0)
    rows_read = models.BigIntegerField(default=0)
    rows_imported = models.BigIntegerField(default=0)
    result = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "identity_hash"], name="step_once_per_job")]
        indexes = [
            models.Index(fields=["job", "state", "disk", "-open_rank", "id"], name="step_next"),
            models.Index(fields=["job", "open_rank"], name="step_open_in_job"),
            models.Index(fields=["job", "table_index", "open_rank"], name="step_open_in_table"),
            models.Index(
                fields=["job", "table_index", "engine_index", "open_rank"], name="step_open_in_engine"
            ),
            models.Index(fields=["job", "result_kind", "table_index", "id"], name="step_results"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} step {self.pk}"
