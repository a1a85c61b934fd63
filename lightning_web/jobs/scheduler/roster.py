"""A server's workers, as each reports itself."""

import socket
from datetime import timedelta
from importlib.metadata import version

from django.db.models import QuerySet
from django.utils import timezone

from lightning_web.jobs.models import Worker


def report(name: str, disk: str, threads: int, busy_threads: int) -> None:
    if not Worker.objects.filter(name=name).update(heartbeat_at=timezone.now(), busy_threads=busy_threads):
        host = socket.gethostname()
        Worker.objects.create(
            name=name, host=host, version=version("lightning-web"), threads=threads, disk=disk
        )


def remove(name: str) -> None:
    Worker.objects.filter(name=name).delete()


def heard_within(age: timedelta) -> QuerySet[Worker]:
    return Worker.objects.filter(heartbeat_at__gt=timezone.now() - age)
