from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, JsonResponse

from lightning_web.jobs.models import ImportJob


@login_not_required
def health(request: HttpRequest) -> JsonResponse:
    try:
        ImportJob.objects.exists()
    except Error:
        return JsonResponse({"status": "the database is unreachable"}, status=503)
    return JsonResponse({"status": "ok"})
