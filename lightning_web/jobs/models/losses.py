"""The rows that did not reach their table."""

import zlib

from django.db import models
from pydantic_core import to_json

from importer.errors import Place
from lightning_web.jobs.models.work import TableImport


def file_hash(path: str) -> int:
    return zlib.crc32(path.encode(errors="replace")) >> 1


def json_text(value: object) -> str:
    return to_json(value).decode()


class ValuesField(models.JSONField):
    """JSON kept as text: MySQL and PostgreSQL would reorder a row's columns, and SQLite would parse it."""

    def get_internal_type(self) -> str:
        return "TextField"

    def get_db_prep_value(self, value: object, connection: object, prepared: bool = False) -> str:
        return json_text(value)


class ConflictRecord(models.Model):
    """Two rows with one key. Values are by column: null is NULL, and a column left to its default is absent.

    A row with no file was in the table already.
    """

    table = models.ForeignKey(TableImport, models.CASCADE, related_name="conflict_records", db_index=False)
    number = models.BigIntegerField(help_text="Ascends in source order.")
    index_name = models.CharField(max_length=64, blank=True)
    key = ValuesField()
    lost_file = models.TextField(blank=True)
    lost_file_hash = models.IntegerField(help_text="Not every database can index a long text.")
    lost_line = models.BigIntegerField(null=True, blank=True)
    lost_values = ValuesField()
    lost_time_zone = models.CharField(max_length=64, blank=True)
    kept_file = models.TextField(blank=True)
    kept_file_hash = models.IntegerField()
    kept_line = models.BigIntegerField(null=True, blank=True)
    kept_values = ValuesField()
    kept_time_zone = models.CharField(max_length=64, blank=True)
    reviewed = models.BooleanField(db_default=False)
    is_reversed = models.BooleanField(db_default=False, help_text="The lost row has been put in the table.")

    class Meta:
        ordering = ["table_id", "number"]
        constraints = [models.UniqueConstraint(fields=["table", "number"], name="conflict_once_per_table")]
        indexes = [
            models.Index(fields=["table", "index_name", "number"], name="conflict_by_index"),
            models.Index(fields=["table", "reviewed", "number"], name="conflict_by_review"),
            models.Index(fields=["table", "lost_file_hash"], name="conflict_by_lost_file"),
            models.Index(fields=["table", "kept_file_hash"], name="conflict_by_kept_file"),
        ]

    def __str__(self) -> str:
        return f"Conflict {self.pk} on key {self.index_name}"


class RejectedRow(models.Model):
    table = models.ForeignKey(TableImport, models.CASCADE, related_name="rejected_rows", db_index=False)
    number = models.BigIntegerField(help_text="Ascends in source order.")
    file = models.TextField()
    line = models.BigIntegerField(null=True, blank=True)
    column = models.TextField(blank=True)
    value = models.JSONField(null=True, blank=True)  # Text, or null for NULL and where no value is to blame.
    reason = models.TextField()
    format = models.CharField(max_length=8, help_text="That of `heading` and `text`.")
    heading = models.BinaryField(help_text="What must stand above it in a file.")
    text = models.BinaryField()
    reimport = models.ForeignKey("ImportJob", models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        ordering = ["table_id", "number"]
        constraints = [models.UniqueConstraint(fields=["table", "number"], name="reject_once_per_table")]

    def __str__(self) -> str:
        return f"{Place(self.file, self.line, column=self.column)}: {self.reason}"
