"""A process that runs the steps of jobs, as it last described itself."""

from datetime import timedelta

from django.conf import settings
from django.db import models
from django.utils import timezone


class Worker(models.Model):
    """It removes its own record when it is stopped, so one that is not alive has died or stalled."""

    name = models.CharField(max_length=255, unique=True, help_text="host:pid")
    host = models.CharField(max_length=255)
    version = models.CharField(max_length=40)
    threads = models.PositiveIntegerField()
    busy_threads = models.PositiveIntegerField(default=0)
    disk = models.CharField(max_length=32, help_text="Workers that share their scratch folder have the same.")
    started_at = models.DateTimeField(default=timezone.now)
    heartbeat_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_alive(self) -> bool:
        return timezone.now() - self.heartbeat_at < timedelta(seconds=settings.LEASE_S)
