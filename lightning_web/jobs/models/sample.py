from django.db import models

from lightning_web.jobs.models.job import ImportJob


class ProgressSample(models.Model):
    """How far a job had come at one moment. `throughput` keeps their number bounded."""

    job = models.ForeignKey(ImportJob, models.CASCADE, related_name="samples")
    taken_at = models.DateTimeField()
    done_bytes = models.BigIntegerField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Sample {self.pk}"
