"""Probes for a load balancer or an orchestrator. They need no login, and tell nothing else."""

from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse

from lightning_web.jobs.models import ImportJob, Worker


@login_not_required
def health(request: HttpRequest) -> JsonResponse:
    try:
        ImportJob.objects.exists()
    except Error:
        return JsonResponse({"status": "the database is unreachable"}, status=503)
    return JsonResponse({"status": "ok"})


@login_not_required
def readiness(request: HttpRequest) -> HttpResponse:
    """Whether a job that was submitted now would run."""
    response = health(request)
    if response.status_code == 200 and not any(worker.is_alive for worker in Worker.objects.all()):
        return JsonResponse({"status": "no worker is running"}, status=503)
    return response
