"""Who sees what. Staff are the administrators and see everything; others see what was granted to them."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from lightning_web.jobs.models import Connection, ImportConfig, ImportJob, Storage


def connections_for(user: User) -> QuerySet[Connection]:
    return Connection.objects.all() if user.is_staff else Connection.objects.filter(users=user)


def storages_for(user: User) -> QuerySet[Storage]:
    return Storage.objects.all() if user.is_staff else Storage.objects.filter(users=user)


def configs_for(user: User) -> QuerySet[ImportConfig]:
    configs = ImportConfig.objects.select_related("connection", "storage", "owner")
    return configs if user.is_staff else configs.filter(owner=user)


def jobs_for(user: User) -> QuerySet[ImportJob]:
    """A job's report quotes its source, so seeing one takes both its connection and its storage."""
    jobs = ImportJob.objects.select_related("connection", "storage", "created_by")
    return jobs if user.is_staff else jobs.filter(connection__users=user, storage__users=user)
