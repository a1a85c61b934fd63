from django.db import models
from django.utils import timezone


class AuditEntry(models.Model):
    """Who did what to which object. It holds names and no foreign keys, so it outlives both."""

    created_at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=150, blank=True, db_index=True, help_text="Empty for a command.")
    action = models.CharField(max_length=40, help_text="Such as submit, change or delete.")
    object_kind = models.CharField(max_length=40, help_text="Such as job, connection or user.")
    object_id = models.BigIntegerField(null=True, blank=True)
    object_name = models.CharField(max_length=200, blank=True)
    detail = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [
            models.Index(fields=["action", "created_at"], name="audit_by_action"),
            models.Index(fields=["object_kind", "object_id"], name="audit_by_object"),
        ]

    def __str__(self) -> str:
        return f"{self.actor or 'A command'}: {self.action} {self.object_kind} {self.object_name}".rstrip()
