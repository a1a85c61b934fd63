"""Addresses that hear of a job's end, and what is still to be sent to them."""

import uuid

from django.conf import settings
from django.db import models
from django.utils import timezone


class Webhook(models.Model):
    """Only an administrator registers one, so a job cannot make the server call anywhere else."""

    name = models.CharField(max_length=100, unique=True)
    location = models.TextField(editable=False, help_text="The scheme and the host; a path may be a secret.")
    encrypted_url = models.TextField(editable=False)
    encrypted_secret = models.TextField(editable=False)
    users = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="webhooks")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Delivery(models.Model):
    key = models.UUIDField(default=uuid.uuid4, editable=False, help_text="The same in every attempt.")
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    job = models.ForeignKey("ImportJob", models.CASCADE, null=True, related_name="deliveries")
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveSmallIntegerField(default=0)
    next_attempt_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    delivered_at = models.DateTimeField(null=True, blank=True)
    outcome = models.CharField(max_length=100, blank=True, help_text="Of the last attempt.")

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Delivery {self.pk}"
